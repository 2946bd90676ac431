"""Attention through time and as a matrix.

Charts through time take means: a table with a row for each stretch of rows, labelled by its first.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.style import Trace, faded, label, literal
from gdn.charts.thinning import BUCKETS, on_axis, places, time_axis

NAMED = 5  # neighbours with a colour of their own
OTHERS = "all others"
# What an edge from a sensor to itself reads: in the estimate from its peers, and in a forecast.
CALENDAR, OWN_PAST = "the calendar", "its own past"
LEGEND_LENGTH = 32
PAUSE_STEPS = 1.5


def in_steps(means: pd.DataFrame, status: pd.Series) -> pd.DataFrame:
    """The corners of a stepped line, which is blank wherever the rows of `status` pause or are off.

    Pauses of less than a pixel are ignored.
    """
    every, running = places(status.index), status.index[(status != "off").to_numpy()]
    at = places(running)
    step = np.quantile(np.diff(every), 0.75, method="lower") if len(every) > 1 else 1
    shortest = max(PAUSE_STEPS * step, (every[-1] - every[0]) / BUCKETS)
    lasts = np.flatnonzero(np.diff(at, append=at[-1] + 2 * shortest) > shortest)
    firsts = np.union1d(running.searchsorted(means.index), [0, *(lasts[:-1] + 1)])
    # Each unbroken run ends with its last value and then a blank, a step after its last row.
    rows = np.concatenate([firsts, lasts, lasts])
    kind = np.repeat([0, 1, 2], [len(firsts), len(lasts), len(lasts)])
    order = np.lexsort((kind, rows))
    labels, kind = running[rows[order]], kind[order]
    values = means.to_numpy(float)[means.index.searchsorted(labels, "right") - 1]
    values[kind == 2] = np.nan
    after = (kind > 0) * step
    if isinstance(labels, pd.DatetimeIndex):
        after = pd.to_timedelta(after, "us")
    return pd.DataFrame(values, labels + after, means.columns)


def plot_neighbours(
    attention: pd.DataFrame,
    contributions: pd.DataFrame,
    status: pd.Series,
    names: dict[Hashable, str],
    unit: str = "",
    height: int = 600,
) -> go.Figure:
    """One sensor's attention on each source, and what each adds to its expected value."""
    named = list((attention.mean() + attention.std().fillna(0)).nlargest(NAMED).index)
    series = [([name], literal(names[name]), style.SERIES[rank]) for rank, name in enumerate(named)]
    if rest := [name for name in attention if name not in named]:
        series.append((rest, OTHERS, style.GREY))
    corners = in_steps(pd.concat([attention, contributions], axis=1, keys=[0, 1]), status)
    traces: list[Trace] = []
    for sources, name, colour in series:
        share, part = (corners[side][sources].sum(axis=1, min_count=1) for side in (0, 1))
        common = {"x": on_axis(corners.index), "name": name, "legendgroup": name, "mode": "lines"}
        line = {"color": colour, "shape": "hv"}
        traces += [
            {
                "y": share.to_numpy(np.float32),
                "stackgroup": "attention",
                "fillcolor": faded(colour, 0.45 if sources is rest else 0.85),
                "line": line | {"width": 0},
                "hovertemplate": "%{y:.0%}",
                **common,
            },
            {
                "y": part.to_numpy(),
                "line": line | {"width": 0.8 if sources is rest else 1.5},
                "hovertemplate": f"%{{y:+,.4~g}} {literal(unit)}",
                "yaxis": "y2",
                "showlegend": False,
                **common,
            },
        ]
    contribution = f"Contribution ({label(unit, 12)})" if unit else "Contribution"
    return style.figure(
        traces,
        height,
        hovermode="x unified",
        xaxis=time_axis(status.index) | {"anchor": "y2", "nticks": 5},
        yaxis={
            "title": {"text": "Attention"},
            "domain": [0.53, 1],
            "range": [0, 1],
            "tickformat": ".0%",
        },
        yaxis2={"title": {"text": contribution}, "domain": [0, 0.47]},
    )


def source_names(sources: Sequence[Hashable], target: Hashable, own: str) -> dict[Hashable, str]:
    """Short names for the sources of a target, with `own` for the target itself."""
    return style.short_names([*sources, target], LEGEND_LENGTH) | {target: own}


def plot_matrix(graph: pd.DataFrame, sensors: Sequence[Hashable], own: str = CALENDAR) -> go.Figure:
    """A row for each sensor, and in its columns the attention that it gives to the others.

    Edges from a sensor to itself have a last column, which is called `own`.
    """
    cells = graph.pivot(index="target", columns="source", values="weight")
    weights = cells.reindex(index=sensors, columns=sensors).to_numpy(np.float32, copy=True)
    loops = weights.diagonal().copy()
    np.fill_diagonal(weights, np.nan)
    rows = style.name_axis(sensors) | {"showgrid": True, "gridcolor": faded(style.GREY, 0.1)}
    columns: dict[str, Any] = dict(rows)
    if not np.isnan(loops).all():
        weights, title = np.column_stack([weights, loops]), f"<i>{own}</i>"
        for key, last in (("categoryarray", title), ("ticktext", title), ("tickvals", len(loops))):
            columns[key] = [*columns[key], last]
    trace = {
        "type": "heatmap",
        "x": columns["categoryarray"],
        "y": rows["categoryarray"],
        "z": weights,
        "zmin": 0,
        "zmax": float(np.nanmax(weights, initial=0.1)),
        "xgap": 2,
        "ygap": 2,
        "colorscale": [[0, faded(style.BLUE, 0.06)], [1, faded(style.BLUE, 1)]],
        "colorbar": style.colour_bar("Mean attention", tickformat=".0%", len=0.5),
        "hoverongaps": False,
        "hovertemplate": "%{x} → <b>%{y}</b><br>attention %{z:.1%}<extra></extra>",
    }
    return style.figure(
        [trace],
        max(19 * len(sensors), 240) + 220,
        xaxis=columns | {"title": {"text": "Neighbour (source)"}, "side": "top", "tickangle": -55},
        yaxis=rows | {"title": {"text": "Estimated sensor (target)"}, "autorange": "reversed"},
    )
