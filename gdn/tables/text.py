"""Delimited text: work out its dialect once, then parse any run of whole lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from gdn.errors import InputError
from gdn.tables import raw
from gdn.tables.dates import is_clock
from gdn.tables.header import HEAD_ROWS, NUMBER, TIME, cell_kind, find_header
from gdn.tables.options import MAX_LINE_BYTES, Options

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+)')


def detect_encoding(head: bytes, options: Options) -> str:
    """The encoding of a file that begins with `head`."""
    if options.encoding:
        return options.encoding
    whole = head[: len(head) // 2 * 2] if b"\0" in head[:200] else head.rpartition(b"\n")[0] or head
    known = ["utf_8", "utf_16", "cp1252", "cp932"]
    match = charset_normalizer.from_bytes(whole, cp_isolation=known, threshold=1.0).best()
    if match is None:
        raise InputError("is not a table, or its text encoding is unusual; give --encoding")
    return match.encoding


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
        self.skipped = 0

    def describe(self) -> list[str]:
        """What is not plain CSV about it."""
        name = _SEPARATORS.get(self.sep, "spaces" if self.sep == " " else repr(self.sep))
        return [f"separated by {name}"] * (self.sep != ",") + self.header.notes

    def parse(self, lines: bytes, first_line: int | None = None) -> pa.Table:
        """The cells of UTF-8 `lines`, as text.

        A malformed line is an error if `first_line` gives the number of the first. Otherwise it
        is skipped and counted in `skipped`.
        """
        names = self.header.names
        try:
            if self.sep != " " and b"\0" not in lines:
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

    def _parse_ragged(self, text: str, first_line: int | None) -> pa.Table:
        width = len(self.header.names)
        rows, start = [], 0
        for row, end in _split(io.StringIO(text, newline=""), self.sep):
            problem = None
            if end - start > 1 and any(cell.count(self.sep) >= width > 1 for cell in row):
                problem = "opens a quote that is not closed"
            elif len(row) > width and "".join(row[width:]).strip() and row[0][:1] != "#":
                problem = f"has {len(row)} cells, but the header has {width}"
                if self.sep == ",":
                    problem += "; numbers with commas need quotes or another separator"
            if problem and first_line is not None:
                raise InputError(f"line {first_line + start} {problem}")
            if problem or (first_line is None and 0 < len(row) < width):
                self.skipped += 1
            elif row and row[0][:1] != "#":
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
            start = end
        columns = zip(*rows, strict=True) if rows else [()] * width
        cells = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        return pa.table(cells, names=self.header.names)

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
        piece = raw.SAMPLE_BYTES // raw.SAMPLE_PIECES
        pieces = []
        with self._path.open("rb") as file:
            for at in range(raw.SAMPLE_PIECES):
                file.seek(self._offset + at * (length - piece) // (raw.SAMPLE_PIECES - 1))
                if at:
                    _rest_of_line(file)
                lines = file.read(piece) + _rest_of_line(file)
                pieces.append(self._dialect.parse(lines[: lines.rfind(b"\n") + 1]))
        return pa.concat_tables(pieces).combine_chunks()

    def _blocks(self) -> Iterator[pa.Table]:
        line = self._dialect.start.count("\n") + 1
        for lines, self.done in line_blocks(self._path, self._offset, self.size):
            last = lines[lines.rfind(b"\n") + 1 :]
            if last.strip() and self._dialect.is_cut_off(last):
                lines = lines[: -len(last)]
                self.notes = [*dict.fromkeys([*self.notes, "last line cut off and left out"])]
            yield self._dialect.parse(lines, line)
            line += lines.count(b"\n")


def line_blocks(path: Path, offset: int, size: int) -> Iterator[tuple[bytes, float]]:
    """Runs of whole lines, each with the share of the file that is read by its end."""
    with path.open("rb") as file:
        file.seek(offset)
        while lines := file.read(raw.BLOCK_BYTES):
            rest = [_rest_of_line(file)]
            quotes = (b'"' in lines and lines.count(b'"')) + rest[0].count(b'"')
            while quotes % 2 and len(rest) < 50:  # do not stop inside a quoted cell
                rest.append(_rest_of_line(file))
                quotes += rest[-1].count(b'"')
            yield b"".join([lines, *rest]), min(1.0, file.tell() / size)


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
    """The separator that yields the most numbers and times."""
    shown = [line[:2000] for line in lines if line.strip()][-20:]

    def score(sep: str) -> tuple[bool, int]:
        rows = [row for line in shown for row, _ in _split([line], sep)]
        typed = sum(cell_kind(cell) in (NUMBER, TIME) for row in rows for cell in row[:40])
        return sum(len(row) > 1 for row in rows) >= len(rows) / 2, typed

    scores = {sep: score(sep) for sep in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0]:
        return best
    return " " if score(" ")[0] and score(" ")[1] > scores[best][1] else ","
