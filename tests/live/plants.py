"""A small plant for the monitor's tests, and ways to run a monitor and wait for it."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd

from gdn import Detector
from gdn.live import Store
from gdn.live.monitor import Monitor, Settings

PATIENCE = 90  # seconds; reached only when a test fails
FAULT = slice(100, 130)


def plant(rows, seed=1, start="2024-03-20", step="1min"):
    """Flow drives pressure and power; the fan's state drives the temperature."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(5, rows))
    flow = 50 + 8 * np.sin(np.arange(rows) / 9) + noise[0]
    fan = random.random(rows) < 0.5
    columns = {
        "flow": flow,
        "pressure": 0.1 * flow + 0.05 * noise[1],
        "power": 2 * flow + noise[2],
        "speed": 30 * flow + 15 * noise[3],
        "temperature": 20 - 2 * fan + 0.3 * noise[4],
    }
    index = pd.date_range(start, periods=rows, freq=step, name="time", unit="us")
    frame = pd.DataFrame(columns, index).round(3)
    return frame.assign(fan=pd.Categorical(np.where(fan, "ON", "OFF")))


def faulty(rows=300, fault=FAULT):
    frame = plant(rows)
    frame.iloc[fault, 1] += 2
    return frame


@cache
def _model(seed):
    detector = Detector(epochs=1, false_alarm_every=1_000_000, device="cpu")
    return detector.fit(plant(1500, 100 + seed, "2024-01-01")).to_bytes()


def detector(seed=0):
    return Detector.from_bytes(_model(seed), device="cpu")


def lines(frame):
    """The header and rows of a CSV file."""
    return frame.to_csv(lineterminator="\n").encode().splitlines(keepends=True)


def append(path, *parts):
    with path.open("ab") as file:
        file.write(b"".join(parts))


def once(source, store, model=None, **settings):
    """Run a monitor over what is there, and return it."""
    with Monitor(model or detector(), source, store, Settings(**settings)) as monitor:
        monitor.run(once=True)
    return monitor


def drain(monitor):
    while monitor.poll():
        pass


@contextmanager
def running(source, store, **settings):
    """A monitor on a thread; yields its store."""
    stop = threading.Event()
    with Monitor(detector(), source, store, Settings(**settings)) as monitor:
        thread = threading.Thread(target=monitor.run, kwargs={"stop": stop})
        thread.start()
        try:
            yield Store(store)
        finally:
            stop.set()
            thread.join()


@contextmanager
def process(*words, env=None, **options):
    """A gdn command in a process of its own, which is killed at the end of the block."""
    command = [sys.executable, "-m", "gdn", *map(str, words)]
    env = {**os.environ, "OMP_NUM_THREADS": "1", **(env or {})}
    with subprocess.Popen(command, env=env, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def assert_as_batch(path, frame):
    """The store holds what one `detect` gives for `frame`."""
    store, result = Store(path), detector().detect(frame)
    options = {"check_freq": False, "check_names": False, "atol": 1e-3, "rtol": 1e-3}
    pd.testing.assert_frame_equal(store.table(sensors=True), result.table(sensors=True), **options)
    incidents = store.incidents()[result.incidents.columns]
    pd.testing.assert_frame_equal(incidents, result.incidents, **options)
