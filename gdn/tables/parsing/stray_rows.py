"""Rows that are no readings: repeated headers, a logger's own marks, and rows with no time."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables.formats.header import NAMELESS
from gdn.tables.formats.raw import RawFile, column_of
from gdn.tables.parsing.cells import as_text
from gdn.tables.parsing.numbers import text_parts
from gdn.tables.parsing.time_columns import TimeColumns
from gdn.tables.words import clean_text

_LIKE_A_TIME = r"^\s*\d|\d:\d\d"


class Headers:
    """Takes repeated headers out of a file's blocks, and follows those in another order."""

    def __init__(self, sample: pa.Table, file: RawFile) -> None:
        self._names = [name for name in sample.column_names if name not in file.folder_keys]
        self._first_row = sample[:1]
        self._order = self._names
        self.reordered = False
        self.watched = self._names[0]  # best a column that begins with digits

    def restart(self) -> None:
        """Go back to the first header."""
        self._order = self._names

    def followed(self, raw: pa.Table) -> pa.Table:
        """The next block, or the first again, with each reading under its own name."""
        if raw[:1].equals(self._first_row):
            self.restart()
        parts, start = [], 0
        for at in self._suspects(raw):
            cells = raw[at : at + 1].select(self._names).to_pylist()[0]
            order = [clean_text(str(cell or name)) for name, cell in cells.items()]
            if sorted(order) == sorted(self._names):
                parts.append(self._in_order(raw[start:at]))
                self._order, start = order, at + 1
                self.reordered |= order != self._names
        parts.append(self._in_order(raw[start:]))
        return pa.concat_tables(parts)

    def _suspects(self, raw: pa.Table) -> list[int]:
        kinds = dict(zip(raw.column_names, raw.schema.types, strict=True))
        named = [name for name in self._names if not name.startswith(NAMELESS)]
        if any(kinds.get(name) != pa.string() for name in [self.watched, *named]):
            return []  # names would have made each column one of text
        if not set(self._names) <= kinds.keys():
            return []
        cells = column_of(raw, self.watched)
        bounds, data = text_parts(cells)
        starts = np.frombuffer(data or b" ", np.uint8).take(bounds[:-1], mode="clip")
        rows = np.flatnonzero(starts - ord("0") >= 10)
        words = pc.utf8_trim(cells.take(rows), " \t\ufeff")
        return rows[pc.is_in(words, pa.array(self._names)).to_numpy(False)].tolist()

    def _in_order(self, rows: pa.Table) -> pa.Table:
        if self._order is self._names or self._order == self._names:
            return rows
        renamed = dict(zip(self._names, self._order, strict=True))
        return rows.rename_columns(renamed).select(rows.column_names)


def without_marks(raw: pa.Table) -> pa.Table:
    """`raw` less the rows such as $RT_OFF$, which WinCC logs as if they were tags."""
    if "VarName" not in raw.column_names:
        return raw
    marks = pc.starts_with(as_text(column_of(raw, "VarName")), "$RT_").fill_null(False)
    return raw.filter(pc.invert(marks)) if marks.true_count else raw


def count_untimed(rows: pa.Table, time: TimeColumns, file: RawFile, strict: bool) -> int:
    """How many of these rows with no time are more than blanks and repeated headers.

    With `strict`, a mistyped time is an error.
    """
    rows = rows.filter(_filled(rows, file) > len(time.names) * strict)
    rows = rows.drop_columns([key for key in file.folder_keys if key in rows.column_names])
    stamps = time.written(rows)
    if strict and pc.match_substring_regex(stamps, _LIKE_A_TIME).true_count:
        _refuse_mistyped(file, time, stamps)
        return 0
    count = 0
    for at, stamp in enumerate(stamps.to_pylist()):
        if clean_text(stamp) not in (" ".join(time.names), *rows.column_names):
            count += 1
            continue
        for name in rows.column_names:
            again = clean_text(str(rows[name][at].as_py() or name))
            if again != name and not name.startswith(NAMELESS):
                raise InputError(
                    f"a second header has {again!r} where the first has {name!r}; "
                    "give the joined exports as separate files"
                )
    return count


def _filled(rows: pa.Table, file: RawFile) -> np.ndarray:
    own = (rows[name] for name in rows.column_names if name not in file.folder_keys)
    return np.sum([column.is_valid().to_numpy() for column in own], axis=0)


def _refuse_mistyped(file: RawFile, time: TimeColumns, stamps: pa.Array) -> None:
    """Name the file's first mistyped time, unless a sample had only skipped a new header."""
    stamp = stamps.filter(pc.match_substring_regex(stamps, _LIKE_A_TIME))[0].as_py()
    headers, place, before = None, "", 0
    for block in file.blocks():
        headers = headers or Headers(block, file)
        rows = without_marks(headers.followed(block))
        written = time.written(rows)
        bad = time.parse(rows).isna() & (_filled(rows, file) > len(time.names))
        bad &= pc.match_substring_regex(written, _LIKE_A_TIME).to_numpy(False)
        if bad.any():
            at = int(bad.argmax())
            cells = [cell for cell in rows[at : at + 1].to_pylist()[0].values() if cell]
            line = _line_with(Path(file.name), cells, before + at) if file.sep else None
            place = f"line {line}: " if line else f"row {before + at + 1} of the data: "
            stamp = written[at].as_py()
            break
        before += rows.num_rows
    if place or not (headers and headers.reordered):
        remedy = "--year if it is a leap day" if time.lacks_year else "--time-format"
        raise InputError(
            f"{place}cannot read the time {stamp.strip()[:40]!r} like the others in "
            f"{time.describe()}; correct it, or give {remedy}"
        )


def _line_with(path: Path, cells: list[object], skipped: int) -> int | None:
    if not path.is_file():
        return None
    wanted = [text.encode() for cell in cells if (text := str(cell).strip()).isascii()]
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if number > skipped and all(cell in line for cell in wanted):
                return number
    return None
