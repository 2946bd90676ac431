"""Finding the column names among titles, blank rows and units."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from gdn.errors import InputError
from gdn.tables.labels import is_time_name
from gdn.tables.options import check_columns
from gdn.tables.parsing.cells import clean_text, is_status
from gdn.tables.parsing.dates import is_clock, is_date

HEAD_ROWS = 300  # the names must lie within these
_LOOKED_AT = 60  # columns
UNNAMED = "column_"
SAVED_INDEX = "Unnamed: "  # as pandas calls it
NAMELESS = (UNNAMED, SAVED_INDEX)
EMPTY, NUMBER, TIME, WORD = "empty", "number", "time", "word"

_NUMBER = re.compile(r"'?[+\-−(]?[$€£]?[.,]?\d[\d.,'’ \u00a0\u202f]*([eE][+-]?\d+)?[-)]?")
_MEASURE = re.compile(_NUMBER.pattern + r"(?<![-)])[^\W\d_]?[°%‰]?[^\s\d_:-]{0,8}\d?(/\w+)?")
_UNIT = re.compile(
    r"[\[(].*[\])]|[°%‰].*|\w{1,4}[²³]?/\w{1,4}[²³]?|deg ?[cfk]?|yyyy.*|dd[./].*|hh:mm.*"
    r"|[kmµugh]?(pa|bar[ag]?|wh?|v|a|hz|g|m[23²³]?|s|l)|psi[ag]?|rpm|gpm|ppm|ppb|ntu|ph"
    r"|k|c|f|nm|kva|kvar|percent|units?",
    re.IGNORECASE,
)


class NoRows(InputError):
    """There are no readings, or none yet."""


@dataclass
class Header:
    """The names of the columns, their units, and how many rows come before the data."""

    names: list[str]
    units: dict[str, str]
    rows: int
    notes: list[str]


@lru_cache(maxsize=4096)
def cell_kind(cell: str) -> str:
    """What a cell looks like."""
    cell = cell.strip()
    if len(cell) > 60:
        return WORD
    if is_status(cell):
        return EMPTY
    if re.fullmatch(r"[+-]?\d*\.?\d+", cell):
        return NUMBER
    if is_clock(cell) or is_date(cell):
        return TIME
    return NUMBER if _MEASURE.fullmatch(cell) or cell.lower() in ("true", "false") else WORD


def find_header(rows: list[list[str]], line: int | None) -> Header:
    """The header of a table that begins with `rows`; `line` counts from 1, and 0 means none."""
    filled = [at for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise NoRows("is empty")
    check_columns(max(_width(rows[at]) for at in filled))
    start = _data_start(rows, [at for at in filled if at >= (line or 0)], line is not None)
    above = [at for at in filled if at < start]
    if start >= len(rows) or (line or 0) > len(rows):
        raise NoRows("has a header but no rows")
    data = [rows[at] for at in filled if at >= start]
    width = Counter(map(_width, data)).most_common(1)[0][0]
    if line == 0 or (line is None and not above):
        names = [f"{UNNAMED}{at + 1}" for at in range(max(map(len, data)))]
        return Header(names, {}, start, ["no header, so the columns are numbered"])
    best = line - 1 if line else max(above, key=lambda at: _rank(rows[at], width))
    names = [clean_text(cell) for cell in rows[best]] or [""]
    names[0] = names[0].removeprefix("# ")
    if best - 1 in above and _repeated(names):
        names = _grouped(rows[best - 1], names)
    if len(names) == width - 1 and [row[0] for row in data[:3]] == ["1", "2", "3"]:
        names.insert(0, "")  # R leaves its row numbers without a name
    names = unique_names(names + [""] * _unnamed_columns(len(names), data))
    units: dict[str, str] = {}
    for at in above:
        if at != best and _unit_share(rows[at]) >= 0.5:
            shown = (re.sub(r"^[\[(](.*)[\])]$", r"\1", clean_text(cell)) for cell in rows[at])
            units = {n: unit for n, unit in zip(names, shown, strict=False) if unit.strip("-")}
    return Header(names, units, start, [f"names on line {best + 1}"] if best else [])


def unique_names(names: list[str]) -> list[str]:
    """`names` with blanks filled in. Only a time may be named twice, as beside each sensor."""
    check_columns(len(names))
    if twice := _repeated(names):
        raise InputError(f"has two columns named {twice!r}; give each its own name")
    return [
        f"{UNNAMED}{at + 1}" if not name or (is_time_name(name) and name in names[:at]) else name
        for at, name in enumerate(names)
    ]


def _data_start(rows: list[list[str]], filled: list[int], header_known: bool) -> int:
    """The first of the `filled` rows that has times and numbers where the later rows have them."""
    later = [rows[at][:_LOOKED_AT] for at in filled[len(filled) // 2 :][-40:]]
    seen = Counter((at, cell_kind(cell)) for row in later for at, cell in enumerate(row))
    columns = range(_LOOKED_AT)
    times = [at for at in columns if seen[at, TIME] > max(seen[at, NUMBER], len(later) / 4)]
    numbers = [at for at in columns if seen[at, NUMBER] > seen[at, WORD]]

    def is_data(row: list[str]) -> bool:
        kinds = dict(enumerate(map(cell_kind, row[:_LOOKED_AT])))
        if times:
            stamp = row[times[0]] if times[0] < len(row) else ""
            return kinds.get(times[0]) == TIME or bool(re.match(r"\s*\d+[-/.]\d+[-/.]", stamp))
        found = Counter(kinds.get(at) for at in numbers)
        numbered_names = row is rows[filled[0]] and 0 in numbers and kinds[0] == WORD  # id,1,2,3
        return found[NUMBER] > found[WORD] and not numbered_names

    fullest = 0
    for place, at in enumerate(filled):
        fullest = max(fullest, _named(rows[at]))
        if not is_data(rows[at]):
            continue
        if header_known:
            return at
        counting = [cell.strip() for cell in rows[at] if cell.strip()]
        if place == 0 and len(counting) > 1 and counting == list(map(str, range(len(counting)))):
            break  # pandas names columns 0, 1, 2
        # A date or a number in a title is followed by the header, which is fuller.
        following = (rows[after] for after in filled[place + 1 : place + 10])
        if not any(_named(row) > fullest and not is_data(row) for row in following):
            return at
    if not header_known and filled:
        filled = filled[filled.index(max(filled[:10], key=lambda at: _named(rows[at]))) + 1 :]
    return filled[0] if filled else len(rows)


def _unnamed_columns(named: int, data: list[list[str]]) -> int:
    """How many empty cells end the rows beyond the header, as after a last separator."""
    extra = [len(row) - named if _width(row) <= named else 0 for row in data]
    return max(0, Counter(extra).most_common(1)[0][0])


def _width(row: list[str]) -> int:
    return next((at + 1 for at in range(len(row) - 1, -1, -1) if row[at].strip()), 0)


def _named(row: list[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _rank(row: list[str], width: int) -> tuple[bool, bool, bool, int]:
    """Higher for a likelier row of names; among equals the first wins."""
    filled = sum(bool(cell.strip()) for cell in row)
    return (
        filled > width / 2,
        not row[0].startswith("#")
        and not any(cell_kind(cell) == TIME for cell in row[:_LOOKED_AT]),
        _unit_share(row) < 0.5 or not (row[0].strip() == "" or _UNIT.fullmatch(row[0].strip())),
        min(_named(row), width) + any(map(is_time_name, row[:_LOOKED_AT])),
    )


def _unit_share(row: list[str]) -> float:
    cells = [cell.strip() for cell in row if cell.strip() not in ("", "-")]
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells) / max(1, len(cells))


def _repeated(names: list[str]) -> str | None:
    counts = Counter(names)
    return next((n for n in names if n and counts[n] > 1 and not is_time_name(n)), None)


def _grouped(groups: list[str], names: list[str]) -> list[str]:
    """Names under merged cells such as "Pump 1", which a file holds only in the first of them."""
    joined, group = [], ""
    for at, name in enumerate(names):
        group = (clean_text(groups[at]) if at < len(groups) else "") or group
        joined.append(name if is_time_name(name) or not name else f"{group} {name}".strip())
    return names if _repeated(joined) else joined
