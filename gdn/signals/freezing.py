"""Sensors that repeat one value, or give none, for far longer than they did in the history."""

from dataclasses import dataclass

import numpy as np

from gdn.signals.resolution import EXACT
from gdn.windows import run_lengths, runs, thin

FROZEN_ROWS = 12  # the shortest stretch of one value that can count as frozen
MISSING_ROWS = 20  # the shortest absence that can count as a dead sensor
UNLIMITED = 2**40
ROUNDED_ROWS = 20_000  # of the history show how long a coarser reading would last


@dataclass
class Stillness:
    """Each sensor's last value and how often it has repeated."""

    value: np.ndarray | None = None
    rows: np.ndarray | None = None
    frozen: np.ndarray | None = None  # in the last row, if any is
    accepted: np.ndarray | None = None  # the incident by which it may stay frozen there, or 0

    def excuse(self, sensors: np.ndarray, incident: int) -> None:
        before = 0 if self.accepted is None else self.accepted
        self.accepted = np.where(sensors, incident, before)


@dataclass(frozen=True)
class Freezing:
    """How many rows each sensor may repeat a value; UNLIMITED if it is not judged."""

    limits: np.ndarray  # [sensors, 3]: where it may be saturated for any time, or NaN
    after: np.ndarray  # [sensors, decimals]: by how finely it is rounded
    zero_after: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, decimals: np.ndarray, judged: np.ndarray) -> "Freezing":
        limits, after, zero_after = map(
            np.array, zip(*map(_stillness, values, decimals), strict=True)
        )
        return cls(limits, np.where(judged[:, None], after, UNLIMITED), zero_after)

    def find(
        self, state: Stillness, values: np.ndarray, decimals: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Where a sensor is frozen, and where it is so but has been accepted; None if nowhere."""
        same = np.empty(values.shape, bool)
        same[:, 0] = values[:, 0] == (np.nan if state.value is None else state.value)
        np.equal(values[:, 1:], values[:, :-1], out=same[:, 1:])
        carried = np.zeros(len(values), int) if state.rows is None else state.rows
        excused, latest = None, values[:, -1]
        if state.accepted is not None and state.value is not None:
            still = (values == state.value[:, None]) | np.isnan(values)
            excused = np.logical_and.accumulate(still, axis=1) & (state.accepted != 0)[:, None]
            state.accepted = state.accepted * excused[:, -1] if excused[:, -1].any() else None
            latest = np.where(excused[:, -1], state.value, latest)
        state.value, state.rows, state.frozen = latest.copy(), np.zeros_like(carried), None

        limit, repeats = self.after[:, EXACT], same.sum(axis=1)
        watch = np.flatnonzero((limit < UNLIMITED) & (same[:, -1] | (carried + repeats >= limit)))
        if not len(watch):
            return None, excused
        lengths = run_lengths(same[watch], carried[watch])
        state.rows[watch] = lengths[:, -1]
        patience = self.after[watch[:, None], EXACT if decimals is None else decimals[watch]]
        stuck = lengths >= patience
        if stuck.any():
            stuck &= (values[watch] != 0) | (lengths >= self.zero_after[watch, None])
            stuck &= ~(values[watch, None] == self.limits[watch, :, None]).any(axis=1)
        if not stuck.any():
            return None, excused
        frozen = np.zeros(values.shape, bool)
        frozen[watch] = stuck
        state.frozen = frozen[:, -1].copy()
        return frozen if excused is None else frozen & ~excused, excused


def missing_after(series: np.ndarray) -> np.ndarray:
    """For each sensor, the rows without a reading after which it counts as dead."""
    return np.array([_patience(np.isnan(column), MISSING_ROWS) for column in series])


def _stillness(column: np.ndarray, decimals: int) -> tuple[list[float], np.ndarray, int]:
    """A sensor's limits, and how long it may repeat any other value, or zero."""
    same, low, high = column[1:] == column[:-1], np.nanmin(column), np.nanmax(column)
    at_zero = same & (column[1:] == 0)
    full_scale = next((top for top in (1, 100) if -0.05 * top <= low <= high <= top), np.nan)
    limits, same = [np.nan, np.nan, full_scale], same & ~at_zero
    for side, extreme in enumerate((low, high)):
        if (there := same & (column[1:] == extreme)).any():
            limits[side], same = extreme, same & ~there
    lively = same.mean() < 0.5 and len(np.unique(thin(column, 2000))) > FROZEN_ROWS
    after = np.full(EXACT + 1, _patience(same, FROZEN_ROWS) if lively else UNLIMITED)
    recent = column[-ROUNDED_ROWS:]
    for places in range(decimals if lively else 0):
        rounded = recent.round(places)
        repeats = rounded[1:] == rounded[:-1]
        if repeats.mean() < 0.001:
            break
        after[places] = max(after[places], _patience(repeats, FROZEN_ROWS), 3 * _longest(repeats))
    rare_events = np.mean(column == 0) > 0.75  # such as rain, whose pauses vary widely
    return (
        limits,
        after,
        max(_patience(at_zero, 0), 3 * _longest(at_zero)) * (10 if rare_events else 1),
    )


def _patience(flags: np.ndarray, least: int) -> int:
    """About ten times the longest run in training, but for the odd one, which may be a fault."""
    lengths = np.sort(np.diff(runs(flags))[:, 0])
    return max(least, 10 * int(lengths[-3]) - 8) if len(lengths) >= 3 else least


def _longest(flags: np.ndarray) -> int:
    return int(np.diff(runs(flags)).max(initial=0))
