"""One run of a page: the source, range and zone that this visitor has selected."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache, cached_property
from typing import Any, TypeVar
from zoneinfo import available_timezones

import pandas as pd
import streamlit as st

from gdn.app import address, ranges, sensitivity
from gdn.app.sources import FileSource, Source, StoreSource
from gdn.app.sources.base import Names, Part
from gdn.charts.scores import full_colour

T = TypeVar("T")


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


class Visit:
    """A source as one visitor sees it. Every time that it gives is in the visitor's zone."""

    def __init__(self, source: Source, pages: dict[str, Any]) -> None:
        self._pages, self.revision, span = pages, source.revision, source.span()
        self.detector, self.has_rows = source.detector, span is not None
        ends: Any = span or (None, None)
        self.first, self.last = ends
        self.timed = isinstance(self.first, pd.Timestamp)
        self.own_zone = str(self.first.tz) if self.timed and self.first.tz else None
        self.zone = address.chosen("zone", zones(), None) if self.own_zone else None
        if span and not self.own_zone and address.get("zone"):
            address.refuse("zone", "cannot apply, because these rows name no zone")
        if self.zone:
            self.first, self.last = (
                self.first.tz_convert(self.zone),
                self.last.tz_convert(self.zone),
            )

        self.as_trained, self.trained_budget = source, self.detector.false_alarm_every
        self.budgets: list[str] = []
        if isinstance(source, FileSource) and span:
            self.budgets = sensitivity.budgets(self.detector.step_, len(source.scores(*span)))
        elif span and address.get("every"):
            address.refuse("every", "cannot apply, because a store keeps its monitor's alarms")
        self.budget = address.chosen("every", self.budgets, None) if span else None
        source = self.judged(self.budget)
        self.detector = source.detector
        self.source = source
        if span:
            self.range = ranges.selected(self.first, self.last, source.rows(1), self.live)
            self.start, self.end = self.range.start, self.range.end

    def judged(self, budget: str | None) -> Source:
        """The source under one of `budgets`, or as it was trained."""
        source = self.as_trained
        if budget and isinstance(source, FileSource):
            return source.with_sensitivity(budget)
        return source

    @property
    def live(self) -> bool:
        return isinstance(self.source, StoreSource)

    @cached_property
    def graph(self) -> pd.DataFrame:
        """The model's edges, but for those into constant sensors, which rely on nothing."""
        graph = self.of_model("graph", lambda: self.detector.graph_)
        return graph[graph["target"].isin(self.varying(self.info.index))]

    def varying(self, sensors: Iterable[Hashable]) -> list[Hashable]:
        """Those of `sensors` that were not constant in the history."""
        kinds = self.info["kind"].to_dict()
        return [name for name in sensors if kinds[name] != "constant"]

    @cached_property
    def info(self) -> pd.DataFrame:
        return self.of_model("info", lambda: self.detector.sensor_info_)

    @cached_property
    def incidents(self) -> pd.DataFrame:
        """All of them, whatever the range."""
        table = self.source.incidents()
        if not self.zone:
            return table
        times = ("start", "end", "peak_time")
        return table.assign(**{name: table[name].dt.tz_convert(self.zone) for name in times})

    def incidents_in(self, start: Any, end: Any) -> pd.DataFrame:
        return self.incidents[(self.incidents["end"] >= start) & (self.incidents["start"] <= end)]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Those of the selected range."""
        return self.local(self.source.scores(self.start, self.end))

    @cached_property
    def hot(self) -> float:
        """The sensor score that charts give their strongest colour."""
        scores = self.scores if len(self.scores) else self.source.scores(self.last, self.last)
        return full_colour(scores)

    @cached_property
    def worst(self) -> pd.Series:
        """Each sensor's highest score in the range, highest first."""
        if not self.has_rows:
            return pd.Series(0.0, self.info.index)
        return self.remember(
            "worst",
            lambda: (
                self.peaks()
                .max()
                .reindex(self.info.index)
                .sort_values(ascending=False, kind="stable")
            ),
        )

    def peaks(self) -> pd.DataFrame:
        return self.local(self.source.peaks(self.start, self.end))

    def table(self, part: Part, start: Any, end: Any, sensors: Names = None) -> pd.DataFrame:
        return self.local(self.source.table(part, start, end, sensors))

    def local(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(frame.index.tz_convert(self.zone)) if self.zone else frame

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Cache something that depends on `key`, the rows, the range and the zone."""
        view = (self.start, self.end) if self.has_rows else None
        return self.source.memo.get((key, self.revision, view, self.zone), make)

    def of_model(self, key: Hashable, make: Callable[[], T]) -> T:
        """Cache something that depends on `key` and the model alone."""
        return self.source.memo.get((key, self.detector.fingerprint_), make)

    def open(self, page: str, **selection: Any) -> None:
        open_page(self._pages[page], selection)


def open_page(page: Any, selection: dict[str, Any]) -> None:
    """Go to another page with these values selected."""
    address.put(selection)
    st.switch_page(page, query_params=address.current())
