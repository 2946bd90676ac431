"""The directed sensor graph."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.layout import MOST_LABELLED, SLIGHT, arrange, best_connected
from gdn.charts.style import Trace, faded, literal

WEAKEST = 0.15
WIDTH_STEPS = 20  # Plotly gives a trace one line width, so edges are grouped by attention
BEND, USUAL_LENGTH = 0.13, 0.4
NODE_COLOURS = [[0, "#B4BDC9"], [0.1, "#B4BDC9"], [0.45, style.AMBER], [1, style.VERMILLION]]
FEEDS, PLAIN, FAINT = faded(style.BLUE, 0.9), faded(style.GREY, 0.7), faded(style.GREY, 0.36)
HEAD_COLOURS = {FEEDS: style.BLUE, PLAIN: style.GREY, FAINT: faded(style.GREY, 0.7)}
_ALONG = np.linspace(0, 1, 11)[:, None]
_HEAD = [6, 7]  # the points of a curve between which its arrowhead sits


def plot_graph(
    graph: pd.DataFrame,
    *,
    places: pd.DataFrame | None = None,
    deviation: pd.Series | None = None,
    hot: float = 1.0,
    focus: Hashable | None = None,
    weakest: float = WEAKEST,
    height: int = 600,
) -> go.Figure:
    """Arrows from each source to its target, wider for more attention.

    `places` picks the sensors and fixes their layout (see `arrange`). Nodes are coloured by
    `deviation`, fully at `hot` or the highest, and carry their position in `places` as
    `customdata`. Edges under `weakest` are hidden, except each sensor's strongest, and those that
    feed `focus`.
    """
    if places is None:
        places = arrange(graph, best_connected(graph))
    edges = visible_edges(graph, places, focus, weakest)
    traces = [
        *edge_lines(edges, places),
        arrowheads(edges, places),
        _edge_tips(edges, places),
        nodes(places, deviation, hot, focus),
    ]
    return style.figure(traces, height, **canvas(places))


def canvas(places: pd.DataFrame) -> dict[str, Any]:
    """Hidden axes, and margins that hold the outer labels."""
    labelled = len(places) <= MOST_LABELLED
    side = style.label_pixels(places.index) // 2 if labelled else 10
    hidden = {"visible": False, "fixedrange": labelled}
    return {
        "showlegend": False,
        "margin": {"l": side, "r": side, "t": 8, "b": 30},
        "xaxis": hidden | {"range": [-0.02, 1.02]},
        "yaxis": hidden | {"range": [-0.05, 1.04]},
    }


def visible_edges(
    graph: pd.DataFrame, places: pd.DataFrame, focus: Hashable | None, weakest: float
) -> pd.DataFrame:
    """The edges worth drawing between these sensors, each with its `colour`."""
    inside = graph["source"].isin(places.index) & graph["target"].isin(places.index)
    edges = graph[inside & (graph["source"] != graph["target"])]
    weight = edges["weight"]
    strongest = weight.groupby(edges["target"]).rank(method="first", ascending=False) == 1
    feeds, fed = edges["target"] == focus, edges["source"] == focus
    shown = strongest | (weight >= weakest) | (feeds & (weight >= SLIGHT))
    return edges.assign(colour=np.select([feeds, fed | (focus is None)], [FEEDS, PLAIN], FAINT))[
        shown
    ]


def line_width(attention: Any, places: pd.DataFrame) -> Any:
    """Pixels for an edge with this attention."""
    return np.round((0.3 + 9 * attention) * _node_size(places) / 20, 1)


def head_sizes(attention: np.ndarray, places: pd.DataFrame) -> list[float]:
    """The marker sizes of `arrowheads`. An edge that gets next to no attention has no head."""
    sizes = np.zeros((len(attention), len(_HEAD)))
    sizes[:, 1] = 0.3 * _node_size(places) + 1.3 * line_width(attention, places)
    sizes[~(attention >= SLIGHT)] = 0
    return sizes.ravel().round(1).tolist()


def curve_line(curves: np.ndarray, colour: str, width: float) -> Trace:
    """One trace through all of `curves`."""
    points = np.concatenate([curves, np.full_like(curves[:, :1], np.nan)], axis=1)
    return {
        "x": points[..., 0].ravel().astype(np.float32),
        "y": points[..., 1].ravel().astype(np.float32),
        "mode": "lines",
        "line": {"color": colour, "width": width},
        "hoverinfo": "skip",
    }


def edge_curves(edges: pd.DataFrame, places: pd.DataFrame) -> np.ndarray:
    """[edges, points, 2]. Each bends to its left, which parts the two edges of a pair."""
    start, end = (places.loc[edges[side]].to_numpy()[:, None] for side in ("source", "target"))
    bend = BEND * (end - start)[..., ::-1] * [-0.8, 1.25]
    length = np.linalg.norm(end - start, axis=2, keepdims=True)
    bend *= np.sqrt(USUAL_LENGTH / np.maximum(length, 0.1))  # short edges bend more
    middle = (start + end) / 2
    bend = (middle + bend).clip(-0.035, 1.035) - middle  # stays inside the canvas
    return start + _ALONG * (end - start) + 2 * _ALONG * (1 - _ALONG) * bend


def edge_lines(edges: pd.DataFrame, places: pd.DataFrame) -> list[Trace]:
    """A trace for each colour and width."""
    curves, steps = edge_curves(edges, places), np.ceil(edges["weight"] * WIDTH_STEPS)
    groups = edges.groupby([edges["colour"], steps]).indices
    return [
        curve_line(curves[rows], colour, line_width(step / WIDTH_STEPS, places))
        for (colour, step), rows in groups.items()
    ]


def arrowheads(edges: pd.DataFrame, places: pd.DataFrame) -> Trace:
    """The heads of all edges, part of the way along so that they stay clear of the labels."""
    points = edge_curves(edges, places)[:, _HEAD]
    return {
        "name": "arrowheads",
        "x": points[..., 0].ravel(),
        "y": points[..., 1].ravel(),
        "mode": "markers",
        "marker": {
            "symbol": "triangle-up",
            "angleref": "previous",
            "size": head_sizes(edges["weight"].to_numpy(), places),
            "color": edges["colour"].map(HEAD_COLOURS).repeat(len(_HEAD)).tolist(),
            "opacity": 1,
            "line": {"width": 0},
        },
        "unselected": {"marker": {"opacity": 1}},
        "hoverinfo": "skip",
    }


def nodes(
    places: pd.DataFrame, deviation: pd.Series | None, hot: float, focus: Hashable | None
) -> Trace:
    """The sensors, with their names if there is room."""
    chosen = np.array([name == focus for name in places.index], bool)
    size, labelled = _node_size(places), len(places) <= MOST_LABELLED
    labels = style.node_labels(places.index if labelled else places.index[chosen])
    marker = {
        "size": np.where(chosen, size + 6, size),
        "color": style.SKY,
        "opacity": 1,
        "line": {
            "width": np.where(chosen, 4, size / 20),
            "color": np.where(chosen, style.BLUE, style.GREY).tolist(),
        },
    }
    hover = "<b>%{hovertext}</b>"
    if deviation is not None:
        values = deviation.reindex(places.index).fillna(0).tolist()
        marker |= {
            "color": values,
            "colorscale": NODE_COLOURS,
            "cmin": 0,
            "cmax": max([hot, *values]),
        }
        hover += "<br>sensor score %{marker.color:.2f}"
    return {
        "name": "sensors",
        "x": places["x"].to_numpy(),
        "y": places["y"].to_numpy(),
        "mode": "markers+text",
        "marker": marker,
        "text": [labels.get(name, "") for name in places.index],
        "textposition": "bottom center",
        "textfont": {"size": 12, "weight": np.where(chosen, 700, 400).tolist()},
        "unselected": {"marker": {"opacity": 1}},
        "customdata": list(range(len(places))),
        "hovertext": [literal(name) for name in places.index],
        "hovertemplate": hover + "<extra></extra>",
        "cliponaxis": False,
    }


def _node_size(places: pd.DataFrame) -> int:
    return 20 if len(places) <= MOST_LABELLED else 8


def _edge_tips(edges: pd.DataFrame, places: pd.DataFrame) -> Trace:
    """Unseen points that name an edge under the pointer."""
    middles = edge_curves(edges, places)[:, _HEAD[0]]
    return {
        "name": "edges",
        "x": middles[:, 0],
        "y": middles[:, 1],
        "mode": "markers",
        "marker": {"size": 4, "color": style.TRANSPARENT},
        "hovertext": [
            f"{literal(source)} → {literal(target)}<br>attention {weight:.0%}"
            for source, target, weight in edges[["source", "target", "weight"]].to_numpy()
        ],
        "hoverinfo": "text",
    }
