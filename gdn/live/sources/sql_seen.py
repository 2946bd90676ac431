"""Which of a table's latest rows have been handed on."""

import base64
import zlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

MOST_BYTES = 64_000  # rows at regular times pack to almost nothing, and others to a few bytes each


@dataclass
class Seen:
    """A row is known by its time and its series. All before `floor` count as seen."""

    floor: int | None = None
    ticks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # in order
    series: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    packed: str = ""  # both arrays, as `forget` left them

    @classmethod
    def unpacked(cls, floor: int | None, text: str) -> "Seen":
        if not text:
            return cls(floor)
        steps = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").reshape(2, -1)
        ticks, series = steps.cumsum(axis=1)
        order = np.argsort(ticks, kind="stable")
        return cls(floor, ticks[order], series[order], text)

    @property
    def newest(self) -> int | None:
        return int(self.ticks[-1]) if len(self.ticks) else None

    def lacks(self, ticks: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Which of these rows, in time order, are new. Of several alike, the last are."""
        start = self.ticks.searchsorted(ticks[0]) if len(ticks) else len(self.ticks)
        known = _names(self.ticks[start:], self.series[start:])
        return ~_names(ticks, series).isin(known)

    def add(self, ticks: np.ndarray, series: np.ndarray) -> None:
        ticks, series = np.append(self.ticks, ticks), np.append(self.series, series)
        order = np.argsort(ticks, kind="stable")
        self.ticks, self.series = ticks[order], series[order]

    def forget(self, span: int, rows: int, needed: int) -> None:
        """Keep the last `span` and `rows`, or as many as pack small, and all from `needed` on."""
        while rows:
            cut = self.ticks[-rows] if rows < len(self.ticks) else self.ticks[-1] - span
            floor = min(int(max(cut, self.ticks[-1] - span)), needed)
            self.floor = floor if self.floor is None else max(floor, self.floor)
            start = self.ticks.searchsorted(self.floor)
            self.ticks, self.series = self.ticks[start:], self.series[start:]
            order = np.argsort(self.series, kind="stable")
            steps = np.diff([self.ticks[order], self.series[order]], prepend=0).astype("<i8")
            self.packed = base64.b64encode(zlib.compress(steps.tobytes(), 3)).decode()
            rows = min(rows, len(self.ticks)) * 3 // 4 if len(self.packed) > MOST_BYTES else 0


def occurrences(ticks: np.ndarray, series: np.ndarray) -> np.ndarray:
    """How many rows of the same time and series come before each."""
    return pd.Series(ticks).groupby([ticks, series]).cumcount().to_numpy()


def _names(ticks: np.ndarray, series: np.ndarray) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([ticks, series, occurrences(ticks, series)])
