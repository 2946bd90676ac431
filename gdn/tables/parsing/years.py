"""Years for dates that are written without one.

Such dates are first read in the leap year 2000. The newest is taken to lie in the months before
the file was saved, so a logger's rows get their true year, and the same one on every reading.
"""

import calendar
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gdn.tables.dates import DAY, NAT, STAND_IN_YEAR

_NEW_YEAR = np.datetime64(f"{STAND_IN_YEAR}-01-01")
_DAYS, _LEAP_DAY = 366, 59
_AHEAD = 31  # days by which the newest date may follow the saving


@dataclass(frozen=True)
class Years:
    """A year's worth of dates, from the day `start` of `year`, counted from 0."""

    year: int
    start: int
    comes_round: bool = False  # whether the dates seen cover more than that
    ordinal: bool = False  # whether the dates were written as days of the year

    @classmethod
    def ending(cls, now: pd.Timestamp, ordinal: bool) -> "Years":
        """The year that a live feed's dates lie in."""
        end = now + pd.Timedelta(days=_AHEAD)
        return cls(end.year - 1, end.replace(year=STAND_IN_YEAR).day_of_year, False, ordinal)

    @classmethod
    def fitting(
        cls, days: np.ndarray, saved: pd.Timestamp, year: int | None, ordinal: bool
    ) -> "Years":
        """The years for `days` in file order; `year` is that of the oldest, if it is known."""
        numbers = _day_numbers(days[days != NAT])
        steps = (np.diff(numbers) + _DAYS // 2) % _DAYS - _DAYS // 2
        run = numbers[0] + np.append(0, steps.cumsum())
        oldest, span = int(run.min() % _DAYS), int(np.ptp(run))
        if year is None:
            today = saved.replace(year=STAND_IN_YEAR).day_of_year - 1
            year = saved.year + (today + min(1, _AHEAD - span) - oldest) // _DAYS
            seen = set(numbers.tolist())
            if not ordinal and (_LEAP_DAY in seen or {_LEAP_DAY - 1, _LEAP_DAY + 1} <= seen):
                while calendar.isleap(year + (oldest > _LEAP_DAY)) != (_LEAP_DAY in seen):
                    year -= 1
        start = oldest - max(0, min(_AHEAD, _DAYS - 1 - span))  # leaves room for a late row
        return cls(year, start, span >= _DAYS, ordinal)

    def placed(self, days: np.ndarray) -> np.ndarray:
        """Midnights in the stand-in year, in microseconds, moved to their own years."""
        dates = days.view("M8[us]").astype("M8[D]")
        later = self.year - STAND_IN_YEAR - (_day_numbers(days) - self.start) // _DAYS
        periods = dates.astype("M8[Y]" if self.ordinal else "M8[M]")
        own = periods + later * (1 if self.ordinal else 12)
        moved = own.astype("M8[D]") + (dates - periods)
        exists = moved.astype(own.dtype) == own
        return np.where(exists, moved.astype("M8[us]").view(np.int64), NAT)


def _day_numbers(days: np.ndarray) -> np.ndarray:
    return days // DAY - _NEW_YEAR.astype(np.int64)
