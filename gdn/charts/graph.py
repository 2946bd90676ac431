"""The directed sensor graph."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.layout import MOST_LABELLED, arrange
from gdn.charts.style import Trace, faded, label, literal

MOST_SENSORS = 1000
WEAKEST = 0.15
WIDTH_STEPS = 20  # Plotly gives a trace one line width, so edges are grouped by attention
BEND = 0.1
NODE_COLOURS = [[0, "#B4BDC9"], [0.15, "#B4BDC9"], [0.55, style.AMBER], [1, style.VERMILLION]]
_ALONG = np.linspace(0, 1, 9)[:, None]


def plot_graph(
    graph: pd.DataFrame,
    *,
    places: pd.DataFrame | None = None,
    deviation: pd.Series | None = None,
    hot: float = 1.0,
    focus: Hashable | None = None,
    weakest: float = WEAKEST,
    height: int = 600,
    label_length: int = 22,
) -> go.Figure:
    """Arrows from each source to its target, wider for more attention.

    `places` picks the sensors and fixes their layout (see `arrange`). Nodes are coloured by
    `deviation`, fully at `hot`, and carry their position in `places` as `customdata`. Edges under
    `weakest` are hidden, except each sensor's strongest, and those that feed `focus`.
    """
    if places is None:
        places = arrange(graph, _best_connected(graph))
    edges = graph[graph["source"].isin(places.index) & graph["target"].isin(places.index)]
    edges = edges[edges["source"] != edges["target"]]
    strongest = edges["weight"] == edges.groupby("target")["weight"].transform("max")
    feeds, fed = edges["target"] == focus, edges["source"] == focus
    shown = strongest | (edges["weight"] >= weakest) | (feeds & (edges["weight"] >= 0.02))
    size = 20 if len(places) <= MOST_LABELLED else 8
    groups = (
        (~feeds & ~fed, faded(style.GREY, 0.6 if focus is None else 0.25)),
        (fed, faded(style.GREY, 0.85)),
        (feeds, faded(style.BLUE, 0.9)),
    )
    traces = [
        trace
        for rows, colour in groups
        for trace in _arrows(edges[shown & rows], places, colour, size)
    ]
    traces += [_edge_tips(edges[shown], places), _nodes(places, deviation, hot, focus, size)]
    if len(places) <= MOST_LABELLED:
        traces[-1] |= {
            "mode": "markers+text",
            "text": [label(n, label_length) for n in places.index],
        }
    hidden = {"visible": False, "fixedrange": len(places) <= MOST_LABELLED}
    return style.figure(
        traces,
        height,
        showlegend=False,
        margin={"l": 3 * label_length, "r": 3 * label_length, "t": 12, "b": 30},
        xaxis=hidden | {"range": [-0.02, 1.02]},
        yaxis=hidden | {"range": [-0.04, 1.04]},
    )


def _best_connected(graph: pd.DataFrame) -> list[Hashable]:
    names = pd.Index(pd.concat([graph["target"], graph["source"]]).unique())
    given = graph.groupby("source")["weight"].sum().reindex(names, fill_value=0)
    return list(names[names.isin(given.nlargest(MOST_SENSORS).index)])


def _curves(edges: pd.DataFrame, places: pd.DataFrame) -> np.ndarray:
    """[edges, points, 2]. Each bends to its left, which parts the two edges of a pair."""
    start, end = (places.loc[edges[side]].to_numpy()[:, None] for side in ("source", "target"))
    bend = BEND * (end - start)[..., ::-1] * [-0.6, 1.6]
    return start + _ALONG * (end - start) + 2 * _ALONG * (1 - _ALONG) * bend


def _arrows(edges: pd.DataFrame, places: pd.DataFrame, colour: str, node: int) -> list[Trace]:
    curves = _curves(edges, places)
    steps = np.ceil(edges["weight"].to_numpy() * WIDTH_STEPS)
    traces = []
    for step in np.unique(steps):
        group = curves[steps == step]
        points = np.concatenate([group, np.full_like(group[:, :1], np.nan)], axis=1)
        width = (0.4 + 8 * step / WIDTH_STEPS) * node / 20
        heads = np.zeros(points.shape[:2])
        heads[:, -2] = 0.35 * node + 1.5 * width
        traces.append(
            {
                "x": points[..., 0].ravel(),
                "y": points[..., 1].ravel(),
                "mode": "lines+markers",
                "line": {"color": colour, "width": width},
                "marker": {
                    "symbol": "arrow",
                    "angleref": "previous",
                    "standoff": node / 2 + 1,
                    "size": heads.ravel(),
                    "color": colour,
                    "opacity": 1,
                    "line": {"width": 0},
                },
                "unselected": {"marker": {"opacity": 1}},
                "hoverinfo": "skip",
            }
        )
    return traces


def _edge_tips(edges: pd.DataFrame, places: pd.DataFrame) -> Trace:
    """Unseen points that name an edge under the pointer."""
    middles = _curves(edges, places)[:, len(_ALONG) // 2]
    return {
        "name": "edges",
        "x": middles[:, 0],
        "y": middles[:, 1],
        "mode": "markers",
        "marker": {"size": 6, "color": style.TRANSPARENT},
        "hovertext": [
            f"{literal(source)} → {literal(target)}<br>attention {weight:.0%}"
            for source, target, weight in edges[["source", "target", "weight"]].to_numpy()
        ],
        "hoverinfo": "text",
    }


def _nodes(
    places: pd.DataFrame, deviation: pd.Series | None, hot: float, focus: Hashable, size: int
) -> Trace:
    chosen = np.array([name == focus for name in places.index], bool)
    hover = [f"<b>{literal(name)}</b>" for name in places.index]
    marker = {
        "size": np.where(chosen, 1.3 * size, size),
        "color": style.SKY,
        "opacity": 1,
        "line": {
            "width": np.where(chosen, 3.5, 1),
            "color": np.where(chosen, style.BLUE, style.GREY).tolist(),
        },
    }
    if deviation is not None:
        values = deviation.reindex(places.index).to_numpy(float)
        hover = [
            f"{name}<br>" + ("no reading" if np.isnan(value) else f"sensor score {value:.3g}")
            for name, value in zip(hover, values, strict=True)
        ]
        marker |= {
            "color": np.nan_to_num(values),
            "colorscale": NODE_COLOURS,
            "cmin": 0,
            "cmax": hot,
        }
        marker["symbol"] = np.where(np.isnan(values), "circle-x", "circle").tolist()
    return {
        "name": "sensors",
        "x": places["x"].to_numpy(),
        "y": places["y"].to_numpy(),
        "mode": "markers",
        "marker": marker,
        "textposition": "bottom center",
        "textfont": {"size": 12},
        "unselected": {"marker": {"opacity": 1}},
        "customdata": list(range(len(places))),
        "hovertext": hover,
        "hoverinfo": "text",
        "cliponaxis": False,
    }
