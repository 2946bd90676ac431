"""Readings as they arrive, to the rows that `read_table` would make of them all at once.

A feed at the model's step keeps its own times. A faster one, or one whose sensors report at
different moments, goes onto a grid, where each row takes the last readings up to its time.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gdn.live import holding
from gdn.live.screening import NEVER, fresh_cells, strays
from gdn.live.store.coding import Sensors
from gdn.storage.archive import pack, unpacking
from gdn.tables.time_axis import JITTER

RECENT_INTERVALS = 16  # the feed is faster than the model once half of these are short
NO_STEP = 60_000_000  # bounds holds and lateness where the model has no step


@dataclass(frozen=True)
class Rows:
    """Finished rows, and what was turned away on the way to them."""

    labels: np.ndarray
    values: np.ndarray
    stale: np.ndarray  # the times of late and repeated readings
    strays: int = 0


class Aligner:
    """Times are integers: microseconds, or row numbers with a `step` of 1 if not `timed`."""

    def __init__(
        self,
        sensors: int,
        step: int | None,
        hold: int | None,
        timed: bool,
        saved: bytes | None = None,
    ) -> None:
        self._step, self._hold, self._timed = step, hold, timed
        self._state = holding.begin(sensors, holding.usual(step or NO_STEP, hold)) | {
            "stamps": np.full(sensors, NEVER),  # of each sensor's last reading
            "newest": np.array(NEVER),
            "last_label": np.array(NEVER),
            "short": np.empty(0, bool),
            "grid_from": np.array(-NEVER),
            "sparse": np.array(False),
            # The row that may yet get more readings, if there is one.
            "times": np.empty(0, np.int64),
            "values": np.empty((0, sensors)),
            "named": np.empty((0, sensors), bool),
        }
        if saved is not None:
            with unpacking("feed state", saved, "the store's feed state") as (_, _, arrays):
                self._state = arrays
            if hold is not None:
                self._state["holds"] = np.full(sensors, hold)

    def state(self) -> bytes:
        return pack("feed state", {}, self._state)

    @property
    def newest(self) -> int | None:
        """The time of the latest reading."""
        return None if self._state["newest"] == NEVER else int(self._state["newest"])

    @property
    def unfinished(self) -> float | None:
        """Seconds from the latest reading to the time of the row that waits; None if none does."""
        times = self._state["times"]
        return float(self._labels(times)[0] - times[0]) / 1e6 if len(times) else None

    @property
    def nothing(self) -> Rows:
        """No rows."""
        return Rows(self._state["times"][:0], self._state["values"][:0], self._state["times"][:0])

    @property
    def is_whole(self) -> bool:
        """Whether the row that waits has every sensor."""
        return bool(self._state["named"].all())

    def push(self, times: np.ndarray, values: np.ndarray, named: np.ndarray) -> Rows:
        """Take readings in their order of arrival. `named` is False where a sensor is absent."""
        state, step = self._state, self._step or NO_STEP
        stray = strays(times, int(state["newest"]), step) if self._timed else times < 0
        if stray.any():
            times, values, named = times[~stray], values[~stray], named[~stray]
        if not len(times):
            return Rows(times, values, times, len(stray))
        state["sparse"] = state["sparse"] | ~named.all()
        named, state["stamps"] = fresh_cells(
            times, named, state["stamps"], holding.usual(step, None)
        )
        news = named.any(axis=1)
        stale = times[~news]
        if not news.any():
            return Rows(times[:0], values[:0], stale, int(stray.sum()))
        if not named.all():
            times, values, named = times[news], np.where(named, values, np.nan)[news], named[news]
        times = np.maximum.accumulate(np.maximum(times, state["newest"]))
        self._watch_rate(times)
        missed = times[self._labels(times) <= state["last_label"]]
        self._gather(times, values, named)
        rows = self._release(len(state["times"]) - (not self._last_is_finished()))
        return Rows(*rows, np.append(stale, missed), int(stray.sum()))

    def flush(self) -> Rows:
        """Finish the row that waits with what it has."""
        return Rows(*self._release(len(self._state["times"])), np.empty(0, np.int64))

    def recode(self, old: Sensors, new: Sensors) -> None:
        """Go on with another model's sensors."""
        state, places = self._state, old.keys.get_indexer(new.keys)
        for key in ("held", "values"):
            values = np.atleast_2d(state[key])
            recoded = new.encode(old.decode(values, pd.RangeIndex(len(values))))
            state[key] = recoded.reshape(*state[key].shape[:-1], len(places))
        fresh = Aligner(len(places), self._step, self._hold, self._timed)._state
        for key in ("stamps", "held_at", "holds", "slow"):
            state[key] = np.where(places >= 0, state[key][places], fresh[key])
        state["named"] = state["named"][:, places] & (places >= 0)
        if not new.keys.equals(old.keys):
            state |= {key: fresh[key] for key in ("probe", "probe_labels")}

    def _watch_rate(self, times: np.ndarray) -> None:
        state = self._state
        moments = np.unique(np.append(state["newest"], times))
        moments, state["newest"] = moments[moments != NEVER], np.array(times[-1])
        if self._step is None or state["grid_from"] != -NEVER:
            return
        known = len(state["short"])
        short = np.append(state["short"], np.diff(moments) < (1 - JITTER) * self._step)
        state["short"] = short[-RECENT_INTERVALS:].copy()
        if short[known:].any():
            share = pd.Series(short).rolling(RECENT_INTERVALS, min_periods=1).mean().to_numpy()
            for at in np.flatnonzero((short & (share >= 0.5))[known:])[:1]:
                state["grid_from"] = np.array(moments[at + 1 if known + at else 0])

    def _labels(self, times: np.ndarray) -> np.ndarray:
        if self._step is None:
            return times
        ticks = -(-times // self._step) * self._step
        return np.where(times >= self._state["grid_from"], ticks, times)

    def _gather(self, times: np.ndarray, values: np.ndarray, named: np.ndarray) -> None:
        """Add readings to the waiting rows, one row for each label."""
        state = self._state
        if len(state["times"]):
            times = np.append(state["times"], times)
            values, named = np.vstack([state["values"], values]), np.vstack([state["named"], named])
        labels = self._labels(times)
        starts = np.flatnonzero(np.diff(labels, prepend=NEVER))
        if len(starts) < len(labels):
            values = pd.DataFrame(values).groupby(labels).last().to_numpy()
            times, named = np.maximum.reduceat(times, starts), np.logical_or.reduceat(named, starts)
        state["times"], state["values"], state["named"] = times, values, named

    def _last_is_finished(self) -> bool:
        state, last = self._state, self._state["times"][-1:]
        if not self._timed:
            return True
        # The very first reading cannot tell whether it lies on the feed's own clock.
        undecided = self._step is not None and not len(state["short"]) and last[0] % self._step
        return bool(state["named"][-1].all() and self._labels(last) == last and not undecided)

    def _release(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        state = self._state
        times, values, named = (state[key][:count] for key in ("times", "values", "named"))
        for key in ("times", "values", "named"):
            state[key] = state[key][count:].copy()
        labels = self._labels(times)
        if not count:
            return labels, values
        if self._timed and self._step is not None:
            holding.learn(state, labels, values, self._step, self._hold)
            if state["sparse"] and labels[-1] >= state["grid_from"]:
                labels, values, named = self._with_quiet_rows(labels, values, named, self._step)
        values = holding.carry(state, labels, values, named)
        first = labels.searchsorted(state["last_label"], "right")
        state["last_label"] = np.array(max(labels[-1], state["last_label"]))
        return labels[first:], values[first:]

    def _with_quiet_rows(
        self, labels: np.ndarray, values: np.ndarray, named: np.ndarray, step: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add the grid's rows between readings, unless most sensors' holds have run out."""
        state = self._state
        before = np.append(state["last_label"], labels[:-1])
        pauses = labels - before
        bridged = (pauses <= np.median(state["holds"])) & (before >= state["grid_from"])
        counts = np.where(bridged, np.maximum(pauses // step, 1), 1)
        own = np.cumsum(counts) - 1
        ticks = np.repeat(labels - own * step, counts) + np.arange(counts.sum()) * step
        spread = np.full((len(ticks), values.shape[1]), np.nan)
        given = np.zeros(spread.shape, bool)
        spread[own], given[own] = values, named
        return ticks, spread, given
