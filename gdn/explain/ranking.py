"""The suspects of any period, for results and stores alike."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gdn.explain.causes import LATEST_ROWS, Trace
from gdn.fitted import Model

PIECE_ROWS = 4096


def rank(model: Model, traces: Iterable[Trace], before: Trace, on_drift: bool) -> pd.Series:
    """How suspect each sensor is in `traces`, most suspect first; NaN if it has no reading.

    A sensor is judged against its own scores in the rows `before`, and `on_drift` against its
    errors there too.
    """
    causes, reported = model.causes, np.zeros(len(model.watched), bool)
    evidence = causes.begin(
        before.sensor_scores, causes.errors(before[-LATEST_ROWS:]) if on_drift else None
    )
    for trace in traces:
        reported |= ~np.isnan(trace.values).all(axis=1)
        for first in range(0, trace.values.shape[1], PIECE_ROWS):
            evidence = causes.add(evidence, trace[first : first + PIECE_ROWS])
    blame = np.where(reported, causes.blame(evidence), np.nan)
    suspicion = pd.Series(blame, model.columns.index.rename("sensor"), name="suspicion")
    return suspicion.sort_values(ascending=False, kind="stable")
