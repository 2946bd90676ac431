"""Looking back along the last axis, the same however the rows are cut into blocks.

A stage's state is a dict of arrays. Stages replace its entries and never write into them, so a
shallow copy is a snapshot. An absent entry means the start of a stream.
"""

from functools import lru_cache

import numpy as np

State = dict[str, np.ndarray]


def with_history(
    state: State,
    key: str,
    block: np.ndarray,
    restart: np.ndarray,
    rows: int,
    neutral: float | None = None,
) -> tuple[np.ndarray, slice | np.ndarray]:
    """`block` behind the `rows` that came before it, and where its own rows are among the rest.

    Where a window restarts, the past is that row repeated, or `neutral`. A filter that turns the
    result into one `rows` shorter gives the block's values at the returned positions.
    """
    if restart[0] or key not in state:
        first = block[..., :1] if neutral is None else np.full_like(block[..., :1], neutral)
        tail = first.repeat(rows, axis=-1)
    else:
        tail = state[key]
    positions: slice | np.ndarray = slice(None)
    if restart[1:].any():
        copies = 1 + rows * restart
        copies[0] = 1
        positions = copies.cumsum() - 1
        if neutral is None:
            block = block.repeat(copies, axis=-1)
        else:
            padded = np.full((*block.shape[:-1], copies.sum()), neutral, block.dtype)
            padded[..., positions] = block
            block = padded
    series = np.concatenate([tail, block], axis=-1)
    state[key] = series[..., -rows:].copy()
    return series, positions


def remember(state: State, key: str, block: np.ndarray, rows: int) -> None:
    """Keep the last `rows` of everything given under `key`."""
    recent = block[..., -rows:]
    earlier = state.get(key, recent[..., :0])
    kept = earlier[..., max(0, earlier.shape[-1] + recent.shape[-1] - rows) :]
    state[key] = np.concatenate([kept, recent], axis=-1)


def run_lengths(flags: np.ndarray, carried: np.ndarray | int = 0) -> np.ndarray:
    """For each row, how many rows in a row have been true, counting `carried` before the first."""
    position = np.arange(1, flags.shape[-1] + 1)
    before = -np.asarray(carried)[..., None]
    return position - np.maximum.accumulate(np.where(flags, before, position), axis=-1)


def latch(on: np.ndarray, off: np.ndarray, start: bool) -> np.ndarray:
    """True from each `on` until the next `off` that is not also `on`."""
    position = np.arange(2, len(on) + 2)
    last_on = np.maximum.accumulate(np.where(on, position, int(start)))
    return last_on > np.maximum.accumulate(np.where(off & ~on, position, 0))


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and the exclusive end of each run of true values, as [runs, 2]."""
    edges = np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0, append=0))
    return edges.reshape(-1, 2)


def thin(series: np.ndarray, rows: int) -> np.ndarray:
    """At most `rows` of the last axis, spread evenly and in step with no cycle."""
    length = series.shape[-1]
    if length <= rows:
        return series
    return series.take(_spread(length, rows), axis=-1)


@lru_cache(maxsize=8)
def _spread(length: int, rows: int) -> np.ndarray:
    return np.sort(np.arange(rows) * 0.6180339887 % 1 * length).astype(int)


def quantiles(series: np.ndarray, shares: list[float]) -> np.ndarray:
    """Quantiles of the last axis without its NaNs, as [shares, ..., 1]; 0 where all are NaN."""
    ordered = np.sort(series, axis=-1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    places = [np.rint(share * last).astype(int) for share in shares]
    return np.nan_to_num(np.stack([np.take_along_axis(ordered, at, axis=-1) for at in places]))
