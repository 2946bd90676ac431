"""The alerts in a store that have not arrived."""

import sqlite3

import pandas as pd

from gdn.live.store.schema import KEPT, REJECTED, WAITING, format_of


def listed(db: sqlite3.Connection) -> pd.DataFrame:
    return pd.read_sql_query(
        "SELECT json_extract(payload, '$.id') AS id,"
        " json_extract(payload, '$.incident.id') AS incident,"
        " json_extract(payload, '$.event') AS event, receiver,"
        f" iif(state = {WAITING}, 'waiting', 'rejected') AS state, reply"
        f" FROM alerts WHERE state != {KEPT} ORDER BY alerts.id, receiver",
        db,
    )


def resend(db: sqlite3.Connection) -> int:
    """Queue the rejected alerts again, with those that followed them; count the former."""
    state = "rejected" if format_of(db) == 1 else "state"
    again = f"UPDATE main.alerts SET {state} = {WAITING} WHERE {state} = ?"
    db.execute(again, [KEPT])
    return db.execute(again, [REJECTED]).rowcount
