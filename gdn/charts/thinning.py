"""Many rows as few points. Each bucket of rows keeps its extremes, so no spike is lost."""

from typing import Any

import numpy as np
import pandas as pd

from gdn.tables.time_axis import GAP_STEPS, microseconds

BUCKETS = 900  # about one for each pixel of a chart


def places(index: pd.Index) -> np.ndarray:
    """Times or row numbers as numbers."""
    return microseconds(index) if isinstance(index, pd.DatetimeIndex) else index.to_numpy()


def on_axis(labels: Any) -> np.ndarray:
    """Times or row numbers for Plotly, which knows only the time on the clock."""
    index = pd.Index(labels)
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_numpy("datetime64[ms]")
    return index.to_numpy(float)


def on_an_axis(
    incidents: pd.DataFrame, *tables: pd.DataFrame
) -> tuple[pd.DataFrame, tuple[pd.DataFrame, ...]]:
    """The same by row number, unless the tables' index is rising times or numbers."""
    index = tables[0].index
    if index.dtype.kind in "Miuf" and index.is_monotonic_increasing:
        return incidents, tables
    rows = pd.Series(np.arange(len(index)), index)[~index.duplicated()]
    ends = {name: incidents[name].map(rows) for name in ("start", "end", "peak_time")}
    return incidents.assign(**ends), tuple(table.reset_index(drop=True) for table in tables)


def time_axis(index: pd.Index) -> dict[str, Any]:
    """The x axis for these rows, with the zone in its title."""
    if isinstance(index, pd.DatetimeIndex):
        title = f"Time ({index.tz})" if index.tz else "Time"
        axis = {"type": "date", "title": {"text": title}, "hoverformat": "%Y-%m-%d %H:%M:%S"}
    else:
        axis = {"type": "linear", "title": {"text": "Row"}, "hoverformat": ",d"}
    if len(index) > 1:
        axis["range"] = on_axis(index[[0, -1]]).tolist()
    return axis | {"showgrid": False}


def bucket_starts(index: pd.Index, count: int = BUCKETS) -> np.ndarray:
    """The first row of each of `count` equal periods that has rows; every row if they are few."""
    if len(index) <= 2 * count:
        return np.arange(len(index))
    at = places(index)
    edges = at[0] + np.linspace(0, at[-1] - at[0], count, endpoint=False).astype(at.dtype)
    return np.unique(np.searchsorted(at, edges))


def highest(frame: pd.DataFrame, starts: np.ndarray) -> np.ndarray:
    """Each column's largest value in each bucket, as [columns, buckets]."""
    return np.fmax.reduceat(frame.to_numpy().T, starts, axis=1)


def envelope(frame: pd.DataFrame, starts: np.ndarray | None = None) -> pd.DataFrame:
    """Two rows a bucket, at its ends, that hold each column's lowest and highest value."""
    starts = bucket_starts(frame.index) if starts is None else starts
    if 2 * len(starts) >= len(frame):
        return frame
    values, ends = frame.to_numpy().T, np.append(starts[1:], len(frame)) - 1
    low, high = np.fmin.reduceat(values, starts, axis=1), highest(frame, starts)
    falling = values[:, starts] > values[:, ends]
    pairs = np.stack([np.where(falling, high, low), np.where(falling, low, high)], axis=2)
    rows = np.column_stack([starts, ends]).ravel()
    return pd.DataFrame(pairs.reshape(len(values), -1).T, frame.index[rows], frame.columns)


def with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with a blank row in each long pause, so that no line bridges it."""
    at = places(frame.index)
    pauses = np.diff(at)
    if not len(pauses):
        return frame
    usual = np.quantile(pauses, 0.75, method="lower")
    gaps = np.flatnonzero(pauses > max(GAP_STEPS * usual, 2 * (at[-1] - at[0]) / BUCKETS))
    rows = np.insert(np.arange(len(frame)), gaps + 1, gaps)
    values = np.insert(frame.to_numpy(float), gaps + 1, np.nan, axis=0)
    return pd.DataFrame(values, frame.index[rows], frame.columns)
