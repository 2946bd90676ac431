"""Keeping time for each sensor of a feed, to tell how far all of them have reported."""

from dataclasses import dataclass

import numpy as np

from gdn.tables.aligning.readings import NEVER, Readings
from gdn.tables.time_axis import JITTER

RECENT_ROUNDS = 4  # a sensor counts as alive if heard within so many readings for each sensor
OFF_STEPS = 2  # a clock that stays further from the others is wrong


@dataclass
class Clocks:
    """Each array has an entry for each sensor."""

    stamps: np.ndarray  # [3, sensors]: its last three times, the latest first
    lag: np.ndarray  # the most that its readings have come after those of the others
    unheard: np.ndarray  # readings of others since its last
    off_since: np.ndarray  # the feed's time since when its clock has been off, or NEVER
    first: int = NEVER

    @classmethod
    def empty(cls, sensors: int) -> "Clocks":
        zeros, never = np.zeros(sensors, np.int64), np.full(sensors, NEVER)
        return cls(np.full((3, sensors), NEVER), zeros, zeros.copy(), never)

    def hear(self, readings: Readings, released: int, wait: int) -> None:
        """Take readings in time order."""
        self.first = int(readings.times[0]) if self.first == NEVER else self.first
        self.unheard += len(readings)
        if readings.sensors is None:
            latest = readings.times[::-1][:3, None].repeat(self.stamps.shape[1], axis=1)
            self.stamps, self.unheard = np.vstack([latest, self.stamps])[:3], 0 * self.unheard
            return
        for sensor, (times, _) in readings.tracks().items():
            if len(times := times[times > self.stamps[0, sensor]]):
                self.stamps[:, sensor] = np.append(times[::-1][:3], self.stamps[:, sensor])[:3]
                self.lag[sensor] = np.clip(released + 1 - times[0], self.lag[sensor], wait)
                self.unheard[sensor] = 0

    def forget_after(self, time: int) -> None:
        self.stamps = np.where(self.stamps[0] > time, NEVER, self.stamps)
        self.first = min(self.first, time)

    def now(self, wait: int) -> int:
        """The feed's time: its latest reading, but for those far ahead of most steady sensors."""
        latest = self.stamps[0]
        alive = self._steady & (latest != NEVER) & (self.unheard <= RECENT_ROUNDS * len(latest))
        if alive.any():
            latest = latest[latest <= np.quantile(latest[alive], 0.5, method="lower") + wait]
        return int(latest.max())

    def frontier(self, now: int, step: int, wait: int) -> int:
        """The time up to which every sensor that is worth waiting for has reported."""
        latest, before, _ = self.stamps
        pause = np.where(before == NEVER, 0, latest - before)
        due = np.where(latest == NEVER, self.first - 1, latest + np.maximum(pause - step // 2, 0))
        # Nothing tells when a sensor that reports on change is due.
        due = np.where(self._steady, due, np.maximum(latest, now - 1 - 2 * self.lag))
        return int(due[due >= now - wait].min(initial=now))

    def wrong(self, step: int, wait: int) -> dict[int, int]:
        """The sensors whose clocks have been off for a while, and by how much."""
        latest = self.stamps[0]
        known = latest != NEVER
        if not (known & self._steady).any():
            return {}
        usual = int(np.quantile(latest[known & self._steady], 0.5, method="lower"))
        off = known & (np.abs(latest - usual) > OFF_STEPS * step)
        began = (self.unheard == 0) & (self.off_since == NEVER)
        self.off_since = np.where(off, np.where(began, usual, self.off_since), NEVER)
        named = (self.unheard == 0) & (self.off_since != NEVER) & (usual - self.off_since > wait)
        return {int(sensor): int(latest[sensor] - usual) for sensor in np.flatnonzero(named)}

    @property
    def _steady(self) -> np.ndarray:
        latest, before, third = self.stamps
        return (third == NEVER) | (
            np.abs(latest - 2 * before + third) <= JITTER * (latest - before)
        )
