"""How long before each failure a flag was raised."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.evaluation.metrics import Event, Truth, first_alarm
from gdn.tables.time_axis import parse_duration

Span: TypeAlias = pd.Timedelta | int


def parse_warning(warning: Any, index: pd.Index) -> Span:
    """A duration if `index` holds times, or else a number of rows."""
    timed = isinstance(index, pd.DatetimeIndex)
    if not (isinstance(warning, Real) or re.fullmatch(r"\s*[-+]?\d*\.?\d+\s*", str(warning))):
        duration = parse_duration(warning)
        if not timed:
            raise InputError(
                f"the warning {warning!r} is a duration, but the data has no times; "
                "give a number of rows"
            )
        return duration
    if timed:
        raise InputError(f"the warning {warning} has no unit; write one like 12h or 10d")
    if isinstance(warning, bool) or not (float(warning) >= 1 and float(warning).is_integer()):
        raise InputError(f"the warning must be a whole number of rows, 1 or more, not {warning}")
    return int(float(warning))


@dataclass(frozen=True)
class Windows:
    """The rows before each event in which a flag warns of it.

    A window reaches back no further than the failure before it, or the start of its run.
    """

    truth: Truth
    index: pd.Index
    watched: np.ndarray
    begins: np.ndarray  # each run's first row
    rows: list[slice]
    repairs: list[int]  # the row after the failure before, or 0

    @classmethod
    def before(
        cls, truth: Truth, index: pd.Index, watched: np.ndarray, starts: list[int], span: Span
    ) -> "Windows":
        begins, rows, repairs = np.union1d([0], starts).astype(int), [], [0]
        for event in truth.events:
            if isinstance(span, int):
                first = event.start - span
            else:
                first = first_within(index, _failure(event, index), span)
            begin = begins[begins.searchsorted(event.start, "right") - 1]
            rows.append(slice(min(max(first, int(begin), repairs[-1]), event.start), event.start))
            repairs.append(max(repairs[-1], event.stop))
        return cls(truth, index, watched, begins, rows, repairs[:-1])

    def excused(self) -> Truth:
        """The truth in which a row of a window is neither normal nor faulty."""
        normal = self.truth.normal.copy()
        for rows in self.rows:
            normal[rows] = False
        return replace(self.truth, normal=normal)

    def warnings(self, flag: np.ndarray) -> list[int | None]:
        """Each window's first flagged row, but for flags left over from an earlier fault."""
        clear = np.union1d(np.flatnonzero(self.watched & ~flag), [*self.begins, len(flag)])
        cleared = clear[clear.searchsorted(np.array(self.repairs, int) - 1)]
        return [
            first_alarm(Event(max(rows.start, int(row)), rows.stop), flag)
            for rows, row in zip(self.rows, cleared, strict=True)
        ]

    def lead_times(self, flag: np.ndarray) -> pd.Series:
        """From each event's first warning to its start; blank where there was none."""
        timed, leads = isinstance(self.index, pd.DatetimeIndex), list[Any]()
        for event, row in zip(self.truth.events, self.warnings(flag), strict=True):
            if row is None:
                leads.append(None)
            else:
                leads.append(
                    _failure(event, self.index) - self.index[row] if timed else event.start - row
                )
        return pd.Series(leads, dtype="m8[us]" if timed else float)

    def cut_short(self, flag: np.ndarray) -> int:
        """How many warnings were already up when their window opened."""
        return sum(
            row == rows.start and row not in self.begins and bool(flag[rows.start - 1])
            for rows, row in zip(self.rows, self.warnings(flag), strict=True)
        )


def first_within(index: pd.Index, time: pd.Timestamp, span: pd.Timedelta) -> int:
    """The first row that is no more than `span` before `time`."""
    return 0 if time - index[0] <= span else int(index.slice_indexer(time - span).start)


def _failure(event: Event, index: pd.Index) -> Any:
    return index[event.start] if event.logged is None else event.logged[0]
