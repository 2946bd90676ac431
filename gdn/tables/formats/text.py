"""Delimited text: work out its dialect once, then parse any run of whole lines."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gdn.errors import InputError
from gdn.tables.formats import raw
from gdn.tables.formats.header import HEAD_ROWS, NUMBER, TIME, cell_kind, find_header
from gdn.tables.options import MAX_LINE_BYTES, Options
from gdn.tables.parsing.dates import is_clock
from gdn.tables.parsing.numbers import text_bytes

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_AT_ONCE_BYTES = 2**30  # an Arrow string array holds 2 GB
_ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
_JAPANESE_WORD = re.compile("[ぁ-ヿ一-鿿]{2}|[ｦ-ﾟ]{4}")
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+)')


def detect_encoding(head: bytes, options: Options) -> str:
    """The encoding of a file that begins with `head`."""
    if options.encoding:
        return options.encoding
    whole = head if b"\0" in head[:200] else head.rpartition(b"\n")[0] or head
    matches = charset_normalizer.from_bytes(whole, cp_isolation=_ENCODINGS, threshold=100)
    # The library ranks prose. Among digits it takes a cp1252 "°C" for Japanese, so rank here.
    fitting = {name for match in matches for name in match.could_be_from_charset}
    if "cp932" in fitting and not _JAPANESE_WORD.search(str(matches["cp932"])):
        fitting.remove("cp932")
    if not fitting or ("utf_16" not in fitting and b"\0" in head[:20]):
        raise InputError("is not a table, or its text encoding is unusual; give --encoding")
    return min(fitting, key=_ENCODINGS.index)


class Dialect:
    """The separator and header of delimited text that begins with the whole lines in `head`."""

    def __init__(self, head: str, options: Options) -> None:
        lines = list(islice(io.StringIO(head, newline=""), HEAD_ROWS + (options.header or 0)))
        self.sep = options.sep or _find_separator(lines)
        rows, ends = [], [0]
        for row, end in _split(lines, self.sep):
            rows.append(row)
            ends.append(end)
        self.header = find_header(rows, options.header)
        self.start = "".join(lines[: ends[self.header.rows]])  # the text before the data
        first = rows[self.header.rows]
        if self.sep == " " and len(first) == len(self.header.names) + 1 and is_clock(first[1]):
            self.header.names.insert(1, self.header.names[0] + " clock")
        self.is_plain = self.sep != " " and f'{self.sep} "' not in head  # for the fast parsers
        self.skipped = 0

    def describe(self) -> list[str]:
        """What is not plain CSV about it."""
        name = _SEPARATORS.get(self.sep, "spaces" if self.sep == " " else repr(self.sep))
        return [f"separated by {name}"] * (self.sep != ",") + self.header.notes

    def parse(self, lines: bytes, first_line: Callable[[], int] | None = None) -> pa.Table:
        """The cells of UTF-8 `lines`, as text.

        A malformed line is an error if `first_line` gives the number of the first. Otherwise it
        is skipped and counted in `skipped`.
        """
        names = self.header.names
        try:
            if self.is_plain and b"\0" not in lines:
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(lines),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=len(lines) // 2 + 2**20),
                    pyarrow.csv.ParseOptions(delimiter=self.sep),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
                # With quotes about, fewer rows than lines may mean that one was left open.
                if b'"' not in lines or table.num_rows >= lines.count(b"\n"):
                    return table
        except pa.ArrowInvalid:
            pass
        return self._parse_ragged(lines.decode(errors="replace").replace("\0", ""), first_line)

    def _parse_ragged(self, text: str, first_line: Callable[[], int] | None) -> pa.Table:
        width = len(self.header.names)
        lines = io.StringIO(text, newline="").readlines()
        if first_line is None:  # a quote left open must cost only its own line
            closed = [line for line in lines if line.count('"') % 2 == 0]
            self.skipped += len(lines) - len(closed)
            lines = closed
        rows, start = [], 0
        for row, end in _split(lines, self.sep):
            problem = None
            if len(row) != width and "".join(row).strip()[:1] in ("#", ""):  # a comment or a blank
                row = []
            if end - start > 1 and any(self._holds_a_row(cell) for cell in row):
                problem = "opens a quote that is not closed"
            elif "".join(row[width:]).strip():
                problem = f"has {len(row)} cells, but the header has {width}"
                if self.sep == ",":
                    problem += "; numbers with commas need quotes or another separator"
            if problem and first_line is not None:
                raise InputError(f"line {first_line() + start} {problem}")
            if problem or (first_line is None and 0 < len(row) < width):
                self.skipped += 1
            elif row:
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
            start = end
        columns = zip(*rows, strict=True) if rows else [()] * width
        cells = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        return pa.table(cells, names=self.header.names)

    def _holds_a_row(self, cell: str) -> bool:
        separators = len(self.header.names) - 1
        return any(line.count(self.sep) == separators > 0 for line in cell.splitlines()[1:])

    def is_cut_off(self, line: bytes) -> bool:
        """Whether a last line, with no line end, stops before its last cell."""
        cells = [row for row, _ in _split([line.decode(errors="replace")], self.sep)]
        return len(cells[0]) < len(self.header.names) or line.count(b'"') % 2 == 1


class TextFile(raw.RawFile):
    """A delimited file in UTF-8."""

    can_stream = True

    def __init__(self, name: str, path: Path, options: Options) -> None:
        super().__init__(name)
        self._path = path
        self.size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(raw.SAMPLE_BYTES // 2) + _rest_of_line(file)
            file.seek(max(0, self.size - 1))
            self.open_ended = file.read(1) not in b"\r\n"
        # This error handler keeps stray bytes, so that the offset of the data is exact.
        self._dialect = Dialect(head.decode(errors="surrogateescape"), options)
        self._offset = len(self._dialect.start.encode(errors="surrogateescape"))
        self.sep = self._dialect.sep
        self.units = self._dialect.header.units
        self.notes = self._dialect.describe()

    def _sample(self) -> pa.Table:
        length = self.size - self._offset
        if length <= raw.SAMPLE_BYTES:
            return pa.concat_tables([self._dialect.parse(b""), *self._blocks()])
        piece = raw.SAMPLE_BYTES // (2 * raw.SAMPLE_PIECES)
        pieces = []
        with self._path.open("rb") as file:
            for at in range(raw.SAMPLE_PIECES):
                file.seek(self._offset + at * (length - piece) // (raw.SAMPLE_PIECES - 1))
                if at:
                    _rest_of_line(file)
                lines = file.read(piece) + _rest_of_line(file)
                lines = lines[: lines.rfind(b"\n") + 1]
                if not at or lines.count(b'"') % 2 == 0:  # else it begins or ends in a quoted cell
                    pieces.append(lines)
        return self._dialect.parse(b"".join(pieces))

    def all_rows(self, decimal: str, names_as_text: list[str]) -> Iterator[pa.Table]:
        table = self._read_at_once(decimal, names_as_text)
        if table is None:
            return self.blocks()
        self.done = 1.0
        return iter([self._with_keys(table)])

    def _read_at_once(self, decimal: str, names_as_text: list[str]) -> pa.Table | None:
        """A tidy file through pandas, whose parser is the fastest when it is given a whole file."""
        dialect, names = self._dialect, self._dialect.header.names
        if not raw.SAMPLE_BYTES < self.size < _AT_ONCE_BYTES:
            return None
        if not dialect.is_plain or dialect.sep == decimal:
            return None
        with self._path.open("rb") as file:
            file.seek(max(0, self.size - 2**16))
            if self._cut_off(file.read()) or dialect.start.count("\n") != dialect.header.rows:
                return None
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    self._path,
                    sep=dialect.sep,
                    decimal=decimal,
                    header=None,
                    names=names,
                    skiprows=dialect.header.rows,
                    dtype=dict.fromkeys(names_as_text, "str") or None,
                    na_values=[""],
                    keep_default_na=False,
                    compression=None,
                )
        except ValueError:
            return None
        if not isinstance(frame.index, pd.RangeIndex):  # surplus cells became an index
            return None
        cells = []
        for _, column in frame.items():
            if column.dtype == "str":
                cells.append(pa.array(column).cast(pa.string()))
            elif column.dtype.kind in "fiub":
                cells.append(pa.array(column.to_numpy(), from_pandas=bool(column.hasnans)))
            else:  # numbers in one part of the file and words in another
                return None
        table = pa.table(cells, names=names)
        texts = (column for column in table.columns if column.type == pa.string())
        swallowed = any(b"\n" in text_bytes(chunk) for text in texts for chunk in text.chunks)
        return None if swallowed else table  # by a quote left open

    def _blocks(self) -> Iterator[pa.Table]:
        for start, lines in _line_blocks(self._path, self._offset):
            self.done = min(1.0, (start + len(lines)) / self.size)
            if cut := self._cut_off(lines):
                lines = lines[:-cut]
                self.cut_off = True
            yield self._dialect.parse(lines, partial(self._line_number, start))

    def _cut_off(self, lines: bytes) -> int:
        """The length of a last line that stops before its last cell, or 0."""
        last = lines[lines.rfind(b"\n") + 1 :]
        return len(last) if last.strip() and self._dialect.is_cut_off(last) else 0

    def _line_number(self, position: int) -> int:
        before = takewhile(
            lambda block: block[0] < position, _line_blocks(self._path, self._offset)
        )
        return 1 + self._dialect.start.count("\n") + sum(lines.count(b"\n") for _, lines in before)


def _line_blocks(path: Path, offset: int) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines from `offset` on, each after its position in the file."""
    with path.open("rb") as file:
        file.seek(offset)
        while lines := file.read(raw.BLOCK_BYTES):
            parts = [lines, _rest_of_line(file)]
            quotes = (b'"' in lines and lines.count(b'"')) + parts[1].count(b'"')
            while quotes % 2 and len(parts) < 50:  # do not stop inside a quoted cell
                parts.append(_rest_of_line(file))
                quotes += parts[-1].count(b'"')
            yield offset, b"".join(parts)
            offset = file.tell()


def _rest_of_line(file: io.BufferedReader) -> bytes:
    rest = file.readline(MAX_LINE_BYTES)
    if len(rest) == MAX_LINE_BYTES:
        raise InputError(f"has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
    return rest


def _split(lines: Iterable[str], sep: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of lines read by its end."""
    if sep == " ":
        for end, line in enumerate(lines, 1):
            yield [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)], end
        return
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            yield row, reader.line_num
    except csv.Error as error:
        raise InputError(f"is not a table, or has a quote that is not closed ({error})") from None


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves the fewest others in words, and the most numbers and times."""
    shown = [line[:2000] for line in lines if line.strip()][-20:]

    def score(sep: str) -> tuple[bool, int, int]:
        rows = [row for line in shown for row, _ in _split([line], sep)]
        cells = [cell for row in rows for cell in row[:40]]
        words = [cell for cell in cells if cell_kind(cell) not in (NUMBER, TIME)]
        left = sum(word.count(other) for word in words for other in _SEPARATORS if other != sep)
        return sum(len(row) > 1 for row in rows) >= len(rows) / 2, -left, len(cells) - len(words)

    scores = {sep: score(sep) for sep in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0]:
        return best
    return " " if (spaced := score(" "))[0] and spaced[2] > scores[best][2] else ","
