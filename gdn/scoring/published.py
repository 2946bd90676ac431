"""The published GDN's score."""

from dataclasses import dataclass, field, replace

import numpy as np

from gdn.scoring.calibration import Calibration
from gdn.scoring.scorer import Scored
from gdn.scoring.settling import Settling
from gdn.signals.rows import Conditioned
from gdn.windows import Blocks, Tail, window_means


@dataclass
class MaximumState:
    errors: Tail = field(default_factory=Tail)
    peaks: Blocks = field(default_factory=Blocks)


@dataclass(frozen=True)
class MaximumScorer:
    """|error| less its median, over its interquartile range; a 4-row mean; the worst sensor."""

    slope: np.ndarray  # [sensors, 1]: that is slope × |z| - offset
    offset: np.ndarray
    calibration: Calibration
    rows: int = 4
    settling: Settling = field(default_factory=Settling)

    @classmethod
    def of(
        cls, unit: np.ndarray, median: np.ndarray, quartile_range: np.ndarray, watched: np.ndarray
    ) -> "MaximumScorer":
        """Uncalibrated. The statistics are of errors in the range 0 to 1, and z = 1 is a `unit`."""
        weight = watched / (quartile_range + 0.01)
        return cls(unit * weight, median * weight, Calibration.fit(np.zeros(1)))

    def calibrated(self, z: np.ndarray, history: Conditioned, first: int) -> "MaximumScorer":
        """With the peaks of the history from row `first` on, which the network did not see."""
        return replace(
            self, calibration=Calibration.fit(self.step(self.start(), z, history).score[first:])
        )

    @property
    def threshold(self) -> float:
        """As published: the highest held-out score."""
        return max(float(self.calibration.peaks[0]), self.calibration.median + 1e-6)

    def start(self) -> MaximumState:
        return MaximumState()

    def forget(self, state: MaximumState, sensors: np.ndarray, alone: bool) -> None:
        state.errors.forget(sensors)
        state.peaks.forget(sensors)

    def step(self, state: MaximumState, z: np.ndarray, block: Conditioned) -> Scored:
        scaled = np.abs(z[0]) * self.slope - self.offset
        if block.unknown is not None:
            scaled[block.unknown] = 0
        series, at = state.errors.before(scaled, block.restart, self.rows - 1, neutral=0)
        by_sensor = window_means(series, (self.rows,))[0][:, at]
        if block.unknown is not None:
            by_sensor[block.unknown] = 0
        settled = self.settling.part(state.peaks, by_sensor * (by_sensor > self.threshold), 1.0)
        settled = np.zeros_like(by_sensor) if settled is None else settled
        score = by_sensor.max(axis=0).astype(float)
        new = by_sensor - settled - self.calibration.median
        lasted = score - self.calibration.median - new.max(axis=0)
        return Scored(by_sensor, score, lasted, settled.max(axis=0), new, settled)
