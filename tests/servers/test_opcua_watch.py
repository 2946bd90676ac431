import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from tests.servers.opcua import BAD, START, running

# isort: split
from gdn import Detector, read_table
from gdn.errors import InputError
from gdn.live.monitor import Monitor
from gdn.live.sources import opcua_subscription
from gdn.live.sources.server import follow
from gdn.live.store.reader import Store
from gdn.tables.servers import opcua_history, opcua_session
from tests.plant import process

ROWS = process(300, 3, 4, start=START).round(4)


@pytest.fixture(scope="module")
def plant():
    with running() as plant:
        yield plant


@pytest.fixture(scope="module")
def model():
    return Detector().fit(process(600, sensors=4).tz_localize("UTC"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monitor.db"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(opcua_subscription, "PUBLISH_SECONDS", 0.05)
    monkeypatch.setattr("gdn.live.sources.server.LONGEST_REST_SECONDS", 0.02)
    monkeypatch.setattr("gdn.live.sources.server.FIRST_RETRY_SECONDS", 0.05)


@contextmanager
def watching(plant, model, path, folder, **options):
    source = follow(plant.url, node=folder, model_step=model.step_, **options)
    with Monitor(model, source, path) as monitor:
        yield monitor
    assert not [one for one in threading.enumerate() if one.name in ("gdn-opcua", "gdn-fetch")]


def until(path, condition, monitor=None):
    """Wait for the store's status, or for this many rows."""
    deadline, status = time.monotonic() + 30, None
    while time.monotonic() < deadline:
        if monitor:
            monitor.poll()
        with suppress(InputError):  # there is no store yet
            status = Store(path).status()
            if condition(status) if callable(condition) else status.rows >= condition:
                return
        time.sleep(0.02)
    pytest.fail(f"still {status}")


def holds(path, expected):
    pd.testing.assert_frame_equal(
        Store(path).readings(), expected, check_like=True, check_freq=False, check_names=False
    )
    assert not any(Store(path).status().skipped.values())


def test_history_then_changes_give_the_rows_of_a_file(plant, model, path, tmp_path, monkeypatch):
    monkeypatch.setattr(opcua_history, "LARGEST_PAGE", 30)
    plant.write_rows("Live", ROWS[:100])
    with watching(plant, model, path, "Live") as monitor:
        until(path, 100, monitor)
        plant.write_rows("Live", ROWS[100:120])
        plant.write((ROWS.index[120], f"Live/{name}", 1.5, BAD * (name == "s1")) for name in ROWS)
        plant.write_rows("Live", ROWS[121:140])
        until(path, 140, monitor)
    with watching(plant, model, path, "Live") as monitor:
        monitor.run(once=True)
        assert monitor.scored == 0
    holds(path, read_table(plant.csv("Live", tmp_path / "live.csv")))
    assert Store(path).readings().isna().sum().to_dict() == {"s0": 0, "s1": 1, "s2": 0, "s3": 0}


def test_from_and_to(plant, model, path):
    frame = ROWS.copy()
    frame.iloc[1:, 3] = np.nan
    plant.write_rows("Period", frame)
    period = {"start": "2024-02-01 02:00", "end": "2024-02-01 03:00"}
    with watching(plant, model, path, "Period", **period) as monitor:
        monitor.run()
    holds(path, frame.ffill()[120:181])
    holds(path, read_table(plant.url, node="Period", **period))


def test_a_steady_sensor_is_neither_missing_nor_waited_for(plant, model, path):
    frame = ROWS.copy()
    frame.iloc[1:, 3] = frame.iloc[25:250, 2] = np.nan
    plant.write_rows("Steady", frame[:10])
    for ends in ([10, 14, 30, 40], [40, 150, 300]):
        with watching(plant, model, path, "Steady") as monitor:
            for first, end in pairwise(ends):
                until(path, first - 2, monitor)
                plant.write_rows("Steady", frame[first:end])
            until(path, end - 2, monitor)
    count = Store(path).status().rows
    holds(path, frame.ffill()[:count])
    holds(path, read_table(plant.url, node="Steady")[:count])


@pytest.mark.parametrize("seed", range(2))
def test_scattered_changes_give_the_rows_of_the_history(plant, model, path, seed):
    random, folder, readings = np.random.default_rng(seed), f"Scattered{seed}", []
    for name, own in ROWS.items():
        plant.add(f"{folder}/{name}")
        own = own[random.random(len(own)) < 0.8].shift(int(random.integers(5, 55)), "s")
        readings += [(time, f"{folder}/{name}", value) for time, value in own.items()]
    readings.sort()
    for first in (0, 450):
        plant.write(readings[first : first + 200])
        with watching(plant, model, path, folder) as monitor:
            for start in range(first + 200, first + 450, 50):
                until(path, (readings[start - 1][0] - START) // model.step_ - 3, monitor)
                plant.write(readings[start : start + 50])
    table = read_table(plant.url, node=folder, model_step=model.step_)
    holds(path, table[: Store(path).status().rows])


def test_a_scan_that_takes_a_moment_stays_one_row(plant, model, path, monkeypatch):
    monkeypatch.setattr(opcua_history, "LARGEST_PAGE", 4)
    frame = ROWS[:60][np.arange(60) % 10 < 7]
    for delay, name in enumerate(frame):
        plant.write_rows("Scan", frame[[name]][delay // 3 :].shift(delay, "ms"))
    with watching(plant, model, path, "Scan") as monitor:
        monitor.run(once=True)
    holds(path, frame.assign(s3=frame["s3"][1:]))


def test_a_status_that_turns_bad_without_a_new_time_ends_the_value(plant, model, path):
    frame = ROWS[:40].assign(s3=ROWS["s3"][:1])
    plant.write_rows("Failing", frame[:20])
    with watching(plant, model, path, "Failing") as monitor:
        until(path, 19, monitor)
        plant.write([(START, "Failing/s3", 0.0, BAD)])
        plant.write_rows("Failing", frame[20:])
        until(path, 39, monitor)
    assert Store(path).readings()["s3"][:39].notna().tolist() == [True] * 20 + [False] * 19


def test_a_restart_of_the_server_and_a_silence_lose_nothing(plant, model, path, monkeypatch):
    monkeypatch.setattr(opcua_session, "TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(opcua_subscription, "KEEP_ALIVE_SECONDS", 0.2)
    plant.write_rows("Restart", ROWS[:50])
    with watching(plant, model, path, "Restart") as monitor:
        until(path, 50, monitor)
        plant.stop()
        plant.write_rows("Restart", ROWS[50:100])
        until(path, lambda status: "cannot be reached" in status.trouble, monitor)
        plant.start()
        until(path, lambda status: status.rows == 100 and not status.trouble, monitor)
        with plant.frozen():
            until(path, lambda status: status.trouble, monitor)
        plant.write_rows("Restart", ROWS[100:150])
        until(path, lambda status: status.rows == 150 and not status.trouble, monitor)
    holds(path, ROWS[:150])


@pytest.mark.parametrize("depth", [1, 5])
def test_an_overflow_is_filled_from_history(plant, model, path, monkeypatch, depth):
    monkeypatch.setattr(opcua_subscription, "QUEUE_SIZE", depth)
    plant.write_rows(f"Overflow{depth}", ROWS[:20])
    with watching(plant, model, path, f"Overflow{depth}") as monitor:
        for end in (20, 60, 62):
            until(path, end, monitor)
            plant.write_rows(f"Overflow{depth}", ROWS[end : {20: 60, 60: 62, 62: 100}[end]])
        until(path, 100, monitor)
    holds(path, ROWS[:100])


def test_without_history_it_watches_and_names_the_gap(plant, model, path, caplog):
    frame = ROWS.copy()
    frame.iloc[1:, 3] = np.nan
    plant.write_rows("Forgetful", frame[:10], history=False)
    with watching(plant, model, path, "Forgetful") as monitor:
        until(path, 1, monitor)
        plant.write_rows("Forgetful", frame[10:30])
        until(path, 20, monitor)
    plant.write_rows("Forgetful", frame[30:40])
    with watching(plant, model, path, "Forgetful") as monitor:
        until(path, 21, monitor)
        plant.write_rows("Forgetful", frame[40:59])
        until(path, 40, monitor)
    holds(path, frame.ffill().iloc[np.r_[9:30, 39:59]][: Store(path).status().rows])
    assert "from 2024-02-01 00:29:00 UTC to 2024-02-01 00:39:00 UTC are lacking" in caplog.text


def test_a_wrong_node_is_the_trouble(plant, model, path):
    plant.add("Other/level")
    with watching(plant, model, path, "Other") as monitor:
        until(
            path,
            lambda status: "none of the model's sensors, only level" in status.trouble,
            monitor,
        )
    with (
        pytest.raises(InputError, match="has no node Absent"),
        watching(plant, model, path, "Absent", patient=False) as monitor,
    ):
        monitor.run(once=True)


def test_the_command_goes_on_after_a_kill(plant, model, path, tmp_path):
    model.save(tmp_path / "model.gdn")
    plant.write_rows("Killed", ROWS[:100])
    command = [sys.executable, "-m", "gdn", "watch", tmp_path / "model.gdn", plant.url]
    command += ["--node", "Killed", "--store", path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as watch:
        try:
            until(path, 100)
            plant.write_rows("Killed", ROWS[100:150])
        finally:
            watch.kill()
    plant.write_rows("Killed", ROWS[150:])
    done = subprocess.run([*command, "--once"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    holds(path, read_table(plant.csv("Killed", tmp_path / "killed.csv")))
