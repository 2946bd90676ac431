"""Running totals, which are modelled by their increase per step."""

from dataclasses import dataclass

import numpy as np

from gdn.signals.rows import Rows
from gdn.windows import carried


@dataclass
class Totals:
    """For each counter: its last reading, its last known one, and the two ends of its last fall."""

    rows: np.ndarray | None = None  # [4, counters]


def increments(
    state: Totals, values: np.ndarray, counter: np.ndarray, rows: Rows
) -> dict[int, np.ndarray]:
    """Put each counter's increase in its place in `values`. Gives the factor and term that undo it.

    A fall says nothing about the rate, and neither does the leap that makes up for one.
    """
    if not counter.any():
        return {}
    totals = values[counter]
    last, known, top, bottom = (
        np.full((4, len(totals)), np.nan) if state.rows is None else state.rows
    )
    previous, known = np.c_[last, totals[:, :-1]], carried(totals, known)
    fell = totals < known[:, :-1]
    top = carried(np.where(fell, known[:, :-1], np.nan), top)
    bottom = carried(np.where(fell, totals, np.nan), bottom)
    state.rows = np.stack([part[:, -1] for part in (totals, known, top, bottom)])
    top, bottom = top[:, :-1], bottom[:, :-1]
    leap = (previous < top) & (totals >= top) & (totals - previous > (top - bottom) / 2)
    previous[fell | leap | rows.restart | ~rows.follows] = np.nan
    values[counter] = totals - previous
    undo = np.stack([np.ones_like(previous), previous], axis=1)
    return dict(zip(np.flatnonzero(counter).tolist(), undo, strict=True))
