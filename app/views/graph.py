"""The attention: the graph through time, a matrix, what changed, and the embeddings."""

from collections.abc import Hashable

import streamlit as st

from gdn.app import address, parts, toolbar
from gdn.app.views import attention, changes, replay, sensor_parts
from gdn.app.visit import Visit
from gdn.charts.layout import MOST_LABELLED, best_connected, neighbourhood

VIEWS = {"graph": "Graph", "matrix": "Matrix", "changes": "Changes", "map": "Embeddings"}
SCOPES = {"all": "All sensors", "near": "Around the sensor", "worst": "Most deviating"}
NEAR, WORST = 16, 28


def show(visit: Visit) -> None:
    toolbar.header(visit, "Sensor graph", toolbar.range_text(visit))
    if visit.graph.empty:
        parts.notice("This model has no edges.", "Train one on sensors that vary together.")
        return
    if visit.has_rows and toolbar.needs_rows(visit):
        return
    with (controls := st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")):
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
        if view != "changes":
            focus = address.chosen("sensor", list(visit.info.index), None)
            focus = sensor_parts.choose(visit, _liveliest(visit) if focus is None else focus)
        if view in ("graph", "matrix"):
            sensors = _choose_scope(visit, focus, whole=view == "graph")
            lens = attention.choose_lens(visit)
    if view == "graph":
        replay.show(visit, sensors, focus, lens)
    elif view == "matrix":
        attention.matrix(visit, sensors, lens)
    elif view == "changes":
        changes.show(visit, controls)
    else:
        attention.embeddings(visit, focus)


def _liveliest(visit: Visit) -> Hashable:
    """The sensor whose attention moves most; without one, the one that deviates most."""
    dynamic = [name for name in visit.worst.index if visit.info.at[name, "attention"] == "dynamic"]
    sums = visit.source.sums
    if visit.has_rows and dynamic and sums.progress(visit.end) == 1:
        means = sums.means(visit.start, visit.end, replay.STOPS, dynamic[:MOST_LABELLED])
        if len(means):
            return means.attention().std().fillna(0).groupby("target").max().idxmax()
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
