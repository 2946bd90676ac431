import io
from copy import copy
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from gdn import Detector
from gdn.batch import Batch
from tests.plant import added, process, replaced


def ramped(frame, sensor, start, amount):
    """With a ramp from row `start` that comes to `amount` at the end."""
    return added(frame, sensor, start, None, np.linspace(0, amount, len(frame) - start))


def tolerating(detector, **tolerance):
    return copy(detector).set_params(tolerance=tolerance)


def found(table):
    return table.loc[~table["trend"].isin(["none", "unknown"]), "sensor"].tolist()


def noisy(rows, seed, memory):
    """The plant with more noise, which keeps this share of itself from row to row."""
    white = np.random.default_rng([seed, 9]).normal(size=(rows + 3000, 8))
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)
    return process(rows, seed) + 0.15 * noise[3000:]


def rates(memory, seeds):
    """The share of healthy runs with no trend, and of stated ranges that hold the true date."""
    detector, quiet, held = Detector().fit(noisy(5000, 0, memory)), [], []
    for seed in seeds:
        random, sensor = np.random.default_rng(seed), f"s{seed % 8}"
        data = noisy(rows := random.choice([500, 2000, 6000]), seed, memory)
        quiet.append(not found(detector.detect(data).trends()))
        start, times = int(rows * random.uniform(0.1, 0.7)), random.uniform(1.3, 3)
        size = random.uniform(5, 15) * detector.sensor_info_["typical_error"][sensor]
        data = ramped(data, sensor, start, size * random.choice([-1, 1]))
        table = tolerating(detector, **{sensor: size * times}).detect(data).trends()
        true = data.index[start] + (data.index[-1] - data.index[start]) * times
        row = table.set_index("sensor").loc[sensor]
        held.append(row["earliest"] <= true and not true > row["latest"])  # none is a miss
    return np.mean(quiet), np.mean(held)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_healthy_runs_show_none_and_ranges_hold_the_date(memory):
    quiet, held = rates(memory, range(1, 41))
    assert quiet >= 0.95
    assert held >= 0.8


def test_a_ramp_in_figures_and_words(history):
    history, data = (
        frame.set_axis(pd.date_range(start, periods=len(frame), freq="h", tz="Europe/Oslo"))
        for frame, start in ((history, "2023-01-01"), (process(1000, 3), "2024-02-01"))
    )
    history.attrs = {"units": {"s2": "°C"}}
    detector = Detector(tolerance={"s2": 4}, display_names={"s2": "Bearing"}).fit(history)
    table = detector.detect(ramped(data, "s2", 640, 3)).trends()
    row = table.iloc[0]
    assert found(table) == ["s2"]
    assert set(table["summary"][1:]) == {"no trend"}
    assert [row["departure"], row["percent"], row["rate"]] == pytest.approx([3, 30, 0.2], rel=0.15)
    assert abs(row["since"] - data.index[640]) < pd.Timedelta("2D")
    assert row["earliest"] < data.index[-1] + pd.Timedelta("5D") < row["latest"]
    assert row["summary"].startswith("Bearing has run 3 °C high since 2")
    assert "February, and is rising 0.2 °C a day. At this rate it reaches" in row["summary"]


@pytest.mark.parametrize("ramp_rows", [1, 800])
def test_a_departure_that_has_stopped_growing_gets_no_date(fitted, today, ramp_rows):
    shape = np.interp(np.arange(3000), [1000, 1000 + ramp_rows], [0, -1])
    table = tolerating(fitted, s1=2).detect(added(today, "s1", 0, None, shape)).trends()
    assert found(table) == ["s1"]
    assert table.loc[0, ["trend", "rate"]].tolist() == ["steady", 0]
    assert table.loc[0, "departure"] == pytest.approx(-1, rel=0.1)
    assert table["earliest"].isna().all()


def test_what_came_and_went_is_no_trend_and_hides_none(fitted, today):
    data = replaced(added(today, "s1", 500, 1200, 3), "s1", 2500, 2501, 1e4)
    assert found(fitted.detect(added(data, "s4", 2990, None, 5)).trends()) == []
    row = fitted.detect(ramped(data, "s1", 2000, 1)).trends().iloc[0]
    assert (row["sensor"], row["trend"]) == ("s1", "rising")
    assert abs(row["since"] - today.index[2000]) < pd.Timedelta("3h")


def test_worst_is_the_one_past_its_tolerance(fitted, today):
    data = added(added(today, "s1", 1000, None, 3), "s5", 1000, None, 2)
    table = tolerating(fitted, s1=30, s5=1).detect(data).trends()
    assert found(table) == ["s5", "s1"]
    assert table["summary"][0].endswith("It is past its tolerance of 1.")


def test_a_sensor_that_was_not_looked_at_is_not_called_healthy(fitted, today):
    detector = copy(fitted).set_params(mute=["s0"])
    table = detector.detect(replaced(today, "s1", 500, None, np.nan)).trends()
    assert table["summary"].tolist() == ["no trend"] * 6 + ["not watched", "too few readings"]
    for short in (fitted.stream().trends(), fitted.detect(today[:20]).trends()):
        assert set(short["trend"]) == {"unknown"}


def test_counters_angles_and_switches():
    def plant(seed, more=0, turned=0):
        frame = process(3000, seed).reset_index(drop=True)
        late = frame.index >= 1500
        frame["total"] = (frame.pop("s0") + more * late).cumsum()
        frame["heading"] = (20 * (frame.pop("s1") - 10) + turned * late) % 360
        return frame.assign(pump=(frame["s2"] > 10).astype(int))

    detector = Detector(kinds={"total": "counter", "heading": "angle"}).fit(plant(0))
    assert found(detector.detect(plant(1)).trends()) == []
    total = detector.detect(plant(1, more=1)).trends().iloc[0]
    assert total["summary"].startswith("total has counted 1 a row high since row 1,")
    assert total["percent"] == pytest.approx(10, rel=0.1)
    table = detector.detect(plant(1, turned=-20)).trends().set_index("sensor")
    assert table.loc["heading", "departure"] == pytest.approx(-20, rel=0.15)
    assert np.isnan(table.loc["heading", "percent"])
    assert table.loc["pump", "trend"] == "unknown"


@settings(derandomize=True, deadline=None, max_examples=10, database=None)
@given(cuts=st.lists(st.integers(0, 3000), max_size=8).map(sorted), timed=st.booleans())
def test_a_stream_agrees_however_it_is_cut_and_saved(fitted, today, cuts, timed):
    detector = tolerating(fitted, s3=2).set_params(off_when="s6 < 1")
    data = replaced(ramped(today, "s3", 1500, 1), "s6", 1800, 2000, 0)
    data, stream = data if timed else data.reset_index(drop=True), detector.stream()
    for start, end in pairwise([0, *cuts, 3000]):
        stream.update(data.iloc[start:end])
        stream = detector.stream(stream.state())
    whole = detector.detect(data).trends()
    assert found(whole) == ["s3"]
    pd.testing.assert_frame_equal(stream.trends(), whole, rtol=1e-3)


def test_batches_go_on_from_a_state(fitted, today):
    data, state = ramped(today, "s3", 1000, 1), None
    for part in (data[:2900], data[2900:]):
        batch = Batch(fitted, fitted.stream(state), goes_on=True)
        list(batch.score(batch.read(io.BytesIO(part.to_csv().encode()))))
        state = batch.state()
    assert abs(batch.trends()["since"][0] - today.index[1000]) < pd.Timedelta("3h")


def test_only_the_last_run_counts(fitted, today):
    data = added(today, "s3", 0, 2900, 2).reset_index(drop=True)
    data.attrs = {"runs": {0: "a", 2900: "b"}}
    assert found(fitted.detect(data[:2900]).trends()) == ["s3"]
    assert found(fitted.detect(data).trends()) == []


def test_rows_with_a_mistaken_time_are_forgotten(fitted, today):
    stream, data = fitted.stream(), ramped(today, "s3", 1000, 1)
    stream.update(data[:2000])
    stream.update(data[2000:2003].shift(3650, "D"))
    stream.go_back(data.index[1999].value // 1000)
    stream.update(data[2000:])
    assert stream.trends()["rate"][0] == pytest.approx(1440 / 2000, rel=0.1)


def test_the_state_grows_only_with_the_logarithm_of_the_rows(fitted):
    course = fitted.detect(process(2**16, 1))._course
    assert course.sums.shape == (3, 8, 32 + 16 * 9)
    assert course.sums[0].sum() == 8 * 2**16


def test_a_course_with_many_turns_is_told_by_its_readings(fitted, today):
    shape = np.interp(np.arange(3000), [500, 1000, 1500, 1510, 2500, 2900], [0, 3, 3, 20, 12, 4])
    row = fitted.detect(added(today, "s1", 0, None, shape)).trends().iloc[0]
    assert row["departure"] == pytest.approx(4, rel=0.1)
    assert abs(row["since"] - today.index[500]) < pd.Timedelta("3h")
