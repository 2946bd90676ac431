"""Following a table by its times, though its rows may be committed in any order."""

import time
from collections.abc import Generator
from typing import Any

import numpy as np
import pandas as pd

from gdn.live.sources.base import log
from gdn.live.sources.server import Fetched, ServerSource
from gdn.live.sources.sql_holes import OPEN, first_hole, first_stray, first_unfinished
from gdn.live.sources.sql_seen import Seen, occurrences
from gdn.phrases import counted
from gdn.tables.aligning.feed import in_microseconds
from gdn.tables.servers.base import Window
from gdn.tables.servers.sql import Database
from gdn.tables.servers.sql_pages import Page, Pages
from gdn.tables.time_axis import DAY, HOUR, SECOND

HOLD_SECONDS = 30.0  # less than the shortest silence that opens an incident
OVERLAP_STEPS = 8  # read again at each poll
LOOK_BACK, LOOK_BACK_STEPS = DAY, 100  # read again at times, for late rows
LOOK_BACK_SECONDS, LOOK_BACK_SHARE = 5.0, 0.05  # the least pause, and the most of the time
_POSITION = "sql"


class SqlSource(ServerSource):
    server: Database
    exactly_once = True
    _primed = False

    def fetches(self, positions: dict[str, Any]) -> Generator[Fetched, None, None]:
        with self.server.session() as session:
            while (pages := Pages.of(self.server, session)) is None:
                yield Fetched(caught_up=True)
            if not self._primed:  # a poll may bring too few rows to tell what the columns are for
                self._format.parse(pages.latest)
                self._primed = True
            if pages.line.form is None:
                log.warning(
                    "%s: the database cannot compare the times in %s, so each poll reads all rows",
                    self.name,
                    pages.line.time.describe(),
                )
            follower = Follower(self.server, pages, self.window, positions.get(_POSITION))
            while True:
                yield follower.fetch()


class Follower:
    """Decides which rows to hand on. Times are in the ticks of the table's own column."""

    def __init__(
        self, server: Database, pages: Pages, window: Window, saved: dict[str, Any] | None
    ) -> None:
        options = server.options
        self._name, self._pages, self._zone = server.name, pages, options.timezone
        self._step = in_microseconds(options.model_step or options.step) or 0
        self._start, self._end = (
            pages.line.tick(end, self._zone) for end in (window.start, window.end)
        )
        self._columns = [*pages.line.time.names, *pages.keys]
        self._saved, self._seen = saved, Seen()
        self._sightings: list[list[float]] = []  # the wall clock, and the newest row by then
        if saved is not None:
            self._seen = Seen.unpacked(saved["floor"], saved["seen"])
            self._sightings = saved["sightings"]
            if saved["columns"] != self._columns and self._seen.newest is not None:
                self._seen = Seen(self._seen.newest + 1)
        self._look_back_at, self._said = 0.0, set[str]()

    def fetch(self) -> Fetched:
        pages, seen, began = self._pages, self._seen, time.monotonic()
        floor = _latest(seen.floor, self._start)
        last = pages.end(floor if seen.newest is None else _latest(floor, seen.newest + 1))
        looks_back = began >= self._look_back_at
        page = pages.read(floor if looks_back else _latest(floor, self._overlap()), last)
        if looks_back:
            spent = time.monotonic() - began
            self._look_back_at = began + max(LOOK_BACK_SECONDS, spent / LOOK_BACK_SHARE)

        new = seen.lacks(page.ticks, page.series)
        until, ended = self._limit(page, new, last)
        new &= page.ticks < (OPEN if self._end is None else self._end)
        ready, held = new & (page.ticks < until), new & (page.ticks >= until)
        ticks, series = page.ticks[ready], page.series[ready]
        if len(ticks):
            seen.add(ticks, series)
            span = max(LOOK_BACK, LOOK_BACK_STEPS * self._step)
            seen.forget(span, pages.rows, int(page.ticks[held].min(initial=OPEN)))
        if held.any() and last is None:
            self._say_once("%s: its latest rows wait for earlier ones that may yet be committed")
        if pages.unread:
            self._say_once(f"%s: skipped {counted(pages.unread, 'row')} without a readable time")

        # Where the clocks went back, one pass through the hour comes before the other.
        order = np.lexsort([ticks, occurrences(ticks, series), ticks // HOUR])
        final = ended and not held.any()
        caught_up = final or last is None or not len(ticks)
        return Fetched(page.table.filter(ready).take(order), self._moved(), caught_up, final)

    def _limit(self, page: Page, new: np.ndarray, last: int | None) -> tuple[int, bool]:
        """The time from which rows must wait, and whether the period asked for is over."""
        seen, now, end = self._seen, self._now(), self._end
        ticks = np.append(seen.ticks, page.ticks[new])
        order = np.argsort(ticks, kind="stable")
        ticks, series = ticks[order], np.append(seen.series, page.series[new])[order]
        margin = HOLD_SECONDS * SECOND if self._pages.line.zoned or self._zone else DAY
        if end is not None and end < now - margin and not self._sightings:
            return OPEN, last is None or last >= end
        until = first_stray(ticks, self._step, now)
        ticks, series = ticks[ticks < until], series[ticks < until]
        ended = end is not None and last is None and end < now - margin
        if not len(ticks):
            return until, ended
        ended |= end is not None and ticks[-1] >= end
        if last is not None and last < now:  # history, with more than a page after it
            return until, ended
        self._sight(int(ticks[-1]))
        if ended and end is not None and ticks[-1] < end:
            until = OPEN  # no more rows will come to bear out the strays
        if new.any():
            settled = self._settled()
            until = min(until, first_hole(ticks, series, self._step, settled))
            if not self._pages.keys:
                until = min(until, first_unfinished(page.table, page.ticks, settled))
        return until, ended

    def _now(self) -> int:
        """The wall clock, which times without a zone are taken to keep."""
        now = pd.Timestamp.now("UTC" if self._pages.line.zoned else self._zone)
        return self._pages.line.tick(now, self._zone) or 0

    def _sight(self, newest: int) -> None:
        wall = time.time()
        if not self._sightings:  # only their own times tell how long the first rows have been there
            before = min(newest, self._now() - HOLD_SECONDS * SECOND)
            self._sightings = [[wall - HOLD_SECONDS, before]]
        if abs(wall - self._sightings[-1][0]) >= HOLD_SECONDS / 8:
            earlier = [sighting for sighting in self._sightings if sighting[0] < wall]
            expired = sum(sighting[0] <= wall - HOLD_SECONDS for sighting in earlier)
            self._sightings = [*earlier[max(expired - 1, 0) :], [wall, newest]]

    def _settled(self) -> float:
        """The newest row as of `HOLD_SECONDS` ago. Between two runs, rows came evenly."""
        walls, newest = zip(*self._sightings, strict=True)
        return float(np.interp(time.time() - HOLD_SECONDS, walls, newest))

    def _overlap(self) -> int | None:
        if (newest := self._seen.newest) is None:
            return None
        settled = int(self._settled()) if self._sightings else newest
        return min(newest, settled) - OVERLAP_STEPS * (self._step or SECOND)

    def _moved(self) -> dict[str, Any]:
        position = {
            "columns": self._columns,
            "floor": self._seen.floor,
            "seen": self._seen.packed,
            "sightings": self._sightings,
        }
        saved, self._saved = self._saved, position
        return {} if position == saved else {_POSITION: position}

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message, self._name)


def _latest(*ticks: int | None) -> int | None:
    return max((tick for tick in ticks if tick is not None), default=None)


SOURCE = SqlSource
