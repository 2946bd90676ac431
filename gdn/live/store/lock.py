"""One monitor to a store.

The lock is an exclusive transaction on an empty database beside the store. That works on every
system, and ends with the process however it dies.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from gdn.errors import InputError

WAIT_SECONDS = 1.0  # outlasts a reader's look at the lock


def acquire(store: Path) -> sqlite3.Connection:
    """Take the lock; closing the connection gives it up."""
    lock = sqlite3.connect(
        lock_path(store), WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        raise InputError(
            f"{store}: another monitor is writing to this store; stop it, or name another store"
        ) from None
    return lock


def is_held(store: Path) -> bool:
    """Whether a monitor has the store now."""
    try:
        with closing(sqlite3.connect(f"{lock_path(store).as_uri()}?mode=ro", 0, uri=True)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def lock_path(store: Path) -> Path:
    return Path(f"{store.resolve()}-lock")
