"""The Changes view: where attention moved most in an incident or a range, by head and in time."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gdn.app import address, attention, parts, ranges, toolbar
from gdn.app.parts import tag
from gdn.app.sources.means import Means
from gdn.app.status import gravest
from gdn.app.views import curve
from gdn.app.views.attention import Lens, choose_lens, say_off
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.charts.changes import edge_changes, edge_names, plot_changes, plot_heads

CHANGES, LISTED_INCIDENTS, STOPS = 12, 200, 240
BEFORE_ROWS, AFTER_ROWS = 120, 24  # at least
UNMOVED = 0.0005  # shows as 0.0 points
RANGE = "range"
BASELINES = {"before": "The rows before", "history": "The history"}

Period = tuple[Any, Any]


def show(visit: Visit, controls: DeltaGenerator) -> None:
    if toolbar.needs_rows(visit):
        return
    with controls:
        incident = _choose_incident(visit)
        period = (visit.start, visit.end) if incident is None else _period(incident)
        before = _before(visit, period)
        baseline = address.choose(
            st.selectbox,
            "Against",
            "period",
            list(BASELINES) if before else ["history"],
            "before" if before and incident is not None else "history",
            format_func=BASELINES.get,
            width=165,
        )
        against = before if baseline == "before" else None
        lens = choose_lens(visit, free=against is not None)
    if incident is None and address.get("incident"):
        parts.notice("The link's incident is not in this data.", "This is the selected range.")
    compared = _compared(visit, period, against, lens)
    if compared is None:
        return
    if compared.empty:
        say_off()
        return
    moved = compared[compared["change"].abs() >= UNMOVED].head(CHANGES)
    if moved.empty:
        parts.notice(
            "No edge's attention changed.",
            "Under Graph, choose a sensor to see how its neighbours' contributions move.",
        )
        return

    titles = BASELINES[baseline], "The range" if incident is None else f"Incident {incident['id']}"
    row = _chosen_row(compared)
    caption = f"{words.period(*period)}, against " + (
        words.period(*against)
        if against
        else "the training history, of which the model keeps the mean of all heads"
    )
    left, right = st.columns([1, 1.15])
    with left.card("Edges that changed most", caption=f"{caption}. Click one to follow it."):
        figure = plot_changes(moved, lens.own, titles, row if row < len(moved) else None)
        clicked = parts.chart(figure, "changes", "The edges that changed most", clicks=True)
    with right.card("In numbers", caption=words.ATTENTION_CAVEAT):
        picked = _numbers(moved, lens)
    drawn, new = parts.as_last_drawn("changes", moved), clicked if picked is None else picked
    if new is not None and int(new) < len(drawn):
        _choose_edge(drawn.iloc[int(new)])
        st.rerun()
    edge = compared.iloc[row]
    _choose_edge(edge)  # for the curve to read
    with st.card("The chosen edge through time"):
        _through_time(
            visit, edge, period, before if incident is not None else against, lens, titles
        )
    curve.card(visit, edge["target"], period)


def hint(visit: Visit, lens: Lens) -> None:
    """A line on the selected incident, or the highest in the range, that leads to this view."""
    inside = visit.incidents_in(visit.start, visit.end)
    if inside.empty:
        return
    highest = gravest(inside)["id"]
    number = address.chosen("incident", inside["id"].tolist(), highest)
    period = _period(inside[inside["id"] == number].iloc[0])
    before = _before(visit, period)
    compared = _compared(visit, period, before, lens) if before else None
    if compared is None or compared.empty or abs(compared["change"].iloc[0]) < UNMOVED:
        return
    edge = compared.iloc[0]
    with st.container(horizontal=True, vertical_alignment="center", key="moved"):
        parts.notice(
            f"In incident {number}, attention moved most on",
            f"{_full_name(edge, lens)}: from {edge['normal']:.1%} to {edge['period']:.1%}.",
        )
        st.button(
            "See where it moved",
            on_click=address.put,
            args=[{"view": "changes", "incident": number, "period": None, "edge": None}],
        )


def _choose_incident(visit: Visit) -> pd.Series | None:
    """The selected incident, even if it lies outside the range; None stands for the range."""
    incidents = visit.incidents
    number = address.chosen("incident", incidents["id"].tolist(), RANGE)
    listed = visit.incidents_in(visit.start, visit.end)["id"].tail(LISTED_INCIDENTS)
    shown = incidents[incidents["id"].isin([*listed, number])]
    titles = {RANGE: "The selected range"} | {
        n: f"Incident {n} · {words.moment(start)}"
        for n, start in zip(shown["id"].tolist(), shown["start"], strict=True)
    }
    address.control(
        st.selectbox,
        "Period",
        "choose_compared",
        list(titles),
        number,
        lambda new: address.put({"incident": None if new == RANGE else new, "edge": None}),
        format_func=titles.get,
        width=260,
    )
    return None if number == RANGE else incidents[incidents["id"] == number].iloc[0]


def _period(incident: pd.Series) -> Period:
    return incident["start"], incident["end"]


def _before(visit: Visit, period: Period) -> Period | None:
    """As long a time before the period, if the equipment ran in it."""
    start, end = period
    first = max(start - max(end - start, visit.source.rows(BEFORE_ROWS)), visit.first)
    status = visit.local(visit.source.scores(first, max(start, first)))["status"]
    ran = status.index[(status != "off") & (status.index < start)]
    return (ran[0], ran[-1]) if len(ran) else None


def _compared(
    visit: Visit, period: Period, before: Period | None, lens: Lens
) -> pd.DataFrame | None:
    """`edge_changes` of all edges, with each head's change; None while that is not ready."""

    def over(rows: Period) -> Means | None:
        return attention.means(visit, *rows, visit.info.index, estimate=lens.estimate)

    if (during := over(period)) is None:
        return None
    if before is None:
        return edge_changes(visit.graph, during.graph())
    if (normal := over(before)) is None:
        return None
    graph, heads = during.graph(lens.head), visit.source.sums.heads
    for head in range(heads if heads > 1 and len(graph) else 0):
        graph[f"head {head + 1}"] = during.graph(head)["weight"] - normal.graph(head)["weight"]
    return edge_changes(normal.graph(lens.head), graph)


def _chosen_row(compared: pd.DataFrame) -> int:
    """That of the selected edge, or else the first."""
    names = compared[["source", "target"]].astype(str)
    found = (names["source"] == address.get("edge")) & (names["target"] == address.get("sensor"))
    return int(found.argmax())


def _choose_edge(edge: pd.Series) -> None:
    address.put({"sensor": edge["target"], "edge": edge["source"]})


def _full_name(edge: pd.Series, lens: Lens) -> str:
    source: Hashable = lens.own if edge["source"] == edge["target"] else edge["source"]
    return f"{source} → {edge['target']}"


def _numbers(moved: pd.DataFrame, lens: Lens) -> int | None:
    """The table, and the row that was just clicked."""
    forms = {"normal": "%.1f%%", "period": "%.1f%%", "change": "%+.1f pt"}
    forms |= dict.fromkeys(moved.filter(like="head "), "%+.1f pt")
    names = pd.DataFrame(edge_names(moved, lens.own), columns=["Source", "Target"])
    titles = {"normal": "From", "period": "To"}
    return parts.picked_row(
        names.join(100 * moved[list(forms)]),
        "moved_table",
        height="content",
        row_height=31,
        column_config={
            name: st.column_config.NumberColumn(titles.get(name, name.capitalize()), format=form)
            for name, form in forms.items()
        },
    )


def _through_time(
    visit: Visit,
    edge: pd.Series,
    period: Period,
    before: Period | None,
    lens: Lens,
    titles: tuple[str, str],
) -> None:
    """Each head's attention on the edge. With rows `before` it, the period is shaded."""
    window, target = period, edge["target"]
    if before:
        after = max((period[1] - period[0]) // 4, visit.source.rows(AFTER_ROWS))
        window = before[0], min(period[1] + after, visit.last)
    with st.container(horizontal=True, vertical_alignment="center"):
        shaded = tag("span", "gdn-soft", f"{titles[1]} is shaded." if before else "")
        st.html(tag("div", "gdn-row gdn-chosen", tag("strong", "", _full_name(edge, lens)), shaded))
        if st.button("Open in Sensors", key="to_sensors", icon=":material/sensors:"):
            visit.open("sensors", sensor=target, **ranges.fixed(*window))
    means = attention.means(visit, *window, [target], count=STOPS, estimate=lens.estimate)
    if not means:
        return
    count = visit.source.sums.heads
    heads = pd.DataFrame(
        {
            f"Head {head + 1}" if count > 1 else "Attention": means.attention(head)[
                edge["source"], target
            ]
            for head in range(count)
        }
    )
    status = visit.local(visit.source.scores(*window))["status"]
    figure = plot_heads(heads, status, period if before else None, (titles[0], edge["normal"]))
    parts.chart(figure, "heads", "The edge's attention through time, by head", narrows=True)
