"""What accepting an incident would change, found by trying it on a copy of the monitor's stream."""

import sqlite3

import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.live.store import blocks
from gdn.live.store.schema import read_fact
from gdn.stream import MEASURED_ROWS, SETTLING_ROWS, Stream


def stored_stream(db: sqlite3.Connection, detector: Detector) -> Stream:
    """The stream as it was after the last stored row. Its saved state may lag by some rows."""
    stream = detector.stream(read_fact(db, "stream_state"))
    if behind := read_fact(db, "unsaved_rows", 0):
        stream.update(_last(db, behind, "readings"), check_rate=False)
    return stream


def in_store_terms(error: InputError, in_stream: int | None, incident: int) -> str:
    """The stream has its own numbers for incidents."""
    return str(error).replace(f"incident {in_stream}", f"incident {incident}")


def changes(db: sqlite3.Connection, detector: Detector, incident: int) -> pd.DataFrame:
    """As `Store.preview_accept`, for an open alarm or drift."""
    (number,) = db.execute("SELECT stream_id FROM incidents WHERE id = ?", [incident]).fetchone()
    try:
        sensors = stored_stream(db, detector).accept(number)
    except InputError as error:
        raise InputError(in_store_terms(error, number, incident)) from None
    names = "readings", "expected", "frozen"
    readings, expected, frozen = (_last(db, MEASURED_ROWS - SETTLING_ROWS, name) for name in names)
    readings, expected = detector.encode(readings)[sensors], expected[sensors]
    is_frozen, old = frozen[sensors].iloc[-1], expected.median()
    new = (old + (readings - expected).median()).mask(is_frozen, readings.ffill().iloc[-1])
    return pd.DataFrame({"old": old, "new": new, "frozen": is_frozen}).rename_axis("sensor")


def _last(db: sqlite3.Connection, count: int, name: str) -> pd.DataFrame:
    """One of the arrays, for the last rows."""
    (first,) = db.execute(
        "SELECT min(first_label) FROM blocks WHERE first_row + rows > ?",
        [read_fact(db, "rows") - count],
    ).fetchone()
    return blocks.Range(db, (first, blocks.LAST)).by_sensor(name)[-count:]
