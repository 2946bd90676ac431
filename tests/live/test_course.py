import numpy as np
import pytest

from gdn import Detector
from gdn.live import Store
from gdn.live.course import store_course
from gdn.live.monitor import Monitor, Settings, record
from gdn.live.sources.base import FrameSource


@pytest.mark.parametrize("axis", ["naive", "zoned", "rows"])
def test_it_is_that_of_all_rows_from_reading_the_last_few(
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


def test_it_begins_again_with_another_model(fitted, history, today, tmp_path):
    path, other = tmp_path / "s.db", Detector(epochs=1).fit(history[:500])
    record(fitted, today[:300], path)
    with Monitor(
        other, FrameSource([today[300:400]]), path, Settings(switch_model=True)
    ) as monitor:
        assert store_course(Store(path)).rows == 0
        monitor.run(once=True)
    assert store_course(Store(path)).rows == 100
