"""Hourly rows of two pumps that take turns by the day, which a fixed stride would alias."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from gdn import Detector

A, B, DUTY, FLOW, HEAT = (
    f"SiteNorth.Area3.CompressorTrain{number}.{name}.PV"
    for number, name in (
        (14, "DischargeFlow"),
        (15, "DischargeFlow"),
        (14, "OnDuty"),
        (16, "DischargeFlow"),
        (14, "HallTemperature"),
    )
)
ROWS = 4800  # a hundred times the rota's cycle


@cache
def tables():
    """(history, recent). The flow reads too high in two stretches of `recent`."""
    random, hours = np.random.default_rng(0), np.arange(3000 + ROWS)
    a, b = lfilter([0.44], [1, -0.9], random.normal(size=(2, len(hours))))
    duty, noise = hours // 24 % 2, 0.05 * random.normal(size=(2, len(hours)))
    flow = np.where(duty, a, b) + noise[0]
    for start in (4010, 6050):
        flow[start : start + 14] += 4
    columns = {A: a, B: b, DUTY: duty, FLOW: flow, HEAT: np.sin(hours * np.pi / 12) + noise[1]}
    table = pd.DataFrame(columns, pd.date_range("2024-01-01", periods=len(a), freq="h", tz="UTC"))
    return table.iloc[:3000], table.iloc[3000:]


@cache
def detector():
    return Detector(heads=2, false_alarm_every="3650d").fit(tables()[0])


def mean_attention(start=None, end=None, **options):
    """By (source, target)."""
    table = detector().attention(tables()[1], start=start, end=end, **options)
    return table.groupby(["source", "target"])["attention"].mean()
