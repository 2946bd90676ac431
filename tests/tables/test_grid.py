"""Grids, carried readings and downsampling."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import InputError
from tests.tables.exports import as_long, assert_same, plant, read

PLANT = plant(240, step="1min")
START = PLANT.index[0]


def long_text(sensors):
    parts = (
        as_long(readings.rename_axis("time").to_frame(name)) for name, readings in sensors.items()
    )
    return pd.concat(parts).to_csv(index=False, date_format="%Y-%m-%d %H:%M:%S.%f")


def test_a_regular_wide_table_keeps_its_rows():
    frame = PLANT.drop(PLANT.index[50:90])
    frame.index += pd.to_timedelta(np.random.default_rng(0).integers(0, 3000, 200), "ms")
    frame.iloc[3:9, 0] = np.nan
    assert_same(read(frame.to_csv(), model_step="1min"), frame)


@pytest.mark.parametrize("wide", [False, True])
def test_a_slow_sensor_is_carried_for_three_of_its_intervals(wide):
    sensors = {"flow": PLANT["flow"], "level": PLANT["pressure"][:101:10]}
    text = pd.DataFrame(sensors).to_csv() if wide else long_text(sensors)
    want = pd.DataFrame(sensors)
    assert_same(read(text), want.ffill(limit=30))
    assert_same(read(text, hold="2min"), want.ffill(limit=2))


def test_a_sensor_logged_on_change_is_carried_for_long():
    valve = pd.Series(["OPEN", "SHUT"], START + pd.to_timedelta([90, 150], "s"))
    got = read(long_text({"flow": PLANT["flow"], "valve": valve}))
    assert got.index.equals(PLANT.index)
    assert got["valve"].isna().tolist()[:3] == [True, True, False]
    assert got["valve"].tolist()[2:] == ["OPEN"] + ["SHUT"] * 237


def test_sparse_labels_are_not_carried():
    frame = PLANT.assign(anomaly=pd.Series(1.0, PLANT.index[[5, 50, 200]]))
    assert_same(read(frame.to_csv()), frame)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.lists(st.sets(st.integers(0, 3000), min_size=2, max_size=30), min_size=2, max_size=3))
def test_the_grid_equals_a_plain_loop_that_never_looks_ahead(clocks):
    sensors = {
        f"s{at}": pd.Series(sorted(seconds), START + pd.to_timedelta(sorted(seconds), "s"), float)
        for at, seconds in enumerate(clocks)
    }
    got = read(long_text(sensors), step="1min", hold="5min")
    for name, readings in sensors.items():
        for time, value in got[name].items():
            recent = readings[time - pd.Timedelta("5min") : time]
            np.testing.assert_equal(value, recent.iloc[-1] if len(recent) else np.nan)
        rows = got.index[got.index.searchsorted(readings.index)]
        assert (rows - readings.index < pd.Timedelta("1min")).all()


def test_scattered_wide_rows_go_on_a_grid():
    rng = np.random.default_rng(0)
    times = START + pd.to_timedelta(np.cumsum(rng.integers(1, 40, 300)), "s")
    sensors = {name: pd.Series(rng.random(100), times[at::3]) for at, name in enumerate("abc")}
    got = read(pd.DataFrame(sensors).to_csv(index_label="time"))
    assert_same(got, read(long_text(sensors)))
    assert set(np.diff(got.index)) == {pd.Timedelta("1min")}


def test_a_mistyped_year_adds_one_row():
    fast = plant(200, step="1s")
    late = fast["pressure"].shift(freq="300ms")
    got = read(long_text({"a": fast["flow"], "b": late}).replace("2024", "2204", 1))
    assert len(got) == 201 and got.index[-1].year == 2204


def test_too_fine_a_grid_is_refused():
    sensors = {"a": PLANT["flow"], "b": PLANT["flow"].shift(freq="7s")}
    with pytest.raises(InputError, match=r"over the limit.*--step"):
        read(long_text(sensors), step="10us")


def test_downsampling_takes_the_last_reading():
    want = PLANT.resample("5min", closed="right", label="right").last()
    assert_same(read(PLANT.to_csv(), step="5min"), want)
    assert_same(read(as_long(PLANT).to_csv(index=False), model_step="5min"), want)


def test_downsampling_keeps_a_short_anomaly():
    frame = PLANT.assign(label=(np.arange(240) == 7) * 1.0)
    assert read(frame.to_csv(), step="5min")["label"].tolist()[:4] == [0, 0, 1, 0]


@pytest.mark.parametrize("text", [PLANT.to_csv(), as_long(PLANT).to_csv(index=False)], ids="wl")
def test_coarse_data_is_refused(text):
    with pytest.raises(InputError, match=r"every 1 min, but one every 10 s.*--step 1min"):
        read(text, model_step="10s")


@pytest.mark.parametrize("first", [0, -3])
def test_a_scan_that_takes_some_milliseconds_is_one_row(first):
    frame = plant(100, step="1s")[["flow", "pressure"]]
    sensors = {n: frame[n].shift(first + 6 * at, freq="ms") for at, n in enumerate(frame)}
    assert_same(read(long_text(sensors)), frame)
