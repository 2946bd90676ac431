"""Steps and durations."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd

from gdn.errors import InputError

SECOND = 10**6  # times are counted in microseconds
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
GAP_STEPS = 10  # a longer pause starts a new window
JITTER = 0.25  # an interval within this share of the step counts as one step

_SPELLINGS = {
    1: "us µs microsecond microseconds",
    10**3: "ms millisecond milliseconds",
    10**6: "s sec secs second seconds",
    60 * 10**6: "m min mins minute minutes",
    3600 * 10**6: "h hr hrs hour hours",
    86400 * 10**6: "d day days",
    7 * 86400 * 10**6: "w week weeks",
    30 * 86400 * 10**6: "mo month months",
    365 * 86400 * 10**6: "y yr year years",
}
_MICROSECONDS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-zµ]+)\s*"
_SHOWN = ("d", "h", "min", "s", "ms", "µs")
_ROUND_STEPS = np.array(
    [size * 10**power for power in range(6) for size in (1, 2, 5)]
    + [size * _MICROSECONDS[unit] for unit in ("s", "min") for size in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [size * _MICROSECONDS["h"] for size in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)


def microseconds(index: pd.Index) -> np.ndarray:
    """The times of a datetime index as integers; UTC if it has a time zone."""
    return (index if index.unit == "us" else index.as_unit("us")).asi8


def from_microseconds(ticks: np.ndarray, zone: object = None) -> pd.DatetimeIndex:
    """The inverse of `microseconds`."""
    index = pd.DatetimeIndex(np.asarray(ticks, np.int64).view("M8[us]"))
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def infer_step(index: pd.Index) -> pd.Timedelta | None:
    """The usual time between rows, through jitter and gaps; None without two different times."""
    if not isinstance(index, pd.DatetimeIndex):
        return None
    intervals = np.abs(np.diff(microseconds(index.dropna())))
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return None
    step = int(np.quantile(intervals, 0.5, method="lower"))
    if np.mean(intervals == step) <= 0.5 and len(intervals) > 2:
        # Jitter cancels in the mean, and a logger is most likely set to a round step.
        usual = intervals[np.abs(intervals - step) <= 0.6 * step]
        doubt = max(0.02 * step, 2 * usual.std() / np.sqrt(len(usual)))
        nearest = _nearest_round(usual.mean())
        if abs(nearest - usual.mean()) <= doubt:
            step = nearest
    return pd.Timedelta(step, "us")


def round_step(step: pd.Timedelta) -> pd.Timedelta:
    """The nearest step that a person would choose, such as 5 s or 15 min."""
    return pd.Timedelta(_nearest_round(step / pd.Timedelta(1, "us")), "us")


def regularity(index: pd.Index) -> float:
    """The share of the intervals in `index` that are about one step long."""
    step = infer_step(index)
    if step is None:
        return 0.0
    steps = np.diff(microseconds(index)) / (step / pd.Timedelta(1, "us"))
    return float(np.mean(np.abs(steps - 1) <= JITTER))


def parse_duration(text: str | timedelta | np.timedelta64) -> pd.Timedelta:
    """A positive duration from words such as "30d", "1w", "5min" or "1h 30min"."""
    if unclear := re.search(r"([\d.]+)\s*M(?![A-Za-z])", str(text)):
        raise InputError(
            f"{text!r} is ambiguous; write {unclear[1]}min for minutes or {unclear[1]}mo for months"
        )
    try:
        if isinstance(text, timedelta | np.timedelta64):
            duration = pd.Timedelta(text)
        elif re.fullmatch(f"(?:{_PART})+", words := str(text).strip().lower()):
            parts = re.findall(_PART, words)
            total = sum(float(count) * _MICROSECONDS[unit] for count, unit in parts)
            duration = pd.Timedelta(round(total), "us")
        else:
            duration = pd.NaT
    except (KeyError, ValueError, OverflowError):
        duration = pd.NaT
    if not duration > pd.Timedelta(0):
        raise InputError(f"{text!r} is not a duration; write one like 10s, 5min, 12h, 30d or 1w")
    return duration


def describe_duration(duration: pd.Timedelta) -> str:
    """A duration in one unit, such as "5 min", "90 s" or "2.5 d"."""
    total = duration / pd.Timedelta(1, "us")
    for unit in _SHOWN:
        count = total / _MICROSECONDS[unit]
        if abs(count) >= 2 or abs(count) == 1:
            return f"{round(count, 1):g} {unit}"
    return "0 s"


def describe_span(start: pd.Timestamp, end: pd.Timestamp, step: pd.Timedelta | None) -> str:
    """Such as "2024-10-21 00:00 to 2024-11-02 11:00 UTC, every 1 h"."""
    first, last = (time.isoformat(" ", "seconds")[:19].removesuffix(":00") for time in (start, end))
    zone = f" {end.tz}" if end.tz else ""
    return f"{first} to {last}{zone}" + (f", every {describe_duration(step)}" if step else "")


def _nearest_round(step: float) -> int:
    return int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / step)).argmin()])
