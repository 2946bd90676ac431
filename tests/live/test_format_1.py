"""A store of format 1 is read unchanged, and moved to format 2 by the next monitor."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from gdn import Detector, InputError
from gdn.live import Store
from gdn.live.monitor import record
from gdn.live.sources.base import FrameSource
from gdn.live.sources.tail import FileSource
from tests.live.plants import detector, once, plant


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path = tmp_path / "monitor.db"
    for event, rejected in (("opened", 1), ("closed", 0)):
        payload = {"id": f"a-1-{event}", "event": event, "text": "", "incident": {"id": 1}}
        sql(path, "INSERT INTO alerts VALUES (NULL, ?, ?)", json.dumps(payload), rejected)
    sql(path, "INSERT INTO feedback VALUES (NULL, 3, 'accept', '', 0, -1)")
    return path


def contents(store):
    return store.table(sensors=True), store.incidents(), store.feedback(), store.alerts()


def test_reading_changes_nothing(old):
    content, store = old.read_bytes(), Store(old)
    _, incidents, feedback, alerts = contents(store)
    severity = incidents["status"].map({"alarm": "medium", "drift": "low"})
    assert incidents["severity"].tolist() == severity.tolist()
    assert incidents["acceptance"].tolist()[:4] == ["", "", "refused", "in force"]
    assert feedback["reason"].iloc[-1] == "the incident had closed"
    assert alerts["state"].tolist() == ["rejected", "waiting"]
    assert store.expected_low().isna().all(axis=None)
    assert not store.frozen().any(axis=None)
    assert (
        store.rank_sensors(*incidents.loc[0, ["start", "end"]]).index[0]
        == incidents["sensors"][0][0]
    )
    assert old.read_bytes() == content


def test_only_a_monitor_that_starts_migrates(old):
    """One of format 1 may be running while feedback is given."""
    store = Store(old)
    store.add_feedback(1, "note", "seen")
    assert store.resend_alerts() == 1
    with pytest.raises(InputError, match="--switch-model"):
        record(detector(), plant(5), old)
    assert sql(old, "PRAGMA user_version") == [(1,)]
    assert (store.status().alerts_waiting, store.incidents()["notes"][0][-1]) == (2, "seen")


def test_migration_keeps_all_and_goes_on(old, path, receiver):
    store, model = Store(old), Detector.load(old.with_name("default.gdn"))
    before = contents(store)
    once(FrameSource([]), old, model)
    assert sql(old, "PRAGMA user_version") == [(2,)]
    for after, expected in zip(contents(store), before, strict=True):
        pd.testing.assert_frame_equal(after, expected)
    record(detector(), plant(5), path)
    layout = (
        "SELECT m.name, c.name, c.type FROM sqlite_master m"
        " LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, cid"
    )
    assert sql(old, layout) == sql(path, layout)

    once(FileSource(old.with_name("rows.csv")), old, model, webhook=receiver.url)
    assert receiver.got[0][1]["id"] == "a-1-closed"
    known = store.expected_high().notna().any(axis=1)
    assert known.tolist() == [False] * 600 + [True] * 400
