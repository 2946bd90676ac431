"""Rows of names that pass for data, or that hide the data above them."""

import re

from gdn.tables.words import NUMBER, TIME, WORD, cell_kind

CLOCK = r"\d\d?:\d\d:\d\d(?: +[AP]M)?"


def before_reordering(rows: list[list[str]], filled: list[int]) -> list[int]:
    """The `filled` rows up to a header that has the names of an earlier table in another order."""
    seen: dict[frozenset[str], int] = {}
    for place, at in enumerate(filled):
        first = seen.setdefault(frozenset(map(str.strip, rows[at])), place)
        if first == place or rows[filled[first]] == rows[at]:
            continue
        kinds = list(map(cell_kind, rows[at]))
        between = (cell for row in filled[first:place] for cell in rows[row])
        are_names = kinds.count(WORD) > 1 and not {NUMBER, TIME} & set(kinds)
        if are_names and NUMBER in map(cell_kind, between):
            return filled[:place]
    return filled


def without_clock(rows: list[list[str]], filled: list[int]) -> list[list[str]]:
    """`rows` with "time" for the clock that begins the names, as `sar` writes them."""
    for place, at in enumerate(filled[:-1]):
        row, below = rows[at], rows[filled[place + 1]]
        if not re.fullmatch(CLOCK, row[0].strip()):
            continue
        names = ["" if cell in ("AM", "PM") else cell for cell in row[1:]]
        above = (rows[before] for before in filled[:place] if len(rows[before]) >= len(row))
        if (
            all(cell_kind(name) == WORD for name in names if name)
            and len(set(names)) == len(names) == len(below) - 1
            and NUMBER in map(cell_kind, below)
            and all(TIME in map(cell_kind, title) for title in above)  # else it has names already
        ):
            return [[]] * at + [["time", *names]] + rows[at + 1 :]
        break
    return rows
