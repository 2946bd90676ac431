"""The Graph view: the graph through time, and beside it the chosen sensor."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gdn.app import address, attention, parts, ranges, toolbar
from gdn.app.parts import tag
from gdn.app.sources.means import Means
from gdn.app.views import changes, curve, sensor_parts
from gdn.app.views.attention import Lens, say_off
from gdn.app.visit import Visit
from gdn.charts import plot_graph, words
from gdn.charts.attention import plot_neighbours, source_names
from gdn.charts.layout import MOST_LABELLED, arrange
from gdn.charts.replay import plot_replay
from gdn.charts.thinning import highest
from gdn.phrases import counted

STOPS = 120
CURVE_ROWS = 200_000  # placing more against a curve would slow each click on the graph
GRAPH_PIXELS = 740  # the graph's width in a window of 1280
CONTEXT_ROWS = 36  # to each side of a stop, on the Sensors page


def show(visit: Visit, sensors: list[Hashable], focus: Hashable, lens: Lens) -> None:
    places = visit.of_model(
        ("places", *sensors), lambda: arrange(visit.graph, sensors, GRAPH_PIXELS)
    )
    labelled = len(places) <= MOST_LABELLED
    height = int(np.clip(52 * places["y"].nunique() + 130, 600, 900 if labelled else 640))
    period = (visit.start, visit.end) if visit.has_rows else None
    means = period and attention.means(
        visit,
        *period,
        dict.fromkeys([*sensors, focus]) if labelled else [focus],
        count=STOPS,
        estimate=lens.estimate,
        meanwhile=attention.MEANWHILE,
    )
    if means:
        changes.hint(visit, lens)
    film = means if labelled and means and len(means) > 1 else None
    now = _stop(visit, film) if film else 0
    left, right = st.columns([1.85, 1])
    with left.card("Who relies on whom", caption=words.ATTENTION_CAVEAT):
        graph_slot = st.container(key="wide-graph")
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            _key(visit, means, labelled)
            weakest = address.choose(
                st.select_slider,
                "Hide edges under",
                "weakest",
                range(0, 55, 5),
                15,
                format_func="{}%".format,
                width=150,
            )
        look = {"focus": focus, "weakest": weakest / 100, "height": height}
        with graph_slot:
            figure = visit.remember(
                ("graph", bool(means), lens, now, *look.values(), *sensors),
                lambda: _figure(visit, places, means if labelled else None, lens, now, look),
            )
            clicked = parts.chart(figure, "graph", "The sensor graph", clicks=True)
    drawn = parts.as_last_drawn("graph", (sensors, film.starts if film else []))
    if clicked is not None:
        _follow(clicked, *drawn)
    with right.container(border=True, height="stretch"):
        _title(visit, focus, (film.starts[now], film.ends[now]) if film else None)
        if not visit.has_rows:
            toolbar.needs_rows(visit)
        elif means is not None:
            _neighbours(visit, means, focus, lens, height - 20)
    if period is None or len(visit.scores) <= CURVE_ROWS:
        curve.card(visit, focus, period)
    elif st.button("Show its learned curves", icon=":material/show_chart:"):
        visit.open("sensors")


def _stop(visit: Visit, film: Means) -> int:
    """The slider's place: where it was at the last click, or else at the highest score."""
    moment = ranges.parse_label(st.session_state.get("graph_moment"), visit.first)
    if moment is None or not visit.start <= moment <= visit.end:
        moment = visit.scores["score"].fillna(-np.inf).idxmax()
    return max(int(film.starts.searchsorted(moment, "right")) - 1, 0)


def _follow(clicked: Any, sensors: list[Hashable], stops: Sequence[Any]) -> None:
    """Choose the node that was clicked, and the moment that the slider showed."""
    node, *stop = np.ravel(clicked).astype(int).tolist()
    if stop and stop[0] < len(stops):
        st.session_state["graph_moment"] = str(stops[stop[0]])
    if node < len(sensors):
        sensor_parts.select(sensors[node])
    st.rerun()


def _key(visit: Visit, means: Means | None, labelled: bool) -> None:
    shown = "Edges show the attention in training."
    if means and labelled:
        rows = counted(round(float(np.median(means.rows))), "row")
        shown = f"Each stop is the mean of about {rows}." if means.rows.max() > 1 else ""
    text = f"Wider: more attention. Blue feeds the chosen sensor; click another. {shown}"
    colours = [
        tag("span", "gdn-soft", "as expected"),
        tag("span", "gdn-key"),
        tag("span", "gdn-soft", "deviating"),
    ]
    scale = tag("div", "gdn-row", *colours * visit.has_rows)
    st.html(tag("div", "gdn-lines gdn-graph-key", tag("p", "gdn-soft", text), scale))


def _figure(
    visit: Visit,
    places: pd.DataFrame,
    means: Means | None,
    lens: Lens,
    now: int,
    look: dict[str, Any],
) -> go.Figure:
    if not visit.has_rows:
        return plot_graph(visit.graph, places=places, **look)
    if not means or len(means) == 1:
        graph = means.graph(lens.head) if means else visit.graph
        return plot_graph(graph, places=places, deviation=visit.worst, hot=visit.hot, **look)

    def per_stop(frame: pd.DataFrame) -> pd.DataFrame:
        """The highest values up to the next stop."""
        starts = np.minimum(frame.index.searchsorted(means.starts), len(frame) - 1)
        return pd.DataFrame(highest(frame, starts).T, means.starts, frame.columns)

    deviation = visit.remember(("stops", *means.starts), lambda: per_stop(visit.peaks()))
    score = per_stop(visit.scores[["score"]])["score"]
    return plot_replay(
        means.attention(lens.head),
        deviation.reindex(columns=places.index),
        score,
        places,
        hot=visit.hot,
        now=now,
        **look,
    )


def _title(visit: Visit, focus: Hashable, stop: tuple[Any, Any] | None) -> None:
    """The chosen sensor, and the way to its readings at the slider's stop or over the range."""
    kind = visit.info.at[focus, "attention"]
    pill = parts.pill(f"{kind} attention", "info" if kind == "dynamic" else "plain")
    st.html(tag("div", "gdn-row gdn-chosen", tag("strong", "", focus), pill))
    title, selection = "Open in Sensors", {}
    if stop:
        context = visit.source.rows(CONTEXT_ROWS)
        title += f" at {words.moment(stop[0])}"
        selection = ranges.fixed(
            max(stop[0] - context, visit.first), min(stop[1] + context, visit.last)
        )
    if st.button(title, key="to_sensors", icon=":material/sensors:"):
        visit.open("sensors", sensor=focus, **selection)


def _neighbours(visit: Visit, means: Means, focus: Hashable, lens: Lens, height: int) -> None:
    if not len(means):
        say_off()
        return
    if focus not in means.edges.get_level_values("target"):
        parts.notice("It relies on no other sensor.", "It was constant, or has no neighbours.")
        return
    shares, added = (
        table.xs(focus, axis=1, level="target")
        for table in (means.attention(lens.head), means.contributions(lens.head))
    )
    unit, names = visit.info.at[focus, "unit"], source_names(list(shares), focus, lens.own)
    figure = plot_neighbours(shares, added, visit.scores["status"], names, unit, height)
    description = "Attention and contribution of each neighbour"
    parts.chart(figure, "neighbours", description, narrows=True)
    if added.isna().all(axis=None):
        parts.paragraphs(["This network's estimate is not a sum, so it has no contributions."])
    elif lens.estimate == "peer" and lens.head is None:
        baseline = parts.amount(visit.detector.baseline_[focus], unit)
        parts.paragraphs([f"Expected value = {baseline} + the contributions."])
