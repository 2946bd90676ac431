"""Rows shaded by their status, as strongly as their share of each place on the axis.

A tally is a frame with a column of counts for each status. Each of its rows stands for the rows
since the one before it: for itself alone, unless the tally has been thinned.
"""

from typing import Any

import numpy as np
import pandas as pd

from gdn.charts import style
from gdn.charts.style import Trace, faded
from gdn.charts.thinning import bucket_starts, on_axis, places
from gdn.scoring.alarms import STATUSES
from gdn.tables.time_axis import GAP_STEPS

COLUMNS = 450
STRIP = 0.045  # of the chart's height
FAINTEST = 0.55  # the strip's opacity for one row among many
# In the order of drawing. Patterns tell the statuses apart without colour too.
LOOKS = {
    "off": (style.GREY, "."),
    "no_data": (style.GREY, "x"),
    "drift": (style.PURPLE, "/"),
    "alarm": (style.VERMILLION, ""),
    "incident": (style.AMBER, ""),
}


def tally(status: pd.Series, incidents: pd.DataFrame | None = None) -> pd.DataFrame:
    """Of every row, or with all but the rows of `incidents` left unshaded."""
    codes = pd.Categorical(status, STATUSES).codes
    if incidents is not None:
        codes = codes * within(status.index, incidents)
    return pd.DataFrame({name: codes == n for n, name in enumerate(STATUSES)}, status.index)


def within(index: pd.Index, incidents: pd.DataFrame) -> np.ndarray:
    """Which rows lie between the start and the end of any of `incidents`."""
    inside = np.zeros(len(index), bool)
    if len(incidents):
        starts, ends = (places(pd.Index(incidents[side])) for side in ("start", "end"))
        at = places(index)
        for first, stop in zip(
            at.searchsorted(starts), at.searchsorted(ends, "right"), strict=True
        ):
            inside[first:stop] = True
    return inside


def stretches(counts: pd.DataFrame) -> pd.DataFrame:
    """The `status`, `centre`, `width` and `share` of each stretch of a tally that is shaded."""
    starts = bucket_starts(counts.index, COLUMNS)
    values = counts.to_numpy().T
    labels = on_axis(counts.index)
    left, right = _extents(labels.astype(float), values.sum(axis=0))
    left, right = np.minimum.reduceat(left, starts), np.maximum.reduceat(right, starts)
    sums = np.add.reduceat(values, starts, axis=1, dtype=float)
    tables = []
    for status, share in zip(counts, sums / np.maximum(sums.sum(axis=0), 1), strict=True):
        joins = (share[1:] == share[:-1]) & (left[1:] == right[:-1])
        first = np.flatnonzero(np.append(True, ~joins))
        begin, end = left[first], np.maximum.reduceat(right, first)
        centre = ((begin + end) / 2).astype(labels.dtype)
        columns = {"centre": centre, "width": end - begin, "share": share[first]}
        tables.append(pd.DataFrame(columns).assign(status=status))
    table = pd.concat(tables)
    return table[(table["share"] > 0) & table["status"].isin(LOOKS)]


def shading(shaded: pd.DataFrame, low: float, high: float) -> list[Trace]:
    """A wash from `low` to `high` over `stretches`, under a strip in which even one row shows."""
    traces, strip = [], STRIP * (high - low)
    for status, (colour, pattern) in LOOKS.items():
        own = shaded[shaded["status"] == status]
        if own.empty:
            continue
        name, share = status.replace("_", " ").capitalize(), own["share"].to_numpy()
        wash: dict[str, Any] = {"color": faded(colour, 0.22), "line": {"width": 0}}
        if pattern:
            wash |= {"color": faded(colour, 0.45), "pattern": {"shape": pattern, "solidity": 0.25}}
        mark = {"color": colour, "line": {"width": 1, "color": colour}}
        for title, bottom, marker, opacity in (
            (name, low, wash, share),
            (f"{name} strip", high - strip, mark, FAINTEST + (1 - FAINTEST) * share),
        ):
            about = {"name": title, "legendgroup": name, "showlegend": title == name}
            look = {"marker": marker | {"opacity": opacity}, "hoverinfo": "skip"}
            traces.append(bars(own, bottom, high) | about | look)
    return traces


def bars(spans: pd.DataFrame, low: float, high: float) -> Trace:
    """From `low` to `high`, at each `centre` and `width`."""
    x, width = spans["centre"].to_numpy(), spans["width"].to_numpy()
    return {"type": "bar", "x": x, "width": width, "y": np.full(len(x), high - low), "base": low}


def _extents(at: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each entry of a tally begins and ends. Neighbours touch, except across a pause."""
    pauses = np.diff(at) / np.maximum(rows[1:], 1)
    forward = pauses[pauses > 0]
    step = np.median(forward[:: len(forward) // 1000 + 1]) if len(forward) else 1
    right = at + step / 2
    left = right - rows * step
    touches = (pauses >= 0) & (pauses <= GAP_STEPS * step)
    left[1:] = np.where(touches, right[:-1], left[1:])
    return left, right
