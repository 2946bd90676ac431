"""One name for each column, from the rows of a header."""

import re
from collections import Counter

from gdn.errors import InputError
from gdn.tables.labels import is_time_name
from gdn.tables.options import check_columns
from gdn.tables.words import clean_text

UNNAMED = "column_"
SAVED_INDEX = "Unnamed: "  # as pandas calls it
NAMELESS = (UNNAMED, SAVED_INDEX)

_WITH_UNIT = re.compile(r".+[\[(].*[\])]")
_ABOUT_NEIGHBOUR = re.compile(r"(?i)status|quality|q|qc|flags?|units?")


def table_names(names: list[str]) -> list[str]:
    """The names of an Arrow table's columns, where pandas may have stored its index."""
    saved = (re.sub(r"^__index_level_(\d+)__$", SAVED_INDEX + r"\1", name) for name in names)
    return unique_names(list(map(clean_text, saved)))


def unique_names(names: list[str], advice: str = "") -> list[str]:
    """`names` with blanks filled in. Only a time may be named twice, as beside each sensor."""
    check_columns(len(names))
    if twice := repeated(names):
        raise InputError(f"has two columns named {twice[0]!r}; give each its own name{advice}")
    return [
        f"{UNNAMED}{at + 1}" if not name or (is_time_name(name) and name in names[:at]) else name
        for at, name in enumerate(names)
    ]


def repeated(names: list[str]) -> list[str]:
    """The names of sensors that stand more than once."""
    return [n for n, count in Counter(names).items() if n and count > 1 and not is_time_name(n)]


def stacked(rows: dict[int, list[str]], main: int) -> list[str]:
    """The names in row `main`, with those of the other `rows` that tell more columns apart."""
    used, names = [main], rows[main]
    for at in rows:
        if at != main and _unclear(names):
            joined = _joined([rows[level] for level in sorted([*used, at])], len(rows[main]))
            fills = any(
                cell and not own for cell, own in zip(rows[at][1:], names[1:], strict=False)
            )
            if _unclear(joined) < _unclear(names) and (fills or repeated(names)):
                used, names = [*used, at], joined
    return names


def told_apart(names: list[str]) -> list[str]:
    """Number the names that a logger repeats by design.

    Those are labels with a unit, or a pattern of repeats. One bare name twice is more likely a
    slip, where nobody knows which column is the real one, so it stays as it is.
    """
    twice, given = repeated(names), names
    names = [
        f"{given[at - 1]} {name}"
        if at and name in twice and _ABOUT_NEIGHBOUR.fullmatch(name)
        else name
        for at, name in enumerate(given)
    ]
    twice = repeated(names)
    if len(twice) == 1 and names.count(twice[0]) == 2 and not _WITH_UNIT.fullmatch(twice[0]):
        return names
    taken, counts = set(names), dict.fromkeys(twice, 0)
    for at, name in enumerate(names):
        if name in counts:
            counts[name] += 1
            while counts[name] > 1 and f"{name} {counts[name]}" in taken:
                counts[name] += 1
            names[at] += f" {counts[name]}" * (counts[name] > 1)
    return names


def _unclear(names: list[str]) -> int:
    """How many columns after the first have no name, or that of another."""
    sensors = [name for name in names[1:] if not is_time_name(name)]
    return len(sensors) - len(set(sensors) - {"", names[0]})


def _joined(levels: list[list[str]], width: int) -> list[str]:
    """Names of several levels. A merged cell such as "Pump 1" stands only in its first column."""
    names, groups = [], [""] * len(levels)
    for at in range(width):
        cells = [level[at] if at < len(level) else "" for level in levels]
        if time := next(filter(is_time_name, cells), None):
            names.append(time)
            continue
        top = next((depth for depth, cell in enumerate(cells) if cell), 0)
        groups = groups[:top] + cells[top:]
        names.append(" ".join(filter(None, groups)))
    return names
