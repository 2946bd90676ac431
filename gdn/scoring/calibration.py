"""The threshold that spends a false-alarm budget, from held-out scores and no labels."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gdn.scoring.screening import ROUTINE
from gdn.windows import runs

DEFAULT_BUDGET = 4000  # rows between false alarms
ENOUGH_PERIODS = 10  # with fewer budget periods of history, the threshold is an extrapolation
PEAK_REACH = 30  # scores this close together are one alarm
ANCHOR = 20  # the tail is extended from this many of the highest peaks
# A peak beyond the tail is a fault in the history if it lasts this long or lies this far out,
# unless such peaks are routine for its sensor.
FAULT_ROWS, FAULT_SLOPES = 12, 10


@dataclass(frozen=True)
class Calibration:
    """How high the score peaks in normal operation, and how often."""

    peaks: np.ndarray  # highest first
    rows: int
    median: float
    slope: float  # of the exponential tail: the rise in score that makes a peak e times rarer
    highest: float

    @classmethod
    def fit(cls, score: np.ndarray, top_sensor: np.ndarray) -> "Calibration":
        score = score.astype(float)
        median, upper = np.quantile(score, [0.5, 0.95])
        padded = np.pad(score, PEAK_REACH, constant_values=-np.inf)
        reach = sliding_window_view(padded, PEAK_REACH).max(axis=1)
        at = np.flatnonzero((score > reach[: len(score)]) & (score >= reach[PEAK_REACH + 1 :]))
        peaks = score[at]

        # Quantiles, so that a few faults do not bend the tail; few peaks lean on all the scores.
        low, high = np.quantile(peaks, [0.4, 0.8])
        trust = len(peaks) / (len(peaks) + 5)
        slope = max(trust * (high - low) / np.log(3) + (1 - trust) * (upper - median) / 2, 0.02)
        beyond = high + slope * (np.log(0.2 * len(peaks)) + 2)
        lasting = np.zeros(len(score), bool)
        for start, end in runs(score > max(beyond, high)):
            lasting[start:end] = end - start >= FAULT_ROWS
        odd = lasting[at] | (peaks > beyond + FAULT_SLOPES * slope)
        repeats = np.bincount(top_sensor[at], weights=odd)[top_sensor[at]]
        faults = odd & (repeats < max(ROUTINE, len(score) / DEFAULT_BUDGET))
        normal = np.sort(peaks[~faults])[::-1].copy()
        return cls(normal, len(score), float(median), float(slope), float(score.max()))

    def threshold(self, budget: float) -> float:
        """The score that normal operation passes about once in `budget` rows."""
        expected = self.rows / budget
        anchor = min(ANCHOR, len(self.peaks) // 3)
        if expected >= anchor + 0.5:
            level = np.interp(expected - 0.5, np.arange(len(self.peaks)), self.peaks)
        else:
            level = self.peaks[anchor] + self.slope * np.log((anchor + 0.5) / expected)
        return max(float(level), self.median + 0.1)
