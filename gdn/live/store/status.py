"""Where a store's monitor stands."""

import math
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gdn.live.store import heartbeat, lock
from gdn.live.store.schema import REJECTED, WAITING, read_fact

SKIP_REASONS = ("late", "repeated", "malformed")


@dataclass(frozen=True)
class Status:
    """Where a monitor stands. Its times are by the wall clock, in UTC."""

    running: bool  # it holds the store, even if `stalled`
    source: str
    rows: int  # ever scored
    last_data: pd.Timestamp | None
    last_active: pd.Timestamp | None  # its last change to the store
    open: int  # incidents
    silent: bool  # an incident is open for the whole feed
    skipped: dict[str, int]  # late, repeated and malformed readings
    alerts_waiting: int
    model: str  # its fingerprint
    # The first tells this store from any other; the rest change with rows, incidents and feedback.
    revision: tuple[str, int, int]
    alerts_rejected: int = 0
    trouble: str = ""  # why the source can bring nothing just now, or the error that ended the run
    heartbeat: pd.Timestamp | None = None  # the last sign of life, if it runs and gives any
    stalled: bool = False  # suspended or hung
    overdue: bool = False  # the last reading is as old as a silence, noticed by the monitor or not
    problem: str = ""  # why the latest malformed reading was skipped
    unreadable: str = ""  # why all that has come since the last usable reading was skipped


def read_status(db: sqlite3.Connection, path: Path) -> Status:
    still_open, silent, waiting, rejected, model, feedback = db.execute(
        "SELECT (SELECT count(*) FROM incidents WHERE open),"
        " (SELECT count(*) FROM incidents WHERE open AND stream_id IS NULL),"
        f" (SELECT count(*) FROM alerts WHERE state = {WAITING}),"
        f" (SELECT count(*) FROM alerts WHERE state = {REJECTED}),"
        " (SELECT fingerprint FROM models ORDER BY id DESC),"
        " (SELECT coalesce(max(id), 0) FROM feedback)"
    ).fetchone()
    now, running, commits = time.time(), lock.is_held(path), read_fact(db, "commits", 0)
    # An older monitor has no heartbeat, and leaves this fact behind the count of commits.
    beat = heartbeat.last_beat(path) if running and read_fact(db, "beating") == commits else None
    last_data, (due, silence) = read_fact(db, "last_data"), read_fact(db, "pace", [math.inf] * 2)
    idle = now - (last_data or now)
    # One stray message between good readings does not make a feed unreadable.
    missed = silent or last_data is None or idle > due
    return Status(
        running=running,
        source=read_fact(db, "source", ""),
        rows=read_fact(db, "rows", 0),
        last_data=_moment(last_data),
        last_active=_moment(read_fact(db, "last_active")),
        open=still_open,
        silent=bool(silent),
        skipped=read_fact(db, "skipped", {}),
        alerts_waiting=waiting,
        alerts_rejected=rejected,
        trouble=read_fact(db, "trouble", ""),
        model=model,
        # A copy has its original's id, so the file counts too.
        revision=(f"{read_fact(db, 'id')}-{path.stat().st_ino}", commits, feedback),
        heartbeat=_moment(beat),
        stalled=beat is not None and now - beat > heartbeat.STALLED_SECONDS,
        overdue=idle > silence,
        problem=read_fact(db, "problem", ""),
        unreadable=read_fact(db, "refusal", "") if missed else "",
    )


def describe_skipped(counts: Mapping[str, int]) -> str:
    """Such as "2 late and 1 malformed readings"."""
    parts = [f"{counts[reason]:,} {reason}" for reason in SKIP_REASONS if counts.get(reason)]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return f"{listed} reading{'s' * (sum(counts.values()) != 1)}"


def _moment(seconds: float | None) -> pd.Timestamp | None:
    return None if seconds is None else pd.Timestamp(int(seconds * 1e6), unit="us", tz="UTC")
