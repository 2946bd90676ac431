"""The other views of the Sensor graph page: the matrix, the changes and the embeddings."""

from collections.abc import Hashable
from typing import Any

import streamlit as st

from gdn.app import address, parts, toolbar
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.charts.attention import edge_changes, mean_graph, plot_changes, plot_matrix
from gdn.charts.embeddings import flatten, plot_embeddings, similarity

SAMPLES, CHANGES, SIMILAR, LISTED_INCIDENTS = 100, 15, 10, 200
ESTIMATES = {"peer": "From its peers", "forecast": "Forecast"}


def choose_head(visit: Visit) -> dict[str, Any]:
    """The view and head for `Detector.attention`."""
    heads = [None, *range(visit.detector.heads)]
    view = st.selectbox(
        "Estimate",
        list(ESTIMATES),
        format_func=ESTIMATES.__getitem__,
        width=160,
        disabled=not visit.has_rows,
    )
    head = st.selectbox(
        "Head",
        heads,
        format_func=lambda head: "All" if head is None else f"Head {head + 1}",
        width=110,
        disabled=len(heads) == 2 or not visit.has_rows,
    )
    return {"view": view, "head": head}


def matrix(visit: Visit, sensors: list[Hashable], options: dict[str, Any]) -> None:
    graph, when = visit.graph, "in training"
    if visit.has_rows:
        table = visit.attention(visit.start, visit.end, SAMPLES, targets=sensors, **options)
        if len(table):
            graph, when = mean_graph(table), "over the range"
    with st.card(f"Mean attention {when}", caption=words.ATTENTION_CAVEAT):
        parts.chart(plot_matrix(graph, sensors), "matrix", "The attention matrix")


def choose_period(visit: Visit) -> tuple[Any, Any] | None:
    """The selected range, or an incident in it."""
    if not visit.has_rows:
        return None
    incidents = visit.incidents_in(visit.start, visit.end).tail(LISTED_INCIDENTS)
    periods = {"The selected range": (visit.start, visit.end)}
    for number, start, end in incidents[["id", "start", "end"]].itertuples(index=False):
        periods[f"Incident {number} · {words.moment(start)}"] = start, end
    wanted = f"Incident {address.get('incident')} "
    index = next((n for n, title in enumerate(periods) if title.startswith(wanted)), 0)
    return periods[st.selectbox("Period to compare", list(periods), index, width=300)]


def changes(visit: Visit, period: tuple[Any, Any] | None) -> None:
    if period is None:
        toolbar.needs_rows(visit)
        return
    dynamic = list(visit.info.index[visit.info["attention"] == "dynamic"])
    if not dynamic:
        parts.notice(
            "Attention is fixed for every sensor, so no edge can change.",
            "Under Graph, choose a sensor to see how its neighbours' contributions move.",
        )
        return
    table = visit.remember(
        ("changes", period), lambda: mean_graph(visit.attention(*period, SAMPLES, targets=dynamic))
    )
    if table.empty:
        parts.notice("The equipment was off throughout.", "Choose another period.")
        return
    moved = edge_changes(visit.graph, table).head(CHANGES)
    caption = (
        f"{words.period(*period)} against the training history. Only dynamic attention can change."
    )
    left, right = st.columns([1.3, 1])
    with left.card("Edges that changed most", caption=caption):
        parts.chart(plot_changes(moved), "changes", "The edges whose attention changed most")
    with right.card("In numbers", caption=words.ATTENTION_CAVEAT):
        percent = {"normal": "%.1f%%", "period": "%.1f%%", "change": "%+.1f pt"}
        st.dataframe(
            moved.assign(**{name: 100 * moved[name] for name in percent}),
            hide_index=True,
            height="content",
            row_height=31,
            column_config={"source": "Source", "target": "Target"}
            | {
                name: st.column_config.NumberColumn(name.capitalize(), format=form)
                for name, form in percent.items()
            },
        )


def embeddings(visit: Visit, focus: Hashable) -> None:
    likeness = visit.of_model("alike", lambda: similarity(visit.detector.embeddings_))
    points = visit.of_model("map", lambda: flatten(likeness))
    left, right = st.columns([2.35, 1])
    caption = "Related sensors lie close; the directions mean nothing. Click a sensor to choose it."
    with left.card("Map of the embeddings", caption=caption):
        figure = plot_embeddings(points, likeness[focus], focus)
        clicked = parts.chart(figure, "map", "A map of the sensors' embeddings", clicks=True)
    with right.card("Most alike", caption="Cosine similarity to the chosen sensor."):
        alike = likeness[focus].drop(focus).nlargest(SIMILAR)
        bar = st.column_config.ProgressColumn(format="%.2f", min_value=0, max_value=1)
        table = alike.rename("Similarity").rename_axis("Sensor").reset_index()
        row = parts.picked_row(table, "alike", column_config={"Similarity": bar}, height="content")
    chosen = (
        alike.index[row]
        if row is not None
        else focus
        if clicked is None
        else points.index[int(clicked)]
    )
    if chosen != focus:
        address.put({"sensor": chosen})
        st.rerun()
