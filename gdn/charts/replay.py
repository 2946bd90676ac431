"""The sensor graph through time: a slider and a play button that need no server."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import graph as drawing
from gdn.charts import style, words
from gdn.charts.style import Trace, faded

MOST_MOVING = 80  # each moving edge is a trace of its own
STILL = 0.02  # an edge whose attention varies by less is drawn at its mean
FRAME_MILLISECONDS = 160
STRIP_PIXELS, SLIDER_PIXELS = 36, 60


class _Film(go.Figure):
    """A figure whose frames skip Plotly's validation, which would take a second."""

    _film: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"frames": self._film}


def plot_replay(
    attention: pd.DataFrame,
    deviation: pd.DataFrame,
    score: pd.Series,
    places: pd.DataFrame,
    *,
    hot: float,
    now: int,
    focus: Hashable | None = None,
    weakest: float = drawing.WEAKEST,
    height: int = 600,
) -> go.Figure:
    """`plot_graph` at each row of `deviation` and `score`, starting at the row `now`.

    `attention` has the same rows, and a column for each (source, target) pair. A node's
    `customdata` is its position in `places`, and the row on show.
    """
    peaks = attention.quantile(0.9).rename("weight").reset_index().dropna()
    edges = drawing.visible_edges(peaks, places, focus, weakest)
    weights = attention[pd.MultiIndex.from_frame(edges[["source", "target"]])]
    weights = weights.ffill().bfill().to_numpy(float, copy=True)
    swing = np.ptp(weights, axis=0)
    order = np.argsort(-swing - (edges["target"] == focus).to_numpy() * (swing >= STILL))
    moving = np.isin(np.arange(len(edges)), order[:MOST_MOVING]) & (swing >= STILL)
    weights[:, ~moving] = weights[:, ~moving].mean(axis=0)

    edges = edges.assign(weight=weights[now])
    widths = drawing.line_width(weights[:, moving], places)
    colours = deviation[places.index].fillna(0).to_numpy(float).round(2)
    fixed = [*drawing.edge_lines(edges[~moving], places), _strip(score)]
    curves = drawing.edge_curves(edges[moving], places)
    animated = [
        *(
            drawing.curve_line(curve[None], colour, width)
            for curve, colour, width in zip(
                curves, edges["colour"][moving], widths[now], strict=True
            )
        ),
        drawing.arrowheads(edges, places),
        drawing.nodes(places, deviation.iloc[now], hot, focus) | _clicks(places, now),
        _cursor(score.index, now),
    ]
    layout = drawing.canvas(places)
    strip = STRIP_PIXELS / (height - SLIDER_PIXELS)
    layout["yaxis"]["domain"] = [strip + 0.075, 1]
    layout["margin"] |= {"b": SLIDER_PIXELS, "l": max(layout["margin"]["l"], 56)}
    hidden = {"visible": False, "fixedrange": True}
    film = style.figure(
        fixed + animated,
        height,
        _Film,
        xaxis2=hidden | {"anchor": "y2", "range": [0, max(len(score) - 1, 1)]},
        yaxis2=hidden | {"domain": [0, strip], "range": [0, 1.05]},
        **_controls(score.index, now),
        **layout,
    )
    film._film = [
        {
            "name": str(row),
            "traces": list(range(len(fixed), len(fixed) + len(animated))),
            "data": [
                *({"line": {"width": width}} for width in widths[row].tolist()),
                {"marker": {"size": drawing.head_sizes(weights[row], places)}},
                {"marker": {"color": colours[row].tolist(), "cmax": max(hot, colours[row].max())}}
                | _clicks(places, row),
                _cursor(score.index, row),
            ],
        }
        for row in range(len(score))
    ]
    return film


def _clicks(places: pd.DataFrame, row: int) -> Trace:
    return {"customdata": [[node, row] for node in range(len(places))]}


def _strip(score: pd.Series) -> Trace:
    """The score above the slider, to show where things happen."""
    return {
        "name": "score",
        "y": (score / (score.max() or 1)).to_numpy(),
        "mode": "lines",
        "fill": "tozeroy",
        "fillcolor": faded(style.BLUE, 0.15),
        "line": {"color": style.BLUE, "width": 1},
        "hoverinfo": "skip",
        "xaxis": "x2",
        "yaxis": "y2",
    }


def _cursor(index: pd.Index, row: int) -> Trace:
    """A line through the score at `row`, with the time above it."""
    side = "right" if row < 0.1 * len(index) else "left" if row > 0.9 * len(index) else "center"
    return {
        "name": "cursor",
        "x": [row, row],
        "y": [0, 1],
        "mode": "lines+text",
        "text": ["", words.moment(index[row])],
        "textposition": f"top {side}",
        "textfont": {"size": 13, "weight": 600},
        "line": {"color": style.GREY, "width": 1.5},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "xaxis": "x2",
        "yaxis": "y2",
    }


def _controls(index: pd.Index, now: int) -> dict[str, Any]:
    def jump(duration: int) -> dict[str, Any]:
        frame = {"duration": duration, "redraw": False}
        return {"mode": "immediate", "frame": frame, "transition": {"duration": 0}}

    slider = {
        "active": now,
        "steps": [
            {
                "label": f"\u2003{words.moment(time)}\u2003",
                "method": "animate",
                "args": [[str(row)], jump(0)],
            }
            for row, time in enumerate(index)
        ],
        "pad": {"l": -10, "r": -10, "t": 0},
        "currentvalue": {"visible": False},
        "font": {"size": 11},
        "bgcolor": style.BLUE,
        "activebgcolor": style.SKY,
        "bordercolor": style.TRANSPARENT,
        "tickcolor": faded(style.GREY, 0.6),
        "minorticklen": 0,
        "transition": {"duration": 0},
    }
    play = jump(FRAME_MILLISECONDS) | {"fromcurrent": True}
    button = {"label": "►", "method": "animate", "args": [None, play], "args2": [[None], jump(0)]}
    menu = {
        "type": "buttons",
        "buttons": [button],
        **{"x": 0, "xanchor": "right", "y": 0, "yanchor": "middle", "pad": {"r": 16}},
        "active": -1,
        "bordercolor": style.GREY,
        "font": {"color": style.BLUE, "size": 16},
    }
    return {"sliders": [slider], "updatemenus": [menu]}
