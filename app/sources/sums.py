"""A source's attention, summed once in blocks of rows, so that any period's mean is quick."""

import pickle
import threading
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add, attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn import Detector
from gdn.app.sources.means import Means
from gdn.app.sources.turns import TURNS
from gdn.explain.attention_sums import AttentionState, attention_sums, wiring
from gdn.model.features import FORECAST, PEER, VIEWS

if TYPE_CHECKING:
    from gdn.app.sources.base import Source

AT_ONCE_CELLS = 2_000_000  # the readings that a page may work through while the visitor waits
SLACK_CELLS = 200_000  # fewer than this are not worth summing ahead
FIRST_BLOCK_ROWS = 512
# With more blocks or bytes than this, each two blocks become one.
MOST_BLOCKS, MOST_BYTES, FEWEST_BLOCKS = 1024, 64_000_000, 32
_FIRST, _LAST = attrgetter("first"), attrgetter("last")


@dataclass(frozen=True)
class Block:
    """The rows from label `first` to `last`. Kept blocks also have the last two fields."""

    first: Any
    last: Any
    running: int  # how many of the rows are not off
    sums: np.ndarray  # as one group of `attention_sums`
    after: AttentionState | None = None
    witness: bytes = b""  # the last row's score, which tells if a monitor has taken the row back

    def __add__(self, later: "Block") -> "Block":
        running, sums = self.running + later.running, self.sums + later.sums
        return replace(later, first=self.first, running=running, sums=sums)


class Sums:
    """Exact means for one model. The rows at the ends of a period are worked out when asked for.

    Rows that were scored as off, in maintenance too, have no attention.
    """

    def __init__(self, source: "Source", detector: Detector) -> None:
        # A source that nobody uses is freed at once, which also ends the work on it.
        self._source: Source = weakref.proxy(source)
        self._detector, self._model = detector, detector.model_
        self._sensors = np.arange(len(detector.sensors_))
        self._kept: list[Block] = []  # replaced and never changed, so readers need no lock
        self._size, self._most = FIRST_BLOCK_ROWS, 0
        self._working = threading.Lock()
        self._failure: Exception | None = None

    @cached_property
    def heads(self) -> int:
        return wiring(self._model, PEER, self._sensors[:1])[1]

    def warm(self) -> None:
        """Start to sum the rows that no block holds, unless they are few or that is under way."""
        if self._working.locked() or not (span := self._source.span()):
            return
        waiting = self._unsummed(self._blocks(), span[1])
        if waiting > max(self._rows(SLACK_CELLS), self._size) and self._working.acquire(False):
            threading.Thread(target=self._work, name="attention sums").start()

    def progress(self, end: Any) -> float:
        """About how much is summed of what a period that ends there needs; 1 if enough is."""
        blocks = self._blocks()
        waiting = self._unsummed(blocks, end)
        if waiting > max(self._rows(AT_ONCE_CELLS), 2 * self._size):
            failure, self._failure = self._failure, None
            if failure:
                raise failure
        else:
            waiting = 0
        self.warm()
        return 1 - waiting / (waiting + len(blocks) * self._size or 1)

    def means(
        self, start: Any, end: Any, count: int, targets: Sequence[Hashable], estimate: str = "peer"
    ) -> Means:
        """The edges into `targets` over up to `count` stretches. Quick once `progress` is 1."""
        view, blocks = VIEWS.index(estimate), self._blocks()
        chosen = np.array(self._model.columns.locate(targets, "targets"), int)
        start = max(start, (self._source.span() or [start])[0])  # a store drops its oldest rows
        low, high = bisect_left(blocks, start, key=_FIRST), bisect_right(blocks, end, key=_LAST)

        def worked_out(skipped: int, end: Any, size: int | None) -> list[Block]:
            before = blocks[skipped - 1] if skipped else None
            frame, scores = self._read(before, end)
            lead = int(frame.index.searchsorted(start))
            starts = np.arange(lead, len(frame), size or -((lead - len(frame)) // count) or 1)
            return self._summed(self._state(before), frame, scores, starts, [view], chosen)

        earlier = bisect_left(blocks, start, key=_LAST)
        if high <= low or (count > 1 and (high - low) * self._size <= self._rows(AT_ONCE_CELLS)):
            found = worked_out(earlier, end, None)
        else:
            found = worked_out(earlier, blocks[earlier].last, self._size) if earlier < low else []
            found += [replace(b, sums=b.sums[None, view][:, :, chosen]) for b in blocks[low:high]]
            found += worked_out(high, end, self._size)
            each = -(-len(found) // count)
            found = [reduce(add, found[at : at + each]) for at in range(0, len(found), each)]
        return self._as_means([block for block in found if block.running], view, chosen)

    def _as_means(self, blocks: list[Block], view: int, targets: np.ndarray) -> Means:
        sources, heads = wiring(self._model, view, targets)
        present, names = sources >= 0, self._model.columns.index
        into, rows = targets[present.nonzero()[0]], np.array([b.running for b in blocks], int)
        sums = np.reshape([b.sums for b in blocks], (len(blocks), 2, *sources.shape, heads))
        means = sums[:, :, present] / rows[:, None, None, None]
        return Means(
            pd.Index([block.first for block in blocks]),
            pd.Index([block.last for block in blocks]),
            rows,
            pd.MultiIndex.from_arrays(
                [names[sources[present]], names[into]], names=["source", "target"]
            ),
            means[:, 0],
            means[:, 1] * self._model.signals.spread[into, None],
        )

    def _work(self) -> None:
        try:
            blocks = self._blocks()
            for _, end in self._source.pieces(blocks[-1].last if blocks else None):
                self._sum_up_to(end)
        except Exception as error:  # shown to the next visitor who waits for it
            self._failure = error
        finally:
            self._working.release()

    def _sum_up_to(self, end: Any) -> None:
        if not threading.main_thread().is_alive():
            return
        blocks = self._blocks()
        before = blocks[-1] if blocks else None
        (frame, scores), state, at = self._read(before, end), self._state(before), 0
        while at + self._size <= len(frame) and threading.main_thread().is_alive():
            TURNS.give_way()
            stop = int(frame.index.searchsorted(frame.index[at + self._size - 1], "right"))
            rows, views = frame.iloc[at:stop], [PEER, FORECAST]
            (block,) = self._summed(
                state, rows, scores.iloc[at:stop], np.arange(1), views, self._sensors
            )
            small, witness = block.sums.astype(np.float32), _witness(scores.iloc[at:stop])
            block = replace(block, sums=small, after=deepcopy(state), witness=witness)
            blocks, at = [*blocks, block], stop
            self._most = self._most or max(FEWEST_BLOCKS, MOST_BYTES // len(pickle.dumps(block)))
            if len(blocks) >= min(self._most, MOST_BLOCKS) and len(blocks) % 2 == 0:
                blocks, self._size = list(map(add, blocks[::2], blocks[1::2])), 2 * self._size
            self._kept = blocks

    def _summed(
        self,
        state: AttentionState,
        frame: pd.DataFrame,
        scores: pd.DataFrame,
        starts: np.ndarray,
        views: list[int],
        targets: np.ndarray,
    ) -> list[Block]:
        """A block from each position in `starts` to the next."""
        if not len(starts):
            return []
        stopped = frame.index.isin(scores.index[scores["status"] == "off"])
        running, _, off = self._detector._running(frame, stopped, state.clock)
        cuts = np.append(starts, len(frame))
        ran = np.append(0, np.cumsum(~off))[cuts]
        muted = self._model.columns.mask(self._detector.mute, "mute")
        sums = attention_sums(self._model, state, running, muted, ran[:-1], views, targets)
        firsts, lasts = frame.index[starts].tolist(), frame.index[cuts[1:] - 1].tolist()
        return list(map(Block, firsts, lasts, np.diff(ran).tolist(), sums))

    def _blocks(self) -> list[Block]:
        """The kept blocks whose rows the source still has."""
        blocks = self._kept
        if not blocks or not (span := self._source.span()):
            return []
        blocks = blocks[bisect_left(blocks, span[0], key=_LAST) :]

        def revoked(block: Block) -> bool:
            return _witness(self._source.scores(block.last, block.last)) != block.witness

        if blocks and revoked(blocks[-1]):
            return blocks[: bisect_left(blocks, True, key=revoked)]
        return blocks

    def _read(self, before: Block | None, end: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The readings and scores of the rows after a block, or from the first."""
        start = before.last if before else None
        frame, scores = self._source.rows_as_read(start, end), self._source.scores(start, end)
        if before is None:
            return frame, scores
        return (
            frame.iloc[frame.index.searchsorted(start, "right") :],
            scores.iloc[scores.index.searchsorted(start, "right") :],
        )

    def _state(self, before: Block | None) -> AttentionState:
        return deepcopy(before and before.after) or AttentionState(self._model.network.start())

    def _unsummed(self, blocks: list[Block], end: Any) -> int:
        if blocks and blocks[-1].last >= end:
            return 0
        return len(self._source.scores(blocks[-1].last if blocks else None, end)) - bool(blocks)

    def _rows(self, cells: int) -> int:
        return cells // len(self._sensors)


def _witness(scores: pd.DataFrame) -> bytes:
    return scores["score"].to_numpy()[-1:].tobytes()
