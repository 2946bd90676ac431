"""The hour that local clocks pass twice.

With a time zone, its second pass is the next hour in UTC. Without one, it is squeezed into the
hour's last second, so that no row is lost and no other time moves.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from gdn.tables.aligning.readings import NEVER, Readings
from gdn.tables.time_axis import HOUR, SECOND

_CHANGE_MONTHS = (2, 3, 4, 9, 10, 11)  # a northern or a southern autumn
_SQUEEZE = 3601
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def squeezed(times: np.ndarray) -> np.ndarray:
    return times - times % HOUR + HOUR - SECOND + 1 + times % HOUR // _SQUEEZE


def unsqueezed_pauses(before: int, times: np.ndarray, step: int) -> np.ndarray:
    """The time from each to the one before, as it was before any was squeezed."""
    pauses = np.diff(times, prepend=before)
    if step >= SECOND and len(last := np.flatnonzero(times % HOUR > HOUR - SECOND)):
        inside = [hour_repeats(int(time // HOUR * HOUR), None) for time in times[last]]
        pauses[last] = np.where(inside, np.maximum(pauses[last], step), pauses[last])
        after = last[np.array(inside) & (last + 1 < len(times))] + 1
        pauses[after] = np.maximum(pauses[after], step)
    if step >= SECOND and before % HOUR > HOUR - SECOND and before != NEVER:
        pauses[0] = max(pauses[0], step * hour_repeats(before // HOUR * HOUR, None))
    return pauses


@lru_cache(maxsize=1024)
def hour_repeats(start: int, zone: str | None) -> bool:
    """Whether clocks go back at the end of this hour; without a zone, whether they may."""
    if not 0 < start < 2**57:
        return False
    first = _EPOCH + timedelta(microseconds=start)
    later = first + timedelta(hours=1)
    if zone is None:  # from Saturday 23:00 to Sunday 04:00
        return later.weekday() == 6 and later.hour <= 4 and later.month in _CHANGE_MONTHS
    return first.astimezone(ZoneInfo(zone)).time() == later.astimezone(ZoneInfo(zone)).time()


@dataclass
class Passes:
    """Tells the second pass by a sensor's time falling back within such an hour."""

    arrived: np.ndarray  # the time of each sensor's latest arrival, and last that of a whole row
    opening: np.ndarray = field(default_factory=lambda: np.empty(0))  # the hour's first whole row

    def corrected(self, readings: Readings, zone: str | None, step: int) -> Readings:
        """`readings` in their order of arrival, with those of a second pass moved."""
        times, whole = readings.times, readings.sensors is None
        sensors = np.full(len(times), -1) if readings.sensors is None else readings.sensors
        offset = ZoneInfo(zone or "UTC").utcoffset(datetime(2020, 1, 1)) or timedelta()
        hours = times - (times + offset.seconds * SECOND) % HOUR  # some zones are half an hour off
        twice = [hour for hour in np.unique(hours).tolist() if hour_repeats(hour, zone)]
        if twice:
            times, order = times.copy(), np.argsort(sensors, kind="stable")
            same = np.append(False, np.diff(sensors[order]) == 0)
            earlier = np.empty(len(times), int)
            earlier[order] = np.where(same, np.roll(order, 1), -1)
            for at in np.flatnonzero(np.isin(hours, twice)).tolist():
                before = self.arrived[sensors[at]] if earlier[at] < 0 else times[earlier[at]]
                second = times[at] + HOUR if zone else squeezed(times[at])
                begins, ends = (HOUR, 2 * HOUR) if zone else (HOUR - SECOND + 1, HOUR)
                then, now = before - hours[at], times[at] - hours[at]
                fell = 0 <= then < HOUR and then - now >= max(HOUR / 2 - step, not whole)
                if whole and then < 0:
                    self.opening = readings.values[at].copy()
                elif whole and np.array_equal(self.opening, readings.values[at], equal_nan=True):
                    continue  # the same rows, sent again
                if now < begins and (fell or begins <= then < ends):
                    times[at] = second
        self.arrived[sensors] = times
        return Readings(times, readings.values, readings.sensors)
