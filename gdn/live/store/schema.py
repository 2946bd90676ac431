"""The store's format, and opening its file."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gdn.errors import InputError
from gdn.live.store import format_1

FORMAT_VERSION = 2
APPLICATION_ID = 0x67646E31  # "gdn1"
BUSY_SECONDS = 30
TRIES, RETRY_SECONDS = 50, 0.02  # for one who may only read, while a writer comes or goes

STATUSES = ("normal", "alarm", "drift", "off", "no_data")
# A label is microseconds since 1970 (UTC if the feed has a zone), or a row number.
ROW = np.dtype(
    [("label", "<i8"), ("score", "<f8"), ("threshold", "<f8"), ("status", "i1"), ("top", "<i2")]
)
ARRAYS: dict[str, np.dtype] = {
    "readings": np.dtype("<f8"),
    "sensor_scores": np.dtype("<f4"),
    "expected": np.dtype("<f8"),
    "deviation": np.dtype("<f4"),
    "frozen": np.dtype("?"),
}
WAITING, REJECTED, KEPT = range(3)  # an alert's state; KEPT arrived after a rejected one

_SINCE_FORMAT_2 = """
CREATE INDEX waiting_feedback ON feedback (id)
    WHERE action IN ('accept', 'undo_accept') AND row IS NULL;
CREATE TABLE alerts (
    id INTEGER NOT NULL, receiver TEXT NOT NULL, payload TEXT NOT NULL,
    state INTEGER NOT NULL DEFAULT 0, reply TEXT NOT NULL DEFAULT '', due REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (id, receiver));
CREATE INDEX queues ON alerts (state, receiver, id);
CREATE TABLE late (
    label INTEGER NOT NULL, sensor TEXT NOT NULL, value, PRIMARY KEY (label, sensor)) WITHOUT ROWID;
CREATE TABLE patterns (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE, lead TEXT NOT NULL,
    shares TEXT NOT NULL, similar INTEGER REFERENCES incidents ON DELETE SET NULL, similarity REAL);
CREATE INDEX patterns_by_lead ON patterns (lead);
CREATE INDEX patterns_by_similar ON patterns (similar);
"""
_TABLES = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
CREATE TABLE positions (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE models (
    id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, first_row INTEGER NOT NULL,
    added REAL NOT NULL, sensors TEXT NOT NULL, file BLOB NOT NULL);
CREATE TABLE blocks (
    first_row INTEGER PRIMARY KEY, rows INTEGER NOT NULL, model INTEGER NOT NULL REFERENCES models,
    first_label INTEGER NOT NULL, last_label INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX blocks_by_label ON blocks (last_label, first_label, model, rows);
CREATE TABLE arrays (
    first_row INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE, name TEXT NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (first_row, name));
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream_id INTEGER, start INTEGER NOT NULL,
    "end" INTEGER NOT NULL, open INTEGER NOT NULL, peak_time INTEGER NOT NULL, peak_score REAL,
    status TEXT NOT NULL, kind TEXT NOT NULL, sensors TEXT NOT NULL, summary TEXT NOT NULL,
    severity TEXT NOT NULL, worsened INTEGER NOT NULL, lapsed INTEGER NOT NULL DEFAULT 0);
CREATE INDEX open_incidents ON incidents (stream_id) WHERE open;
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    action TEXT NOT NULL, text TEXT NOT NULL, given REAL NOT NULL, row INTEGER,
    reason TEXT NOT NULL DEFAULT '');
CREATE INDEX feedback_by_incident ON feedback (incident);
{_SINCE_FORMAT_2}
INSERT INTO facts VALUES ('id', json_quote(lower(hex(randomblob(8)))));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
"""


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn the database's errors into one line that names the store."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            raise InputError(f"{path}: is not a gdn store") from error
        advice = ""
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = "; what it holds is intact, so check the disk's free space and start again"
        raise InputError(f"{path}: {error}{advice}") from error


def connect(path: Path, *, create: bool = False, mode: str = "rw") -> sqlite3.Connection:
    """A connection to a store. Another program's database is refused untouched."""
    if not create and not path.is_file():
        raise InputError(f"{path}: there is no such store; `gdn watch` makes one")
    address = f"{path.resolve().as_uri()}?mode={'rwc' if create else mode}"
    db = sqlite3.connect(
        address, BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
    )
    try:
        if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.executescript(
                f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN; {_TABLES} COMMIT;"
            )
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{path}: is not a gdn store")
        if (version := format_of(db)) > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by a newer gdn (format {version}); this one reads up to "
                f"format {FORMAT_VERSION}, so upgrade gdn"
            )
        db.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
            "PRAGMA journal_size_limit = 67108864"
        )
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection of its own, which sees one moment of the store."""
    with explaining(path), _opened(path, write) as db, db:
        if format_of(db) == 1:
            format_1.disguise(db)
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield db


@contextmanager
def _opened(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    """A connection that needs no more rights than this user has."""
    file = path.resolve()
    if not file.is_file() or (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        db, before = connect(path), None
    elif write:
        raise InputError(f"{path}: cannot be changed without the right to write it and its folder")
    else:
        db, before = _read_only(path)
    try:
        with closing(db):
            yield db
    finally:
        if before is not None and _version(file) != before:
            raise InputError(f"{path}: was changed while it was being read; try again")


def _read_only(path: Path) -> tuple[sqlite3.Connection, tuple[int, ...] | None]:
    """A connection that makes no files, and the version of the file if nothing keeps it so.

    SQLite reads through the -wal and -shm files, which the last writer removes as it leaves.
    The file is then whole and is read without locks, so the caller checks that it stayed as it was.
    """
    file, left = path.resolve(), TRIES
    while True:
        left -= 1
        before = _version(file)
        try:
            if Path(f"{file}-wal").exists():
                return connect(path, mode="ro"), None
            # A second change within one tick of the clock would not show.
            if abs(time.time() - before[0] / 1e9) > RETRY_SECONDS or left <= 0:
                return connect(path, mode="ro&immutable=1"), before
        except sqlite3.DatabaseError:
            if left <= 0:
                raise
        time.sleep(RETRY_SECONDS)


def _version(file: Path) -> tuple[int, ...]:
    found = file.stat()
    return found.st_mtime_ns, found.st_size, found.st_ino


def format_of(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def upgrade(db: sqlite3.Connection) -> None:
    """Move to the present format. Hold the lock, or an older monitor may be writing."""
    if format_of(db) == 1:
        format_1.migrate(db, _SINCE_FORMAT_2)


def read_fact(db: sqlite3.Connection, name: str, default: Any = None) -> Any:
    """A value from the table `facts`: bytes as they are, anything else from JSON."""
    found = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    if found is None:
        return default
    return found[0] if isinstance(found[0], bytes) else json.loads(found[0])


def write_facts(db: sqlite3.Connection, **facts: Any) -> None:
    """The inverse of `read_fact`."""
    db.executemany(
        "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        [(name, v if isinstance(v, bytes) else json.dumps(v)) for name, v in facts.items()],
    )
