"""What goes into a store comes out again, for any range, and only one monitor writes it."""

import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.live import Store
from gdn.live.monitor import Monitor, record
from gdn.live.sources.base import FrameSource
from gdn.live.store import blocks
from tests.live.plants import assert_as_batch, detector, faulty, once, plant


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(statement).fetchall()


def test_short_commits_merge_into_blocks_and_any_range_reads_back(path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 32)
    frame = faulty()
    cuts = [*range(70), 200, 205, 280, 290, 300]
    once(FrameSource(frame.iloc[a:b] for a, b in pairwise(cuts)), path)
    assert_as_batch(path, frame)
    assert sql(path, "SELECT count(*) FROM blocks WHERE rows < 32") == [(2,)]
    store = Store(path)
    assert store.span() == (frame.index[0], frame.index[-1])
    for first, last in np.sort(np.random.default_rng(0).integers(0, 300, (20, 2))):
        got = store.readings(frame.index[first], frame.index[last], ["fan", "flow"])
        want = frame.iloc[first : last + 1][["fan", "flow"]]
        pd.testing.assert_frame_equal(got, want, check_freq=False)
    assert store.scores("2030-01-01").empty
    assert store.expected("2024-03-20 00:00:10", "2024-03-20 00:00:20").shape == (0, 6)


def test_ranges_and_rankings_are_those_of_a_result(path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 32)
    monkeypatch.setattr("gdn.live.store.reader.PIECE_ROWS", 128)
    frame = faulty(900, np.r_[100:130, 500:900])
    frame.iloc[200:300, 2], frame.iloc[110:115, 3] = frame.iloc[200, 2], -9999
    once(FrameSource(frame.iloc[at : at + 20] for at in range(0, 900, 20)), path)
    store, result = Store(path), detector().detect(frame)
    assert result.frozen["power"].any()
    for name in ("expected_low", "expected_high", "frozen"):
        got, want = getattr(store, name)(), getattr(result, name)
        pd.testing.assert_frame_equal(got, want, check_freq=False, rtol=1e-3)
    for rows in ([0, 899], [100, 129], [210, 299], [850, 899], [513, 513]):
        got, want = (each.rank_sensors(*frame.index[rows]) for each in (store, result))
        pd.testing.assert_series_equal(got, want, check_like=True, rtol=1e-2, atol=1e-2)
    for period in (["2030-01-01"], ["2024-03-20 00:00:10", "2024-03-20 00:00:20"]):
        with pytest.raises(InputError, match="no rows"):
            store.rank_sensors(*period)


def test_zones_and_whole_days(path):
    frame = plant(200, start="2024-10-26 22:00").tz_localize("UTC").tz_convert("Europe/Berlin")
    record(detector(), frame.shift(-30, freq="min"), path)
    store = Store(path)
    assert str(store.scores().index.tz) == "Europe/Berlin"
    assert len(store.scores(end="2024-10-26")) == 30
    assert len(store.scores("2024-10-27 00:00", "2024-10-26T22:09Z")) == 10
    with pytest.raises(InputError, match="is not a time such as"):
        store.scores("03/04/2024")


def test_a_state_that_is_new_keeps_its_word(path, caplog):
    frame = plant(6).assign(fan=["ON", "on", "TRIPPED", None, "OFF", "tripped"])
    record(detector(), frame.iloc[:3], path)
    record(detector(), frame.iloc[3:], path)
    words = Store(path).readings()["fan"].astype(object).fillna("").tolist()
    assert words == ["ON", "ON", "TRIPPED", "", "OFF", "TRIPPED"]
    assert "fan has states that were not in training" in caplog.text


def test_feedback(path):
    record(detector(), faulty(), path)
    store = Store(path)
    before = store.status().revision
    assert store.incidents()[["acknowledged", "verdict", "notes"]].values.tolist() == [
        [False, "", []]
    ]
    store.add_feedback(1, "note", "'); DROP TABLE incidents; --")
    assert not store.incidents()["acknowledged"][0]
    store.add_feedback(1, "false_alarm")
    store.add_feedback(1, "confirm", "a leak")
    incident = store.incidents().iloc[0]
    assert (incident["acknowledged"], incident["verdict"]) == (True, "confirmed")
    assert incident["notes"] == ["'); DROP TABLE incidents; --", "a leak"]
    assert store.status().revision != before
    for number, action, message in [
        (1, "accept", "not an open alarm"),
        (1, "undo_accept", "no acceptance in force"),
        (1, "note", "a note must have"),
        (1, "delete", "must be one of"),
        (9, "confirm", "no incident 9"),
    ]:
        with pytest.raises(InputError, match=message):
            store.add_feedback(number, action)


def test_one_monitor_at_a_time(path):
    with Monitor(detector(), FrameSource([]), path):
        store = Store(path)
        assert store.status().running
        assert store.span() is None
        assert store.table(sensors=True).shape == (0, 16)
        with pytest.raises(InputError, match="another monitor is writing"):
            record(detector(), plant(5), path)
        assert store.status().running
    assert not store.status().running


@pytest.mark.parametrize("keep", [pd.Timedelta("100min"), 100])
def test_retention(path, monkeypatch, keep):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 32)
    frame = faulty(400)
    once(FrameSource(frame.iloc[at : at + 20] for at in range(0, 400, 20)), path, keep=keep)
    store = Store(path)
    assert store.scores().index.equals(frame.index[280:])
    assert store.labels().index.equals(pd.RangeIndex(280, 400))
    assert store.incidents().empty
    assert sql(path, "SELECT count(*) FROM arrays") == [(15,)]


def test_other_files_are_refused_untouched(tmp_path):
    text, foreign = tmp_path / "notes.db", tmp_path / "other.db"
    text.write_text("not a database, " * 100)
    sql(foreign, "CREATE TABLE mine (a)")
    for path in (text, foreign):
        content = path.read_bytes()
        for use in (Store, lambda path: record(detector(), plant(5), path)):
            with pytest.raises(InputError, match="is not a gdn store"):
                use(path)
        assert path.read_bytes() == content
    with pytest.raises(InputError, match="no such store"):
        Store(tmp_path / "absent.db")
    assert sorted(tmp_path.iterdir()) == [text, foreign]


def test_a_newer_format_is_refused(path):
    record(detector(), plant(5), path)
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]
    sql(path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer gdn"):
        Store(path)


def test_a_store_has_the_trends_of_its_rows(path):
    frame = plant(3000)
    frame["pressure"] += np.linspace(0, 1.5, len(frame))
    record(detector(), frame, path)
    found, expected = Store(path).trends(), detector().detect(frame).trends()
    assert found["sensor"].iloc[0] == "pressure"
    columns = ["sensor", "trend", "departure"]
    pd.testing.assert_frame_equal(found[columns][:1], expected[columns][:1], rtol=0.01)
