"""Order, repeats and daylight saving."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from tests.tables.exports import as_long, assert_same, notes, plant, read

PLANT = plant()


def local(start, step, zone="Europe/Berlin", rows=120):
    frame = plant(rows, start, step).tz_localize("UTC").tz_convert(zone)
    return frame, frame.tz_localize(None)


@pytest.mark.parametrize("rows", [np.arange(60)[::-1], np.random.default_rng(0).permutation(60)])
def test_any_order(rows):
    assert_same(read(PLANT.iloc[rows].to_csv()), PLANT)


def test_the_later_of_two_readings_wins():
    got = read(pd.concat([PLANT, PLANT[10:12].assign(flow=7.0, pressure=np.nan)]).to_csv())
    want = PLANT.copy()
    want.iloc[10:12, 0] = 7.0
    assert_same(got, want)
    assert "2 differed" in notes(got)


@pytest.mark.parametrize("step", ["1h", "30min", "5min"])
@pytest.mark.parametrize("order", [1, -1])
def test_repeated_hour(step, order):
    zoned, naive = local("2024-10-26 20:00", step)
    text = naive[::order].to_csv()
    got = read(text)
    np.testing.assert_array_equal(got, naive)
    assert got.index.is_unique and got.index.is_monotonic_increasing
    outside = ~naive.index.duplicated(keep=False)
    assert got.index[outside].equals(naive.index[outside])
    assert_same(read(text, timezone="Europe/Berlin"), zoned)


def test_repeated_hour_sorted_by_local_time():
    zoned, naive = local("2024-11-03 02:00", "10min", "America/New_York")
    assert_same(read(naive.sort_index(kind="stable").to_csv(), timezone="America/New_York"), zoned)


def test_repeated_hour_in_a_long_table():
    zoned, naive = local("2024-10-26 20:00", "10min")
    text = as_long(naive.assign(pump=1.0)).to_csv(index=False)
    assert_same(read(text, timezone="Europe/Berlin"), zoned.assign(pump=1.0))
    np.testing.assert_array_equal(read(text), naive.assign(pump=1.0))


def test_skipped_hour():
    zoned, naive = local("2024-03-30 22:00", "10min")
    assert_same(read(naive.to_csv()), naive)
    assert_same(read(naive.to_csv(), timezone="Europe/Berlin"), zoned)
    with pytest.raises(InputError, match="does not exist in Europe/London"):
        read(naive.to_csv(), timezone="Europe/London")


def test_an_overlap_at_night_is_no_repeated_hour():
    frame = plant(60, "2024-10-27 00:00", "10min")
    assert_same(read(pd.concat([frame[:18], frame[12:]]).to_csv()), frame)


def test_times_that_lost_their_seconds():
    frame = plant(100, "2024-10-21 08:00:20", "10s")
    assert_same(read(frame.to_csv(date_format="%Y-%m-%d %H:%M")), frame)


@pytest.mark.parametrize("step", ["1min", "1h"])
def test_assets_without_a_name_are_not_merged(step):
    frame = plant(step=step)
    with pytest.raises(InputError, match="several different rows"):
        read(pd.concat([frame, frame + 500]).sort_index(kind="stable").to_csv())


def test_one_shared_row_on_a_sunday_night_is_no_repeated_hour():
    frame = plant(12, "2024-10-27 00:00", "15min")
    assert_same(read(pd.concat([frame[:6], frame[5:]]).to_csv()), frame)


def test_a_steady_tag_is_spaced_out_like_the_others():
    frame = plant(100, "2024-10-21 08:00:00", "200ms").assign(pump=np.arange(100.0) // 13)
    assert_same(read(as_long(frame).to_csv(index=False, date_format="%Y-%m-%d %H:%M:%S")), frame)
