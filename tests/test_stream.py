"""A stream gives what one `detect` gives, however the rows are cut and wherever it is resumed."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import Detector, InputError
from tests.plant import added, mixers, process, replaced


def plant(rows, seed):
    frame = process(rows, seed, sensors=5).tz_localize("Europe/Berlin")
    extra = mixers(rows, seed)[0].iloc[:, :4].set_axis(frame.index)
    mode = pd.Categorical(np.where(extra["valve0"], "AUTO", "HAND"))
    return pd.concat([frame, extra], axis=1).assign(
        total=frame["s0"].cumsum(), rating=5.0, mode=mode
    )


def eventful():
    """Every kind of trouble, some of it overlapping."""
    data = plant(1500, 1)
    data["s4"] = data["s4"].round(1).where(np.arange(1500) < 200, data["s4"])
    data = added(added(data, "s1", 400, 1300, 2), "s3", 1100, 1130, 3)
    data = replaced(replaced(data, "s0", 50, 51, 1e9), "s2", 100, 160, data["s2"].iloc[99])
    data = replaced(replaced(data, "a0", 220, 330, np.nan), "s2", 1440, 1500, np.nan)
    data = replaced(data, "s4", 1000, 1020, 0)
    data.iloc[345:370] = np.nan
    data.iloc[:, :5] = data.iloc[:, :5].mask(np.random.default_rng(0).random((1500, 5)) < 0.01)
    return data.drop(data.index[[*range(250, 265), 700, *range(800, 830)]])


@pytest.fixture(scope="module", params=["default", "paper"])
def case(request):
    rows, epochs = (4000, 30) if request.param == "default" else (600, 2)
    detector = Detector(network=request.param, epochs=epochs, off_when="s4 < 1").fit(plant(rows, 0))
    return detector, eventful(), detector.detect(eventful())


def check_pieces(case, cuts, resume_every):
    detector, data, whole = case
    stream, parts = detector.stream(), []
    for number, (start, end) in enumerate(pairwise([0, *cuts, len(data)])):
        parts.append(stream.update(data.iloc[start:end]))
        if number % resume_every == 0:
            stream = detector.stream(stream.state())
    for table in ("scores", "sensor_scores", "expected"):
        joined = pd.concat([getattr(part, table) for part in parts])
        pd.testing.assert_frame_equal(joined, getattr(whole, table), atol=1e-4, check_freq=False)
    latest = pd.concat([part.incidents for part in parts]).drop_duplicates("id", keep="last")
    pd.testing.assert_frame_equal(latest.sort_values("id", ignore_index=True), whole.incidents)


def test_one_row_at_a_time(case):
    check_pieces(case, range(1, len(case[1])), resume_every=37)
    assert set(case[2].scores["status"]) >= {"normal", "alarm", "off", "no_data"}
    assert "drift" in set(case[2].scores["status"]) or case[0].network == "paper"


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(cuts=st.lists(st.integers(0, 1454), max_size=12).map(sorted))
def test_any_chunking(case, cuts):
    check_pieces(case, cuts, resume_every=2)


def test_the_future_changes_no_row(case):
    detector, data, whole = case
    other = pd.concat([data[:600], added(data, "s0", 600, 1500, 100)[600:]])
    pd.testing.assert_frame_equal(detector.detect(other).scores[:600], whole.scores[:600])


def test_update_returns_only_the_incidents_that_it_touched(fitted, today):
    data, stream = added(today, "s1", 100, 150, 2), fitted.stream()
    touched = [stream.update(data[a:b]).incidents for a, b in pairwise([0, 120, 300, 400])]
    assert [table["open"].tolist() for table in touched] == [[True], [False], []]


def test_arrays_are_numbered_on_from_the_start(fitted, today):
    stream = fitted.stream()
    stream.update(today.to_numpy()[:10])
    assert stream.update(today.to_numpy()[10:12]).scores.index.tolist() == [10, 11]


def test_failed_update_changes_nothing(fitted, today):
    stream = fitted.stream()
    stream.update(today[:100])
    before = stream.state()
    for bad in (today[50:60], today[100:110].drop(columns="s0")):
        with pytest.raises(InputError):
            stream.update(bad)
    assert stream.state() == before


def test_unseen_rows_with_and_without_times(fitted, today):
    for data in (today, today.reset_index(drop=True)):
        stream = fitted.stream()
        stream.update(data[:50])
        stream.update(data[50:100])
        assert [len(stream.unseen(data[a:b])) for a, b in ((0, 130), (50, 100), (100, 150))] == [
            30,
            0,
            50,
        ]


def test_state_of_another_model_or_damaged_is_refused(fitted, today):
    saved = fitted.stream().state()
    with pytest.raises(InputError, match="another model"):
        Detector().fit(today).stream(saved)
    with pytest.raises(InputError, match="damaged"):
        fitted.stream(saved[:40])
    with pytest.raises(InputError, match="holds a gdn model"):
        fitted.stream(fitted.to_bytes())
