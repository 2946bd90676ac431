"""How much has been taken from a file that is read from its start each time it grows."""

import zlib
from collections import Counter

import pandas as pd

from gdn.tables.time_axis import microseconds

Counts = dict[str, list[int]]  # for each set of columns: its rows, and the last one's label


class Reordered(Exception):
    """Rows have come in among those that were taken, so these cannot be told by their count."""


class Progress:
    """Give it each frame of the file in turn."""

    def __init__(self, counts: Counts) -> None:
        self.counts = dict(counts)
        self._seen: Counter[str] = Counter()

    def new(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows of `frame` that have not been taken; they now are."""
        key = str(zlib.crc32(repr(list(frame.columns)).encode()))
        rows, last = self.counts.get(key, (0, 0))
        old = rows - self._seen[key]
        self._seen[key] += len(frame)
        if 0 < old <= len(frame) and _label(frame, old - 1) != last:
            raise Reordered(key)
        if old < len(frame):
            self.counts[key] = [self._seen[key], _label(frame, -1)]
        return frame.iloc[old:]


def _label(frame: pd.DataFrame, row: int) -> int:
    return int(microseconds(frame.index)[row]) if isinstance(frame.index, pd.DatetimeIndex) else 0
