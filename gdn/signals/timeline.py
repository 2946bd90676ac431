"""A table's index as the scoring path needs it: windows, periods and budgets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.signals.rows import Rows
from gdn.tables.periods import locate_period
from gdn.tables.time_axis import (
    GAP_STEPS,
    describe_duration,
    infer_step,
    microseconds,
    parse_duration,
)

Periods = Iterable[tuple[Any, Any]]
RATE_SLACK = 1.5  # a step within this factor of the model's is the same step
RATE_ROWS = 20  # fewer may lie among gaps
_DAY, _THURSDAY = 86_400_000_000, 3  # in microseconds; the weekday of 1 January 1970


@dataclass
class Clock:
    """The time of the last row in microseconds, and whether the plant was off then."""

    last_time: int | None = None
    was_off: bool = True
    first_times: np.ndarray | None = None  # until there are enough to tell the rate


@dataclass(frozen=True)
class Timeline:
    """The history's time between rows, if it had times, and the time zone of its calendar."""

    step: pd.Timedelta | None
    zone: str | None = None
    gap_steps: float = GAP_STEPS

    @classmethod
    def fit(cls, index: pd.Index) -> "Timeline":
        zone = getattr(index, "tz", None)
        name = getattr(zone, "key", None) or (zone and index[0].strftime("%z"))
        if name and name[0] in "+-":
            name = f"{name[:3]}:{name[3:5]}"
        return cls(infer_step(index), name)

    def running(
        self,
        clock: Clock,
        values: np.ndarray,
        index: pd.Index,
        off: np.ndarray,
        begins: Sequence[int] = (),
    ) -> Rows:
        """The rows that are not `off`. A window starts at `begins`, and after a gap or a stop."""
        restart, weekday = np.empty(len(index), bool), np.full(len(index), np.nan)
        if not len(index):
            return Rows(values, restart, restart, weekday)
        restart[0], restart[1:] = clock.was_off, off[:-1]
        restart[list(begins)] = True
        clock.was_off = bool(off[-1])
        follows = np.ones(len(index), bool)
        if isinstance(index, pd.DatetimeIndex):
            if index.hasnans:
                raise InputError(f"row {int(index.isna().argmax())} has no time")
            times = microseconds(index)
            before = times[0] if clock.last_time is None else clock.last_time
            pauses = times - np.concatenate([[before], times[:-1]])
            if pauses.min() < 0:
                raise InputError(
                    f"time runs backwards at {index[int((pauses < 0).argmax())]}; rows must come "
                    "oldest first (gdn.read_table sorts them)"
                )
            clock.last_time = int(times[-1])
            if self.step is not None:
                steps = pauses / (self.step.value / 1000)
                restart |= steps > self.gap_steps
                follows = steps < RATE_SLACK
            if index.tz is not None:
                times = microseconds(index.tz_convert(self.zone or index.tz).tz_localize(None))
            weekday = (times + _THURSDAY * _DAY) % (7 * _DAY) / _DAY
        rows = Rows(values, restart, follows, weekday)
        return rows[~off] if off.any() else rows


def run_starts(frame: pd.DataFrame) -> dict[int, str]:
    """Where each separate run begins among the rows, and its file; -1 if it is under way."""
    runs = frame.attrs.get("runs")
    if not runs or not len(frame) or frame.index.dtype.kind not in "iu":
        return {}
    labels, first, last = frame.index.to_numpy(), frame.index[0], frame.index[-1]
    places = ((label, name) for label, name in sorted(runs.items()) if label <= last)
    return {
        -1 if label < first else int(labels.searchsorted(label)): name for label, name in places
    }


def check_rate(index: pd.Index, step: pd.Timedelta | None, clock: Clock | None = None) -> None:
    """Refuse data at another rate than `step`, since lags would mean something else.

    With a `clock`, a stream's first rows count together, however they are cut.
    """
    if step is None or not isinstance(index, pd.DatetimeIndex):
        return
    if clock is not None and (clock.last_time is None or clock.first_times is not None):
        earlier = np.empty(0, int) if clock.first_times is None else clock.first_times
        times = np.append(earlier, microseconds(index[:10_000]))
        clock.first_times = times if len(times) < RATE_ROWS else None
        index = pd.DatetimeIndex(times.view("M8[us]"))
    found = infer_step(index[:10_000]) if len(index) >= RATE_ROWS else None
    if found is not None and not 1 / RATE_SLACK <= found / step <= RATE_SLACK:
        cure = "read_table(..., model_step=detector.step_) brings it there"
        raise InputError(
            f"the data has a row every {describe_duration(found)}, but the model's step is "
            f"{describe_duration(step)}; {cure if found < step else 'fit a model at this step'}"
        )


def within(index: pd.Index, periods: Periods | pd.DataFrame | None) -> np.ndarray:
    """True for the rows in any of these (start, end) periods."""
    inside = np.zeros(len(index), bool)
    if isinstance(periods, pd.DataFrame):
        periods = zip(periods["start"], periods["end"], strict=True)
    for period in periods or ():
        if isinstance(period, str) or np.shape(period) != (2,):
            raise InputError(f"expected periods as a list of (start, end), but found {period!r}")
        rows = locate_period(index, *period)
        if rows.start > rows.stop:
            raise InputError(f"the period {period[0]} to {period[1]} ends before it starts")
        inside[rows] = True
    return inside


def budget_rows(every: Any, step: pd.Timedelta | None) -> float:
    """A false-alarm budget, given as a duration or a number of rows, in rows."""
    if isinstance(every, Real) or re.fullmatch(r"\s*[-+]?[\d.]*\d\s*", str(every)):
        if not 1 <= float(every) < np.inf:
            raise InputError(f"false_alarm_every must be at least 1 row, not {every}")
        return float(every)
    duration = parse_duration(every)
    if step is None:
        raise InputError(
            f"false_alarm_every={every!r} is a duration, but the history had no times; "
            "give a number of rows"
        )
    return max(duration / step, 1.0)
