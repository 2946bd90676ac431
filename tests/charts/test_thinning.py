from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.charts.digest import Digest
from gdn.charts.thinning import BUCKETS, bucket_starts, envelope, on_axis, with_gaps

quick = settings(max_examples=40, deadline=None, derandomize=True)


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 2))
    values[rng.random((rows, 2)) < 0.1] = np.nan
    seconds = np.cumsum(rng.choice([1, 1, 1, 2, 500], rows))
    return pd.DataFrame(values, pd.to_datetime(seconds, unit="s"), ["a", "b"])


@quick
@given(st.integers(1, 3000), st.integers(1, 200), st.integers(0, 99))
def test_each_bucket_keeps_its_extremes(rows, count, seed):
    frame = noise(rows, seed)
    starts = bucket_starts(frame.index, count)
    thin = envelope(frame, starts)
    assert len(thin) <= 2 * count
    assert thin.index.is_monotonic_increasing
    edges = frame.index[starts]
    whole, kept = (t.groupby(edges.searchsorted(t.index, "right")) for t in (frame, thin))
    pd.testing.assert_frame_equal(whole.agg(["min", "max"]), kept.agg(["min", "max"]))


@quick
@given(st.lists(st.integers(0, 900), min_size=1, max_size=12), st.integers(0, 99))
def test_a_digest_is_bounded_and_keeps_a_spike_near_its_time(sizes, seed):
    frame = noise(sum(sizes) + 1, seed)
    at = seed * len(frame) // 100
    frame.iloc[at] = [50, -50]
    digest, ends = Digest(20), np.cumsum([0, *sizes, 1])
    for first, stop in pairwise(ends):
        digest.add(frame.iloc[first:stop])
    assert digest.rows == len(frame)
    assert len(digest.frame) <= 2 * 21
    assert (digest.frame["a"].max(), digest.frame["b"].min()) == (50, -50)
    assert abs(frame.index.get_loc(digest.frame["a"].idxmax()) - at) <= len(frame) / 10 + 1


def test_a_million_rows_become_a_chart_of_points():
    frame = pd.DataFrame({"a": np.zeros(1_000_000)})
    frame.iloc[[1, 500_001, 999_998], 0] = [3, -2, 5]
    thin = envelope(frame)["a"]
    assert len(thin) == 2 * BUCKETS
    assert thin[thin != 0].tolist() == [3, -2, 5]


def test_no_line_bridges_a_long_pause():
    frame = pd.DataFrame({"a": 1.0}, [*range(50), *range(400, 450)])
    assert np.flatnonzero(with_gaps(frame)["a"].isna()).tolist() == [50]
    assert len(with_gaps(frame.iloc[:50])) == 50


def test_times_are_drawn_as_on_the_clock_of_their_zone():
    index = pd.DatetimeIndex(["2024-07-01 12:00"], tz="UTC").tz_convert("Asia/Tokyo")
    assert on_axis(index)[0] == np.datetime64("2024-07-01T21:00")
