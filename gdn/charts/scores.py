"""The score through time, over a heat map of the sensors."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import shading, style
from gdn.charts.style import Trace, faded, literal
from gdn.charts.thinning import envelope, highest, on_an_axis, on_axis, places, time_axis, with_gaps

HEAT_COLUMNS = 360
SCORE_PIXELS, ROW_PIXELS, GAP_PIXELS, FRAME_PIXELS = 220, 29, 46, 100
NAME_PIXELS, NAME_LENGTH = 19, 40
NARROWEST = 0.003  # of the chart's width, so that a one-row incident can be clicked
LETTER_ROOM, CLICK_ROOM = 0.025, 0.012
HEAT = [
    [0, faded(style.GREY, 0.07)],
    [0.1, faded(style.GREY, 0.09)],
    [0.25, faded(style.AMBER, 0.35)],
    [0.55, faded(style.AMBER, 0.9)],
    [1, faded(style.VERMILLION, 1)],
]


def plot_result(
    scores: pd.DataFrame,
    sensor_scores: pd.DataFrame,
    incidents: pd.DataFrame,
    *,
    most: int = 25,
    tally: pd.DataFrame | None = None,
) -> go.Figure:
    """The score against its threshold, over the `most` worst sensors.

    Rows are shaded by their status, or by the `tally` of thinned `scores`. An incident's period
    and its peak carry its id as `customdata`.
    """
    if scores.empty:
        return style.figure([], SCORE_PIXELS, title={"text": "No rows"})
    tally = shading.tally(scores["status"]) if tally is None else tally
    incidents, (scores, sensor_scores, tally) = on_an_axis(incidents, scores, sensor_scores, tally)
    lines = with_gaps(envelope(scores[["score", "threshold"]]))
    bottom = np.nanmin(lines.to_numpy(), initial=0)
    top = 1.2 * np.nanmax(lines.to_numpy(), initial=1e-9)
    x = on_axis(lines.index)
    traces: list[Trace] = [
        {
            "name": name.capitalize(),
            "x": x,
            "y": lines[name].to_numpy(np.float32),
            "mode": "lines",
            "line": line,
            "hoverinfo": "skip",
        }
        for name, line in (
            ("score", {"color": style.BLUE, "width": 1.4}),
            ("threshold", {"color": style.GREY, "width": 1.4, "dash": "dash"}),
        )
    ]
    traces += [_readout(lines, incidents), *shading.shading(shading.stretches(tally), bottom, top)]
    traces += _incidents(incidents, tally, bottom, top)

    heat, names = _heat_map(sensor_scores, full_colour(scores), most)
    rows = max(len(names), 3)
    heat_pixels = ROW_PIXELS * rows
    pixels = SCORE_PIXELS + GAP_PIXELS + heat_pixels
    place = {"x": 1, "xanchor": "right", "y": 1 - (SCORE_PIXELS + 4) / pixels, "yanchor": "top"}
    heat["colorbar"] = style.colour_bar(
        "Sensor score", orientation="h", lenmode="pixels", len=220, nticks=4, **place
    )
    # Each name is above its row, where it takes none of a narrow screen's width.
    name_axis = style.name_axis(names, NAME_LENGTH, sensor_scores.columns) | {
        "domain": [0, heat_pixels / pixels],
        "range": [rows - 0.5, -0.8],
        "ticklabelposition": "inside",
        "ticklabeloverflow": "allow",
        "ticklabelshift": 11,
        "ticklabelstandoff": 0,
        "tickfont": {"size": 11},
    }
    return style.figure(
        [*traces, heat],
        pixels + FRAME_PIXELS,
        barmode="overlay",
        bargap=0,
        hoverdistance=5,
        xaxis=time_axis(scores.index) | {"anchor": "y2"},
        yaxis={
            "title": {"text": "Anomaly score", "standoff": 4},
            "domain": [1 - SCORE_PIXELS / pixels, 1],
            "range": [bottom, top],
        },
        yaxis2=name_axis,
    )


def full_colour(scores: pd.DataFrame) -> float:
    """The sensor score that gets the strongest colour: enough to raise an alarm alone."""
    sample = scores.iloc[:: max(1, len(scores) // 2000)]
    threshold, quiet = sample["threshold"].min(), sample["score"].quantile(0.1)
    return float(threshold - quiet if quiet < 0.9 * threshold else threshold)


def _spans(incidents: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The incidents that overlap `index`, with `centre` and `width` for bars on its axis."""
    if incidents.empty:
        return incidents
    first, last = on_axis(index[[0, -1]])
    start, end = on_axis(incidents["start"]), on_axis(incidents["end"])
    shown = (end >= first) & (start <= last)
    start, end = np.maximum(start, first), np.minimum(end, last)
    width = np.maximum((end - start).astype(float), NARROWEST * (last - first).astype(float))
    return incidents.assign(centre=start + (end - start) / 2, width=width)[shown]


def _readout(lines: pd.DataFrame, incidents: pd.DataFrame) -> Trace:
    """The score under the pointer, but not near an incident, where it would take the clicks."""
    at = places(lines.index)
    room = CLICK_ROOM * (at[-1] - at[0])
    starts, ends = (np.sort(places(pd.Index(incidents[side]))) for side in ("start", "end"))
    begun, ended = starts.searchsorted(at + room, "right"), ends.searchsorted(at - room, "left")
    clear = lines[begun == ended]
    return {
        "x": on_axis(clear.index),
        "y": clear["score"].to_numpy(np.float32),
        "mode": "lines",
        "line": {"width": 0, "color": style.BLUE},
        "hovertemplate": "%{x}<br>score %{y:,.2~f}<extra></extra>",
        "showlegend": False,
    }


def _incidents(
    incidents: pd.DataFrame, tally: pd.DataFrame, bottom: float, top: float
) -> list[Trace]:
    """An unseen bar to click over each incident, and a marker at its peak."""
    index = tally.index
    spans = _spans(incidents, index)
    if spans.empty:
        return []
    spans["hover"] = [
        f"<b>Incident {number}</b><br>" + "<br>".join(map(literal, textwrap.wrap(summary, 60)))
        for number, summary in zip(spans["id"], spans["summary"], strict=True)
    ]

    def about(rows: pd.DataFrame) -> Trace:
        ids, hover = rows["id"].tolist(), rows["hover"].tolist()
        return {"customdata": ids, "hovertext": hover, "hoverinfo": "text"}

    unseen = {"color": style.TRANSPARENT, "line": {"width": 0}}
    period = {"name": "Incidents", "marker": unseen, "showlegend": False}

    # Missing readings have no peak and leave their rows' status alone, so they are marked below.
    absent = spans["peak_score"].isna()
    peaks = spans.assign(
        absent=absent,
        peak_time=spans["peak_time"].mask(absent, spans["peak_time"].clip(index[0], index[-1])),
        peak_score=spans["peak_score"].fillna(bottom),
    )
    peaks = peaks[peaks["peak_time"].between(index[0], index[-1]) & (peaks["peak_score"] <= top)]
    there = tally.iloc[places(index).searchsorted(places(pd.Index(peaks["peak_time"])))]
    drifts = (there["drift"] > there["alarm"]).to_numpy() & ~peaks["absent"]
    peak: Trace = {
        "name": "Peak",
        "x": on_axis(peaks["peak_time"]),
        "y": peaks["peak_score"].to_numpy(),
        "mode": "markers+text",
        "text": _spaced_labels(peaks, index),
        "textposition": "top center",
        "marker": {
            "size": 9 if len(peaks) < 60 else 4,
            "color": np.where(drifts, style.PURPLE, style.VERMILLION).tolist(),
            "symbol": np.where(peaks["absent"], "x", "circle").tolist(),
        },
        "cliponaxis": False,
        "showlegend": False,
    }
    return [shading.bars(spans, bottom, top) | period | about(spans), peak | about(peaks)]


def _spaced_labels(peaks: pd.DataFrame, index: pd.Index) -> list[str]:
    """The numbers of the highest peaks, as far as they fit side by side."""
    first, last = places(index[[0, -1]])
    at = places(pd.Index(peaks["peak_time"]))
    labels, free = [""] * len(peaks), np.ones(len(peaks), bool)
    for row in np.argsort(-peaks["peak_score"].to_numpy(), kind="stable"):
        if free[row]:
            labels[row] = f"#{peaks['id'].iloc[row]}"
            free &= np.abs(at - at[row]) > len(labels[row]) * LETTER_ROOM * (last - first)
    return labels


def _heat_map(sensor_scores: pd.DataFrame, hot: float, most: int) -> tuple[Trace, list[Any]]:
    """Each cell is the highest score of its period, so a spike of one row shows."""
    index, at = sensor_scores.index, places(sensor_scores.index)
    step = np.median(np.diff(at[:1000])) if len(at) > 1 else 1
    span = max(at[-1] - at[0], 1)
    # Cells of whole steps, and at least two, so that uneven rows leave none of them empty.
    steps = int(np.ceil(span / (step or span) / HEAT_COLUMNS))
    even = np.ptp(np.diff(at[:1000])) == 0 if len(at) > 1 else True
    width = (step or span) * (steps if even else max(steps, 2))
    edges = at[0] + (np.arange(span // width + 2) * width).astype(at.dtype)
    starts = np.searchsorted(at, edges)
    filled = np.flatnonzero(np.diff(starts))
    cells = np.full((sensor_scores.shape[1], len(edges) - 1), np.nan, np.float32)
    cells[:, filled] = highest(sensor_scores, starts[filled])
    worst = np.argsort(-np.nan_to_num(cells).max(axis=1), kind="stable")[:most]
    if isinstance(index, pd.DatetimeIndex):
        clock = pd.to_datetime(edges, unit="us", utc=True).tz_convert(index.tz)
        edges = np.maximum.accumulate(on_axis(clock))
    names = list(sensor_scores.columns[worst])
    trace = {
        "type": "heatmap",
        "x": edges,
        "y": [literal(name) for name in names],
        "z": cells[worst],
        "zmin": 0,
        "zmax": hot,
        "ygap": NAME_PIXELS,
        "colorscale": HEAT,
        "hoverongaps": False,
        "hovertemplate": "<b>%{y}</b><br>%{x}<br>sensor score %{z:,.2~f}<extra></extra>",
        "yaxis": "y2",
    }
    return trace, names
