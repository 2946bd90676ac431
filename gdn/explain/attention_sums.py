"""Attention and contributions summed over groups of rows, for a series that comes in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gdn.fitted import Model
from gdn.model.device import block_rows
from gdn.signals.conditioning import SignalState
from gdn.signals.rows import Conditioned, Rows
from gdn.signals.timeline import Clock
from gdn.windows import snapshot


@dataclass
class AttentionState:
    """What bears on the attention of the next row."""

    network: Any
    clock: Clock = field(default_factory=Clock)
    signals: SignalState = field(default_factory=SignalState)


def wiring(model: Model, view: int, targets: np.ndarray) -> tuple[np.ndarray, int]:
    """The sources [targets, slots] of a view, -1 where there is no edge, and how many heads."""
    row = Conditioned.plain(np.zeros((len(model.columns.names), 1), np.float32))
    sources, alpha, _ = model.network.edges(model.network.start(), row, view, targets, np.arange(1))
    return sources, alpha.shape[2]


def attention_sums(
    model: Model,
    state: AttentionState,
    running: Rows,
    muted: np.ndarray,
    starts: np.ndarray,
    views: Sequence[int],
    targets: np.ndarray,
) -> np.ndarray:
    """Advance `state` over the rows, and sum from each position in `starts` to the next.

    Gives [groups, views, 2, targets, slots, heads]: attention, then contributions in spreads.
    """
    sources, heads = wiring(model, views[0], targets)
    sums = np.zeros((len(starts), len(views), 2, *sources.shape, heads))
    size, count = block_rows(model.network.device, len(muted)), len(running.restart)
    for first in range(0, count, size):
        block = model.signals.condition(state.signals, running[first : first + size], muted)
        length = len(block.restart)
        # Rows before the first group only advance the state, but a network needs one to work on.
        rows = np.arange(np.clip(starts[0] - first, 0, length - 1), length)
        groups, cuts = np.unique(starts.searchsorted(first + rows, "right") - 1, return_index=True)
        before = state.network
        for place, view in enumerate(views):
            state.network = snapshot(before)
            _, *values = model.network.edges(state.network, block, view, targets, rows)
            found = np.stack([np.add.reduceat(part, cuts, axis=-1) for part in values])
            sums[groups[groups >= 0], place] += np.moveaxis(found, -1, 0)[groups >= 0]
    return sums
