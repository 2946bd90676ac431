"""Where attention moved in a period: which edges, and one edge by head through time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.attention import in_steps
from gdn.charts.style import faded, literal
from gdn.charts.thinning import on_axis, time_axis

EDGE_NAME_LENGTH = 26
ONE_LINE = 34  # a longer pair of names takes two


def edge_changes(normal: pd.DataFrame, period: pd.DataFrame) -> pd.DataFrame:
    """source, target, normal, period and change for the edges of both graphs, largest first."""
    both = normal.rename(columns={"weight": "normal"}).merge(
        period.rename(columns={"weight": "period"}), on=["source", "target"]
    )
    both["change"] = both["period"] - both["normal"]
    return both.sort_values("change", key=np.abs, ascending=False, ignore_index=True)


def edge_names(edges: pd.DataFrame, own: str) -> list[tuple[str, str]]:
    """Short names for each edge's source and target; `own` for a source that is the target."""
    pairs = list(zip(edges["source"], edges["target"], strict=True))
    short = style.short_names([name for pair in pairs for name in pair], EDGE_NAME_LENGTH)
    return [(own if source == target else short[source], short[target]) for source, target in pairs]


def plot_changes(
    changes: pd.DataFrame, own: str, titles: Sequence[str], chosen: int | None = None
) -> go.Figure:
    """Each edge of `edge_changes`, from its normal attention to that of the period.

    `titles` name those two. Points carry their row as `customdata`; the `chosen` row is marked.
    """
    rows = np.arange(len(changes))
    gaps = np.full(len(changes), np.nan)
    links = {
        "x": np.column_stack([changes["normal"], changes["period"], gaps]).ravel(),
        "y": rows.repeat(3),
        "mode": "lines",
        "line": {"color": faded(style.GREY, 0.6), "width": 3},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    markers = {
        "normal": {"size": 10, "color": style.GREY},
        "period": {"size": 13, "color": style.BLUE, "symbol": "diamond"},
    }
    ends = [
        {
            "name": title,
            "x": changes[column].to_numpy(),
            "y": rows,
            "mode": "markers",
            "marker": marker,
            "cliponaxis": False,
            "customdata": rows.tolist(),
            "hovertemplate": "%{x:.1%}",
        }
        for title, (column, marker) in zip(titles, markers.items(), strict=True)
    ]
    names = edge_names(changes, own)
    between = "<br>" if any(len(a + b) > ONE_LINE for a, b in names) else " "
    marked = [] if chosen is None else [_band("y", [chosen - 0.5, chosen + 0.5], style.BLUE)]
    return style.figure(
        [links, *ends],
        (30 if between == " " else 38) * len(changes) + 110,
        shapes=marked,
        xaxis={
            "title": {"text": "Mean attention"},
            "tickformat": ".0%",
            "rangemode": "tozero",
            "fixedrange": True,
        },
        yaxis={
            "tickvals": rows,
            "ticklabelstandoff": 8,
            "ticktext": [f"{literal(a)}{between}→ {literal(b)}" for a, b in names],
            "range": [len(rows) - 0.5, -0.5],
            "fixedrange": True,
        },
    )


def plot_heads(
    heads: pd.DataFrame,
    status: pd.Series,
    period: tuple[Any, Any] | None,
    normal: tuple[str, float],
    height: int = 300,
) -> go.Figure:
    """One edge's attention through time, a line for each column, with `period` shaded.

    `normal` is the title and the level of what it is compared with.
    """
    corners = in_steps(heads, status)
    lines = [
        {
            "name": name,
            "x": on_axis(corners.index),
            "y": corners[name].to_numpy(np.float32),
            "mode": "lines",
            "line": {
                "shape": "hv",
                "width": 1.5 + min(heads.shape[1] - 1 - n, 3),  # so that equal heads all show
                "color": style.SERIES[n % len(style.SERIES)],
            },
            "hovertemplate": "%{y:.1%}",
        }
        for n, name in enumerate(heads)
    ]
    level = {
        "name": normal[0],
        "x": on_axis(status.index[[0, -1]]),
        "y": [normal[1]] * 2,
        "mode": "lines",
        "line": {"color": style.GREY, "width": 1.5, "dash": "dot"},
        "hoverinfo": "skip",
    }
    shaded = [_band("x", on_axis(list(period)).tolist(), style.VERMILLION)] if period else []
    return style.figure(
        [*lines, level],
        height,
        hovermode="x unified",
        shapes=shaded,
        xaxis=time_axis(status.index) | {"nticks": 5},
        yaxis={"title": {"text": "Attention"}, "tickformat": ".0%", "rangemode": "tozero"},
    )


def _band(axis: str, ends: Sequence[Any], colour: str) -> dict[str, Any]:
    """A tint across the chart, between two `ends` on the axis "x" or "y"."""
    other = "y" if axis == "x" else "x"
    return {
        "type": "rect",
        "layer": "below",
        "fillcolor": faded(colour, 0.14),
        "line": {"width": 1, "color": faded(colour, 0.14)},
        **{f"{axis}0": ends[0], f"{axis}1": ends[1]},
        **{f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1},
    }
