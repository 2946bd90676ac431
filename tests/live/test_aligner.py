"""However readings are cut up and wherever the state is saved, they give `read_table`'s rows."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import InputError, read_table
from gdn.live.aligner import Aligner
from tests.live.plants import plant

MINUTE = 60_000_000
nan = np.nan


def align(frame, *, sparse=False, cuts=(), hold=None):
    """The rows, and the counts of stale and stray readings."""
    times, values = frame.index.as_unit("us").asi8, frame.to_numpy(float)
    named = ~np.isnan(values) if sparse else np.ones(values.shape, bool)
    saved, found = None, []
    for a, b in pairwise(sorted({0, len(frame), *(cut for cut in cuts if cut < len(frame))})):
        aligner = Aligner(frame.shape[1], MINUTE, hold, True, saved)
        found.append(aligner.push(times[a:b], values[a:b], named[a:b]))
        saved = aligner.state()
    found.append(aligner.flush())
    index = pd.DatetimeIndex(np.concatenate([rows.labels for rows in found]).view("M8[us]"))
    table = pd.DataFrame(np.vstack([rows.values for rows in found]), index, frame.columns)
    return table, sum(len(rows.stale) for rows in found), sum(rows.strays for rows in found)


def numbers(rows, **options):
    return plant(rows, **options).iloc[:, :3]


def at_minutes(minutes, rows):
    index = pd.Timestamp("2024-03-20") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame(rows, index, dtype=float)


def feeds():
    random = np.random.default_rng(0)
    regular = numbers(60)
    jittered = regular.set_axis(regular.index + pd.to_timedelta(random.integers(-4, 5, 60), "s"))
    scattered = [regular[[name]].shift(7 * at + 3, freq="s") for at, name in enumerate(regular)]
    return {
        "regular": regular,
        "off the grid": regular.shift(17, freq="s"),
        "jittered": jittered,
        "gaps and blanks": regular.mask(random.random(regular.shape) < 0.1).drop(
            regular.index[9:35]
        ),
        "finer": numbers(200, step="15s", start="2024-03-20 00:00:20"),
        "a sensor a message": pd.concat([regular[[n]] for n in regular]).sort_index(kind="stable"),
        "own clocks": pd.concat(scattered).sort_index(),
    }


@pytest.mark.parametrize("name", feeds())
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(cuts=st.lists(st.integers(1, 60), max_size=30))
def test_equals_the_reader(name, cuts):
    feed, sparse = feeds()[name], name in ("a sensor a message", "own clocks")
    export = feed.stack().dropna().rename_axis(["time", "tag"]).rename("value") if sparse else feed
    want = read_table(io.BytesIO(export.to_csv().encode()), model_step="1min")
    got, stale, strays = align(feed, sparse=sparse, cuts=cuts)
    pd.testing.assert_frame_equal(got, want, check_names=False, check_freq=False, check_like=True)
    assert (stale, strays) == (0, 0)


def test_a_slow_sensor_is_carried_as_by_the_reader():
    feed = numbers(100)
    feed.loc[np.arange(100) % 5 > 0, "power"] = nan
    feed.iloc[70:, 2] = nan
    want = read_table(io.BytesIO(feed.to_csv().encode()))
    assert want["power"].count() == 81
    np.testing.assert_array_equal(align(feed, cuts=range(30, 100, 7))[0], want)


@pytest.mark.parametrize(("hold", "carried"), [(None, 3), (5 * MINUTE, 5)])
def test_an_absent_sensor_is_carried_and_then_missing(hold, carried):
    feed = numbers(30)
    feed.iloc[20:, 0] = nan
    got = align(feed, sparse=True, cuts=range(30), hold=hold)[0]["flow"]
    want = [feed["flow"].iloc[19]] * carried + [nan] * (10 - carried)
    np.testing.assert_array_equal(got.iloc[20:], want)


@pytest.mark.parametrize("cuts", [(), range(9)])
def test_late_and_repeated_rows_change_nothing(cuts):
    feed = at_minutes([0, 1, 1, 3, 2, 0, 4], [[1], [2], [9], [3], [9], [9], [4]])
    got, stale, _ = align(feed, cuts=cuts)
    assert (got[0].tolist(), stale) == ([1, 2, 3, 4], 3)


def test_a_sensor_whose_clock_lags_a_little_is_not_late():
    feed = at_minutes(
        [0.5, 0.4, 1.5, 1.4, 2.5, 2.4], [[1, nan], [nan, 2], [3, nan], [nan, 4], [5, nan], [nan, 6]]
    )
    got, stale, _ = align(feed, sparse=True, cuts=range(6))
    assert (got.to_numpy().tolist(), stale) == ([[1, 2], [3, 4], [5, 6]], 0)


def test_the_grid_goes_on_between_reports_on_change():
    feed = at_minutes([0.1, 0.2, 4.5, 6.5], [[1, nan], [nan, 2], [3, nan], [nan, 4]])
    got = align(feed, sparse=True, cuts=range(4), hold=10 * MINUTE)[0]
    assert got.index.minute.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert got.to_numpy().tolist() == [[1, 2]] * 4 + [[3, 2]] * 2 + [[3, 4]]


@pytest.mark.parametrize(("leap", "cuts"), [(100_000, ()), (100_000_000, range(6))])
def test_a_mistyped_date_does_not_make_the_rest_late(leap, cuts):
    got, stale, strays = align(at_minutes([0, 1, leap, 3, 4, 5], np.arange(6)), cuts=cuts)
    assert (got[0].tolist(), stale, strays) == ([0, 1, 3, 4, 5], 0, 1)


def test_a_coarser_feed_is_refused():
    with pytest.raises(InputError, match="a reading every 5 min"):
        align(numbers(30, step="5min"))
