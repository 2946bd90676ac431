"""`gdn export` writes what `gdn score` would have."""

import pandas as pd
import pytest

from gdn import read_table
from gdn.cli.main import main
from gdn.live import Store
from gdn.live.monitor import record
from tests.live.plants import detector, faulty


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gdn.live.store.reader.PIECE_ROWS", 1000)
    record(detector(), faulty(3100), "monitor.db")


def test_equals_batch_scoring():
    detector().save("plant.gdn")
    faulty(3100).to_csv("feed.csv")
    assert main(["score", "plant.gdn", "feed.csv", "--out", "batch.csv", "--sensors"]) == 0
    assert main(["export", "monitor.db", "--out", "live.csv", "--sensors"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("live.csv"), pd.read_csv("batch.csv"), atol=1e-4)


def test_a_range_with_readings_and_feedback():
    Store("monitor.db").add_feedback(1, "confirm", "=1+1")
    outputs = ["--out", "s.parquet", "--readings", "r.csv", "--incidents", "i.csv"]
    period = ["--start", "2024-03-20 01:00", "--end", "2024-03-20"]
    assert main(["export", "monitor.db", *outputs, *period]) == 0
    assert len(pd.read_parquet("s.parquet")) == 23 * 60
    pd.testing.assert_frame_equal(read_table("r.csv"), faulty(3100)[60:1440], check_freq=False)
    incidents = pd.read_csv("i.csv")
    assert incidents[["verdict", "notes"]].values.tolist() == [["confirmed", "'=1+1"]]


def test_an_empty_range_has_the_columns():
    assert main(["export", "monitor.db", "--out", "s.csv", "--start", "2030-01-01"]) == 0
    assert list(pd.read_csv("s.csv")) == ["time", "score", "threshold", "status", "top_sensor"]


def test_the_store_is_never_overwritten(capsys):
    assert main(["export", "monitor.db", "--out", "monitor.db"]) == 2
    assert "is also an input" in capsys.readouterr().err
