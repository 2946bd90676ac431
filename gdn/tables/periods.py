"""Periods as people give them, and the rows that they cover."""

import re
from datetime import date
from numbers import Real
from typing import Any

import pandas as pd

from gdn.errors import InputError


def locate_period(index: pd.Index, start: Any, end: Any) -> slice:
    """The positions from label `start` to label `end`, inclusive. None is an open end."""
    try:
        first, last = _label(index, start), _label(index, end)
        if isinstance(index, pd.DatetimeIndex):  # each end on its own, as their offsets may differ
            begin, stop = index.slice_locs(first, None)[0], index.slice_locs(None, last)[1]
        else:
            begin, stop = index.slice_locs(first, last)
    except (KeyError, TypeError, ValueError) as error:
        timed = isinstance(index, pd.DatetimeIndex)
        form = "times such as 2024-03-01 14:00" if timed else "labels of its rows"
        period = describe_period(start, end)
        raise InputError(f"the period {period} does not fit the data; give {form}") from error
    return slice(int(begin), int(stop))


def period_ends(
    start: Any, end: Any, zone: str | None
) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first instant of a period of times, and the first after it."""
    no_rows = pd.DatetimeIndex([], tz=zone)
    locate_period(no_rows, start, end)  # refuses what is not a time
    first, after = (None if label is None else pd.Timestamp(label) for label in (start, end))
    if after is not None:
        whole = isinstance(end, str) and after.tz is None  # such as the whole of a day
        after = (pd.Period(end).end_time if whole else after).floor("us") + pd.Timedelta(1, "us")
    first, after = (
        time.tz_localize(zone, summer, "shift_forward") if time and not time.tz else time
        for time, summer in ((first, True), (after, False))
    )
    return first, after


def describe_period(start: Any, end: Any) -> str:
    if start is None or end is None:
        return f"up to {end}" if start is None else f"from {start} on"
    return f"{start} to {end}"


def _label(index: pd.Index, value: Any) -> Any:
    if value is None:
        return None
    if not isinstance(index, pd.DatetimeIndex):
        if index.dtype.kind in "iuf" and isinstance(value, date):
            raise TypeError("a time for rows without times")
        return float(value) if index.dtype.kind in "iuf" else value
    if isinstance(value, Real) or (isinstance(value, str) and not re.match(r"\s*\d{4}-", value)):
        raise ValueError("only year-first dates cannot be misread")
    stamp = pd.Timestamp(value)
    if stamp.tz is not None:
        return stamp.tz_convert(index.tz) if index.tz else stamp.tz_localize(None)
    if isinstance(value, str):
        return value  # pandas takes "2024-03-01" as that whole day
    return stamp.tz_localize(index.tz, ambiguous=True, nonexistent="shift_forward")
