"""Which row each moment of a feed belongs to.

A feed at the step keeps its own times. One that is faster, or whose sensors report at different
moments, goes on a grid, where a row has the last readings up to its time.
"""

from dataclasses import dataclass, field

import numpy as np

from gdn.tables.aligning.readings import NEVER
from gdn.tables.aligning.repeated_hour import unsqueezed_pauses
from gdn.tables.time_axis import JITTER, SECOND
from gdn.windows import latch

VOTES = 16  # the latest intervals decide between the two
SCAN = SECOND // 10
ONTO_GRID, OFF_GRID = 0.75, 0.25  # mean votes


def snapped(times: np.ndarray, step: int | None) -> np.ndarray:
    """A scan of many sensors takes a moment, so a reading just after a step counts as at it."""
    if step is None:
        return times
    past = times - times // step * step
    return times - past * (past <= min(step // 20, SCAN))


@dataclass
class Labels:
    """A moment is a time at which any sensor reported. It is partial if at most half did."""

    last_moment: int = NEVER
    last_count: int = 0
    on_grid: bool = False
    votes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))

    def of(
        self, moments: np.ndarray, counts: np.ndarray, sensors: int, step: int, thin: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each moment's row (NEVER if it makes none), and whether quiet rows may come before it.

        `counts` says how many of the sensors reported. Whole rows are merged only with `thin`.
        """
        is_first = self.last_moment == NEVER
        before = np.append(counts[0] if is_first else self.last_count, counts[:-1])
        steps = unsqueezed_pauses(self.last_moment, moments, step) / step
        self.last_moment, self.last_count = int(moments[-1]), int(counts[-1])
        partial, short = 2 * np.minimum(counts, before) <= sensors, steps < 1 - JITTER
        votes = np.where(partial, 2 * (short | (steps > 1 + JITTER)), short & thin)[is_first:]
        known, votes = len(self.votes), np.append(self.votes, votes.astype(np.int8))
        self.votes = votes[-VOTES:]
        on_grid = np.zeros(len(moments), bool)
        if len(votes) > known and (self.on_grid or votes.any()):
            sums, ends = np.append(0, votes.cumsum()), np.arange(known, len(votes)) + 1
            share = (sums[ends] - sums[np.maximum(ends - VOTES, 0)]) / np.minimum(ends, VOTES)
            on_grid[is_first:] = latch(share >= ONTO_GRID, share <= OFF_GRID, self.on_grid)
            on_grid[0], self.on_grid = on_grid[int(is_first)], bool(on_grid[-1])
        # A few readings between two rows of a shared clock are carried into the next.
        labels = np.where((2 * counts < before) & (steps < 0.9), NEVER, moments)
        if on_grid.any():
            labels = np.where(on_grid, -(-moments // step) * step, labels)
        return labels, on_grid & partial
