"""The Sensor graph page's choice of estimate and head, its matrix and its embeddings."""

from collections.abc import Hashable
from dataclasses import dataclass

import streamlit as st

from gdn.app import address, attention, parts
from gdn.app.views import sensor_parts
from gdn.app.visit import Visit
from gdn.charts import style, words
from gdn.charts.attention import CALENDAR, OWN_PAST, plot_matrix
from gdn.charts.embeddings import flatten, plot_embeddings, similarity

SIMILAR, NAME_LENGTH = 10, 26
ESTIMATES = {"peer": "From its peers", "forecast": "Forecast"}


@dataclass(frozen=True)
class Lens:
    """Whose attention is shown."""

    estimate: str
    head: int | None
    own: str  # what an edge from a sensor to itself is called


def choose_lens(visit: Visit, free: bool = True) -> Lens:
    """Unless `free`, the attention as the model keeps it from training: by peers, of all heads."""
    free &= visit.has_rows
    estimate, head = "peer", "all"
    has_peers = visit.detector.network == "default"  # the others only forecast
    if free and has_peers:
        estimate = address.choose(
            st.selectbox,
            "Estimate",
            "estimate",
            list(ESTIMATES),
            estimate,
            format_func=ESTIMATES.get,
            width=150,
        )
    if free and (heads := visit.source.sums.heads) > 1:
        numbers = [head, *map(str, range(1, heads + 1))]
        head = address.choose(
            st.selectbox, "Head", "head", numbers, head, format_func=str.capitalize, width=90
        )
    own = CALENDAR if has_peers and estimate == "peer" else OWN_PAST
    return Lens(estimate, None if head == "all" else int(head) - 1, own)


def say_off() -> None:
    parts.notice(
        "This period has no attention.", "It has no rows, or the equipment was off in all."
    )


def matrix(visit: Visit, sensors: list[Hashable], lens: Lens) -> None:
    graph, when = visit.graph, "in training"
    if visit.has_rows:
        period = visit.start, visit.end
        means = attention.means(visit, *period, sensors, estimate=lens.estimate)
        if means is None:
            return
        if not len(means):
            say_off()
            return
        graph, when = means.graph(lens.head), "over the range"
    with (
        st.card(f"Mean attention {when}", caption=words.ATTENTION_CAVEAT),
        st.container(key="wide-matrix"),
    ):
        parts.chart(plot_matrix(graph, sensors, lens.own), "matrix", "The attention matrix")


def embeddings(visit: Visit, focus: Hashable) -> None:
    likeness = visit.of_model("alike", lambda: similarity(visit.detector.embeddings_))
    points = visit.of_model("map", lambda: flatten(likeness))
    left, right = st.columns([2.35, 1])
    caption = "Related sensors lie close; the directions mean nothing. Click a sensor to choose it."
    with left.card("Map of the embeddings", caption=caption):
        figure = plot_embeddings(points, likeness[focus], focus)
        with st.container(key="wide-map"):
            clicked = parts.chart(figure, "map", "A map of the sensors' embeddings", clicks=True)
    with right.card("Most alike", caption="Cosine similarity to the chosen sensor."):
        alike = likeness[focus].drop(focus).nlargest(SIMILAR)
        bar = st.column_config.ProgressColumn(format="%.2f", min_value=0, max_value=1)
        short = style.short_names(alike.index, NAME_LENGTH, among=[focus])
        table = alike.rename(short).rename("Similarity").rename_axis("Sensor").reset_index()
        row = parts.picked_row(table, "alike", column_config={"Similarity": bar}, height="content")
    chosen = (
        alike.index[row]
        if row is not None
        else focus
        if clicked is None
        else points.index[int(clicked)]
    )
    if chosen != focus:
        sensor_parts.select(chosen)
        st.rerun()
