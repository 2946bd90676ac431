"""The recent energy of an error: a decaying mean of its squares, with a short memory."""

import numpy as np

from gdn.windows import State, with_history

SMOOTHING_ROWS, RELEASE_ROWS = 16, 4
DECAY = 0.85
RELEASE = 10  # the energy never exceeds this many times that of the last RELEASE_ROWS


def smooth(state: State, key: str, squares: np.ndarray, restart: np.ndarray) -> np.ndarray:
    """The energy of each row. It forgets all after SMOOTHING_ROWS, and sooner once calm."""
    sums, positions = with_history(state, key, squares, restart, SMOOTHING_ROWS - 1, neutral=0)
    span = 1
    while span < SMOOTHING_ROWS:
        older = sums[..., :-span] * DECAY**span
        sums, span = np.add(older, sums[..., span:], out=older), span * 2
        if span == RELEASE_ROWS:
            ceiling = sums[..., SMOOTHING_ROWS - span :] * (RELEASE / _total_weight(span))
    sums *= 1 / _total_weight(span)
    return np.minimum(sums, ceiling, out=sums)[..., positions]


def _total_weight(rows: int) -> float:
    return (1 - DECAY**rows) / (1 - DECAY)
