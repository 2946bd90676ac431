"""The state of a feed, as a store and a file from `gdn score --state` hold it."""

import numpy as np

from gdn.storage.archive import Arrays, pack, unpacking
from gdn.storage.records import flatten, rebuild
from gdn.tables.aligning.feed import FeedState
from gdn.tables.aligning.readings import NEVER, Readings

Words = dict[str, list[str]]


def write_feed(state: FeedState, words: Words) -> bytes:
    """`words` are those that the codes of states stand for."""
    return pack("feed state", {"words": words}, flatten("feed", state))


def read_feed(data: bytes) -> tuple[FeedState, Words]:
    with unpacking("feed state", data, "the saved feed") as (version, facts, arrays):
        if version == 1:
            return _from_format_1(arrays), {}
        return rebuild("feed", FeedState, {k: a.copy() for k, a in arrays.items()}), facts["words"]


def _from_format_1(old: Arrays) -> FeedState:
    """It keeps its place, its last readings and the row that waits; holds are learned anew."""
    state = FeedState.after(len(old["held"]), int(old["last_label"]))
    aligner, known = state.aligner, old["held_at"] != NEVER
    aligner.sparse = bool(old["sparse"])
    if old["grid_from"] != -NEVER:
        aligner.labels.on_grid, aligner.labels.votes = True, np.ones(16, np.int8)
    aligner.held.values, aligner.held.times[:, -1] = old["held"].copy(), old["held_at"]
    aligner.held.counts, aligner.held.moments = known.astype(np.int64), np.zeros(len(known), int)
    aligner.held.began_slow = old["slow"].copy()
    if len(old["times"]):
        waiting = Readings(old["times"], old["values"].copy())
        if not old["named"].all():
            waiting = Readings.of_cells(old["times"], old["values"], old["named"])
        state.sequencer.pending = waiting[waiting.times > state.sequencer.released]
        state.sequencer.clocks.hear(waiting, NEVER, 0)
    return state
