"""Sensors against what their neighbours say they should read."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import shading, style
from gdn.charts.style import Trace, faded, label, literal
from gdn.charts.thinning import (
    bucket_starts,
    envelope,
    highest,
    on_an_axis,
    on_axis,
    time_axis,
    with_gaps,
)
from gdn.errors import InputError
from gdn.phrases import listing
from gdn.windows import runs

TITLE_PIXELS, FRAME_PIXELS = 34, 100
TITLE_LENGTH = 36  # fits a phone
NO_INCIDENTS = pd.DataFrame(columns=["start", "end", "peak_time"])


def plot_sensors(
    readings: pd.DataFrame,
    expected: pd.DataFrame,
    sensor_info: pd.DataFrame,
    sensors: Sequence[Hashable],
    incidents: pd.DataFrame | None = None,
    *,
    status: pd.Series | None = None,
    band: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    panel: int = 130,
    tally: pd.DataFrame | None = None,
) -> go.Figure:
    """A panel for each of `sensors`: actual and expected in its own units, and any tolerance.

    `band` is a result's `expected_low` and `expected_high`. Rows are shaded by their `status`,
    and given `incidents`, only their rows are. Thinned tables have a `tally` in place of both.
    """
    sensors = [sensors] if isinstance(sensors, str) else list(sensors)
    if unknown := [name for name in sensors if name not in readings or name not in expected]:
        raise InputError(f"there is no sensor called {listing(unknown)}")
    if readings.empty or not sensors:
        return style.figure([], panel, title={"text": "No rows" if sensors else "No sensors"})
    given, tables = on_an_axis(
        NO_INCIDENTS if incidents is None else incidents, readings, expected, *(band or ())
    )
    index = tables[0].index
    if status is not None:
        tally = shading.tally(status.set_axis(index), None if incidents is None else given)
    elif tally is None:
        inside = shading.within(index, given)
        tally = pd.DataFrame({"incident": inside, "normal": ~inside})
    shaded = shading.stretches(tally.set_axis(index))

    pixels = len(sensors) * (panel + TITLE_PIXELS)
    starts = bucket_starts(index, 600)
    titles = style.short_names(sensors, TITLE_LENGTH, sensor_info.index)
    traces: list[Trace] = []
    layout: dict[str, Any] = {"annotations": []}
    for number, sensor in enumerate(sensors, 1):
        info = sensor_info.loc[sensor]
        own = _panel(info, starts, *(table[[sensor]] for table in tables))
        low, high = _range(own)
        for trace in [*own, *shading.shading(shaded, low, high)]:
            listed = any(other["name"] == trace["name"] for other in traces)
            legend = {"legendgroup": trace["name"]} | trace
            traces.append(
                legend | {"yaxis": f"y{number}"} | ({"showlegend": False} if listed else {})
            )
        bottom = max(1 - number / len(sensors), 0)
        top = bottom + panel / pixels
        layout[f"yaxis{number}"] = _axis(info) | {"domain": [bottom, top], "range": [low, high]}
        layout["annotations"].append(
            {
                "text": literal(titles[sensor]),
                "hovertext": literal(sensor),
                **{"xref": "paper", "x": 0, "xanchor": "left", "xshift": -32},
                **{"yref": "paper", "y": top, "yanchor": "bottom", "yshift": 2},
                "showarrow": False,
                "font": {"size": 12, "weight": 600},
            }
        )
    return style.figure(
        traces,
        pixels + FRAME_PIXELS,
        barmode="overlay",
        bargap=0,
        hovermode="x",
        xaxis=time_axis(index) | {"anchor": f"y{len(sensors)}"},
        **layout,
    )


def _axis(info: pd.Series) -> dict[str, Any]:
    axis = {
        "title": {"text": label(info["unit"] or "value", 14), "font": {"size": 12}, "standoff": 4},
        "nticks": 6,
        "exponentformat": "none",
        "separatethousands": True,
    }
    if isinstance(states := info.get("states"), list | tuple) and states:
        words = [literal(text) for text in style.short_names(states, 12).values()]
        axis |= {"tickvals": list(range(len(states))), "ticktext": words}
    return axis


def _panel(
    info: pd.Series,
    starts: np.ndarray,
    actual: pd.DataFrame,
    expected: pd.DataFrame,
    *band: pd.DataFrame,
) -> list[Trace]:
    """One sensor's traces."""
    traces = []
    if band and (outline := _outline(starts, *band))["x"].size:
        look = {"fill": "toself", "fillcolor": faded(style.GREY, 0.28), "line": {"width": 0}}
        traces.append({"name": "Expected range"} | outline | look)
    if (tolerance := float(info.get("tolerance", np.nan))) > 0:
        outline = _outline(starts, expected - tolerance, expected + tolerance)
        line = {"color": style.GREEN, "width": 1.2, "dash": "dot"}
        traces.append({"name": "Tolerance", "line": line} | outline)
    for name, frame, line in (
        ("Expected", expected, {"color": style.AMBER, "width": 1.4}),
        ("Actual", actual, {"color": style.BLUE, "width": 1.7}),
    ):
        thin = with_gaps(envelope(frame, starts))
        y = thin.iloc[:, 0].to_numpy(float)
        hover = f"{name.lower()} %{{y:,.{_digits(y, info['typical_error'])}~g}}"
        hover += f" ± {tolerance:,.10g} tolerated" * (frame is expected and tolerance > 0)
        traces.append(
            {
                "name": name,
                "x": on_axis(thin.index),
                "y": y,
                "mode": "lines",
                "line": line,
                "hovertemplate": f"{hover} {literal(info['unit'])}<extra></extra>",
            }
        )
    return traces


def _outline(starts: np.ndarray, low: pd.DataFrame, high: pd.DataFrame) -> Trace:
    """A line along `high` and back along `low`, for each unbroken run of rows."""
    ends = {"low": -highest(-low, starts)[0], "high": highest(high, starts)[0]}
    band = with_gaps(pd.DataFrame(ends, low.index[starts]))
    order: list[int] = []
    for first, stop in runs(band["low"].notna().to_numpy()):
        back = range(stop - 1 + len(band), first - 1 + len(band), -1)
        order += [*range(first, stop), *back, -1]
    return {
        "x": on_axis(band.index)[np.array(order, int) % len(band)],
        "y": np.concatenate([band["high"], band["low"], [np.nan]])[order],
        "mode": "lines",
        "hoverinfo": "skip",
    }


def _digits(values: np.ndarray, error: float) -> int:
    """Enough significant digits to show a tenth of the typical `error`, and every whole unit."""
    size = np.abs(values[np.isfinite(values)]).max(initial=1e-300)
    finest = min(error / 10, 1) if error > 0 else 1
    return int(np.clip(np.ceil(np.log10(size / finest)) + 1, 6, 12))


def _range(traces: list[Trace]) -> tuple[float, float]:
    """Holds the lines, and the band but for where missing neighbours make it unusually wide."""
    lines = pd.Series(np.concatenate([t["y"] for t in traces if "fill" not in t]))
    lines = lines[np.isfinite(lines)]
    low, high = (lines.min(), lines.max()) if len(lines) else (0, 1)
    for band in (trace["y"] for trace in traces if "fill" in trace):
        widths = [(band[a:b] - band[a:b][::-1])[: (b - a) // 2] for a, b in runs(~np.isnan(band))]
        usual = np.median(np.concatenate(widths))
        low = np.clip(np.nanmin(band), low - usual, low)
        high = np.clip(np.nanmax(band), high, high + usual)
    margin = 0.07 * (high - low) or 0.5
    return low - margin, high + margin
