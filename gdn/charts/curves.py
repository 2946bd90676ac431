"""A learned curve over the history's scatter, with a period's rows on top."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style, words
from gdn.charts.style import Trace, faded, literal
from gdn.explain.curves import OTHER_STATE, Curve, Quantity
from gdn.windows import thin

SAMPLE, FEW = 1500, 250  # rows drawn, shared out between the colours; so few are never thinned
CELLS = 48  # along each axis; every cell that holds a row shows one
FURTHEST = 2  # lengths of the curve beyond it; a row further off is drawn there, as a cross
ROWS = {False: ("In range", style.BLUE), True: ("Out of range", style.VERMILLION)}


def plot_curve(curve: Curve, *, height: int = 420) -> go.Figure:
    """The curve and its usual range, the history in grey, and the rows in colour."""
    line, history = curve.line, curve.history
    traces: list[Trace] = []
    if len(history):
        traces.append(
            {
                "name": "History",
                "x": history["source"].to_numpy(),
                "y": history["adjusted"].to_numpy(),
                "mode": "markers",
                "marker": {"size": 5, "color": faded(style.GREY, 0.3)},
                "hoverinfo": "skip",
            }
        )
    rows = curve.rows
    x = _within(rows["source"], line["source"])
    y = _within(rows["adjusted"], pd.concat([line["low"], line["high"]]))
    for outside, (name, colour) in ROWS.items():
        own = np.flatnonzero(rows["outside"].to_numpy() == outside)
        if len(own):
            shown = own[_thinned(x[own], y[own], max(FEW, SAMPLE * len(own) // len(rows)))]
            traces.append(
                _rows(curve, rows.iloc[shown], x[shown], y[shown], colour) | {"name": name}
            )
    if len(line):
        traces += _line(curve)
    labels = style.node_labels([curve.source.title, curve.target.title])
    return style.figure(
        traces,
        height,
        xaxis=_axis(curve.source, labels[curve.source.title]) | {"showgrid": False},
        yaxis=_axis(curve.target, labels[curve.target.title]),
        showlegend=True,
    ).update_layout(legend_itemsizing="constant")


def _within(values: pd.Series, drawn: pd.Series) -> np.ndarray:
    """A wild reading must not shrink the curve to a dot."""
    low, high = drawn.min(), drawn.max()
    room = FURTHEST * (high - low)
    return values.to_numpy().clip(low - room, high + room) if room > 0 else values.to_numpy()


def _thinned(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """An even sample of the points, the extremes, and one from each cell that the sample missed."""
    across, up = (((v - v.min()) / (np.ptp(v) or 1) * (CELLS - 1)).astype(int) for v in (x, y))
    cell, every = across * CELLS + up, np.arange(len(x))
    sample, holder = thin(every, count), np.full(CELLS**2, -1)
    holder[cell] = every
    holder[cell[sample]] = -1
    extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
    return np.unique(np.r_[sample, holder[holder >= 0], extremes])


def _rows(curve: Curve, rows: pd.DataFrame, x: np.ndarray, y: np.ndarray, colour: str) -> Trace:
    moved = (x != rows["source"].to_numpy()) | (y != rows["adjusted"].to_numpy())
    unit, few = literal(curve.target.unit), len(curve.rows) <= FEW
    return {
        "x": x,
        "y": y,
        "mode": "markers",
        "marker": {
            "size": np.where(moved, 9, 7 if few else 5),
            "symbol": np.where(moved, "x", "circle") if moved.any() else "circle",
            "color": faded(colour, 0.85 if few else 0.65),
            "line": {"width": 0},
        },
        "text": list(map(words.moment, rows.index)),
        "customdata": rows[["source", "reading", "expected", "reach"]].to_numpy(),
        "hovertemplate": f"%{{text}}<br>at %{{customdata[0]:,.6~g}} {literal(curve.source.unit)}"
        f"<br>read %{{customdata[1]:,.6~g}} {unit}"
        f"<br>expected %{{customdata[2]:,.6~g}} ± %{{customdata[3]:,.3~r}} {unit}<extra></extra>",
    }


def _line(curve: Curve) -> list[Trace]:
    """A line in a band; for a source with only a few values, a mark with a bar at each."""
    x, expected, low, high = curve.line.to_numpy().T
    trace = {
        "name": "Curve",
        "x": x,
        "y": expected,
        "mode": "lines",
        "line": {"color": style.AMBER, "width": 2.5},
        "hovertemplate": f"expected %{{y:,.6~g}} {literal(curve.target.unit)}<extra></extra>",
    }
    if curve.source.stepwise or len(x) == 1:
        bars = {"array": high - expected, "color": style.AMBER, "width": 14}
        return [
            trace
            | {"mode": "markers", "marker": {"size": 11, "color": style.AMBER}, "error_y": bars}
        ]
    band = {
        "name": "Usual range",
        "x": np.r_[x, x[::-1]],
        "y": np.r_[high, low[::-1]],
        "mode": "lines",
        "fill": "toself",
        "fillcolor": faded(style.AMBER, 0.1),
        "line": {"color": faded(style.AMBER, 0.7), "width": 1},
        "hoverinfo": "skip",
    }
    return [band, trace]


def _axis(quantity: Quantity, label: str) -> dict[str, Any]:
    unit = f" ({style.label(quantity.unit)})" if quantity.unit else ""
    axis: dict[str, Any] = {
        "title": {"text": label + unit, "font": {"size": 12}},
        "exponentformat": "none",
        "separatethousands": True,
    }
    if quantity.states:
        words = style.short_names(quantity.states, 12).values()
        axis["tickvals"] = [OTHER_STATE, *range(len(quantity.states))]
        axis["ticktext"] = ["(another)", *map(style.literal, words)]
    return axis
