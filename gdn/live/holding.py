"""Carrying a sensor's last reading forward, for a bounded time."""

import numpy as np
import pandas as pd

from gdn.live.screening import NEVER
from gdn.storage.archive import Arrays
from gdn.tables import grid
from gdn.tables.parsing.dates import from_microseconds
from gdn.tables.time_axis import regularity

PROBE_ROWS = 2000  # the first rows of a feed settle how often each sensor reports
RATE_ROWS = 20  # enough to tell that a feed is too coarse for the model
RARE = 0.55  # a sensor in no more than this share of the rows has a rate of its own


def begin(sensors: int, hold: int) -> Arrays:
    """The state before any row."""
    return {
        "held": np.full(sensors, np.nan),
        "held_at": np.full(sensors, NEVER),
        "holds": np.full(sensors, hold),
        "slow": np.zeros(sensors, bool),
        "probe_labels": np.empty(0, np.int64),
        "probe": np.packbits(np.empty((0, sensors), bool), axis=1),
    }


def learn(
    state: Arrays, labels: np.ndarray, values: np.ndarray, step: int, hold: int | None
) -> None:
    """Find the slow sensors and their holds as `read_table` would, and refuse a coarse feed."""
    if "probe" not in state:
        return
    before, sensors = len(state["probe"]), values.shape[1]
    room = PROBE_ROWS - before
    labels = state["probe_labels"] = np.append(state["probe_labels"], labels[:room])
    state["probe"] = np.vstack([state["probe"], np.packbits(~np.isnan(values[:room]), axis=1)])
    present = np.unpackbits(state["probe"], axis=1, count=sensors).astype(bool)
    if len(labels) == PROBE_ROWS:
        del state["probe"], state["probe_labels"]
    index = from_microseconds(labels)
    if before < RATE_ROWS <= len(labels) and not state["sparse"] and regularity(index) >= 0.9:
        grid.is_finer(index, pd.Timedelta(step, "us"))
    rare = np.flatnonzero(present.mean(axis=0) <= RARE)
    state["slow"], state["holds"] = np.zeros(sensors, bool), np.full(sensors, usual(step, hold))
    if len(rare):
        blanks = pd.DataFrame(np.where(present[:, rare], 0.0, np.nan), index, rare.astype(str))
        state["slow"][[int(name) for name in grid.slow_sensors(blanks, {})]] = True
    for sensor in rare if hold is None else ():
        own = grid.hold_of(index[present[:, sensor]]) // pd.Timedelta(1, "us")
        state["holds"][sensor] = max(own, step)


def usual(step: int, hold: int | None) -> int:
    """The hold of a sensor that reports in every row."""
    return grid.HOLD_INTERVALS * step if hold is None else hold


def carry(state: Arrays, labels: np.ndarray, values: np.ndarray, named: np.ndarray) -> np.ndarray:
    """`values` with the cells filled that no message named, and the blanks of slow sensors."""
    given = named & ~(np.isnan(values) & state["slow"])
    if given.all():
        state["held"], state["held_at"] = values[-1].copy(), np.full(values.shape[1], labels[-1])
        return values
    source = np.maximum.accumulate(given * np.arange(1, len(labels) + 1)[:, None])
    held = np.take_along_axis(np.vstack([state["held"], values]), source, axis=0)
    held_at = np.where(source > 0, labels[source - 1], state["held_at"])
    state["held"], state["held_at"] = held[-1].copy(), held_at[-1].copy()
    return np.where(labels[:, None] - held_at <= state["holds"], held, np.nan)
