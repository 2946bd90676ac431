"""From scores to statuses: a cheap second stage, and the only one that knows the sensitivity."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gdn.windows import State, latch, run_lengths

STATUSES = ("normal", "alarm", "drift", "off", "no_data")
NORMAL, ALARM, DRIFT, OFF, NO_DATA = range(len(STATUSES))

BLOCK = 16  # the slow levels move every so many rows, counted from the stream's start
LONG_BLOCKS, SHORT_BLOCKS = 51, 13  # odd, so that a median is one of the values
CALM_ROWS = 6
# Heights between the score's median (0) and the threshold (1).
RELEASE, LASTING, CALM = 0.9, 0.4, 0.8
# The threshold clears a raised level by this many of the score's usual steps from block to block,
ROUGH = 6
CHASE = 0.6  # and follows a level that is still climbing by up to this share of the rise


@dataclass(frozen=True)
class AlarmRule:
    """Alarms above `threshold`, with hysteresis; a lasting rise of the score becomes drift."""

    threshold: float
    median: float

    def step(self, state: State, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The status code and the threshold of each row. Rows without a score are skipped."""
        scored = ~np.isnan(score)
        status = np.full(len(score), NO_DATA, np.int8)
        threshold = np.full(len(score), self.threshold)
        if scored.any():
            status[scored], threshold[scored] = self._judge(state, score[scored])
        return status, threshold

    def accept(self, state: State) -> None:
        """Forget the raised level, as the scores are about to return to normal."""
        for key in ("block_means", "block_rest", "levels", "alarm_flags"):
            state.pop(key, None)

    def _judge(self, state: State, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = self.threshold - self.median
        rise, recent, lifted = self._levels(state, score)
        height = score - self.median
        lasting, sustained = rise > LASTING * gap, recent > RELEASE * gap
        was_alarm, was_drift, calm_rows = state.get("alarm_flags", (0, 0, 0))
        calm_for = run_lengths(height < CALM * gap, calm_rows)
        calm = calm_for >= CALM_ROWS

        # Until a departure counts as lasting, only the score's own fall ends an alarm.
        fallen = np.where(sustained, calm, height < RELEASE * gap)
        released = np.where(lasting, height < RELEASE * gap + lifted, fallen)
        alarm = latch(height > gap + lifted, released, bool(was_alarm))
        drift = latch(lasting & (height > CALM * gap), calm, bool(was_drift))
        state["alarm_flags"] = np.array([alarm[-1], drift[-1], calm_for[-1]])
        return np.where(alarm, ALARM, drift * DRIFT), self.threshold + lifted

    def _levels(self, state: State, score: np.ndarray) -> np.ndarray:
        """For each row, from whole blocks before it: the lasting rise, the recent one, the lift."""
        rest = state.get("block_rest", score[:0])
        pending = np.concatenate([rest, score])
        blocks = len(pending) // BLOCK
        state["block_rest"] = pending[blocks * BLOCK :].copy()
        levels = state.get("levels", np.zeros((3, 1)))
        if blocks:
            fresh = pending[: blocks * BLOCK].reshape(-1, BLOCK).mean(axis=1) - self.median
            means = np.concatenate([state.get("block_means", np.zeros(LONG_BLOCKS)), fresh])
            state["block_means"] = means[-LONG_BLOCKS:].copy()
            recent = _trailing_median(means, SHORT_BLOCKS, blocks)
            rise = np.minimum(_trailing_median(means, LONG_BLOCKS, blocks), recent).clip(min=0)
            rough = _trailing_median(np.abs(np.diff(means)), LONG_BLOCKS, blocks)
            margin = np.minimum(rise, ROUGH * rough) + (recent - rise).clip(0, CHASE * rise)
            levels = np.c_[levels, [rise, recent, rise + margin]]
            state["levels"] = levels[:, -1:].copy()
        return levels[:, np.arange(len(rest), len(pending)) // BLOCK]


def _trailing_median(values: np.ndarray, window: int, count: int) -> np.ndarray:
    return np.sort(sliding_window_view(values, window)[-count:], axis=1)[:, window // 2]
