"""Files of delimited text: their encoding, and their lines in blocks."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.errors import NoRows
from gdn.tables.formats import raw
from gdn.tables.formats.dialect import Dialect, closing_count, closing_lines
from gdn.tables.formats.series import read_influx
from gdn.tables.options import MAX_LINE_BYTES, Options
from gdn.tables.parsing.numbers import text_bytes

_AT_ONCE_BYTES = 2**30  # an Arrow string array holds 2 GB
_WESTERN = ["utf_16", "cp1252"]
_SCRIPTS = ["cp932", "cp1251", "gb18030"]
_INFLUX_HEADER = re.compile(rb"\n(,(?:result,table|error,reference)\b[^\r\n]*)")


def detect_encoding(head: bytes, options: Options) -> str:
    """The encoding of a file that begins with `head`."""
    if options.encoding:
        return options.encoding
    if b"\0" not in head[:200]:
        head = head.rpartition(b"\n")[0] or head
    if b"\0" not in head[:20]:
        with suppress(UnicodeError):
            head.decode()
            return "utf_8"
    # The library judges prose, so it sees only the lines that are in doubt. Other scripts take a
    # run of high bytes, and are not offered for a lone "°C", which is valid in all of them.
    if b"\0" not in head[:200]:
        head = b"".join(line for line in head.splitlines(True) if not line.isascii())
    choices = _WESTERN + _SCRIPTS * bool(re.search(rb"[\x80-\xff]{3}", head))
    match = charset_normalizer.from_bytes(head, cp_isolation=choices, threshold=100).best()
    if match is None or (match.encoding != "utf_16" and b"\0" in head[:20]):
        raise InputError("is not a table, or its text encoding is unusual; give --encoding")
    return match.encoding


def read_text(name: str, path: Path, options: Options) -> raw.RawFile:
    """A delimited file in UTF-8. InfluxDB writes a new header whenever the tags change."""
    with path.open("rb") as file:
        start = file.read(2**16)
    if _INFLUX_HEADER.search(b"\n" + start) and options.header is None:
        blocks = _line_blocks(path, 0, path.stat().st_size)
        headers = {found for _, lines in blocks for found in _INFLUX_HEADER.findall(b"\n" + lines)}
        if len(headers) > 1 or headers == {b",error,reference"}:
            return read_influx(name, list(_influx_tables(path, options)))
    return TextFile(name, path, options)


def _influx_tables(path: Path, options: Options) -> Iterator[pa.Table]:
    content = b"\n" + path.read_bytes()
    starts = [found.start(1) for found in _INFLUX_HEADER.finditer(content)]
    dialects: dict[bytes, Dialect] = {}
    for start, end in pairwise([*starts, len(content)]):
        header, _, lines = content[start:end].partition(b"\n")
        if header.startswith(b",error"):
            said = lines.decode(errors="replace").strip(", \r\n")
            raise InputError(f"holds an error from InfluxDB: {said[:200]!r}")
        lines = re.sub(rb"\n#.*", b"\n", b"\n" + lines)
        if not lines.strip():
            continue
        if not lines.endswith(b"\n"):
            lines = _whole_lines(lines, header)
        if header not in dialects:
            head = header + lines[: 2**12].rstrip()
            dialects[header] = Dialect(
                head.decode(errors="replace"), replace(options, header=1, sep=",")
            )
        yield (
            dialects[header]
            .parse(lines, partial(content.count, b"\n", 0, start))
            .drop_columns(dialects[header].header.names[:1])
        )
    if not dialects:
        raise NoRows("has a header but no rows")


def _whole_lines(lines: bytes, header: bytes) -> bytes:
    if lines.rpartition(b"\n")[2].count(b",") < header.count(b","):
        raise InputError("is cut off in its last line; export it again")
    return lines


class TextFile(raw.RawFile):
    """A delimited file in UTF-8."""

    can_stream = True

    def __init__(self, name: str, path: Path, options: Options) -> None:
        super().__init__(name)
        self._path = path
        self.size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(raw.SAMPLE_BYTES // 2) + _rest_of_line(file)
            file.seek(max(0, self.size - 2**10))
            tail = file.read(2**10).splitlines(True)
        last = [line.decode(errors="replace") for line in tail]
        closing = closing_lines(last)
        self._stated = closing_count(last[len(last) - closing :])
        self.size -= sum(map(len, tail[len(tail) - closing :]))
        self.open_ended = not closing and b"".join(tail)[-1:] not in b"\r\n"
        # This error handler keeps stray bytes, so that the offset of the data is exact.
        self._dialect = Dialect(head.decode(errors="surrogateescape"), options)
        self._offset = len(self._dialect.start.encode(errors="surrogateescape"))
        self.sep = self._dialect.sep
        self.units = self._dialect.header.units
        self.notes = self._dialect.describe() + ["a closing line left out"] * bool(closing)
        self._closing = closing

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
                lines = _lines_from(file, piece, self.size)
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
        """A large, tidy file through pandas, which takes a third less time than Arrow for it."""
        dialect, names = self._dialect, self._dialect.header.names
        if not raw.SAMPLE_BYTES < self.size < _AT_ONCE_BYTES:
            return None
        if not dialect.is_plain or dialect.sep == decimal or self._closing:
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
        # Names that come again would have turned every column into words; other lines may not.
        if dialect.not_rows and (dialect.header.rows > 1 or frame.select_dtypes("number").empty):
            blocks = _line_blocks(self._path, self._offset, self.size)
            if any(dialect.not_rows.search(b"\n" + lines) for _, lines in blocks):
                return None
        cells = []
        for _, column in frame.items():
            if column.dtype == "str":
                cells.append(pa.array(column).cast(pa.string()))
            elif column.dtype.kind in "fiub":
                values = column.to_numpy()
                cells.append(pa.array(values, from_pandas=bool(np.isnan(values.min(initial=0)))))
            else:  # numbers in one part of the file and words in another
                return None
        table = pa.table(cells, names=names)
        texts = (column for column in table.columns if column.type == pa.string())
        swallowed = any(b"\n" in text_bytes(chunk) for text in texts for chunk in text.chunks)
        return None if swallowed else table  # by a quote left open

    def _blocks(self) -> Iterator[pa.Table]:
        rows = 0
        for start, lines in _line_blocks(self._path, self._offset, self.size):
            self.done = min(1.0, (start + len(lines)) / self.size)
            if cut := self._cut_off(lines):
                lines = lines[:-cut]
                self.cut_off = True
            block = self._dialect.parse(lines, partial(self._line_number, start))
            rows += block.num_rows
            yield block
        if self._stated is not None and self._stated != rows:
            self.miscount = self._stated, rows

    def _cut_off(self, lines: bytes) -> int:
        """The length of a last line that stops before its last cell, or 0."""
        last = lines[lines.rfind(b"\n") + 1 :]
        return len(last) if last.strip() and self._dialect.is_cut_off(last) else 0

    def _line_number(self, position: int) -> int:
        before = takewhile(
            lambda block: block[0] < position, _line_blocks(self._path, self._offset, self.size)
        )
        return 1 + self._dialect.start.count("\n") + sum(lines.count(b"\n") for _, lines in before)


def _line_blocks(path: Path, offset: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines from `offset` to `end`, each after its position in the file."""
    with path.open("rb") as file:
        file.seek(offset)
        while lines := _lines_from(file, raw.BLOCK_BYTES, end):
            parts = [lines]
            quotes = b'"' in lines and lines.count(b'"')
            while quotes % 2 and len(parts) < 50:  # do not stop inside a quoted cell
                parts.append(_lines_from(file, 0, end))
                quotes += parts[-1].count(b'"')
            yield offset, b"".join(parts)
            offset = file.tell()


def _lines_from(file: io.BufferedReader, size: int, end: int) -> bytes:
    """The next `size` bytes and the rest of their last line, up to `end`."""
    start = file.tell()
    file.seek(start + size)
    stop = min(end, start + size + len(_rest_of_line(file)))
    file.seek(start)
    return file.read(max(0, stop - start))


def _rest_of_line(file: io.BufferedReader) -> bytes:
    rest = file.readline(MAX_LINE_BYTES)
    if len(rest) == MAX_LINE_BYTES:
        raise InputError(f"has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
    return rest
