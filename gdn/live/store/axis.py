"""A store's times and row numbers, which it holds as integers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.tables.time_axis import from_microseconds, microseconds, parse_duration


def parse_span(text: str | None) -> pd.Timedelta | int | None:
    """A duration such as "90d", or a number of rows."""
    if text is None:
        return None
    return int(text) if text.isdecimal() and int(text) > 0 else parse_duration(text)


@dataclass(frozen=True)
class Axis:
    """What a feed's index is like. Its labels are stored as integers."""

    timed: bool = True
    zone: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, index: pd.Index) -> "Axis":
        if not isinstance(index, pd.DatetimeIndex):
            return cls(timed=False)
        return cls(True, index.tz and str(index.tz), index.name)

    @property
    def kind(self) -> str:
        if not self.timed:
            return "no times"
        return "times with a zone" if self.zone else "times without a zone"

    def index(self, labels: Sequence[int] | np.ndarray) -> pd.Index:
        numbers = np.array(labels, np.int64)
        if not self.timed:
            return pd.Index(numbers)
        return from_microseconds(numbers, self.zone).rename(self.name)

    def label(self, value: Any, *, last: bool = False) -> int:
        """The integer for a time or a row number. A time without a zone is in the feed's.

        Text must put the year first; with `last`, a date stands for the end of its day.
        """
        try:
            if not self.timed:
                return int(value)
            if isinstance(value, str) and not re.match(r"\s*\d{4}-", value):
                raise ValueError("only year-first dates cannot be misread")
            if last and isinstance(value, str) and ":" not in value:
                value = pd.Period(value).end_time.floor("us")
            time = pd.DatetimeIndex([pd.Timestamp(value)])
        except (TypeError, ValueError):
            form = "a time such as 2024-03-01 14:00" if self.timed else "a row number"
            raise InputError(f"{value!r} is not {form}") from None
        if time.tz is None or self.zone is None:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return int(microseconds(time)[0])
