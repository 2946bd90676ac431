"""What a report keeps of any number of rows, in bounded memory."""

import numpy as np
import pandas as pd

from gdn.charts.thinning import envelope

MOST_BUCKETS = 2000


class Digest:
    """A growing table, thinned to the extremes of buckets that double in length as it grows."""

    def __init__(self, most_buckets: int = MOST_BUCKETS) -> None:
        self.frame = pd.DataFrame()
        self.rows = 0
        self._most = most_buckets
        self._numbers = np.empty(0, np.int64)  # of the rows that `frame` stands for

    def add(self, block: pd.DataFrame) -> None:
        """Take the next rows. Earlier rows are blank in a new column."""
        numbers = np.arange(self.rows, self.rows + len(block))
        self.rows += len(block)
        block, numbers = self._thinned(block, numbers)
        if len(self.frame):
            block = pd.concat([self.frame, block])
        self.frame, self._numbers = self._thinned(block.copy(), np.append(self._numbers, numbers))

    def _thinned(self, frame: pd.DataFrame, numbers: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        size = 1 << (self.rows // self._most).bit_length()
        starts = np.flatnonzero(np.diff(numbers // size, prepend=-1))
        thin = envelope(frame, starts)
        if len(thin) < len(frame):
            numbers = numbers[starts].repeat(2)
        return thin, numbers


class TallyDigest:
    """A growing tally, thinned as a `Digest` of the same rows is, with every row still counted."""

    def __init__(self, most_buckets: int = MOST_BUCKETS) -> None:
        self._totals = Digest(most_buckets)  # they only rise, so a bucket's extremes are its ends

    def add(self, tally: pd.DataFrame) -> None:
        """Take the next rows."""
        before = self._totals.frame.iloc[-1] if self._totals.rows else 0
        self._totals.add(tally.cumsum() + before)

    @property
    def frame(self) -> pd.DataFrame:
        totals = self._totals.frame
        return totals - totals.shift(fill_value=0)
