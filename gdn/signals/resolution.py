"""How coarsely each sensor is rounded, judged from the rows seen so far."""

from dataclasses import dataclass

import numpy as np

from gdn.windows import Tail, thin

EXACT = 9  # decimals at which a reading counts as not rounded
UNSEEN = -1  # only zeros and gaps so far, which say nothing


@dataclass(frozen=True)
class Rounding:
    """The decimals that each sensor had in the history."""

    decimals: np.ndarray
    plausible: float = 4.0  # a step of more spreads is more likely a stuck sensor than rounding

    @classmethod
    def fit(cls, values: np.ndarray) -> "Rounding":
        start, limit = (np.full(len(values), places, np.int8) for places in (UNSEEN, EXACT))
        return cls(_decimals_seen(thin(values, 500), start, limit)[:, -1].clip(min=0))

    def shown(self, state: Tail, values: np.ndarray, spread: np.ndarray) -> np.ndarray | None:
        """The decimals that each sensor has by each row; EXACT if no fewer than in the history.

        One column stands for all rows. None once every sensor has shown all its decimals.
        """
        trained = self.decimals
        start = np.full(len(values), UNSEEN, np.int8) if state.rows is None else state.rows[:, 0]
        if (start >= trained).all():
            return None
        seen = _decimals_seen(values, start, trained)
        state.keep(seen, 1)
        if (seen[:, 0] == seen[:, -1]).all():
            seen = seen[:, :1]
        doubtful = (seen == UNSEEN) | (10.0**-seen > self.plausible * spread)
        # Where a sensor's own readings cannot tell, it is rounded like the finest of the others.
        finest = np.where(doubtful, UNSEEN, seen).max(axis=0)
        places = np.where(doubtful, np.where(finest == UNSEEN, EXACT, finest), seen)
        return np.where(np.maximum(places, seen) >= trained[:, None], EXACT, places)

    def variance(
        self, shown: np.ndarray | None, spread: np.ndarray, rows: int
    ) -> np.ndarray | None:
        """The variance, in spreads², of any rounding that the history did not have."""
        if shown is None or (shown == EXACT).all():
            return None
        variance = np.maximum(100.0**-shown - 100.0 ** -self.decimals[:, None], 0) / 12 / spread**2
        return np.broadcast_to(variance.astype(np.float32), (len(shown), rows))


def _decimals_seen(values: np.ndarray, start: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """The most decimals that each sensor has shown by each row, from `start` up to `limit`."""
    seen = np.repeat(start[:, None], values.shape[1], axis=1)
    for places in range(max(start.min(), UNSEEN), limit.max()):
        open_ = np.flatnonzero((seen[:, -1] == places) & (places < limit))
        if places == UNSEEN:
            finer = np.abs(values[open_]) > 0
        else:
            scaled = values[open_] * 10.0**places
            slack = np.minimum(2e-7 * np.abs(scaled), 0.02)  # readings may have been float32
            finer = np.abs(scaled - np.rint(scaled)) > slack
        so_far = np.logical_or.accumulate(finer, axis=1)
        seen[open_] = np.where(so_far, places + 1, seen[open_])
    return seen
