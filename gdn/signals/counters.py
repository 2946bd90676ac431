"""Running totals, which are modelled by their increase per step."""

import numpy as np

from gdn.signals.rows import Rows
from gdn.windows import Tail


def increments(
    last: Tail, values: np.ndarray, counter: np.ndarray, rows: Rows
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """`values` with each counter's increase per step in its place, and the totals before."""
    if not counter.any():
        return values, {}
    totals = values[counter]
    series, positions = last.before(totals, rows.restart | ~rows.follows, 1, neutral=np.nan)
    previous = series[:, :-1][:, positions].copy()
    previous[previous > totals] = np.nan  # a reset says nothing about the rate
    series = values.copy()
    series[counter] = totals - previous
    return series, dict(zip(np.flatnonzero(counter).tolist(), previous, strict=True))
