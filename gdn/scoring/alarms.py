"""From scores to statuses: a cheap second stage, and the only one that knows the sensitivity."""

from dataclasses import dataclass

import numpy as np

from gdn.scoring.calibration import Calibration
from gdn.windows import latch

STATUSES = ("normal", "alarm", "drift", "off", "no_data")
NORMAL, ALARM, DRIFT, OFF, NO_DATA = range(len(STATUSES))


@dataclass
class AlarmState:
    alarm: bool = False
    drift: bool = False


@dataclass(frozen=True)
class AlarmRule:
    """What is new in the score raises an alarm, and what has lasted is drift."""

    threshold: float
    calibration: Calibration
    budget: float  # rows

    @property
    def height(self) -> float:
        return self.threshold - self.calibration.median

    @property
    def drift_height(self) -> float:
        """A keener budget finds no more drift."""
        return max(self.height, self.calibration.height)

    def step(
        self, state: AlarmState, score: np.ndarray, settled: np.ndarray, lasting: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The status code and the threshold of each row. Rows without a score are skipped."""
        calibration, scored = self.calibration, ~np.isnan(score)
        status = np.full(len(score), NO_DATA, np.int8)
        if scored.any():
            height = self.height
            new, old = (score - settled - calibration.median)[scored], lasting[scored]
            alarm = latch(new > height, new < calibration.release * height, state.alarm)
            height = self.drift_height
            drift = latch(old > height, old < calibration.drift_release * height, state.drift)
            state.alarm, state.drift = bool(alarm[-1]), bool(drift[-1])
            status[scored] = np.where(alarm, ALARM, drift * DRIFT)
        return status, self.threshold + np.where(scored, settled, 0)
