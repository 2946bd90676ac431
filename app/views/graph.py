"""The attention: the graph through time, a matrix, what changed, and the embeddings."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gdn.app import address, parts, toolbar
from gdn.app.parts import tag
from gdn.app.views import attention
from gdn.app.visit import Visit
from gdn.charts import plot_graph, words
from gdn.charts.attention import by_edge, plot_neighbours
from gdn.charts.layout import MOST_LABELLED, arrange, best_connected, neighbourhood
from gdn.charts.replay import plot_replay
from gdn.charts.thinning import highest

VIEWS = {"graph": "Graph", "matrix": "Matrix", "changes": "Changes", "map": "Embeddings"}
SCOPES = {"all": "All sensors", "near": "Around the sensor", "worst": "Most deviating"}
NEAR, WORST, FRAMES = 16, 28, 120
CHEAP_CELLS = 4_000_000  # in a range up to this size, the chosen sensor's attention is averaged
GRAPH_PIXELS = 740  # the graph's width in a window of 1280


def show(visit: Visit) -> None:
    toolbar.header(visit, "Sensor graph", toolbar.range_text(visit))
    if visit.graph.empty:
        parts.notice("This model has no edges.", "Train one on sensors that vary together.")
        return
    if visit.has_rows and toolbar.needs_rows(visit):
        return
    names = list(visit.info.index)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = address.choose(
            st.segmented_control,
            "View",
            "view",
            list(VIEWS),
            "graph",
            format_func=VIEWS.get,
            required=True,
        )
        st.space("stretch")
        if view == "changes":
            period = attention.choose_period(visit)
        else:
            default = visit.remember("focus", lambda: _liveliest(visit))
            focus = address.choose(st.selectbox, "Sensor", "sensor", names, default, width=240)
            address.put({"sensor": focus})
        if view in ("graph", "matrix"):
            sensors = _choose_scope(visit, focus, whole=view == "graph")
        if view == "graph":
            weakest = st.slider("Hide edges under", 0, 50, 15, 5, "%d%%", width=170) / 100
        elif view == "matrix":
            options = attention.choose_head(visit)
    if view == "graph":
        _graph(visit, sensors, focus, weakest)
    elif view == "matrix":
        attention.matrix(visit, sensors, options)
    elif view == "changes":
        attention.changes(visit, period)
    else:
        attention.embeddings(visit, focus)


def _liveliest(visit: Visit) -> Hashable:
    """The sensor whose attention moves most; without one, the one that deviates most."""
    dynamic = [name for name in visit.worst.index if visit.info.at[name, "attention"] == "dynamic"]
    if visit.has_rows and dynamic:
        table = visit.attention(visit.start, visit.end, 40, targets=dynamic[:MOST_LABELLED])
        if len(table):
            return by_edge(table).std().fillna(0).groupby("target").max().idxmax()
    return visit.worst.index[0]


def _choose_scope(visit: Visit, focus: Hashable, whole: bool) -> list[Hashable]:
    """The sensors to show. Only the graph can show all of a large plant, and then unnamed."""
    small = len(visit.info) <= MOST_LABELLED
    scopes = [scope for scope in SCOPES if scope != "all" or small or whole]
    scope = address.choose(
        st.selectbox,
        "Show",
        "scope",
        scopes,
        "all" if small else "near",
        format_func=SCOPES.get,
        width=180,
    )
    if scope == "near":
        chosen = neighbourhood(visit.graph, [focus], NEAR)
    elif scope == "worst":
        chosen = neighbourhood(
            visit.graph, list(dict.fromkeys([*visit.worst.index[:10], focus])), WORST
        )
    else:
        chosen = list(visit.info.index) if small else best_connected(visit.graph)
    return list(visit.info.index[visit.info.index.isin(chosen)])


def _graph(visit: Visit, sensors: list[Hashable], focus: Hashable, weakest: float) -> None:
    places = visit.of_model(
        ("places", *sensors), lambda: arrange(visit.graph, sensors, GRAPH_PIXELS)
    )
    height = int(
        np.clip(52 * places["y"].nunique() + 130, 600, 640 if len(places) > MOST_LABELLED else 900)
    )
    left, right = st.columns([1.85, 1])
    with left.card("Who relies on whom", caption=words.ATTENTION_CAVEAT):
        figure = visit.remember(
            ("graph", focus, weakest, *sensors),
            lambda: _figure(visit, places, focus, weakest, height),
        )
        clicked = parts.chart(figure, "graph", "The sensor graph", clicks=True)
        key = [
            tag(
                "span",
                "gdn-soft",
                "Wider: more attention. Blue feeds the chosen sensor; click another.",
            ),
            tag("span", "gdn-soft last", "as expected"),
            tag("span", "gdn-key"),
            tag("span", "gdn-soft", "deviating"),
        ]
        st.html(tag("div", "gdn-row", *key))
    if clicked is not None and sensors[int(clicked)] != focus:
        address.put({"sensor": sensors[int(clicked)]})
        st.rerun()
    with right.container(border=True, height="stretch"):
        _focus(visit, focus, height - 20)


def _figure(
    visit: Visit, places: pd.DataFrame, focus: Hashable, weakest: float, height: int
) -> go.Figure:
    common: dict[str, Any] = {"focus": focus, "weakest": weakest, "height": height}
    if not visit.has_rows:
        return plot_graph(visit.graph, places=places, **common)
    if len(places) <= MOST_LABELLED:
        sensors = list(places.index)
        if moments := visit.remember(("moments", *sensors), lambda: _moments(visit, sensors)):
            return plot_replay(*moments, places, hot=visit.hot, **common)
    return plot_graph(visit.graph, places=places, deviation=visit.worst, hot=visit.hot, **common)


def _moments(
    visit: Visit, sensors: list[Hashable]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series] | None:
    """The attention at each stop of the slider, and the highest scores up to the next stop."""
    table = by_edge(visit.attention(visit.start, visit.end, FRAMES, targets=sensors))
    if len(table) < 2:
        return None

    def per_stop(frame: pd.DataFrame) -> pd.DataFrame:
        starts = np.minimum(frame.index.searchsorted(table.index), len(frame) - 1)
        return pd.DataFrame(highest(frame, starts).T, table.index, frame.columns)

    deviation = per_stop(visit.peaks()).reindex(columns=sensors)
    return table, deviation, per_stop(visit.scores[["score"]])["score"]


def _focus(visit: Visit, focus: Hashable, height: int) -> None:
    info = visit.info.loc[focus]
    dynamic = info["attention"] == "dynamic"
    kind = parts.pill(f"{info['attention']} attention", "info" if dynamic else "plain")
    text = (
        "Its attention moves with the state of the plant."
        if dynamic
        else "Constant attention predicts it as well, so only the contributions move."
    )
    title = tag("div", "gdn-row", tag("strong", "", focus), kind)
    st.html(tag("div", "gdn-lines", title, tag("p", "gdn-soft", text)))
    if not visit.has_rows:
        toolbar.needs_rows(visit)
        return
    count = 5000 if len(visit.scores) * len(visit.info) <= CHEAP_CELLS else FRAMES
    table = visit.remember(
        ("neighbours", focus), lambda: visit.attention(visit.start, visit.end, count, [focus])
    )
    if table.empty:
        parts.notice(
            "Nothing to show.",
            "It was constant in training, or the equipment was off. Choose another sensor.",
        )
        return
    figure = plot_neighbours(table, info["unit"], height)
    parts.chart(figure, "neighbours", "Attention and contribution of each neighbour")
    baseline = parts.amount(visit.detector.baseline_[focus], info["unit"])
    if table["contribution"].notna().any():
        parts.paragraphs([f"Expected value = {baseline} + the contributions."])
    else:
        parts.paragraphs(["This network's estimate is not a sum, so it has no contributions."])
