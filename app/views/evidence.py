"""What an incident rests on: its suspects, their readings, and the part of the graph involved."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
import streamlit as st

from gdn.app import address, departures, figures, parts, ranges
from gdn.app.attention import mean_graph
from gdn.app.parts import tag
from gdn.app.views import curve
from gdn.app.visit import Visit
from gdn.charts import plot_graph, words
from gdn.charts.layout import arrange, neighbourhood

RANKED, SUSPECTS_PLOTTED, NEIGHBOURS_PLOTTED, MOST_PLOTTED, GRAPH_SENSORS = 8, 3, 1, 8, 9
CONTEXT_ROWS = 72
SHOWN_ROWS = 20_000  # of a longer incident, so that its page stays light enough to refresh
CHOICES = ("plotted", "edge")
Period = tuple[Any, Any]


def show(visit: Visit, incident: pd.Series) -> None:
    _forget_choices_made_for_another(incident)
    start, end = incident["start"], incident["end"]
    suspects = [name for name in incident["sensors"] if name in visit.info.index]
    if incident["sensors"] and not suspects:
        text = "An earlier model found it."
        return parts.notice("Its sensors are not in the present model.", text)
    if not suspects:
        text = "Check the feed and the monitor's connection to it."
        return parts.notice("No sensor is involved.", text)
    if end < visit.first or start > visit.last:
        return parts.notice("Its rows are no longer stored.", "Pick a later incident.")

    whole, most = _around(visit, start, end), visit.source.rows(SHOWN_ROWS)
    period = first, last = max(start, visit.first), end
    if last - first > most:
        first = min(max(incident["peak_time"] - most // 2, first), last - most)
        period = first, first + most
        text = f"Below is the part around its peak, {words.period(*period)}."
        parts.notice("This incident is long.", f"{text} Click a sensor to see all of it.")
    window = _around(visit, *period)
    left, right = st.columns([1, 2.6])
    with left.card("Ranked sensors", caption="Each at its largest departure. Click to see it."):
        _ranking(visit, incident, suspects, period, whole)
    with right.card(
        "Actual against expected", caption="The suspects, then their closest neighbour."
    ):
        _readings(visit, incident, suspects, window)
    if incident["kind"] != "missing":
        curve.card(visit, suspects[0], period)
    with st.card("The graph involved", caption="Click a sensor to see it."):
        with st.container(horizontal=True, gap="xsmall"):
            there = {"sensor": suspects[0], **ranges.fixed(*whole)}
            if st.button("Open in Sensor graph", icon=":material/hub:"):
                visit.open("graph", view=None, **there)
            if st.button("Where attention moved", icon=":material/compare_arrows:"):
                visit.open("graph", view="changes", edge=None, period=None, **there)
        _before_and_during(visit, suspects, start, period, whole)
        parts.paragraphs([words.ATTENTION_CAVEAT])


def _around(visit: Visit, start: Any, end: Any) -> Period:
    context = max(visit.source.rows(CONTEXT_ROWS), (end - start) // 2)
    return max(start - context, visit.first), min(end + context, visit.last)


def _forget_choices_made_for_another(incident: pd.Series) -> None:
    """Those that differ came with the incident, from a link or the browser's history."""
    number, choices = st.session_state.get("chosen_for", (incident["id"], {}))
    if number != incident["id"]:
        address.put({key: None for key, was in choices.items() if address.get_all(key) == was})
    st.session_state["chosen_for"] = incident["id"], {key: address.get_all(key) for key in CHOICES}


def _ranking(
    visit: Visit, incident: pd.Series, suspects: list[Hashable], period: Period, whole: Period
) -> None:
    if incident["kind"] == "missing":
        suspicion = pd.Series(1.0, suspects)
    else:
        start = max(incident["start"], visit.first)  # its first rows tell its cause
        onset = start, start + (period[1] - period[0])
        suspicion = visit.remember(("suspicion", onset), lambda: visit.source.suspicion(*onset))
        suspicion = suspicion.fillna(0)
    meanwhile = visit.incidents_in(incident["start"], incident["start"])["sensors"]
    others = {name for names in meanwhile for name in names} - set(suspects)
    suspicion = suspicion.drop(list(others), errors="ignore")  # they have a cause of their own
    rest = suspicion.drop(suspects).sort_values(ascending=False).index
    ranked = [*suspects, *rest][:RANKED]
    texts = visit.remember(
        ("departures", incident["id"]), lambda: departures.largest(visit, incident, ranked, period)
    )
    with st.container(gap=None, key="ranking"):
        for rank, name in enumerate(ranked, 1):
            kind = "suspect" if name in suspects else ""
            share = suspicion[name] / (suspicion.max() or 1)
            title = (
                tag("span", "gdn-soft", rank),
                tag("span", f"name {kind}", parts.wrappable(name)),
            )
            bar = tag("div", "gdn-bar", tag("div", kind, style=f"width: {share:.0%}"))
            reading = tag("div", "gdn-soft gdn-departure", texts[name])
            row = tag("div", "gdn-rank", tag("div", "gdn-row", *title), bar, reading)
            key = f"suspect-{visit.info.index.get_loc(name)}"  # the ranking may change meanwhile
            if parts.clickable(key, f"Show the sensor ranked {rank}", row):
                visit.open("sensors", sensor=name, **ranges.fixed(*whole))


def _readings(visit: Visit, incident: pd.Series, suspects: list[Hashable], window: Period) -> None:
    plotted = suspects[:SUSPECTS_PLOTTED]
    sources = visit.graph["source"][visit.graph["target"] == suspects[0]]
    count = NEIGHBOURS_PLOTTED + SUSPECTS_PLOTTED - len(plotted)
    sensors = address.choose_many(
        st.multiselect,
        "Sensors to plot",
        "plotted",
        list(dict.fromkeys([*suspects, *sources, *visit.info.index])),
        [*plotted, *sources[~sources.isin(plotted)][:count]],
        max_selections=MOST_PLOTTED,
        placeholder="Choose sensors to plot",
        label_visibility="collapsed",
    )
    if sensors:
        this = visit.incidents[visit.incidents["id"] == incident["id"]]
        figure = figures.sensors(visit, sensors, window, this, panel=88)
        parts.chart(figure, "suspects", "Actual and expected readings around the incident")


def _before_and_during(
    visit: Visit, suspects: list[Hashable], start: Any, during: Period, whole: Period
) -> None:
    sensors = neighbourhood(visit.graph, suspects[:5], GRAPH_SENSORS)
    places = arrange(visit.graph, sensors, pixels=560)
    row, earliest = visit.source.rows(1), _around(visit, start, start + (during[1] - during[0]))[0]
    # A fault builds up before it alarms, so "before" keeps its distance.
    lead = start - earliest
    before = max(earliest - lead, visit.first), min(earliest, start - row)
    periods = {
        "Before": before if before[0] < before[1] else (earliest, start - row),
        "During": during,
    }
    for column, (title, period) in zip(st.columns(2, gap="medium"), periods.items(), strict=True):
        scores = visit.table("sensor_scores", *period, sensors)
        with column:
            if scores.empty:
                parts.notice("Nothing before.", "The data begins with this incident.")
                continue
            when = tag("span", "gdn-soft", words.period(*period))
            st.html(tag("div", "gdn-row", tag("strong", "", title), when))
            graph = mean_graph(visit, *period, sensors)
            figure = plot_graph(
                graph if len(graph) else visit.graph,
                places=places,
                deviation=scores.mean(),
                hot=visit.hot,
                focus=suspects[0],
                height=340,
            )
            description = f"The graph {title.lower()} the incident"
            clicked = parts.chart(figure, f"graph_{title}", description, clicks=True)
        if clicked is not None:
            shown = min(period[0], whole[0]), whole[1]
            visit.open("sensors", sensor=places.index[clicked], **ranges.fixed(*shown))
