import pandas as pd
import pytest

from gdn.live.monitor import Monitor
from gdn.live.sources.base import FrameSource
from gdn.live.store import reader
from gdn.live.trends import store_trends
from tests.explain.test_trends import found, ramped, tolerating


@pytest.mark.parametrize("timed", [True, False])
def test_a_store_has_the_trends_of_its_rows(fitted, today, tmp_path, monkeypatch, timed):
    monkeypatch.setattr(reader, "PIECE_ROWS", 1024)
    detector, data = tolerating(fitted, s3=2), ramped(today, "s3", 1500, 1)
    data = data if timed else data.reset_index(drop=True)
    with Monitor(detector, FrameSource([data]), tmp_path / "store.db") as monitor:
        store = reader.Store(tmp_path / "store.db")
        assert set(store_trends(store)["trend"]) == {"unknown"}
        monitor.run(once=True)
    table = store_trends(store)
    assert found(table) == ["s3"]
    pd.testing.assert_frame_equal(table, detector.detect(store.readings()).trends(), rtol=1e-3)
