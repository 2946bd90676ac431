"""A small simulated process with known noise, for tests of behaviour."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NOISE = 0.1  # of each sensor, against a signal of about 1


def process(rows, seed=0, sensors=8, start="2024-01-01", wiring=0):
    """Sensors s0, s1, ... that mix three slow hidden signals, one row a minute."""
    mix = np.random.default_rng(wiring).normal(size=(3, sensors))
    mix /= np.linalg.norm(mix, axis=0)
    random = np.random.default_rng([wiring, seed])
    hidden = lfilter(
        [np.sqrt(1 - 0.95**2)], [1, -0.95], random.normal(size=(rows + 100, 3)), axis=0
    )
    values = hidden[100:] @ mix + NOISE * random.normal(size=(rows, sensors)) + 10
    index = pd.date_range(start, periods=rows, freq="min", name="time")
    return pd.DataFrame(values, index, [f"s{number}" for number in range(sensors)])


def mixers(rows, seed=0, faults=0):
    """Mixers that follow source a or b as a valve selects; in a fault one takes the wrong one."""
    random = np.random.default_rng(seed)
    columns, truth = {}, np.zeros(rows, bool)
    for unit in range(2):
        a, b = lfilter([0.44], [1, -0.9], random.normal(size=(2, rows)))
        valve = np.cumsum(random.random(rows) < 0.01) % 2
        taken = valve.copy()
        for start in (np.arange(unit, faults, 2) + 1) * (rows // (faults + 1)):
            taken[start : start + 40] ^= 1
            truth[start : start + 40] = True
        mixer = np.where(taken, a, b) + 0.05 * random.normal(size=rows)
        columns |= {f"a{unit}": a, f"b{unit}": b, f"valve{unit}": valve, f"mixer{unit}": mixer}
    return pd.DataFrame(columns), truth


def turbine(rows, seed=0):
    """Power that follows the wind along a curve, with noise that grows with it."""
    random = np.random.default_rng(seed)
    east, north, air = lfilter([0.2], [1, -0.98], random.normal(size=(3, rows)))
    wind = 6 * np.hypot(east, north)
    power = 3000 / (1 + np.exp(9 - wind)) * random.normal(1, 0.04, rows) + random.normal(
        0, 10, rows
    )
    return pd.DataFrame({"wind": wind + random.normal(0, 0.1, rows), "power": power, "air": air})


def added(frame, sensor, start, end, amount):
    """A copy with `amount` added to a sensor in the rows from `start` to before `end`."""
    frame = frame.copy()
    frame.iloc[start:end, frame.columns.get_loc(sensor)] += amount
    return frame


def replaced(frame, sensor, start, end, value):
    frame = frame.copy()
    frame.iloc[start:end, frame.columns.get_loc(sensor)] = value
    return frame


def statuses(result):
    return result.scores["status"].astype(str).to_numpy()
