"""Saying a steady variable's value again.

An OPC UA server reports and records changes, and marks a failure with a bad status. So a silent
variable still has its value, where the aligner would let that lapse, or wait for more. It is
restated as seldom as will prevent this, and only at times when another variable reported, so
that no row is made up.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass, field

from gdn.tables.aligning.holds import HOLD_INTERVALS, MOST, PROVEN, WINDOW
from gdn.tables.aligning.labels import SCAN
from gdn.tables.servers.opcua_history import Reading
from gdn.tables.time_axis import DAY, JITTER, SECOND

REMEMBERED = 2 * WINDOW  # intervals, among which lie those that the aligner goes by
CLOCK_SLACK = 60 * SECOND
_END = 2**63


@dataclass
class Course:
    """What has been said of one variable. A time of 0 is none."""

    value: float | str | None = None
    reported: int = 0  # the time of its last reading
    stated: int = 0  # the same, or that of a later restatement
    heard: int = 0  # how far the others had got when its last reading came
    owed: int | None = None  # its value has yet to be stated, after this time
    pauses: deque[int] = field(default_factory=lambda: deque(maxlen=REMEMBERED))

    @classmethod
    def at(cls, position: list[int]) -> "Course":
        """As it was, but for the value."""
        reported, stated, hold, *pauses = position
        course = cls(reported=reported, stated=stated)
        course.pauses.extend([hold // HOLD_INTERVALS] * REMEMBERED * (hold != DAY) + pauses)
        return course

    def position(self) -> list[int]:
        return [self.reported, self.stated, self.least_hold(), *list(self.pauses)[-2:]]

    def state(self, time: int) -> None:
        if self.stated and time > self.stated:
            self.pauses.append(time - self.stated)
        self.stated, self.owed = max(time, self.stated), None

    def least_hold(self) -> int:
        """The aligner's is a few intervals if most are alike, and otherwise at least a day."""
        pauses = sorted(self.pauses)
        many = max(PROVEN, math.ceil(MOST * min(len(pauses), WINDOW)))
        for short, long in zip(pauses, pauses[many - 1 :], strict=False):
            if long <= (most := short * (1 + JITTER) / (1 - JITTER)):
                alike = [at for at, pause in enumerate(self.pauses) if short <= pause <= most]
                if any(
                    last - at < WINDOW for at, last in zip(alike, alike[many - 1 :], strict=False)
                ):
                    return HOLD_INTERVALS * short
        return DAY

    def lasts(self) -> int:
        """With an interval to spare, as a row of a grid comes after its readings."""
        return self.least_hold() * (HOLD_INTERVALS - 1) // HOLD_INTERVALS

    def is_awaited(self) -> bool:
        """Whether a feed expects its next reading after the same pause."""
        pauses = self.pauses
        return len(pauses) < 2 or abs(pauses[-1] - pauses[-2]) <= JITTER * pauses[-1]


class Steady:
    """With a `hold`, the user has said how long a reading lasts, and none is prolonged."""

    def __init__(self, sensors: int, hold: int | None) -> None:
        self.courses, self._hold = [Course() for _ in range(sensors)], hold
        self.newest = 0
        self.prolonged: set[int] = set()
        self._step, self._live_from = 0, _END

    def go_live(self, time: int, step: int) -> None:
        """From this time on, keep a feed of this step from waiting."""
        self._step, self._live_from = step, min(time, self._live_from)

    def carry(self, reading: Reading, after: int = 0) -> None:
        """Take a value that holds, though its own time has passed."""
        course = self.courses[reading.sensor]
        if self._hold is None or after - reading.time <= self._hold:
            course.value, course.owed = reading.usable, after

    def add(self, readings: list[Reading], now: int) -> list[Reading]:
        """These readings, which are in time order, with the restatements among them."""
        latest, found, tracks = now + CLOCK_SLACK, list[Reading](), defaultdict(list)
        moments = [one.time for one in readings if self.newest <= one.time <= latest]
        for one in readings:
            tracks[one.sensor].append(one)
        for sensor, course in enumerate(self.courses):
            for one in tracks[sensor]:
                if course.reported <= one.time <= course.stated:  # overtaken by a restatement
                    # Restatements rest until the readings of a lagging clock are past them.
                    lag = (self.newest - one.time) * (one.time > course.reported)
                    if one.usable != course.value:
                        self.carry(one, self.newest + lag)
                    continue
                found += self._restated(sensor, moments, one.time - SCAN)
                found.append(one)
                if one.time > latest:  # a clock that is ahead must not take the others along
                    course.reported = one.time
                elif one.time > course.stated:
                    course.state(one.time)
                    course.value, course.reported, course.heard = one.usable, one.time, self.newest
            found += self._restated(sensor, moments, _END)
        self.newest = max([self.newest, *moments[-1:]])
        return sorted(found, key=lambda one: one[:2])

    def _restated(self, sensor: int, moments: list[int], until: int) -> list[Reading]:
        course, found = self.courses[sensor], []
        while (at := bisect_right(moments, course.stated)) < len(moments) and moments[at] < until:
            at = bisect_right(moments, self._due(course), at)
            if at == len(moments) or moments[at] >= until:
                break
            if course.value is not None and moments[at] - course.stated > course.lasts():
                self.prolonged.update([sensor] * bool(course.stated))
            course.state(moments[at])
            found.append(Reading(moments[at], sensor, course.value))
        return found

    def _due(self, course: Course) -> int:
        if course.owed is not None:
            return course.owed
        if self._hold is not None or not course.stated or course.reported > course.stated:
            return _END
        since = max(course.stated, course.heard)
        due = since + course.lasts()
        if course.is_awaited():
            pause = max(course.pauses[-1] if course.pauses else 0, self._step)
            due = min(due, max(since + pause + self._step // 2, self._live_from - 1))
        return due
