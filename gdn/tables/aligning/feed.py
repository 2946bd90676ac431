"""A feed: readings in their order of arrival go in, and finished rows come out."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gdn.tables.aligning.aligner import OPENING_ROWS, Aligner, AlignerState
from gdn.tables.aligning.holds import Past
from gdn.tables.aligning.labels import snapped
from gdn.tables.aligning.readings import NEVER, Readings, Track
from gdn.tables.aligning.sequencer import Sequencer, SequencerState, Sorting
from gdn.tables.time_axis import SECOND

NO_STEP = 60 * SECOND  # bounds waits and gaps where the model has no step
WAIT_STEPS, SHORTEST_WAIT = 30, 15 * 60 * SECOND


@dataclass
class FeedState:
    sequencer: SequencerState
    aligner: AlignerState

    @classmethod
    def empty(cls, sensors: int) -> "FeedState":
        return cls(SequencerState.empty(sensors), AlignerState(Past.empty(sensors)))

    @classmethod
    def after(cls, sensors: int, time: int) -> "FeedState":
        """That of a feed whose rows so far ended at this time."""
        state = cls.empty(sensors)
        state.sequencer.released = state.sequencer.newest = time
        state.aligner.last_row = state.aligner.labels.last_moment = time
        state.aligner.moments = state.sequencer.moments = OPENING_ROWS * (time != NEVER)
        return state

    def rearranged(self, places: np.ndarray, recode: np.ndarray) -> "FeedState":
        """For other sensors, given their old places or -1 and their new codes [words, sensors]."""
        new, known = FeedState.empty(len(places)), places >= 0
        old, held = self.sequencer, self.aligner.held
        for name in ("released", "newest", "moments", "gaps"):
            setattr(new.sequencer, name, getattr(old, name))
        new.aligner = replace(self.aligner, held=new.aligner.held, opening=new.aligner.opening)
        for name, array in vars(new.aligner.held).items():
            array[known] = getattr(held, name)[places[known]]
        pending, moved = old.pending.singly(), np.full(len(held.values), -1)
        moved[places[known]] = np.flatnonzero(known)
        sensors = moved[pending.sensors]
        pending = Readings(pending.times, pending.values.copy(), sensors)[sensors >= 0]
        for values, own in (
            (new.aligner.held.values, np.arange(len(places))),
            (pending.values, pending.sensors),
        ):
            coded = ~np.isnan(recode[0, own]) & ~np.isnan(values)
            values[coded] = recode[values[coded].astype(int), np.asarray(own)[coded]]
        new.sequencer.pending = pending
        if len(pending):
            new.sequencer.clocks.hear(pending, NEVER, 0)
        return new


class Feed:
    """`zone` is that of local times, "UTC" for times with an offset, or None if unknown."""

    def __init__(
        self,
        state: FeedState,
        step: pd.Timedelta | None,
        hold: pd.Timedelta | None = None,
        wait: pd.Timedelta | None = None,
        zone: str | None = None,
        exactly_once: bool = False,
    ) -> None:
        size, held, patience = map(in_microseconds, (step, hold, wait))
        patience = patience or max(WAIT_STEPS * (size or 0), SHORTEST_WAIT)
        self.state, self.aligner = state, Aligner(state.aligner, size, held)
        self._sequencer = Sequencer(state.sequencer, size or NO_STEP, patience, zone, exactly_once)

    def push(
        self, readings: Readings, sparse: bool = False, open_ended: bool = False
    ) -> tuple[Readings, Sorting]:
        """The rows that these readings finish, and what else became of them.

        `sparse` readings are not from a wide table. The last of `open_ended` ones may yet change.
        """
        sequencer, state = self._sequencer, self.state.aligner
        if sparse:
            readings = replace(readings, times=snapped(readings.times, self.aligner.step))
        found, state.sparse = sequencer.take(readings), state.sparse or sparse
        if found.revoked_after is not None:
            fresh = AlignerState(Past.empty(len(state.held.values)), sparse=state.sparse)
            fresh.last_row = found.revoked_after
            self.state.aligner = self.aligner.state = fresh
        until, waiting = sequencer.frontier, self.state.sequencer.pending.times
        if open_ended and len(waiting):
            until = min(until, int(waiting[-1]) - 1)
        if self._is_first() and not (waiting[waiting <= until] > waiting[0]).any():
            until = NEVER
        elif state.moments < OPENING_ROWS and not state.sparse:
            ready = self.state.sequencer.pending[waiting <= until]
            until = NEVER if self.aligner.needs_more(_for_aligner(ready)) else until
        return self._rows(until), found

    def flush(self) -> Readings:
        """Finish the rows that wait, with what they have."""
        rows = self._rows(self._sequencer.now)
        return Readings.joined([rows, self._rows(self.state.aligner.open_row)])

    @property
    def newest(self) -> int | None:
        """The time of the latest reading."""
        return None if (now := self._sequencer.now) == NEVER else now

    @property
    def awaited(self) -> float | None:
        """If a row waits: the seconds after the latest reading in which it may yet get more."""
        sequencer, open_row = self._sequencer, self.state.aligner.open_row
        if (self.state.sequencer.pending.times <= sequencer.now).any():
            lagging = sequencer.frontier < sequencer.now - 1
            lagging |= (
                len(self.state.sequencer.pending) > 1 and self.state.aligner.moments < OPENING_ROWS
            )
            return (sequencer.wait if lagging else 0) / SECOND
        return None if open_row == NEVER else (open_row - sequencer.now) / SECOND

    @property
    def is_undecided(self) -> bool:
        """Whether all that waits is one whole first row."""
        pending = self.state.sequencer.pending
        return self._is_first() and pending.sensors is None and len(pending) == 1

    def _is_first(self) -> bool:
        """The very first moment cannot tell whether it lies on the feed's own clock."""
        waiting, step = self.state.sequencer.pending.times, self.aligner.step
        return bool(not self.state.aligner.moments and len(waiting) and step and waiting[0] % step)

    def _rows(self, until: int) -> Readings:
        ready = self._sequencer.release(until)
        if not len(ready) and not NEVER != self.state.aligner.open_row <= until:
            return Readings(ready.times, np.empty((0, len(self.state.aligner.held.values))))
        return self.aligner.push(_for_aligner(ready), until)


def _for_aligner(readings: Readings) -> Readings | dict[int, Track]:
    return readings if readings.sensors is None else readings.tracks()


def in_microseconds(duration: pd.Timedelta | None) -> int | None:
    return None if duration is None else duration // pd.Timedelta(1, "us")
