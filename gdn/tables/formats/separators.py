"""Finding the separator of delimited text, and splitting the few lines looked at for it."""

import csv
import re
from collections.abc import Iterable, Iterator

from gdn.errors import InputError
from gdn.tables.words import NUMBER, TIME, cell_kind

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SPACED_CELL = re.compile(r'"([^"]*)"|(\S+)')


def split_lines(lines: Iterable[str], sep: str) -> Iterator[tuple[list[str], int]]:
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


def find_separator(lines: list[str]) -> str:
    """The separator that leaves the fewest others in words, and the most numbers and times."""
    shown = [line[:2000] for line in lines if line.strip()][-20:]

    def score(sep: str) -> tuple[bool, int, int]:
        rows = [row for line in shown for row, _ in split_lines([line], sep)]
        cells = [cell for row in rows for cell in row[:40]]
        words = [cell for cell in cells if cell_kind(cell) not in (NUMBER, TIME)]
        left = sum(word.count(other) for word in words for other in SEPARATORS if other != sep)
        return sum(len(row) > 1 for row in rows) >= len(rows) / 2, -left, len(cells) - len(words)

    scores = {sep: score(sep) for sep in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0]:
        return best
    if all(cell_kind(line.strip()) == TIME for line in shown[1:]):  # the space is within the time
        return ","
    return " " if (spaced := score(" "))[0] and spaced[2] > scores[best][2] else ","
