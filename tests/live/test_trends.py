import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from gdn.live import Store
from gdn.live.monitor import Monitor, Settings, record
from gdn.live.sources.base import FrameSource
from gdn.live.store import reader
from gdn.live.trends import store_course, store_trends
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


@pytest.mark.parametrize("axis", ["naive", "zoned", "rows"])
def test_the_course_is_that_of_all_rows_from_reading_the_last_few(
    fitted, today, tmp_path, monkeypatch, axis
):
    data = {"naive": today, "zoned": today.tz_localize("Asia/Tokyo")}.get(axis)
    data = today.reset_index(drop=True) if data is None else data
    with Monitor(fitted, FrameSource([data[:2000], data[2000:2010]]), tmp_path / "s.db") as monitor:
        store = Store(tmp_path / "s.db")
        assert store_course(store).rows == 0
        while monitor.poll():
            pass
        whole, read, readings = fitted.detect(store.readings())._course, [], Store.readings
        monkeypatch.setattr(
            Store, "readings", lambda *given: read.append(readings(*given)) or read[-1]
        )
        course = store_course(store)
    assert 0 < sum(map(len, read)) <= 32
    assert (course.rows, course.now) == (whole.rows, whole.now)
    np.testing.assert_allclose(course.sums, whole.sums, atol=1e-2)


def test_the_course_begins_again_with_another_model(fitted, history, today, tmp_path):
    path, other = tmp_path / "s.db", Detector(epochs=1).fit(history[:500])
    record(fitted, today[:300], path)
    with Monitor(
        other, FrameSource([today[300:400]]), path, Settings(switch_model=True)
    ) as monitor:
        assert store_course(Store(path)).rows == 0
        monitor.run(once=True)
    assert store_course(Store(path)).rows == 100
