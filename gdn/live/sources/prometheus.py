"""Following Prometheus. Times are in milliseconds.

A sample lands some time after its timestamp, but each series lands in order. So the recent past
is read again, and of each series only what follows its last sample is passed on.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.live.sources.base import log
from gdn.live.sources.server import Fetched, ServerSource
from gdn.tables.aligning.feed import SHORTEST_WAIT, WAIT_STEPS
from gdn.tables.servers.prometheus import (
    MILLISECOND,
    USUAL_STEP,
    Prometheus,
    bounds,
    page_table,
    sample_times,
)
from gdn.tables.servers.prometheus_queries import Query

LONGEST_SCRAPE = 10_000  # Prometheus's default timeout; nor does one outlast its interval
OVERLAP = 60_000  # is always read again, for a series that is new or comes back
LONGEST_WAIT = 3_600_000  # by default, Prometheus takes no sample that is much later
_POSITION = "prometheus"


@dataclass
class Position:
    after: int | None = None  # nothing up to this time is read again
    latest: dict[str, int] = field(default_factory=dict)  # sensors' last samples since then

    def take(self, page: pa.Table, end: int, sensors: pd.Index, wait: int) -> pa.Table:
        """Move past a page, and give what is new in it.

        A sensor holds the position back until it is `wait` behind the others. Only samples move
        it on, so that a feed which stalls as a whole loses nothing.
        """
        if not len(page):
            return page
        tags, times = page["tag"].combine_chunks(), sample_times(page)
        names, series = tags.dictionary.to_pylist(), tags.indices.to_numpy()
        latest = np.array([self.latest.get(name, -1) for name in names])
        fresh = page.filter(times > latest[series])
        np.maximum.at(latest, series, times)
        self.latest |= {n: at for n, at in zip(names, latest.tolist(), strict=True) if n in sensors}
        newest = max([int(times[-1]), *self.latest.values()])
        awaited = [at for at in self.latest.values() if at > newest - wait]
        self.after = after = max(min(end, newest - OVERLAP, *awaited), self.after or 0)
        self.latest = {name: at for name, at in self.latest.items() if at >= after}
        return fresh


class PrometheusSource(ServerSource):
    server: Prometheus
    _noted = 0

    def fetches(self, positions: dict[str, Any]) -> Generator[Fetched, None, None]:
        server, position = self.server, Position(**positions.get(_POSITION, {}))
        start, end = bounds(self.window)
        step = (server.options.model_step or server.options.step or USUAL_STEP) // MILLISECOND
        wait = min(max(WAIT_STEPS * step, SHORTEST_WAIT // 1000), LONGEST_WAIT)
        queries = server.queries
        expressions = [query for query in queries if not query.is_raw]
        with closing(server.api):
            now = server.api.now()
            if position.after is None:  # later on, a metric that is gone must not stop the others
                server.check(None, now)
            position.after = max(filter(None, (position.after, start)), default=None)
            pages = server.pages(position.after, now)
            while True:
                recent = server.api.now() - min(step, LONGEST_SCRAPE)
                # An expression's value would be wrong, and not missing, before its samples land.
                until = self._landed(expressions, recent)
                final = end is not None and end <= until and end <= self._landed(queries, until)
                until = until if end is None else min(until, end)
                # Samples that land on both sides of a page's end, between two requests, would
                # be passed over. So the recent past is one page.
                for after, last, found in pages.walk(position.after, until, tail=wait):
                    page = page_table(after, last, found)
                    if len(fresh := position.take(page, last, self.context.sensors, wait)):
                        yield Fetched(fresh, {_POSITION: asdict(position)})
                self._log_notes()
                yield Fetched(caught_up=True, final=final)

    def _landed(self, queries: list[Query], until: int) -> int:
        """The time, `until` at most, that every live series in these queries has reached."""
        selectors = {selector for query in queries for selector in query.selectors}
        # timestamp() drops the metric's name, without which several metrics' series may clash.
        named = (selector for selector in selectors if not selector.startswith("{"))
        times = (self.server.api.instant(f"min(timestamp({selector}))") for selector in named)
        return min([until, *filter(None, times)])

    def _log_notes(self) -> None:
        for note in self.server.notes[self._noted :]:
            log.warning("%s: %s", self.name, note)
        self._noted = len(self.server.notes)


SOURCE = PrometheusSource
