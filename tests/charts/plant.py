"""A small plant whose sensor names would be markup if anything read them as such."""

from functools import cache

import numpy as np
import pandas as pd

from gdn import Detector

IMAGE, MARKDOWN, TEX = "<img src=x>", "![](x)", "$x$ %{y}"
JAPANESE, KOREAN = "冷却水温度", "펌프 압력"
HOSTILE = (IMAGE, MARKDOWN, TEX, JAPANESE, KOREAN)
HISTORY_ROWS = 1500
FAULTS = {IMAGE: slice(200, 260), JAPANESE: slice(560, 600)}  # the second lasts to the end


@cache
def tables():
    """(history, recent), a row every 5 minutes. `recent` has the `FAULTS`, and their labels."""
    rng, rows = np.random.default_rng(0), HISTORY_ROWS + 600
    load = np.sin(np.arange(rows) / 23) + 0.5 * np.sin(np.arange(rows) / 7)
    columns = {
        name: 10 * (n + 1) + (n + 1) * load + rng.normal(0, 0.03, rows)
        for n, name in enumerate(HOSTILE)
    }
    columns["mode"] = pd.Categorical(["AUTO"] * rows, ["AUTO", "MANUAL"])
    times = pd.date_range("2024-03-01", periods=rows, freq="5min", tz="UTC", name="time")
    table = pd.DataFrame(columns, times).round(3).assign(label=0)
    history, recent = table.iloc[:HISTORY_ROWS], table.iloc[HISTORY_ROWS:].copy()
    for name, span in FAULTS.items():
        recent.loc[recent.index[span], name] += 20
        recent.loc[recent.index[span], "label"] = 1
    return history, recent


@cache
def detector():
    return Detector(epochs=2, heads=2, false_alarm_every="90d").fit(tables()[0])


@cache
def result():
    return detector().detect(tables()[1])


def incident_on(sensor):
    """The incident that overlaps the fault of this sensor."""
    middle = tables()[1].index[FAULTS[sensor]][20]
    incidents = result().incidents
    (row,) = incidents.index[(incidents["start"] <= middle) & (incidents["end"] >= middle)]
    return incidents.loc[row]
