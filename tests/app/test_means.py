"""Means from sums of blocks, against the mean of the whole table of `Detector.attention`."""

import threading
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from gdn.app.sources import FileSource, StoreSource, score_table, sums
from gdn.live.monitor import Monitor, Settings, record
from gdn.live.sources.base import FrameSource
from tests.plant import mixers, replaced

ROWS = 1500


@cache
def detector(**keywords):
    history = timed(mixers(4000)[0])
    return Detector(heads=2, off_when="a1 < -50", **keywords).fit(history)


def timed(frame):
    return frame.set_axis(pd.date_range("2024-01-01", periods=len(frame), freq="min", tz="UTC"))


@cache
def rough(seed=1):
    """With missing readings, a freeze over many blocks, two stops and a gap."""
    data = timed(mixers(ROWS + 100, seed)[0])
    for sensor, start, end, value in (
        ("a0", 160, 300, np.nan),
        ("b1", 400, 900, 0.123456789),
        ("a1", 630, 760, -70.5),
        ("a1", 1000, 1003, -70.5),
    ):
        data = replaced(data, sensor, start, end, value)
    return data.drop(data.index[1200:1300])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    limits = {"FIRST_BLOCK_ROWS": 16, "MOST_BLOCKS": 40, "SLACK_CELLS": 80, "AT_ONCE_CELLS": 1600}
    for name, value in limits.items():
        monkeypatch.setattr(sums, name, value)


def summed(source):
    for _ in range(2):
        source.sums.warm()
        for thread in threading.enumerate():
            if thread.name == "attention sums":
                thread.join()
    assert source.sums.progress(source.span()[1]) == 1
    return source


def check(source, data, start, end, count=1, view="peer", head=None, targets=None, **options):
    targets = targets or list(data)
    table = source.detector.attention(
        data, start=start, end=end, view=view, head=head, targets=targets, **options
    )
    means = source.sums.means(start, end, count, targets, view)
    assert len(means) <= count
    assert means.rows.sum() == table["time"].nunique()
    whole = table.groupby(["source", "target"], sort=False)["attention"].mean()
    graph = means.graph(head).set_index(["source", "target"])["weight"]
    assert graph.index.tolist() == whole.index.tolist()
    np.testing.assert_allclose(graph, whole, atol=2e-5)
    if len(means):
        stop = means.starts.searchsorted(table["time"], "right")
        for name, found in (
            ("attention", means.attention(head)),
            ("contribution", means.contributions(head)),
        ):
            wanted = table.groupby([stop, "source", "target"], sort=False)[name].mean()
            np.testing.assert_allclose(found.to_numpy().ravel(), wanted, atol=1e-4, rtol=1e-4)


def opened(kind, path, data, model=None):
    if kind == "file":
        return summed(score_table("x", model or detector(), data))
    record(model or detector(), data, path)
    return summed(StoreSource(path))


@pytest.mark.parametrize("kind", ["file", "store"])
def test_any_period_estimate_and_head_equals_the_mean_of_its_rows(kind, tmp_path):
    data, random = rough(), np.random.default_rng(0)
    source = opened(kind, tmp_path / "monitor.db", data)
    assert (source.scores(None, None)["status"] == "off").sum() == 133
    heads = source.sums.means(*source.span(), 1, list(data)).shares
    assert np.ptp(heads, axis=2).max() > 1e-3
    assert 20 <= len(source.sums._kept) <= 40
    periods = [(0, ROWS - 1), (640, 700), (5, 5), (64, 127), (63, 1280), (ROWS - 3, ROWS - 1)]
    for first, last in [*periods, *np.sort(random.integers(ROWS, size=(25, 2)))]:
        check(
            source,
            data,
            data.index[first] - pd.Timedelta(int(random.integers(2)), "s"),
            data.index[last].tz_convert("Asia/Tokyo"),
            count=int(random.choice([1, 7, 120])),
            view=random.choice(["peer", "forecast"]),
            head=[None, 0, 1][random.integers(3)],
            targets=list(random.choice(data.columns, 3, replace=False)),
        )


@pytest.mark.parametrize("keywords", [{"network": "paper", "epochs": 1}, {"mute": ("b0",)}])
def test_other_models(keywords):
    data = rough().iloc[:500]
    source = opened("file", None, data, detector(**keywords))
    check(source, data, data.index[30], data.index[-9], count=5)


def test_separate_runs_start_afresh_even_at_the_edge_of_a_block():
    data = mixers(600, 1)[0]
    data.attrs["runs"] = {0: "a.csv", 128: "b.csv", 333: "c.csv"}
    check(opened("file", None, data), data, 3, 590, count=30, view="forecast")


def test_maintenance_has_no_attention():
    data = rough()
    maintenance = [tuple(data.index[[100, 380]])]
    source = FileSource("x", detector(), detector().detect(data, maintenance=maintenance), data)
    check(summed(source), data, *source.span(), maintenance=maintenance)


def test_a_growing_store_keeps_its_blocks(tmp_path):
    path, data = tmp_path / "monitor.db", rough()
    source = opened("store", path, data.iloc[:300])
    first = source.sums._kept[0]
    for rows in (305, 500):
        record(detector(), data.iloc[:rows], path)
        check(summed(source), data, *source.span(), count=9)
    assert source.sums._kept[0] is first


def test_a_replaced_store_shares_nothing_with_the_old_one(tmp_path):
    path = tmp_path / "monitor.db"
    source = opened("store", path, rough())
    source.memo.get("picture", lambda: "old")
    for file in tmp_path.iterdir():
        file.unlink()
    record(detector(), rough(2), path)
    check(summed(source), rough(2), *source.span())
    assert source.memo.get("picture", lambda: "new") == "new"


def test_rows_that_were_taken_back_leave_the_sums():
    source = opened("file", None, rough())
    data = pd.concat([rough().iloc[:1050], rough(2).iloc[1050:]])
    source.result, source.data = detector().detect(data), data
    check(summed(source), data, *source.span(), count=7)


def test_rows_that_a_store_has_dropped_leave_the_sums(tmp_path):
    path, data = tmp_path / "monitor.db", timed(mixers(3300, 1)[0])
    source = opened("store", path, data.iloc[:2100])
    with Monitor(detector(), FrameSource([data]), path, Settings(keep=2000)) as monitor:
        monitor.run()
    first, last = summed(source).span()
    assert data.index[0] < first < data.index[2000]
    assert source.sums.means(data.index[0], last, 1, ["mixer0"]).rows.sum() == len(data[first:])
    check(source, data, first + pd.Timedelta("5h"), last, count=7)


def test_a_page_waits_only_for_the_rows_that_it_needs(monkeypatch):
    monkeypatch.setattr(sums.Sums, "warm", lambda self: None)
    source = score_table("x", detector(), rough())
    assert source.sums.progress(rough().index[100]) == 1
    source.sums._sum_up_to(rough().index[600])
    assert source.sums.progress(rough().index[700]) == 1
    assert source.sums.progress(rough().index[-1]) == pytest.approx(0.4, abs=0.02)
