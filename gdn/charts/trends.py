"""A sensor's departure through time, with its trend, its tolerance and when it gets there."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import style
from gdn.charts.style import Trace, faded, literal
from gdn.charts.thinning import on_axis, places, time_axis

POINTS = 60
DAY = pd.Timedelta("1D")


def plot_trend(
    departures: pd.DataFrame,
    trend: pd.Series,
    typical_error: float,
    unit: str,
    *,
    height: int = 340,
) -> go.Figure:
    """`trend` is a row of `Result.trends`, and `departures` its sensor's, with some readings."""
    now, found = departures["departure"].last_valid_index(), pd.notna(trend["departure"])
    end = departures.index[-1]
    if found:  # as long again before it began, to show where it came from
        first = departures.index.searchsorted(trend["since"] - (now - trend["since"]))
        departures = departures.iloc[max(0, first - 1) :]
    start = departures.index[0]
    if pd.notna(trend["earliest"]):
        open_end = trend["earliest"] + (trend["earliest"] - start) // 3
        end = max(end, open_end if pd.isna(trend["latest"]) else trend["latest"])
    end += (end - start) // 30

    means = _merged(departures)
    traces = [
        _line("Noise", [start, end, end, start], np.repeat([1, -1], 2) * typical_error)
        | {"fill": "toself", "fillcolor": faded(style.GREY, 0.25), "line": {"width": 0}},
        _line("Departure", means.index, means, color=style.BLUE, width=1.7)
        | {
            "mode": "lines+markers",
            "marker": {"size": 4},
            "hoverinfo": None,
            "hovertemplate": f"%{{x}}<br>%{{y:+,.3~r}} {literal(unit)}<extra></extra>",
        },
    ]
    if found:
        traces += _fitted(trend, now, end)
    if pd.notna(tolerance := trend["tolerance"]):
        sides = [np.sign(trend["departure"])] if found else [1, -1]
        heights = np.outer(sides, [tolerance, tolerance, np.nan]).ravel()
        times = [start, end, end] * len(sides)
        traces.append(
            _line("Tolerance", times, heights, color=style.VERMILLION, dash="dash", width=1.5)
        )
        if pd.notna(trend["earliest"]):
            times = [trend["earliest"], end if pd.isna(trend["latest"]) else trend["latest"]]
            traces.append(
                _line(
                    "Reached",
                    times,
                    heights[:2],
                    color=faded(style.VERMILLION, 0.6),
                    width=12,
                )
                | {"mode": "lines+markers", "marker": {"symbol": "square", "size": 5}}
            )
    title = "Reading less expected" + f" ({style.label(unit)})" * bool(unit)
    return style.figure(
        traces,
        height,
        xaxis=time_axis(pd.Index([start, end])),
        yaxis={"title": {"text": title, "font": {"size": 12}}, "exponentformat": "none"},
    )


def _merged(departures: pd.DataFrame) -> pd.Series:
    """Means over about equal times, since the latest blocks are short and so noisy."""
    at, counts = places(departures.index), departures["readings"].to_numpy()
    starts = np.unique((at - at[0]) * POINTS // (at[-1] - at[0] + 1), return_index=True)[1]
    sums = np.add.reduceat(np.nan_to_num(departures["departure"].to_numpy()) * counts, starts)
    readings = np.add.reduceat(counts, starts)
    first, last = (departures.index[at] for at in (starts, np.r_[starts[1:], len(counts)] - 1))
    return pd.Series(sums / np.where(readings > 0, readings, np.nan), first + (last - first) // 2)


def _fitted(trend: pd.Series, now: Any, end: Any) -> list[Trace]:
    """The line that it is on now, back to the onset, and on to the tolerance if it has a date."""
    unit = DAY if isinstance(now, pd.Timestamp) else 1
    departure, rate, since = trend[["departure", "rate", "since"]]

    def line(name: str, steps: float, **look: Any) -> Trace:
        heights = [departure, departure + rate * steps]
        return _line(name, [now, now + steps * unit], heights, color=style.AMBER, width=2.5, **look)

    back = (now - since) / unit
    if rate * departure > 0:  # wear that has sped up would be drawn back through zero
        back = min(back, departure / rate)
    traces = [line("Trend", -back)]
    if pd.notna(trend["earliest"]):
        wait = (trend["tolerance"] - abs(departure)) / abs(rate)
        onward = line("Trend", min(wait, (end - now) / unit), dash="dot")
        traces.append(onward | {"showlegend": False})
    return traces


def _line(name: str, times: Any, heights: Any, **look: Any) -> Trace:
    x, y = on_axis(times), np.asarray(heights, float)
    return {
        "name": name,
        "x": x,
        "y": y,
        "mode": "lines",
        "line": look,
        "hoverinfo": "skip",
        "legendgroup": name,
    }
