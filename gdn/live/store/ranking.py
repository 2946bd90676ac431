"""Ranking the sensors over stored rows, a piece at a time."""

import sqlite3
from collections.abc import Sequence

import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.explain.causes import BASELINE_ROWS, Trace
from gdn.explain.ranking import rank
from gdn.live.store.blocks import FIRST, Bounds, Range


def rank_stored(db: sqlite3.Connection, detector: Detector, pieces: Sequence[Bounds]) -> pd.Series:
    """`rank` for the rows within `pieces`, which follow one another."""
    if not any(len(Range(db, piece).labels) for piece in pieces):
        raise InputError("there are no rows in this period")
    start = pieces[0][0]
    (earliest,) = db.execute(  # enough whole blocks for the baseline
        "SELECT min(first_label) FROM (SELECT first_label, rows,"
        " sum(rows) OVER (ORDER BY last_label DESC) AS reach FROM blocks WHERE last_label < ?)"
        " WHERE reach - rows < ?",
        (start, BASELINE_ROWS),
    ).fetchone()
    before = Range(db, (FIRST if earliest is None else earliest, start - 1))
    on_drift = before.scores()["status"].iloc[-1:].tolist() == ["drift"]
    traces = (trace_of(Range(db, piece), detector) for piece in pieces)
    return rank(detector.model_, traces, trace_of(before, detector)[-BASELINE_ROWS:], on_drift)


def trace_of(rows: Range, detector: Detector) -> Trace:
    """Stored rows as scoring gave them."""
    values = detector.encode(rows.by_sensor("readings"))
    rest = (rows.by_sensor(name) for name in ("expected", "sensor_scores", "frozen"))
    return Trace(*(frame.to_numpy().T for frame in (values, *rest)))
