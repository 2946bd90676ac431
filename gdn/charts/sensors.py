"""Sensors against what their neighbours say they should read."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.scores import incident_spans, shading
from gdn.charts.style import Trace, faded, label, literal
from gdn.charts.thinning import bucket_starts, envelope, highest, on_axis, time_axis, with_gaps
from gdn.windows import runs

BAND = 3  # typical errors each side of the expected value
TITLE_PIXELS, FRAME_PIXELS = 34, 100


def plot_sensors(
    readings: pd.DataFrame,
    expected: pd.DataFrame,
    sensor_info: pd.DataFrame,
    sensors: Sequence[Hashable],
    incidents: pd.DataFrame | None = None,
    *,
    panel: int = 130,
) -> go.Figure:
    """A panel for each of `sensors`: actual, expected and the normal band, in its own units."""
    pixels = len(sensors) * (panel + TITLE_PIXELS)
    starts = bucket_starts(readings.index, 600)
    spans = None if incidents is None else incident_spans(incidents, readings.index)
    traces: list[Trace] = []
    layout: dict[str, Any] = {"annotations": []}
    for number, sensor in enumerate(sensors, 1):
        info = sensor_info.loc[sensor]
        own, low, high = _panel(readings[[sensor]], expected[[sensor]], info, starts)
        if spans is not None:
            own += [shading(rows, str(s), low, high) for s, rows in spans.groupby("status")]
        shared = {"yaxis": f"y{number}", "showlegend": number == 1}
        traces += [trace | shared | {"legendgroup": trace["name"]} for trace in own]
        bottom = 1 - number / len(sensors)
        axis = {
            "domain": [max(bottom, 0), bottom + panel / pixels],
            "range": [low, high],
            "title": {"text": label(info["unit"] or "value", 14), "font": {"size": 12}},
            "nticks": 6,
        }
        if isinstance(states := info.get("states"), list | tuple) and states:
            axis |= {
                "tickvals": list(range(len(states))),
                "ticktext": [label(s, 12) for s in states],
            }
        layout[f"yaxis{number}"] = axis
        layout["annotations"].append(
            {
                "text": f"<b>{label(sensor, 60)}</b>",
                **{"xref": "paper", "x": 0, "xanchor": "left"},
                **{"yref": "paper", "y": bottom + panel / pixels, "yanchor": "bottom"},
                "showarrow": False,
                "font": {"size": 13},
            }
        )
    return style.figure(
        traces,
        pixels + FRAME_PIXELS,
        barmode="overlay",
        hovermode="x",
        xaxis=time_axis(readings.index) | {"anchor": f"y{len(sensors)}"},
        **layout,
    )


def _panel(
    actual: pd.DataFrame, expected: pd.DataFrame, info: pd.Series, starts: np.ndarray
) -> tuple[list[Trace], float, float]:
    """One sensor's traces, and the range that holds them."""
    traces, extremes = [], []
    error = BAND * info["typical_error"] if np.isfinite(info["typical_error"]) else 0
    ends = {
        "low": -highest(-expected, starts)[0] - error,
        "high": highest(expected, starts)[0] + error,
    }
    band = with_gaps(pd.DataFrame(ends, expected.index[starts]))
    outline: list[int] = []  # along the top and back along the bottom of each unbroken run
    for first, stop in runs(band["low"].notna().to_numpy()):
        outline += [
            *range(first, stop),
            *range(stop - 1 + len(band), first - 1 + len(band), -1),
            -1,
        ]
    traces.append(
        {
            "name": "Normal band",
            "x": on_axis(band.index)[np.array(outline, int) % len(band)],
            "y": np.concatenate([band["high"], band["low"], [np.nan]])[outline],
            "mode": "lines",
            "fill": "toself",
            "fillcolor": faded(style.GREY, 0.28),
            "line": {"width": 0},
            "hoverinfo": "skip",
        }
    )
    extremes.append(band.to_numpy().ravel())
    for name, frame, line in (
        ("Expected", expected, {"color": style.AMBER, "width": 1.4}),
        ("Actual", actual, {"color": style.BLUE, "width": 1.7}),
    ):
        thin = with_gaps(envelope(frame, starts))
        extremes.append(thin.iloc[:, 0].to_numpy(float))
        hover = f"{name.lower()} %{{y:,.5~g}} {literal(info['unit'])}<extra></extra>"
        traces.append(
            {
                "name": name,
                "x": on_axis(thin.index),
                "y": extremes[-1],
                "mode": "lines",
                "line": line,
                "hovertemplate": hover,
            }
        )
    values = np.concatenate(extremes)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = 0.06 * (high - low) or 0.5
    return traces, low - margin, high + margin
