"""Where a table's latest rows should wait, since earlier ones may yet be committed."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.tables.aligning.sequencer import GAP, LONG_LEAP, RETURNING
from gdn.tables.time_axis import DAY, HOUR

OPEN = np.iinfo(np.int64).max  # no row need wait


def first_stray(ticks: np.ndarray, step: int, now: int) -> int:
    """The time from which rows lie far ahead of the rest: too few of them, or in the future."""
    moments = np.unique(ticks)
    pauses = np.diff(moments)
    usual = np.quantile(pauses, 0.5, method="lower") if len(pauses) >= RETURNING else 0
    starts = np.flatnonzero(pauses > max(HOUR, LONG_LEAP * max(step, int(usual)))) + 1
    future = starts[moments[starts] > now + DAY]
    end = future[0] if len(future) else len(moments)
    for start in starts[starts < end][::-1]:
        if end - start >= RETURNING:
            break
        end = start
    return int(moments[end]) if end < len(moments) else OPEN


def first_hole(ticks: np.ndarray, series: np.ndarray, step: int, settled: float) -> int:
    """The start of the first hole that no row up to `settled` has shown. Rows are in order.

    A hole is a missing step, or a series that has missed its own next reading.
    """
    rows = pd.DataFrame({"tick": ticks, "series": series}).drop_duplicates()
    pauses = -rows.groupby("series")["tick"].diff(-1)
    usual = pauses.groupby(rows["series"]).transform("quantile", 0.25)
    missed = (usual.notna() & ~(pauses <= GAP * usual)).to_numpy()
    moments = np.unique(ticks)
    before = moments[:-1][np.diff(moments) > GAP * step] if step else moments[:0]
    last = np.append(rows["tick"].to_numpy()[missed], before)
    pause = np.append(usual.to_numpy()[missed], np.full(len(before), step)).astype(np.int64)
    shown = moments.searchsorted(last + (GAP * pause).astype(np.int64), "right")
    fresh = (shown < len(moments)) & (moments[np.minimum(shown, len(moments) - 1)] > settled)
    return int((last + pause // 2 + 1)[fresh].min(initial=OPEN))


def first_unfinished(table: pa.Table, ticks: np.ndarray, settled: float) -> int:
    """The first wide row after `settled` with a blank in a column that was being filled."""
    cells = np.column_stack([column.is_valid().to_numpy() for column in table.columns])
    moments, starts = np.unique(ticks, return_index=True)
    filled = np.logical_or.reduceat(cells, starts)
    dropped = (filled[:-2] & filled[1:-1] & ~filled[2:]).any(axis=1)
    return int(moments[2:][dropped & (moments[2:] > settled)].min(initial=OPEN))
