"""The threshold that spends a false-alarm budget, from held-out scores and no labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from gdn.tables.quality import DEFAULT_BUDGET, ENOUGH_PERIODS

PEAK_REACH = 30  # scores this close together are one alarm


@dataclass(frozen=True)
class Calibration:
    """Peaks over threshold: how high the score goes in normal operation, and how often."""

    peaks: np.ndarray  # highest first
    rows: int
    median: float
    slope: float  # of the exponential tail: the rise in score that makes a peak e times rarer
    margin: float = 0.0  # for a history that is short against the budget
    budget: float = DEFAULT_BUDGET  # rows, unless the user gives another
    periods: float = ENOUGH_PERIODS  # with so many budgets of history, there is no margin
    anchor: int = 20  # the tail is extended from this many of the highest peaks
    routine: int = 9  # a height that so many peaks reach is normal, however the tail runs
    least: float = 0.002  # between the median and a threshold
    release: float = 0.51  # the share of that height under which an alarm ends
    drift_release: float = 0.3

    @classmethod
    def fit(cls, score: np.ndarray, margin: float = 0.0) -> "Calibration":
        """`margin` is that for 1,000 rows of history; from 200 on, it falls with their root."""
        score = score.astype(float)
        median, upper = np.quantile(score, [0.5, 0.95])
        highest = score >= maximum_filter1d(score, 2 * PEAK_REACH + 1)
        peaks = np.sort(score[highest & (np.diff(score, prepend=-np.inf) > 0)])[::-1].copy()
        # Quantiles, so that a few faults do not bend the tail; few peaks lean on all the scores.
        low, high = np.quantile(peaks, [0.4, 0.8])
        trust = len(peaks) / (len(peaks) + 5)
        slope = max(trust * (high - low) / np.log(3) + (1 - trust) * (upper - median) / 2, 0.002)
        return cls(
            peaks,
            len(score),
            float(median),
            float(slope),
            margin * (1000 / max(len(score), 200)) ** 0.5,
        )

    @cached_property
    def height(self) -> float:
        """How far the default threshold lies above the median."""
        return self.threshold(self.budget) - self.median

    def threshold(self, budget: float) -> float:
        """The score that normal operation passes about once in `budget` rows."""
        expected, anchor = self.rows / budget, min(self.anchor, len(self.peaks) // 3)
        if expected >= anchor + 0.5:
            level = np.interp(expected - 0.5, np.arange(len(self.peaks)), self.peaks)
        else:
            level = self.peaks[anchor] + self.slope * np.log((anchor + 0.5) / expected)
            level = max(level, self.peaks[min(anchor, max(self.routine - 1, int(expected)))])
        level += self.margin * max(0, 1 - expected / self.periods)
        return max(float(level), self.median + self.least)
