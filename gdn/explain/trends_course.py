"""The course of each sensor's error, in blocks of rows that grow longer with their age."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gdn.fitted import Model
from gdn.signals.conditioning import LIMIT
from gdn.tables.time_axis import microseconds

SHORTEST, KEPT = 4, 32  # a block is merged once KEPT of its length have followed it
ROW_NUMBERS, NAIVE_TIMES, ZONED_TIMES = range(3)
CELLS = 2**18  # summed at a time


@dataclass(frozen=True)
class Course:
    """The blocks are the same however the rows arrive. Each doubling of the rows adds 16.

    A time is in microseconds, or is a row number.
    """

    rows: int = 0  # without those that were off
    axis: int = ROW_NUMBERS
    now: float = -np.inf  # the time of the last row
    starts: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # each block's first row
    first_times: np.ndarray = field(default_factory=lambda: np.empty(0))
    time_sums: np.ndarray = field(default_factory=lambda: np.empty(0))
    # [3, sensors, blocks]: of the readings, their errors and their expected values, in spreads
    sums: np.ndarray | None = None

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=self.rows)

    def extended(
        self,
        model: Model,
        index: pd.Index,
        off: np.ndarray,
        values: np.ndarray,
        expected: np.ndarray,
        frozen: np.ndarray,
    ) -> "Course":
        """With these rows. The last three are [sensors, rows]."""
        if not len(index):
            return self
        axis, times = self._times(index)
        course = self if axis == self.axis else Course(axis=axis)
        size = max(CELLS // len(values), 256)
        for start in range(0, len(index), size):
            piece = slice(start, start + size)
            rows = start + np.flatnonzero(~off[piece]) if off[piece].any() else piece
            if len(times[rows]):
                terms = _terms(model, values[:, rows], expected[:, rows], frozen[:, rows])
                course = course._added(times[rows], terms)
        return replace(course, now=float(times[-1]))

    def until(self, time: float) -> "Course":
        """Without the blocks that may hold rows after `time`."""
        if self.sums is None or self.now <= time:
            return self
        kept = int(np.count_nonzero(self.first_times[1:] <= time))
        blocks = (self.starts, self.first_times, self.time_sums, self.sums)
        return Course(int(self.starts[kept]), self.axis, time, *(b[..., :kept] for b in blocks))

    def _times(self, index: pd.Index) -> tuple[int, np.ndarray]:
        if isinstance(index, pd.DatetimeIndex):
            axis = NAIVE_TIMES if index.tz is None else ZONED_TIMES
            return axis, microseconds(index).astype(float)
        last = self.now if self.axis == ROW_NUMBERS else -np.inf
        counts_on = index.dtype.kind in "iu" and index[-1] - index[0] == len(index) - 1
        first = index[0] if counts_on and index[0] > last else max(last + 1, 0)
        return ROW_NUMBERS, first + np.arange(len(index), dtype=float)

    def _added(self, times: np.ndarray, terms: np.ndarray) -> "Course":
        rows = self.rows + len(times)
        fresh = np.arange(self.rows + -self.rows % SHORTEST, rows, SHORTEST)
        cuts = np.union1d(0, fresh[_lasts(fresh, rows)] - self.rows)
        starts = np.append(self.starts, self.rows + cuts)
        sums = np.add.reduceat(terms, cuts, axis=-1)
        if self.sums is not None:
            sums = np.concatenate([self.sums, sums], axis=-1)
        kept = np.flatnonzero(_lasts(starts, rows))
        time_sums = np.append(self.time_sums, np.add.reduceat(times, cuts))
        return replace(
            self,
            rows=rows,
            starts=starts[kept],
            first_times=np.append(self.first_times, times[cuts])[kept],
            time_sums=np.add.reduceat(time_sums, kept),
            sums=np.add.reduceat(sums, kept, axis=-1),
        )


def _lasts(starts: np.ndarray, rows: int) -> np.ndarray:
    """Whether a block still begins at each of these rows."""
    length = starts & -starts  # the largest power of two that divides it
    return (starts == 0) | ((length >= SHORTEST) & (rows - starts <= KEPT * length))


def _terms(
    model: Model, values: np.ndarray, expected: np.ndarray, frozen: np.ndarray
) -> np.ndarray:
    signals, terms = model.signals, np.empty((3, *values.shape), np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        errors, angles = values - expected, np.flatnonzero(signals.angles.turn)
        if len(angles):
            half = signals.angles.turn[angles, None] / 2
            errors[angles] = (errors[angles] + half) % (2 * half) - half
        terms[0] = known = np.isfinite(errors) & ~frozen
        terms[1] = errors / signals.spread[:, None]
        terms[2] = (expected - signals.centre[:, None]) / signals.spread[:, None]
    np.copyto(terms, 0, where=~known)
    return terms.clip(-LIMIT, LIMIT, out=terms)
