"""Following an OPC UA server: subscribe, fill the gap from its history, and go on."""

import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import log
from gdn.live.sources.opcua_subscription import Subscription
from gdn.live.sources.server import Fetched, ServerSource
from gdn.phrases import listing
from gdn.tables.aligning.feed import NO_STEP, in_microseconds
from gdn.tables.servers import opcua_session
from gdn.tables.servers.opcua import OpcUa, as_table, ends_of
from gdn.tables.servers.opcua_history import History, Reading, scan_end
from gdn.tables.servers.opcua_nodes import Variable, find_variables
from gdn.tables.servers.opcua_session import Session
from gdn.tables.servers.opcua_steady import CLOCK_SLACK, Course, Steady
from gdn.tables.time_axis import SECOND

SETTLE_PUBLISHES = 2.5  # for the rest of a scan to come, and for the historian to record it


class OpcUaSource(ServerSource):
    """Each sensor has a position of its own, because their clocks may differ."""

    server: OpcUa

    def fetches(self, positions: dict[str, Any]) -> Generator[Fetched, None, None]:
        with self.server.session(self.closing) as session:
            found, _ = find_variables(session, self.server.options.node)
            variables = [one for one in found if one.name in self.context.sensors]
            if not variables:
                raise InputError(f"has none of the model's sensors, only {listing(found)}")
            if absent := sorted(set(self.context.sensors) - {one.name for one in variables}):
                log.warning("%s has no variable for %s", self.name, listing(absent))
            yield from _Following(self, session, variables, positions).fetches()


class _Following:
    """The work of one session."""

    def __init__(
        self,
        source: OpcUaSource,
        session: Session,
        variables: list[Variable],
        positions: dict[str, Any],
    ) -> None:
        self._source, self._session, self._variables = source, session, variables
        options = source.server.options
        self._step = in_microseconds(options.model_step or options.step) or NO_STEP
        self._history = History(session, variables)
        self._steady = Steady(len(variables), in_microseconds(options.hold))
        self._start, self._end = ends_of(source.window)
        self._keys = [f"opcua {one.name}" for one in variables]
        self._saved = {at: positions[key] for at, key in enumerate(self._keys) if key in positions}
        self._filled: dict[int, int] = {}  # up to which the history has given each variable
        self._pending: list[Reading] = []
        self._missed: set[int] = set()
        self._overflowed: set[int] = set()
        self._subscription = Subscription(session, variables)

    def fetches(self) -> Iterator[Fetched]:
        self._await_first()
        self._resume()
        last = self._last_recorded()
        self._take_present(last)
        yield from self._fill(last)
        while not self._source.closing.is_set():
            began = self._session.now()
            if until := self._gather():
                self._settle()
                self._gather()
            if self._missed:  # what was missed may lie before what waits
                self._tell_of_overflow()
                yield from self._fill(self._last_recorded())
            is_over = self._end is not None and began >= self._end + SECOND
            fetched = self._fetched(self._due(began if is_over else until))
            yield replace(fetched, caught_up=True, final=is_over)

    def _settle(self) -> None:
        self._source.closing.wait(SETTLE_PUBLISHES * self._subscription.interval)

    def _gather(self) -> int:
        """Take in what the subscription has, and give the latest time that waits."""
        readings, missed = self._subscription.take()
        self._pending += readings
        self._missed |= missed
        return max((one.time for one in self._pending), default=0)

    def _await_first(self) -> None:
        subscription, began = self._subscription, time.monotonic()
        if refused := subscription.refused:
            names = listing([self._variables[sensor] for sensor in refused])
            raise InputError(f"refused to report {names}: {listing(sorted(set(refused.values())))}")
        while not self._source.closing.is_set():
            self._settle()
            self._gather()
            if subscription.has_begun or time.monotonic() - began > opcua_session.TIMEOUT_SECONDS:
                return

    def _resume(self) -> None:
        """Recall what was said of each variable, or else find its value at the start."""
        steady, far = self._steady, self._history.far_end()
        for sensor, position in self._saved.items():
            course = steady.courses[sensor] = Course.at(position)
            steady.newest = max(steady.newest, course.stated)
            self._filled[sensor] = course.reported if 0 < course.reported < far else course.stated
        for sensor in range(len(self._variables)):
            self._filled.setdefault(sensor, steady.newest or self._start - 1)
        ends = {sensor: time + 1 for sensor, time in self._filled.items()}
        for sensor, bound in self._history.before(ends).items():
            if sensor in self._saved:
                steady.courses[sensor].value = bound.usable
            else:
                steady.carry(bound, self._filled[sensor])

    def _last_recorded(self) -> dict[int, Reading]:
        self._missed = set()
        ends = dict.fromkeys(self._filled, self._end or self._history.far_end())
        return self._history.before(ends)

    def _take_present(self, last: dict[int, Reading]) -> None:
        """The subscription's first values are readings only so far as the history lacks them."""
        steady, end = self._steady, self._end or self._history.far_end()
        first = [
            one
            for one in dict(self._subscription.first).values()
            if one.time < end and not (one.sensor in last and one.usable == last[one.sensor].usable)
        ]
        latest = max((one.time for one in (*first, *last.values())), default=0)
        recent = min(latest, self._session.now()) - self._step
        for one in first:
            is_old = one.time <= max(self._filled[one.sensor], recent - 1, 0)
            if is_old and one.sensor not in last:  # it holds, but makes no row
                steady.carry(one, max(one.time, steady.newest, self._start) - 1)
            elif one.time:
                self._pending.insert(0, one)
        self._tell_of_gap(latest)

    def _fill(self, last: dict[int, Reading]) -> Iterator[Fetched]:
        """The history from each variable's last reading up to the `last` that it has recorded."""
        steady, far = self._steady, self._history.far_end()
        newest = max((one.time for one in last.values()), default=0)
        steady.go_live(newest, self._step)
        for sensor, course in enumerate(steady.courses):
            if self._filled[sensor] < course.reported < far:
                self._filled[sensor] = course.reported
        self._settle()
        self._gather()
        end = min(scan_end(newest), self._end or far)
        starts = {sensor: time + 1 for sensor, time in self._filled.items()}
        for block in self._history.blocks(starts, end):
            self._filled |= {one.sensor: one.time for one in block}
            yield self._fetched(block + self._due(block[-1].time))

    def _due(self, until: int) -> list[Reading]:
        """Take out the subscription's readings up to this scan, but for those that history gave."""
        ready = [one for one in self._pending if one.time < scan_end(until)]
        self._pending = [one for one in self._pending if one.time >= scan_end(until)]
        return [one for one in ready if self._is_news(one)]

    def _is_news(self, reading: Reading) -> bool:
        """A status may change without a new time, and a clock that was ahead may be put right."""
        filled = self._filled[reading.sensor]
        if reading.time < filled:
            return reading.time <= self._session.now() + CLOCK_SLACK < filled
        return self._end is None or reading.time < self._end

    def _fetched(self, readings: list[Reading]) -> Fetched:
        last = {one[:2]: one for one in readings}
        readings = self._steady.add([last[key] for key in sorted(last)], self._session.now())
        if not readings:
            return Fetched()
        courses = {one.sensor: self._steady.courses[one.sensor] for one in readings}
        positions = {self._keys[at]: one.position() for at, one in courses.items()}
        return Fetched(as_table(readings, self._variables), positions)

    def _tell_of_gap(self, until: int) -> None:
        since = self._steady.newest or self._start
        if self._history.unkept and (until > since or not self._saved):
            names = listing([self._variables[sensor] for sensor in sorted(self._history.unkept)])
            gap = f"from {_shown(since)} to {_shown(until)}" if since else "before this start"
            log.warning(
                "%s keeps no history of %s, so changes %s are lacking",
                self._source.name,
                names,
                gap,
            )

    def _tell_of_overflow(self) -> None:
        if lost := (self._missed & self._history.unkept.keys()) - self._overflowed:
            self._overflowed |= lost
            names = listing([self._variables[sensor] for sensor in sorted(lost)])
            log.warning(
                "%s keeps no history of %s, so changes that overflow its queue are lacking",
                self._source.name,
                names,
            )


def _shown(time: int) -> str:
    return f"{pd.Timestamp(time, unit='us'):%Y-%m-%d %H:%M:%S} UTC"


SOURCE = OpcUaSource
