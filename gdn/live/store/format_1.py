"""Stores of format 1: reading one as it is, and moving it to format 2."""

import sqlite3

_SEVERITY = (
    "CASE WHEN stream_id IS NULL THEN 'high' WHEN status = 'drift' THEN 'low' ELSE 'medium' END"
)
_REASON = "CASE WHEN row = -1 THEN 'the incident had closed' ELSE '' END"
_ALERTS = "id, 'webhook' AS receiver, payload, rejected AS state, '' AS reply, 0 AS due"


def disguise(db: sqlite3.Connection) -> None:
    """Make the store look like format 2 to this connection, without changing its file."""
    db.executescript(f"""
        PRAGMA temp_store = MEMORY;
        CREATE TEMP VIEW incidents AS
            SELECT *, {_SEVERITY} AS severity, 0 AS worsened, 0 AS lapsed FROM main.incidents;
        CREATE TEMP VIEW feedback AS SELECT *, {_REASON} AS reason FROM main.feedback;
        CREATE TEMP VIEW alerts AS SELECT {_ALERTS} FROM main.alerts;
        CREATE TEMP VIEW late AS SELECT 0 AS label, '' AS sensor, NULL AS value WHERE 0;
        CREATE TEMP VIEW patterns AS
            SELECT 0 AS incident, '' AS shares, 0 AS similar, 0 AS similarity WHERE 0;
    """)


def migrate(db: sqlite3.Connection, additions: str) -> None:
    """Move the store to format 2 within the open transaction; `additions` are its new parts."""
    script = f"""
        ALTER TABLE alerts RENAME TO old_alerts;
        DROP INDEX waiting_feedback;
        ALTER TABLE incidents ADD severity TEXT NOT NULL DEFAULT 'medium';
        ALTER TABLE incidents ADD worsened INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE incidents ADD lapsed INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE feedback ADD reason TEXT NOT NULL DEFAULT '';
        {additions}
        UPDATE incidents SET severity = {_SEVERITY};
        UPDATE feedback SET reason = {_REASON};
        INSERT INTO alerts SELECT {_ALERTS} FROM old_alerts;
        DROP TABLE old_alerts;
        -- Old blocks lack some arrays, so they must not be merged with new ones.
        REPLACE INTO facts SELECT 'sealed_rows', value FROM facts WHERE name = 'rows';
        PRAGMA user_version = 2
    """
    for statement in script.split(";"):  # executescript would commit first
        db.execute(statement)
