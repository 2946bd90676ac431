"""Readings as they arrive, to time order: waiting for the slow, and setting aside the late."""

import time
from dataclasses import dataclass, field

import numpy as np

from gdn.tables.aligning.readings import NEVER, Readings
from gdn.tables.aligning.repeated_hour import Passes
from gdn.tables.aligning.waiting import Clocks
from gdn.tables.time_axis import DAY

GAP, LEAP = 1.5, 3.5  # steps: a pause that rows may be missing from, and one that may be a mistake
LONG_LEAP = 60  # steps; where a slow writer may fill a shorter pause, and nothing is sent again
MOST_GAPS = 256  # so many of the latest and of the longest are remembered
RETURNING = 3  # moments in a leap's gap that show the leap to have been a mistake
FEW_STRAYS, MOST_STRAYS, STRAY_SHARE = 10, 10_000, 0.05  # moments; and of the rows leapt over
FROM, TO, NUMBER = range(3)


@dataclass
class SequencerState:
    clocks: Clocks
    passes: Passes
    pending: Readings = field(default_factory=Readings.none)
    doubtful: Readings = field(default_factory=Readings.none)  # late, unless more like them come
    released: int = NEVER  # nothing up to this time can be used any more
    newest: int = NEVER  # the last moment that was released
    moments: int = 0
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))

    @classmethod
    def empty(cls, sensors: int) -> "SequencerState":
        return cls(Clocks.empty(sensors), Passes(np.full(sensors + 1, NEVER)))


@dataclass
class Sorting:
    """What became of some arrivals, besides those that were released."""

    late: Readings = field(default_factory=Readings.none)
    strays: Readings = field(default_factory=Readings.none)  # from a clock that is far ahead
    repeated: int = 0
    fresh: int = 0
    revoked_after: int | None = None  # the rows after this time came from a mistaken leap
    clocks: dict[int, int] = field(
        default_factory=dict
    )  # the sensors whose own is off, and how far


@dataclass
class Sequencer:
    state: SequencerState
    step: int
    wait: int
    zone: str | None
    exactly_once: bool = False  # no reading comes twice, so an old one is late and not a repeat

    def take(self, readings: Readings) -> Sorting:
        """Add arrivals to those that wait."""
        state, found = self.state, Sorting()
        if not len(readings):
            return found
        ordered = state.passes.corrected(readings, self.zone, self.step).in_order()
        found.repeated = len(readings) - len(ordered)
        if len(state.doubtful) or ordered.times[0] <= state.released:
            ordered = self._without_old(
                Readings.joined([state.doubtful, ordered]).in_order(), found
            )
        found.fresh = len(ordered)
        if not len(ordered):
            return found
        state.clocks.hear(ordered, state.released, self.wait)
        if ordered.sensors is not None:
            found.clocks = state.clocks.wrong(self.step, self.wait)
            now = state.clocks.now(self.wait)
            if ordered.times[0] <= now:  # the feed goes on without those far ahead of it
                ahead = state.pending.times > now + self.wait
                found.strays, state.pending = state.pending[ahead], state.pending[~ahead]
                if ahead.any() and (ordered.times <= now + self.wait).all():
                    state.clocks.forget_after(now + self.wait)
        state.pending = Readings.joined([state.pending, ordered]).in_order()
        return found

    @property
    def now(self) -> int:
        pending = self.state.pending
        if pending.sensors is None:
            return int(pending.times[-1]) if len(pending) else self.state.newest
        return max(self.state.clocks.now(self.wait), self.state.newest)

    @property
    def frontier(self) -> int:
        """The time up to which nothing more is expected."""
        if self.state.pending.sensors is None:
            return self.now
        return self.state.clocks.frontier(self.now, self.step, self.wait)

    def release(self, until: int) -> Readings:
        """The readings up to this time, after which any more of them are late."""
        state = self.state
        count = state.pending.times.searchsorted(until, "right")
        ready = state.pending if count == len(state.pending) else state.pending[:count]
        rest = state.pending[np.arange(count, len(state.pending))]
        state.pending, state.released = rest, max(state.released, until)
        if count:
            moments = np.append(state.newest, ready.times)
            moments = moments[np.append(True, np.diff(moments) > 0)]
            if len(at := np.flatnonzero(np.diff(moments) > GAP * self.step)):
                gaps = np.vstack(
                    [state.gaps, np.c_[moments[at], moments[at + 1], state.moments + at]]
                )
                keep = np.argsort(gaps[:, TO] - gaps[:, FROM])[-MOST_GAPS:]
                state.gaps = gaps[np.union1d(keep, np.arange(len(gaps))[-MOST_GAPS:])]
            state.newest, state.moments = int(moments[-1]), state.moments + len(moments) - 1
        return ready

    def _without_old(self, readings: Readings, found: Sorting) -> Readings:
        """Sort out the readings whose time has passed, or go back to them after a mistaken leap."""
        state, times = self.state, readings.times
        old, gaps = times <= state.released, np.vstack([[NEVER, NEVER, 0], state.gaps])
        place = gaps[:, FROM].searchsorted(times) - 1
        in_gap = old & (times < gaps[place, TO])
        suspect = in_gap & self._may_be_mistaken(gaps[place], times)
        state.doubtful = Readings.none()
        if len(np.unique(times[suspect])) >= RETURNING:
            gap = gaps[place[suspect][0]]
            found.revoked_after = state.released = state.newest = int(gap[FROM])
            state.gaps, state.moments = (
                state.gaps[state.gaps[:, FROM] < gap[FROM]],
                int(gap[NUMBER]),
            )
            found.strays, state.pending = state.pending, Readings.none()
            state.clocks.forget_after(state.released)
            return self._without_old(readings, found)
        if old.all():  # else the feed goes on from the leap
            state.doubtful = readings[suspect]
        late = old & (in_gap | (times > state.newest) | self.exactly_once)
        if readings.sensors is not None:
            late |= old & (times > state.clocks.stamps[0, readings.sensors])
        found.late = readings[late & ~(suspect & old.all())]
        found.repeated += int((old & ~late).sum())
        if found.late.sensors is None or not len(found.late):
            return readings[~old]
        # A sensor's newest reading is still its present value, if it is not too old.
        lately = found.late[found.late.times > state.clocks.stamps[0, found.late.sensors]]
        if len(lately):
            state.clocks.hear(lately, state.released, self.wait)
            found.clocks = state.clocks.wrong(self.step, self.wait)
            lately = lately[lately.times > state.released - self.wait]
            moved = Readings(
                np.full(len(lately), state.released + 1), lately.values, lately.sensors
            )
            state.pending = Readings.joined([moved, state.pending]).in_order()
        return readings[~old]

    def _may_be_mistaken(self, gaps: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Whether each gap was leapt by few enough moments, were the feed to go on from `times`."""
        is_first = gaps[:, FROM] == NEVER
        steps = (gaps[:, TO] - np.where(is_first, times, gaps[:, FROM])) / self.step
        # Old data may be added to a young feed, which is no sign that the feed was wrong.
        many = STRAY_SHARE * steps * (~is_first | (gaps[:, TO] > time.time() * 1e6 + DAY))
        since = self.state.moments - gaps[:, NUMBER]
        leap = LONG_LEAP if self.exactly_once else LEAP
        return (steps > leap) & (since <= np.clip(many, FEW_STRAYS, MOST_STRAYS))
