"""How coarsely each sensor is rounded, judged from the rows seen so far."""

import numpy as np

from gdn.windows import State

EXACT = 9  # decimals at which a reading counts as not rounded
UNSEEN = -1  # only zeros and gaps so far, which say nothing
PLAUSIBLE = 4  # a step wider than this many spreads is more likely a stuck sensor than rounding


def decimals_seen(values: np.ndarray, start: np.ndarray, limit: np.ndarray) -> np.ndarray:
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


def extra_rounding(
    state: State, values: np.ndarray, trained: np.ndarray, spread: np.ndarray
) -> np.ndarray | None:
    """The variance, in spreads², of any rounding that the training data did not have.

    None once every sensor has shown as many decimals as it did in training.
    """
    start = state.get("decimals", np.full(len(values), UNSEEN, np.int8))
    if (start >= trained).all():
        return None
    seen = decimals_seen(values, start, trained)
    state["decimals"] = seen[:, -1].copy()
    if (seen[:, 0] == seen[:, -1]).all():
        seen = seen[:, :1]
    step = 10.0**-seen
    doubtful = (seen == UNSEEN) | (step > PLAUSIBLE * spread)
    # Where a sensor's own readings cannot tell, it is rounded like the finest of the others.
    finest = np.where(doubtful, np.inf, step).min(axis=0)
    step = np.where(doubtful, np.where(np.isfinite(finest), finest, 0), step)
    variance = np.maximum(step**2 - 100.0 ** -trained[:, None], 0) / 12 / spread**2
    variance[seen >= trained[:, None]] = 0
    return np.broadcast_to(variance.astype(np.float32), values.shape) if variance.any() else None
