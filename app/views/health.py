"""Each sensor's lasting departure, its tolerance, and what the model can see of it."""

from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from gdn.app import address, parts, status, toolbar
from gdn.app.parts import tag
from gdn.app.sources import FileSource, StoreSource
from gdn.app.views import sensor_parts
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.charts.trends import plot_trend
from gdn.explain.departures import departures, last_seen, span
from gdn.explain.trends import trends
from gdn.explain.trends_course import Course
from gdn.explain.trends_fit import LASTING_ROWS
from gdn.fitted import Model
from gdn.live.trends import store_course
from gdn.phrases import counted

CARDS, UNSCROLLED_CARDS, LIST_PIXELS = 20, 4, 480
NOT_LOOKED_AT, NOT_LATELY = "Not looked at", "Not seen lately"
NONE_FOUND, PAST = "None found", "Past tolerance"
STATES = {"unknown": NOT_LOOKED_AT, "none": NONE_FOUND}
METHOD = (
    "Each sensor is compared with its neighbours. Wear that moves them all together shows late or "
    "not at all, and a sensor that a worse one drags along is not listed."
)


@dataclass(frozen=True)
class Health:
    """The trends as of the last row, in the visitor's zone."""

    model: Model
    course: Course
    table: pd.DataFrame  # `Result.trends` by sensor; a `state` in words; when `lost`, if it is
    span: pd.Index

    @property
    def found(self) -> pd.DataFrame:
        return self.table[self.table["departure"].notna()]


def show(visit: Visit) -> None:
    key = "health", visit.revision, visit.zone
    health = visit.source.memo.get(key, lambda: _assess(visit))
    looked = [words.period(*health.span)] if len(health.span) else []
    toolbar.header(visit, "Health", " · ".join([visit.source.name, *looked]), with_range=False)
    if not visit.has_rows:
        toolbar.needs_rows(visit)
    stale = isinstance(visit.source, StoreSource) and status.outage(visit.source.store.status())
    if stale and looked:
        text = f"No row after {words.moment(health.span[-1])} has been looked at."
        parts.notice("This is not the present.", text, "warning")
        health = replace(health, table=health.table.replace({"state": {NONE_FOUND: NOT_LATELY}}))
    _tiles(visit, health, bool(stale and looked))
    if visit.has_rows and (still_open := int(visit.incidents["open"].sum())):
        text = "A fault can raise an incident without being a lasting departure. See Overview."
        parts.notice(f"{counted(still_open, 'incident')} still open.", text)
    if len(health.found):
        left, right = st.columns([1, 2])
        with left.card("Lasting departures", caption="The most urgent first. Click one."):
            _ranking(visit, health.found)
        with right:
            _detail(visit, health)
    else:
        _detail(visit, health)
    with st.card("All sensors", caption="Click one to show it above."):
        _table(visit, health.table)
        partial = bool(looked and health.span[0] > visit.first)
        parts.paragraphs([METHOD, *["Trends begin afresh with each run or model."] * partial])


def _assess(visit: Visit) -> Health:
    source, model, course = visit.source, visit.detector._chosen, Course()
    if isinstance(source, StoreSource):
        course = store_course(source.store)
    elif isinstance(source, FileSource) and source.result:
        course = source.result._course
    model = replace(model, timeline=replace(model.timeline, zone=visit.zone or visit.own_zone))
    table = trends(model, course, (visit.info["role"] == "muted").to_numpy()).set_index("sensor")
    state = table["trend"].replace(STATES).str.capitalize()
    table["state"] = state.mask(table["departure"].abs() >= table["tolerance"], PAST)
    looked = span(model, course)
    if len(looked):
        seen = pd.Series(last_seen(model, course), visit.info.index)
        table["lost"] = seen[looked[-1] - seen > source.rows(LASTING_ROWS)]
        table.loc[table["lost"].notna() & (state == NONE_FOUND), "state"] = NOT_LATELY
    return Health(model, course, table, looked)


def _tiles(visit: Visit, health: Health, stale: bool) -> None:
    """That nothing was found is said only of sensors that are being looked at."""
    table, found = health.table, len(health.found)
    seen = table[~table["state"].isin([NOT_LOOKED_AT, NOT_LATELY])]
    past, tolerances = (seen["state"] == PAST).sum(), seen["tolerance"].notna().sum()
    nothing, among = NONE_FOUND, f"in {counted(len(seen), 'sensor')}"
    if stale:
        nothing, among = "Not known", "none " * (not found) + "as of the last row"
    elif seen.empty:
        nothing, among = NOT_LOOKED_AT, f"it takes {LASTING_ROWS} recent rows"
    facts = [("Lasting departures", f"{found:,}" if found else nothing, among)]
    if tolerances:
        facts.append((PAST, f"{past:,}" if past else nothing, f"of {tolerances:,} that have one"))
    barely = visit.info["barely_watched"].sum()
    facts += [
        (NOT_LOOKED_AT, f"{len(table) - len(seen):,}", f"of {counted(len(table), 'sensor')}"),
        ("Barely watched", f"{barely:,}", "only large faults would show"),
    ]
    parts.tiles(facts, "alarm" if past else "drift" if found else "")


def _ranking(visit: Visit, found: pd.DataFrame) -> None:
    chosen = address.chosen("sensor", list(visit.info.index), found.index[0])
    height = LIST_PIXELS if len(found) > UNSCROLLED_CARDS else None
    with st.container(height=height or "content", border=False, gap="xsmall"):
        for rank, (sensor, row) in enumerate(found.head(CARDS).iterrows(), 1):
            marks = [
                tag("strong", "", rank),
                parts.pill(row["state"], "alarm" if row["state"] == PAST else "drift"),
            ]
            marks += [tag("span", "gdn-soft last gdn-shown", "shown")] * (sensor == chosen)
            # Keyed by the sensor, so that a click finds it even if its rank has changed.
            if parts.clickable(
                f"trend-{visit.info.index.get_loc(sensor)}",
                f"Show departure {rank}",
                tag("div", "gdn-row", *marks),
                tag("p", "gdn-whole", row["summary"]),
            ):
                sensor_parts.select(sensor)
                st.rerun()
        if len(found) > CARDS:
            parts.paragraphs([f"The table below has the other {len(found) - CARDS:,}."])


def _detail(visit: Visit, health: Health) -> None:
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            sensor = sensor_parts.choose(visit, health.table.index[0])
            if st.button("Show its readings", icon=":material/sensors:"):
                visit.open("sensors")
        row, info = health.table.loc[sensor], visit.info.loc[sensor]
        if row["state"] != NOT_LOOKED_AT:
            blocks = departures(health.model, health.course, visit.info.index.get_loc(sensor))
            parts.paragraphs([_sentence(info, row, health)], "gdn-finding")
            figure = plot_trend(
                blocks, row, info["typical_error"], sensor_parts.unit(visit, sensor)
            )
            parts.chart(figure, "trend", "The sensor's departure from its expected value")
        elif visit.has_rows:
            parts.paragraphs(
                [f"{info['display_name']} was not looked at: {_why(row)}."], "gdn-finding"
            )
        parts.paragraphs(sensor_parts.sight(visit, sensor))


def _sentence(info: pd.Series, row: pd.Series, health: Health) -> str:
    text, lost = str(row["summary"]), pd.notna(row["lost"])
    if row["trend"] == "none":
        when = "when it was last read" if lost else f"as of {words.moment(health.span[-1])}"
        text = f"{info['display_name']} showed no lasting departure of its own {when}."
    if lost:
        since = row["lost"] if isinstance(row["lost"], pd.Timestamp) else int(row["lost"])
        text += f" It has been off, missing or frozen since about {words.moment(since)}."
    return text


def _why(row: pd.Series) -> str:
    reasons = {
        "not watched": "it is not watched",
        "too few readings": "it has too few recent readings",
    }
    return reasons.get(row["summary"], f"it {row['summary']}")


def _table(visit: Visit, table: pd.DataFrame) -> None:
    rows = sensor_parts.sight_table(visit).loc[table.index]
    columns = dict(sensor_parts.SIGHT_COLUMNS)
    if visit.has_rows:
        rows.insert(0, "Lasting departure", table["state"])
        rows.insert(1, "Size", table["departure"])
        rows["Finding"] = table["summary"].where(table["trend"] != "none", "")
        columns["Size"] = st.column_config.NumberColumn(format="%+.3g")
    sensor_parts.table(visit, rows, "health_table", columns)
