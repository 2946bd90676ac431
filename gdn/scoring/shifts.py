"""Splitting a lasting shift off the errors, so that it cannot mask what happens on top of it."""

import numpy as np

from gdn.windows import State

BLOCK = 64  # the shift moves every so many rows, counted from the stream's start
LASTING_BLOCKS = 3
NOTABLE = 3  # scales


def lasting_shift(state: State, z: np.ndarray) -> np.ndarray | None:
    """The part of each standardised error that has held for some time; None if there is none.

    It is the middle of the last LASTING_BLOCKS block means, where all lie far to one side. It
    drops out in any row whose error is nearer to zero.
    """
    done, rows = int(state.get("shift_rows", 0)), z.shape[-1]
    starts = np.r_[0, BLOCK - done : rows : BLOCK]
    sums = np.add.reduceat(z, starts, axis=-1).astype(float)
    sums[..., 0] += state.get("shift_sum", 0)
    whole = (done + rows) // BLOCK
    state["shift_rows"], state["shift_sum"] = (
        np.array((done + rows) % BLOCK),
        sums[..., whole:].sum(-1),
    )

    shifts = state.get("shift", np.zeros_like(z[..., :1]))
    if whole:
        earlier = state.get("shift_means", np.zeros((*z.shape[:-1], LASTING_BLOCKS - 1)))
        means = np.concatenate([earlier, sums[..., :whole] / BLOCK], axis=-1)
        windows = np.array([means[..., lag : lag + whole] for lag in range(LASTING_BLOCKS)])
        low, high = windows.min(axis=0), windows.max(axis=0)
        middle = (windows.sum(axis=0) - low - high) * ((low > NOTABLE) | (high < -NOTABLE))
        shifts = np.concatenate([shifts, middle.astype(np.float32)], axis=-1)
        state["shift_means"], state["shift"] = means[..., whole:].copy(), shifts[..., -1:].copy()
    if not shifts.any():
        return None
    shift = shifts[..., : len(starts)].repeat(np.diff(starts, append=rows), axis=-1)
    shift *= np.abs(z - shift) < np.abs(z)
    return shift


def forget_shift(state: State) -> None:
    for key in ("shift", "shift_means", "shift_sum", "shift_energy"):
        state.pop(key, None)
