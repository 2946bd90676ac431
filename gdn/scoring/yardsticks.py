"""What each sensor's own history says is usual, and what is a record."""

from dataclasses import dataclass, replace

import numpy as np

from gdn.model.features import LEVEL
from gdn.scoring.channels import VIEW_OF
from gdn.windows import quantiles, thin

# One entry for each channel, in log energy.
LEAST = np.log([0.5, 0.5, 0.5, 0.1, 0.03])  # of the 90th percentile
USUAL_MARGIN = np.array([0.45, 0.66, 1.07, 0.025, -0.98])  # above that percentile
RECORD_MARGIN = np.array([4.09, 1.24, 0.0, 0.57, 2.68])
RECORD_TAILS = np.array([0.49, 0.88, 0.0, 0.49, 0.49])  # distances from there to the 99.5th

# A record also clears the peaks that recur: this many, or one in so many rows.
RECURRING, RECURRING_ROWS = 5, 2000
RECURRING_MARGIN = 0.17
OFFSET_TIMES = np.array([6.0, 16.0])  # the 95th percentile of block means, for peer and level
LEAST_OFFSET = 2.1
WANDER_PARTS, OFFSET_WANDER = 5, 10_000
WANDER, WANDER_POWER = 120, 3.21
STATISTIC_ROWS = 12_000


@dataclass(frozen=True)
class Yardsticks:
    """Log energies as [channels, sensors, 1], and offsets as [2, sensors, 1]."""

    usual: np.ndarray
    record: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls, energy: np.ndarray, z: np.ndarray, normal: np.ndarray, block_rows: int
    ) -> "Yardsticks":
        """From the held-out errors `z` and their energies, in each sensor's `normal` rows."""
        rows = normal.shape[1]
        some = np.where(thin(normal, STATISTIC_ROWS), thin(energy, STATISTIC_ROWS), np.nan)
        high, highest = quantiles(some, [0.9, 0.995])
        base = np.maximum(high, LEAST[:, None, None])
        record = (
            base + RECORD_MARGIN[:, None, None] + RECORD_TAILS[:, None, None] * (highest - high)
        )
        starts = np.arange(0, rows, block_rows)
        peaks = np.sort(np.maximum.reduceat(energy, starts, axis=-1))
        recurring = peaks[..., -min(len(starts), max(RECURRING, rows // RECURRING_ROWS)), None]

        size = min(block_rows, rows // 4)
        means = z[::LEVEL, :, : rows // size * size].reshape(2, len(normal), -1, size).mean(axis=-1)
        offset = OFFSET_TIMES[:, None, None] * quantiles(np.abs(means), [0.95])[0]
        bars = (
            base + USUAL_MARGIN[:, None, None],
            np.maximum(record, recurring + RECURRING_MARGIN),
            np.maximum(offset, LEAST_OFFSET),
        )
        return cls(*(bar.astype(np.float32) for bar in bars))

    def widened(self, z: np.ndarray) -> "Yardsticks":
        """Higher where an error wanders, as the history then cannot say how far it goes."""
        some = thin(z, STATISTIC_ROWS).clip(-4, 4)
        between = np.var([part.mean(axis=-1) for part in np.array_split(some, WANDER_PARTS, -1)], 0)
        wander = (between / ((some * some).mean(axis=-1) + 1e-6))[..., None] ** WANDER_POWER
        rise = np.log1p(WANDER * wander[VIEW_OF])
        offset = self.offset * (1 + OFFSET_WANDER * wander[::LEVEL])
        return replace(self, usual=self.usual + rise, record=self.record + rise, offset=offset)
