"""Finding the column names among titles, blank rows and units."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from gdn.tables.errors import NoRows
from gdn.tables.formats.names import NAMELESS as NAMELESS
from gdn.tables.formats.names import SAVED_INDEX as SAVED_INDEX
from gdn.tables.formats.names import UNNAMED, repeated, stacked, told_apart, unique_names
from gdn.tables.formats.restarts import before_reordering, without_clock
from gdn.tables.labels import is_time_name
from gdn.tables.options import check_columns
from gdn.tables.words import EMPTY, NUMBER, TIME, WORD, cell_kind, clean_text

HEAD_ROWS = 300  # looked at first
MAX_HEAD_ROWS = 20_000  # the names must lie within these
_HEADER_ROWS = 20  # of names, units and the like, just above the data
_LOOKED_AT = 60  # columns

_TIME_WORD = re.compile(r"(?i)time|dat[eu]|stamp|when|zeit|fecha|^ts?$")
_UNIT = re.compile(
    r"[\[(].*[\])]|[°%‰].*|\w{1,4}[²³]?/\w{1,4}[²³]?|deg ?[cfk]?|yyyy.*|dd[./].*|hh:mm.*"
    r"|[kmµugh]?(pa|bar[ag]?|wh?|v|a|hz|g|m[23²³]?|s|l)|psi[ag]?|rpm|gpm|ppm|ppb|ntu|ph"
    r"|k|c|f|nm|kva|kvar|percent|units?",
    re.IGNORECASE,
)


@dataclass
class Header:
    """The names of the columns, their units, and how many rows come before the data."""

    names: list[str]
    units: dict[str, str]
    rows: int
    notes: list[str]
    names_row: int | None = None


def head_length(count: int, rows: Callable[[int, int], list[list[str]]], line: int | None) -> int:
    """How many of `count` rows it takes to get past a preamble; `rows` gives a run of them."""

    def readings(stop: int) -> tuple[bool, int]:
        kinds = [_kinds(row) for row in rows(max(0, stop - 9), stop)]
        found = sorted((TIME in row, row.count(NUMBER) + row.count(TIME)) for row in kinds)
        return found[len(found) // 2] if found else (False, 0)

    length, count = HEAD_ROWS + (line or 0), min(count, MAX_HEAD_ROWS)
    if not line and length < count:
        timed, numbers = readings(count)
        while length < count and readings(length - 40) < (timed, 0.7 * numbers):
            length *= 2
    return length


def find_header(rows: list[list[str]], line: int | None) -> Header:
    """The header of a table that begins with `rows`; `line` counts from 1, and 0 means none."""
    rows = without_clock(rows, _filled(rows))
    filled = _filled(rows) if line else before_reordering(rows, _filled(rows))
    if not filled:
        raise NoRows("is empty")
    check_columns(max(_width(rows[at]) for at in filled))
    start = _data_start(rows, [at for at in filled if at >= (line or 0)], line is not None)
    notes = []
    while line is None and (later := _later_table(rows, filled, start)):
        notes = [f"the table above line {later[0] + 1} left out"]
        filled, start = later, _data_start(rows, later, False)
    above = [at for at in filled if at < start]
    if start >= len(rows) or (line or 0) > len(rows):
        raise NoRows("has a header but no rows")
    data = [rows[at] for at in filled if at >= start]
    width = Counter(map(_width, data)).most_common(1)[0][0]
    near = _last_section(rows, above, width)
    best = line - 1 if line else max(near, key=lambda at: _rank(rows[at], width), default=None)
    if best is None or line == 0 or (line is None and _is_title(rows[best], data[0], width)):
        names = [f"{UNNAMED}{at + 1}" for at in range(max(map(len, data)))]
        return Header(names, {}, start, ["no header, so the columns are numbered", *notes])
    notes[:0] = [f"names on line {best + 1}"] * bool(best)
    names = stacked(_levels(rows, above, best, width), best)
    if len(names) == width - 1 and _has_row_names(names, data):
        names.insert(0, "")
        notes.append("the first column has no name")
    if twice := repeated(names):
        notes.append(f"columns named {twice[0]!r} told apart by their place")
    names = unique_names(
        told_apart(names) + [""] * _unnamed_columns(len(names), data),
        ", or give --header 0 to number all columns",
    )
    units: dict[str, str] = {}
    for at in above[-_HEADER_ROWS:]:
        if at != best and _unit_share(rows[at]) >= 0.5:
            shown = (re.sub(r"^[\[(](.*)[\])]$", r"\1", clean_text(cell)) for cell in rows[at])
            units = {n: unit for n, unit in zip(names, shown, strict=False) if unit.strip("-")}
    return Header(names, units, start, notes, best)


def _filled(rows: list[list[str]]) -> list[int]:
    return [at for at, row in enumerate(rows) if any(map(str.strip, row))]


def _later_table(rows: list[list[str]], filled: list[int], start: int) -> list[int]:
    """The rows from a later header on, if the table at `start` is a smaller one of other things."""
    data = [at for at in filled if at >= start]
    if not data:
        return []
    width = Counter(_width(rows[at]) for at in data[-40:]).most_common(1)[0][0]
    for place, at in enumerate(data[: len(data) - 2]):
        row = rows[at]
        if not place or (_width(rows[data[place - 1]]) == width and data[place - 1] == at - 1):
            continue
        if _named(row) < max(2, width - 1) or {NUMBER, TIME} & set(_kinds(row)):
            continue
        rest = data[place + 1 :]
        if not any(NUMBER in _kinds(rows[after]) for after in rest[:5]):
            continue
        earlier = {cell.strip() for before in filled if before < start for cell in rows[before]}
        if any(cell.strip() in earlier for cell in row if cell.strip() and not is_time_name(cell)):
            break  # the same logger, with other columns
        if all(TIME in _kinds(rows[one]) for one in data[: min(place, 3)]):
            if 10 * place <= len(rest) and place <= 3:  # such as the start and end of a run
                return data[place:]
            break
        if place < len(rest) or any(TIME in _kinds(rows[after]) for after in rest[:5]):
            return data[place:]
    return []


def _last_section(rows: list[list[str]], above: list[int], width: int) -> list[int]:
    """The rows after the last blank row or lone heading that names can follow."""
    above = above[-_HEADER_ROWS:]
    for place in range(len(above) - 1, 0, -1):
        before, section = above[place - 1], above[place:]
        divides = before < section[0] - 1 or _width(rows[before]) == 1 < width
        if divides and any(
            _named(rows[at]) >= width and all(_rank(rows[at], width)) for at in section
        ):
            return section
    return above


def _levels(rows: list[list[str]], above: list[int], best: int, width: int) -> dict[int, list[str]]:
    """The row of names and those that may qualify them: the nearest first, and units last."""
    near = [
        at
        for at in above
        if abs(at - best) <= 3 and _width(rows[at]) > 1 and rows[at][0][:1] != "#"
        if (len(rows[at]) >= width or not rows[at][0].strip()) and WORD in _kinds(rows[at])
    ]
    near.sort(key=lambda at: (_unit_share(rows[at]) >= 0.5, abs(at - best)))
    levels = {at: [clean_text(cell) for cell in rows[at]] or [""] for at in [best, *near]}
    levels[best][0] = levels[best][0].removeprefix("# ")
    return levels


def _is_title(row: list[str], first: list[str], width: int) -> bool:
    """Whether the likeliest row of names cannot be one."""
    if _width(row) == width or any(map(is_time_name, row[:_LOOKED_AT])):
        return False
    misfit = len(row) != len(first) or _width(row) < width
    narrow = 2 * _width(row) < width + (TIME in _kinds(first) and width > 2)
    return narrow or (misfit and bool({NUMBER, TIME} & set(_kinds(row))))


def _has_row_names(names: list[str], data: list[list[str]]) -> bool:
    """Whether the name that a header lacks is the first, as R writes it."""
    firsts = [row[0].strip() for row in data[:3]]
    if firsts == ["1", "2", "3"]:
        return True
    kinds = _kinds(data[0]) + [EMPTY] * (_LOOKED_AT + 1)
    timed = [at for at, name in enumerate(names[:_LOOKED_AT]) if _TIME_WORD.search(name)]
    if timed and (timed[0] == 0 or kinds[0] != TIME):
        return kinds[timed[0]] != TIME and kinds[timed[0] + 1] == TIME
    if all(row[-1].isdigit() for row in data) and not any("." in cell for cell in data[0][1:]):
        return False  # the surplus cell may be the decimals after a comma
    if all(first.isdecimal() and len(first) < 9 for first in firsts):
        return len(firsts) == 3 and int(firsts[2]) - 2 == int(firsts[1]) - 1 == int(firsts[0])
    if kinds[0] == WORD:
        return len({row[0] for row in data}) == len(data) > 2
    return kinds[0] == TIME and kinds[1] != TIME


def _kinds(row: list[str]) -> list[str]:
    return [cell_kind(cell) for cell in row[:_LOOKED_AT]]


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
    return len(set(map(str.strip, row)) - {""})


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
