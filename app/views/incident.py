"""One incident: what happened, which sensors, and the part of the graph involved."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
import streamlit as st

from gdn.app import address, figures, parts, ranges, toolbar
from gdn.app.parts import tag
from gdn.app.views import monitor
from gdn.app.visit import Visit
from gdn.charts import plot_graph, words
from gdn.charts.attention import mean_graph
from gdn.charts.layout import arrange, neighbourhood

RANKED, SUSPECTS_PLOTTED, NEIGHBOURS_PLOTTED, MOST_PLOTTED, GRAPH_SENSORS = 8, 3, 1, 8, 9
CONTEXT_ROWS = 72
LISTED = 200  # incidents on each side of the selected one
SAMPLES = 60


def show(visit: Visit) -> None:
    if not visit.has_rows or visit.incidents.empty:
        toolbar.header(visit, "Incident", visit.source.name, with_range=False)
        if visit.has_rows:
            hint = "Raise the sensitivity above to look for smaller departures."
            parts.notice(
                "There are no incidents.", hint if visit.budgets else "New ones appear here."
            )
        else:
            toolbar.needs_rows(visit)
        return
    incident = _selected(visit)
    start, end = incident["start"], incident["end"]
    when = f"{words.period(start, end)} · {words.length(start, end)}"
    toolbar.header(
        visit, f"Incident {incident['id']}", f"{visit.source.name} · {when}", with_range=False
    )
    with st.container(border=True):
        text, picker = st.columns([2.35, 1], vertical_alignment="center")
        with text:
            peak = incident["peak_score"]
            height = (
                ""
                if pd.isna(peak)
                else f"peak score {peak:,.1f} at {words.moment(incident['peak_time'])}"
            )
            pills = tag(
                "div", "gdn-row", *parts.incident_pills(incident), tag("span", "gdn-soft", height)
            )
            st.html(tag("div", "gdn-lines", pills, tag("p", "gdn-sentence", incident["summary"])))
        with picker:
            _picker(visit, incident)
    if visit.live:
        monitor.feedback(visit, incident)
    suspects = [name for name in incident["sensors"] if name in visit.info.index]
    if incident["sensors"] and not suspects:
        parts.notice("Its sensors are not in the present model.", "An earlier model found it.")
        return
    if not suspects:
        parts.notice("No sensor is involved.", "Check the feed and the monitor's connection to it.")
        return

    context = max(visit.source.rows(CONTEXT_ROWS), (end - start) // 2)
    window = max(start - context, visit.first), min(end + context, visit.last)
    if visit.source.scores(start, end).empty:
        parts.notice("Its rows are no longer stored.", "Pick a later incident.")
        return
    left, right = st.columns([1, 2.6])
    with left.card("Ranked sensors", caption="Each with its largest departure."):
        _ranking(visit, incident, suspects)
    with right.card(
        "Actual against expected", caption="The suspects, then their closest neighbour."
    ):
        _readings(visit, incident, suspects, window)
    with st.card("The graph involved", caption=words.ATTENTION_CAVEAT) as card:
        if card.header_extras.button("Open in Sensor graph", icon=":material/hub:"):
            visit.open("graph", sensor=suspects[0], view=None, **ranges.fixed(*window))
        _before_and_during(visit, incident, suspects, window[0])


def _selected(visit: Visit) -> pd.Series:
    """The incident in the URL; else the newest open one, or the highest."""
    incidents = visit.incidents
    still_open = incidents[incidents["open"]]
    fallback = (
        still_open if len(still_open) else incidents.sort_values("peak_score", na_position="first")
    )
    number = address.chosen("incident", incidents["id"].tolist(), fallback["id"].iloc[-1])
    address.put({"incident": number})
    return incidents[incidents["id"] == number].iloc[0]


def _picker(visit: Visit, incident: pd.Series) -> None:
    ids = visit.incidents["id"].tolist()
    at = ids.index(incident["id"])
    near = visit.incidents.iloc[max(0, at - LISTED) : at + LISTED]
    titles = {
        n: f"#{n} · {words.moment(t)}" for n, t in zip(near["id"], near["start"], strict=True)
    }

    def step(title: str, icon: str, to: int) -> None:
        there = {"incident": ids[to % len(ids)]}
        disabled = not 0 <= to < len(ids)
        st.button(
            "",
            key=title,
            help=title,
            icon=icon,
            disabled=disabled,
            on_click=address.put,
            args=[there],
        )

    with st.container(horizontal=True, gap="xsmall", wrap=False):
        step("Previous incident", ":material/chevron_left:", at - 1)
        address.choose(
            st.selectbox,
            "Incident",
            "incident",
            list(titles),
            ids[at],
            format_func=titles.get,
            label_visibility="collapsed",
        )
        step("Next incident", ":material/chevron_right:", at + 1)


def _ranking(visit: Visit, incident: pd.Series, suspects: list[Hashable]) -> None:
    period = incident["start"], incident["end"]
    if incident["kind"] == "missing":
        suspicion = pd.Series(1.0, suspects)
    else:
        suspicion = visit.remember(("suspicion", period), lambda: visit.source.suspicion(*period))
        suspicion = suspicion.fillna(0)
    rest = suspicion.drop(suspects).sort_values(ascending=False).index
    ranked = [*suspects, *rest][:RANKED]
    actual, expected = (visit.table(part, *period, ranked) for part in ("readings", "expected"))
    worst = (actual - expected).abs().fillna(-1).to_numpy().argmax(axis=0)
    rows = []
    for rank, name in enumerate(ranked, 1):
        kind = "suspect" if name in suspects else ""
        share = suspicion[name] / (suspicion.max() or 1)
        info = visit.info.loc[name]
        pair = [table[name].iloc[worst[rank - 1]] for table in (actual, expected)]
        read, estimate = (_reading(value, info, pd.Series(pair).abs().max()) for value in pair)
        title = tag(
            "div", "gdn-row", tag("span", "gdn-soft", rank), tag("span", f"name {kind}", name)
        )
        bar = tag("div", "gdn-bar", tag("div", kind, style=f"width: {share:.0%}"))
        rows.append(
            tag(
                "div",
                "gdn-rank",
                title,
                bar,
                tag("div", "gdn-soft", f"{read}, expected {estimate}"),
            )
        )
    st.html(tag("div", "", *rows))


def _reading(value: float, info: pd.Series, size: float) -> str:
    """A state word, or a number, which is 0 if it is nothing beside `size`."""
    states = info.get("states")
    if states and pd.notna(value):
        return states[min(round(value), len(states) - 1)] if value > -0.5 else "an unseen state"
    return parts.amount(0 if abs(value) < size / 2000 else value, info["unit"])


def _readings(
    visit: Visit, incident: pd.Series, suspects: list[Hashable], window: tuple[Any, Any]
) -> None:
    plotted = suspects[:SUSPECTS_PLOTTED]
    sources = visit.graph["source"][visit.graph["target"] == suspects[0]]
    count = NEIGHBOURS_PLOTTED + SUSPECTS_PLOTTED - len(plotted)
    sensors = st.multiselect(
        "Sensors to plot",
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
    visit: Visit, incident: pd.Series, suspects: list[Hashable], earliest: Any
) -> None:
    sensors = neighbourhood(visit.graph, suspects[:5], GRAPH_SENSORS)
    places = arrange(visit.graph, sensors, pixels=560)
    start, end, row = incident["start"], incident["end"], visit.source.rows(1)
    # A fault builds up before it alarms, so "before" keeps its distance.
    lead = start - earliest
    before = max(earliest - lead, visit.first), min(earliest, start - row)
    periods = {
        "Before": before if before[0] < before[1] else (earliest, start - row),
        "During": (start, end),
    }
    for column, (title, period) in zip(st.columns(2, gap="medium"), periods.items(), strict=True):
        scores = visit.table("sensor_scores", *period, sensors)
        with column:
            if scores.empty:
                parts.notice("Nothing before.", "The data begins with this incident.")
                continue
            st.html(
                tag(
                    "div",
                    "gdn-row",
                    tag("strong", "", title),
                    tag("span", "gdn-soft", words.period(*period)),
                )
            )
            attention = visit.attention(*period, SAMPLES, targets=sensors)
            graph = mean_graph(attention) if len(attention) else visit.graph
            figure = plot_graph(
                graph,
                places=places,
                deviation=scores.mean(),
                hot=visit.hot,
                focus=suspects[0],
                height=340,
            )
            parts.chart(figure, f"graph_{title}", f"The graph {title.lower()} the incident")
