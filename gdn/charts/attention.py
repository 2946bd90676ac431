"""Attention and contributions through time, as a matrix, and against normal operation."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.style import Trace, faded, label, literal
from gdn.charts.thinning import bucket_starts, on_axis, time_axis, with_gaps

NAMED = 5  # neighbours with a colour of their own
OTHERS = "all others"
POINTS = 160  # more rows than this are averaged


def by_edge(attention: pd.DataFrame, values: str = "attention") -> pd.DataFrame:
    """A table from `Detector.attention` with a row a time and a column a (source, target)."""
    edges = int((attention["time"] == attention["time"].iloc[0]).sum()) if len(attention) else 0
    pairs = pd.MultiIndex.from_frame(attention[["source", "target"]].iloc[:edges])
    times = pd.Index(attention["time"].iloc[:: max(edges, 1)])
    return pd.DataFrame(attention[values].to_numpy().reshape(len(times), edges), times, pairs)


def mean_graph(attention: pd.DataFrame) -> pd.DataFrame:
    """source, target and weight, the mean of a table from `Detector.attention`."""
    return by_edge(attention).mean().rename("weight").reset_index()


def plot_neighbours(attention: pd.DataFrame, unit: str = "", height: int = 600) -> go.Figure:
    """One sensor's attention over its neighbours, and what each adds to its expected value."""
    shares, parts = (
        _averaged(by_edge(attention, values).droplevel("target", axis=1))
        for values in ("attention", "contribution")
    )
    named = list((shares.mean() + shares.std().fillna(0)).nlargest(NAMED).index)
    series = [([name], label(name, 32), style.SERIES[rank]) for rank, name in enumerate(named)]
    if rest := [name for name in shares if name not in named]:
        series.append((rest, OTHERS, style.GREY))
    traces: list[Trace] = []
    for sources, name, colour in series:
        lines = with_gaps(
            pd.concat(
                [shares[sources].sum(axis=1), parts[sources].sum(axis=1, min_count=1)], axis=1
            )
        )
        common = {"x": on_axis(lines.index), "name": name, "legendgroup": name, "mode": "lines"}
        traces += [
            {
                "y": lines[0].to_numpy(np.float32),
                "stackgroup": "attention",
                "fillcolor": faded(colour, 0.45 if sources is rest else 0.85),
                "line": {"width": 0, "color": colour},
                "hovertemplate": "%{y:.0%}",
                **common,
            },
            {
                "y": lines[1].to_numpy(),
                "line": {"width": 0.8 if sources is rest else 1.5, "color": colour},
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
        xaxis=time_axis(shares.index) | {"anchor": "y2", "nticks": 6},
        yaxis={
            "title": {"text": "Attention"},
            "domain": [0.53, 1],
            "range": [0, 1],
            "tickformat": ".0%",
        },
        yaxis2={"title": {"text": contribution}, "domain": [0, 0.47]},
    )


def _averaged(table: pd.DataFrame) -> pd.DataFrame:
    starts = bucket_starts(table.index, POINTS)
    return table.groupby(table.index[starts].repeat(np.diff(starts, append=len(table)))).mean()


def plot_matrix(graph: pd.DataFrame, sensors: Sequence[Hashable]) -> go.Figure:
    """A row for each sensor, and in its columns the attention that it gives to the others."""
    cells = graph.pivot(index="target", columns="source", values="weight")
    cells = cells.reindex(index=sensors, columns=sensors)
    names = [literal(name) for name in sensors]
    trace = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": cells.to_numpy(np.float32),
        "zmin": 0,
        "zmax": float(np.nanmax(cells.to_numpy(), initial=0.1)),
        "xgap": 2,
        "ygap": 2,
        "colorscale": [[0, faded(style.BLUE, 0.06)], [1, faded(style.BLUE, 1)]],
        "colorbar": style.colour_bar("Mean attention", tickformat=".0%", len=0.5),
        "hoverongaps": False,
        "hovertemplate": "%{x} → <b>%{y}</b><br>attention %{z:.1%}<extra></extra>",
    }
    axis = style.name_axis(sensors) | {"showgrid": True, "gridcolor": faded(style.GREY, 0.1)}
    return style.figure(
        [trace],
        max(19 * len(sensors), 240) + 180,
        xaxis=axis | {"title": {"text": "Neighbour (source)"}, "side": "top", "tickangle": -55},
        yaxis=axis | {"title": {"text": "Estimated sensor (target)"}, "autorange": "reversed"},
    )


def edge_changes(normal: pd.DataFrame, period: pd.DataFrame) -> pd.DataFrame:
    """source, target, normal, period and change for the edges of both graphs, largest first."""
    both = normal.rename(columns={"weight": "normal"}).merge(
        period.rename(columns={"weight": "period"}), on=["source", "target"]
    )
    both["change"] = both["period"] - both["normal"]
    return both.sort_values("change", key=np.abs, ascending=False, ignore_index=True)


def plot_changes(changes: pd.DataFrame) -> go.Figure:
    """Each edge of `edge_changes`, from its normal attention to that of the period."""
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
    ends = [
        {
            "name": name,
            "x": changes[column].to_numpy(),
            "y": rows,
            "mode": "markers",
            "marker": marker,
            "hovertemplate": "%{x:.1%}",
        }
        for name, column, marker in (
            ("Normal operation", "normal", {"size": 10, "color": style.GREY}),
            ("This period", "period", {"size": 13, "color": style.BLUE, "symbol": "diamond"}),
        )
    ]
    names = [f"{label(s)} → {label(t)}" for s, t in changes[["source", "target"]].to_numpy()]
    return style.figure(
        [links, *ends],
        30 * len(changes) + 110,
        xaxis={"title": {"text": "Mean attention"}, "tickformat": ".0%", "rangemode": "tozero"},
        yaxis={
            "tickvals": rows,
            "ticktext": names,
            "range": [len(rows) - 0.5, -0.5],
            "fixedrange": True,
        },
    )
