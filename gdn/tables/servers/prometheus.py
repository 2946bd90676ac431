"""Prometheus, and servers with its API. Times are in milliseconds."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.formats.series import matrix_table, series_name
from gdn.tables.options import Options
from gdn.tables.periods import describe_period
from gdn.tables.servers.base import Server, Window
from gdn.tables.servers.prometheus_api import Api
from gdn.tables.servers.prometheus_names import Assets, sensor_name
from gdn.tables.servers.prometheus_pages import Found, Pages
from gdn.tables.servers.prometheus_queries import Query
from gdn.tables.time_axis import describe_duration, round_step

MILLISECOND = pd.Timedelta(1, "ms")
USUAL_STEP = pd.Timedelta(1, "min")  # Prometheus's own default for scraping
PACE_SAMPLES = 8  # of a series tell how often it is scraped


class Prometheus(Server):
    """A plain selector gives its samples as stored; an expression, its values on a grid."""

    def __init__(self, address: str, options: Options) -> None:
        super().__init__(address, options)
        self.api = Api(address, self)
        self.queries = list(map(Query.of, dict.fromkeys(options.query)))
        if options.table or options.node or not self.queries:
            raise InputError("takes one or more --query, such as --query node_load1")

    def read(self, window: Window, by: str | None = None) -> Generator[pa.Table, None, None]:
        with closing(self.api):
            now = self.api.now()
            after, until = bounds(window)
            until = now if until is None else min(until, now)
            self.check(after, until)
            assets = Assets(self.api, self.queries, by, now) if by else None
            unmatched, labels = {query.text for query in self.queries}, set[str]()
            for start, end, found in self.pages(after, until).walk(after, until):
                unmatched -= {query.text for query, _, _ in found}
                labels.update(*(own for _, own, _ in found))
                yield page_table(start, end, found, assets)
        if unmatched:
            raise self._no_match(min(unmatched))
        if by and by not in labels:
            raise InputError(f"has no label {by!r}; its series have {', '.join(sorted(labels))}")

    def check(self, after: int | None, until: int) -> None:
        """Refuse a query that is wrong or has no series in a period, before any is read."""
        for query in self.queries:
            has_value = self.api.evaluated(query.text, until, until, 1000)
            if not has_value and not Pages(self.api, [query]).may_hold(after or 0, until):
                raise self._no_match(query.text)

    def pages(self, after: int | None, until: int) -> Pages:
        """The pages of all queries, at the step that suits this period."""
        expressions = [query for query in self.queries if not query.is_raw]
        if not expressions:
            return Pages(self.api, self.queries)
        if after is None and not any(query.selectors for query in self.queries):
            raise InputError("no query names a metric, so none has a start; give --from")
        step = self.options.model_step or self.options.step
        if step is None:
            step = self._pace(expressions, after, until)
            self.notes.append(f"expressions evaluated every {describe_duration(step)} (see --step)")
        if step % MILLISECOND:
            raise InputError("keeps time in milliseconds; give a --step of whole ones")
        return Pages(self.api, self.queries, step // MILLISECOND)

    def _pace(self, expressions: list[Query], after: int | None, until: int) -> pd.Timedelta:
        """How often the series in expressions are scraped: a finer step would only repeat them."""
        inner = [Query.of(selector) for query in expressions for selector in query.selectors]
        for *_, found in Pages(self.api, inner).walk(after, until) if inner else ():
            points = (series.get("values") or () for *_, series in found)
            clocks = [[float(time) for time, _ in own[:PACE_SAMPLES]] for own in points]
            if paces := [np.median(np.diff(own)) for own in clocks if len(own) > 1]:
                pace = pd.Timedelta(np.quantile(paces, 0.5, method="higher"), "s")
                return round_step(pace).round("ms")
        return USUAL_STEP

    def _no_match(self, query: str) -> InputError:
        start, end = self.options.start, self.options.end
        period = f" in the period {describe_period(start, end)}" * bool(start or end)
        return InputError(f"the query {query!r:.200} matches no series{period}")


def bounds(window: Window) -> tuple[int | None, int | None]:
    """The last millisecond before a window, and the last in it."""
    utc = window.in_utc()
    after, until = (
        end and max(round(end.ceil("ms").timestamp() * 1000) - 1, 0) for end in (utc.start, utc.end)
    )
    return after or None, until


def page_table(after: int, until: int, found: Found, assets: Assets | None = None) -> pa.Table:
    """A page's samples in time order, once each though several queries match a series."""
    matrix: dict[tuple[str | None, str], Any] = {}
    for query, labels, series in found:
        name = assets.sensor_name(query, labels) if assets else sensor_name(query, labels)
        other = matrix.setdefault((labels.get(assets.by) if assets else None, name), series)
        if other["metric"] != series["metric"]:
            both = " and ".join(series_name(one["metric"]) for one in (other, series))
            raise InputError(f"{both:.300} would be one sensor; pick one, or aggregate them")
    table = matrix_table(list(matrix.values()), [name for _, name in matrix])
    if assets:
        owners = pa.array([asset for asset, _ in matrix], pa.string())
        table = table.append_column(assets.by, owners.take(table["tag"].combine_chunks().indices))
    times = sample_times(table)
    inside = np.flatnonzero((times > after) & (times <= until))
    return table.take(inside[np.argsort(times[inside], kind="stable")])


def sample_times(table: pa.Table) -> np.ndarray:
    return table["time"].cast(pa.int64()).to_numpy() // 1000


ADAPTER = Prometheus
