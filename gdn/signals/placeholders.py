"""Values such as -9999, which stand for no reading."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from gdn.tables.kinds import CODES, matches, placeholder_codes
from gdn.windows import thin

STATISTIC_ROWS = 50_000


@dataclass(frozen=True)
class Placeholders:
    """Each sensor's placeholders, none of which lies between its `low` and `high`."""

    codes: np.ndarray
    applies: np.ndarray  # [sensors, codes]
    seen: np.ndarray  # [sensors, codes]: in the history, or named by the user
    low: np.ndarray  # [sensors, 1]
    high: np.ndarray

    @classmethod
    def fit(cls, columns: Iterable[np.ndarray], given: Mapping[int, list[float]]) -> "Placeholders":
        """From each sensor's readings. What is `given` for a sensor replaces the guess."""
        codes = np.r_[CODES, [code for own in given.values() for code in own]]
        applies, seen, middles = [], [], []
        for sensor, values in enumerate(columns):
            values, masks = thin(values, STATISTIC_ROWS), np.zeros((2, len(codes)), bool)
            if sensor in given:
                masks[:] = np.isin(codes, given[sensor])
            else:
                masks[:, : len(CODES)] = placeholder_codes(values)
            some = thin(values[np.isfinite(values)], 200)
            some = some[~matches(some, codes[masks[0]]).any(axis=1)]
            middles.append([np.median(some) if len(some) else 0])
            applies.append(masks[0])
            seen.append(masks[1])
        slack, below = 2e-7 * np.abs(codes), codes <= np.array(middles)
        low = np.where(applies & below, codes + slack, -np.inf).max(axis=1, keepdims=True)
        high = np.where(applies & ~below, codes - slack, np.inf).min(axis=1, keepdims=True)
        return cls(codes, np.array(applies), np.array(seen), low, high)

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """`values` [sensors, rows] themselves or, if they hold any, a copy with NaN for them."""
        suspect = (values <= self.low) | (values >= self.high)
        blanked = values
        for sensor in np.flatnonzero(suspect.any(axis=1)) if suspect.any() else ():
            rows = np.flatnonzero(suspect[sensor])
            distinct, which = np.unique(values[sensor, rows], return_inverse=True)
            found = np.any(matches(distinct, self.codes[self.applies[sensor]]), axis=1)
            if found.any():
                blanked = values.copy() if blanked is values else blanked
                blanked[sensor, rows[found[which]]] = np.nan
        return blanked

    def shown(self, sensor: int) -> tuple[float, ...]:
        return tuple(np.unique(self.codes[self.seen[sensor]]).tolist())
