"""Sensors that repeat one value, or give none, for far longer than they did in the history."""

from dataclasses import dataclass

import numpy as np

from gdn.windows import run_lengths, runs, thin

FROZEN_ROWS = 12  # the shortest stretch of one value that can count as frozen
MISSING_ROWS = 20  # the shortest absence that can count as a dead sensor
UNLIMITED = 2**40


@dataclass
class Stillness:
    """Each sensor's last value and how often it has repeated, and which may stay frozen."""

    value: np.ndarray | None = None
    rows: np.ndarray | None = None
    accepted: np.ndarray | None = None


@dataclass(frozen=True)
class Freezing:
    """How long each sensor may repeat a value."""

    idle_values: np.ndarray  # [sensors, 2]: an extreme at which it may sit for any time, or NaN
    after: np.ndarray  # rows; UNLIMITED for a sensor that is not judged
    coarsest: float = 0.002  # with more rounding variance than this, a repeat says nothing

    @classmethod
    def fit(cls, values: np.ndarray, judged: np.ndarray) -> "Freezing":
        idle_values, after = zip(*map(_stillness, values), strict=True)
        return cls(np.array(idle_values), np.where(judged, after, UNLIMITED))

    def find(
        self,
        state: Stillness,
        values: np.ndarray,
        rounding: np.ndarray | None,
        step_variance: np.ndarray,
    ) -> np.ndarray | None:
        """Where a sensor is frozen; None if nowhere."""
        same = np.empty(values.shape, bool)
        same[:, 0] = values[:, 0] == (np.nan if state.value is None else state.value)
        np.equal(values[:, 1:], values[:, :-1], out=same[:, 1:])
        carried = np.zeros(len(values), int) if state.rows is None else state.rows
        limit = (
            self.after
            if state.accepted is None
            else np.where(state.accepted, UNLIMITED, self.after)
        )
        state.value, state.rows = values[:, -1].copy(), np.zeros_like(carried)
        repeats = same.sum(axis=1)
        watch = np.flatnonzero((limit < UNLIMITED) & (same[:, -1] | (carried + repeats >= limit)))
        if not len(watch):
            return None
        lengths = run_lengths(same[watch], carried[watch])
        state.rows[watch] = lengths[:, -1]
        patience = limit[watch, None]
        if rounding is not None:  # a coarser reading takes longer to change
            steps = 12 * rounding[watch] / (step_variance[watch, None] + 1e-12)
            patience = np.where(rounding[watch] > self.coarsest, UNLIMITED, patience * (1 + steps))
        stuck = lengths >= patience
        if not stuck.any():
            return None
        frozen = np.zeros(values.shape, bool)
        idle = (values[watch, None] == self.idle_values[watch, :, None]).any(axis=1)
        frozen[watch] = stuck & ~idle
        return frozen

    def accept(self, state: Stillness) -> None:
        """A sensor that is frozen now may stay so. One that only idles is still watched."""
        if state.value is None or state.rows is None:
            return
        idle = (state.value[:, None] == self.idle_values).any(axis=1)
        frozen = (state.rows >= self.after) & ~idle
        state.accepted = frozen if state.accepted is None else frozen | state.accepted


def missing_after(series: np.ndarray) -> np.ndarray:
    """For each sensor, the rows without a reading after which it counts as dead."""
    return np.array([_patience(np.isnan(column), MISSING_ROWS) for column in series])


def _stillness(column: np.ndarray) -> tuple[list[float], int]:
    """The extremes at which a sensor idles, and how long it may repeat any other value."""
    same = column[1:] == column[:-1]
    idle = [np.nan, np.nan]
    if same.any():
        for side, extreme in enumerate((np.nanmin(column), np.nanmax(column))):
            there = same & (column[1:] == extreme)
            if there.any():
                idle[side], same = extreme, same & ~there
    lively = same.mean() < 0.5 and len(np.unique(thin(column, 2000))) > FROZEN_ROWS
    return idle, _patience(same, FROZEN_ROWS) if lively else UNLIMITED


def _patience(flags: np.ndarray, least: int) -> int:
    """About ten times the longest run in training, but for the odd one, which may be a fault."""
    lengths = np.sort(np.diff(runs(flags))[:, 0])
    return max(least, 10 * int(lengths[-3]) - 8) if len(lengths) >= 3 else least
