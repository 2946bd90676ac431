"""Looking back along the last axis, the same however the rows are cut into blocks.

Each stage of scoring keeps a small dataclass as its state. A stage replaces the arrays in it and
never writes into them, so a `snapshot` need not copy them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

State = TypeVar("State")
Positions = slice | np.ndarray
FOLDS, STRETCHES = 4, 12


@dataclass
class Tail:
    """The last rows of a series; None at the start of a stream."""

    rows: np.ndarray | None = None

    def before(
        self, block: np.ndarray, restart: np.ndarray, count: int, neutral: float | None = None
    ) -> tuple[np.ndarray, Positions]:
        """`block` behind the `count` rows that came before it, and where its own rows are.

        Where a window restarts, the past is that row repeated, or `neutral`. A filter that turns
        the result into one `count` shorter gives the block's values at the returned positions.
        """
        past = self.rows
        if restart[0] or past is None:
            first = block[..., :1] if neutral is None else np.full_like(block[..., :1], neutral)
            past = first.repeat(count, axis=-1)
        positions: Positions = slice(None)
        if restart[1:].any():
            copies = 1 + count * restart
            copies[0] = 1
            positions = copies.cumsum() - 1
            if neutral is None:
                block = block.repeat(copies, axis=-1)
            else:
                padded = np.full((*block.shape[:-1], copies.sum()), neutral, block.dtype)
                padded[..., positions] = block
                block = padded
        series = np.concatenate([past, block], axis=-1)
        self.rows = series[..., -count:].copy()
        return series, positions

    def keep(self, block: np.ndarray, count: int) -> np.ndarray:
        """Add `block`, and return the last `count` rows of all that was added."""
        recent = block[..., -count:]
        earlier = recent[..., :0] if self.rows is None else self.rows
        kept = earlier[..., max(0, earlier.shape[-1] + recent.shape[-1] - count) :]
        self.rows = np.concatenate([kept, recent], axis=-1)
        return self.rows

    def forget(self, sensors: np.ndarray) -> None:
        """Put zeros in the past of the sensors in this mask."""
        self.rows = None if self.rows is None else self.rows * ~sensors[:, None]


@dataclass
class Blocks:
    """One figure for each block of rows, counted from the stream's start, and the last few."""

    done: np.ndarray | None = None
    partial: np.ndarray | None = None  # the figure of the block that is under way
    rows: int = 0  # in that block

    def medians(
        self, series: np.ndarray, reduce: np.ufunc, size: int, *counts: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each block that `series` touches, the median figure of so many blocks before it.

        Also gives the rows of `series` in each block. Before the stream, all figures are 0.
        """
        length, memory = series.shape[-1], max(counts)
        starts = [0, *range(size - self.rows, length, size)]
        figures = reduce.reduceat(series, starts, axis=-1).astype(float)
        if self.rows:
            figures[..., 0] = reduce(figures[..., 0], self.partial)
        if self.done is None:
            self.done = np.zeros((*series.shape[:-1], memory), np.float32)
        whole, self.rows = divmod(self.rows + length, size)
        self.partial, before = figures[..., -1], self.done[..., None, :]
        if whole:
            known = np.concatenate([self.done, figures], axis=-1, dtype=np.float32)
            self.done = known[..., whole : whole + memory].copy()
            before = known[..., np.add.outer(np.arange(len(starts)), np.arange(memory))]
        medians = [np.sort(before[..., -count:])[..., count // 2] for count in counts]
        return medians, np.subtract([*starts[1:], length], starts)

    def forget(self, sensors: np.ndarray) -> None:
        """Put zeros in the figures of the sensors in this mask."""
        if self.done is not None and self.partial is not None:
            self.done, self.partial = self.done * ~sensors[:, None], self.partial * ~sensors


def window_means(series: np.ndarray, spans: tuple[int, ...], decay: float = 1) -> list[np.ndarray]:
    """Trailing means over each of `spans` rows, which are rising powers of two.

    Each older row weighs `decay` times the next. The first `spans[-1] - 1` rows are only read.
    Sums are by halves, so a row's mean does not depend on where its block begins.
    """
    means, sums, summed, weight = [], series, 1, 1.0
    for span in spans:
        while summed < span:
            older = sums[..., :-summed]
            if decay == 1:
                sums = older + sums[..., summed:]
            else:
                older = older * decay**summed
                sums = np.add(older, sums[..., summed:], out=older)
            weight, summed = weight * (1 + decay**summed), summed * 2
        means.append(sums[..., spans[-1] - span :] * (1 / weight))
    return means


def snapshot(state: State) -> State:
    """A copy of a state that later steps of either one leave alone."""
    twin = object.__new__(type(state))
    vars(twin).update(vars(state))
    for name, part in vars(state).items():
        if hasattr(part, "__dataclass_fields__"):
            setattr(twin, name, snapshot(part))
    return twin


def run_lengths(flags: np.ndarray, carried: np.ndarray | int = 0) -> np.ndarray:
    """For each row, how many rows in a row have been true, counting `carried` before the first."""
    position = np.arange(1, flags.shape[-1] + 1)
    before = -np.asarray(carried)[..., None]
    return position - np.maximum.accumulate(np.where(flags, before, position), axis=-1)


def carried(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """[series, 1 + rows]: `first` and `values`, with the last number in place of each NaN."""
    series = np.c_[first, values]
    known = np.where(np.isnan(series), 0, np.arange(series.shape[1]))
    return np.take_along_axis(series, np.maximum.accumulate(known, axis=1), axis=1)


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


def fold_of(rows: int) -> np.ndarray:
    """Each row's fold: the history is cut into stretches, which are dealt out in turn."""
    return np.arange(rows) * STRETCHES // rows % FOLDS
