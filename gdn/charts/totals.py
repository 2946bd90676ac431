"""How long a run spent in each status."""

import numpy as np
import pandas as pd

from gdn.charts.thinning import places
from gdn.phrases import counted
from gdn.scoring.alarms import NO_DATA, STATUSES
from gdn.tables.time_axis import GAP_STEPS, describe_duration


class Totals:
    """Time by status, where a pause between rows is time without data; or rows, without times."""

    def __init__(self, step: pd.Timedelta | None) -> None:
        self._step = None if step is None else step / pd.Timedelta(1, "us")
        self._amounts = np.zeros(len(STATUSES))
        self._last: int | None = None  # the last row's time

    def add(self, status: pd.Series) -> None:
        """Take the next rows."""
        lengths = np.ones(len(status))
        if self._step and isinstance(status.index, pd.DatetimeIndex):
            at, step = places(status.index), self._step
            pauses = np.diff(at, prepend=at[0] if self._last is None else self._last)
            lengths = np.where((pauses > 0) & (pauses <= GAP_STEPS * step), pauses, step)
            self._amounts[NO_DATA] += (pauses - lengths).clip(0).sum()
            self._last = at[-1]
        codes = pd.Categorical(status, STATUSES).codes
        self._amounts += np.bincount(codes, lengths, len(STATUSES))

    def share(self, *statuses: str) -> float:
        """Of the whole run."""
        return sum(self._amounts[STATUSES.index(name)] for name in statuses) / self._amounts.sum()

    def describe(self, status: str) -> tuple[str, str]:
        """Such as ("3.5 h", "1.2% of the run")."""
        amount, share = self._amounts[STATUSES.index(status)], self.share(status)
        percent = ("under 0.1%" if 0 < share < 0.001 else f"{share:.1%}") + " of the run"
        if not amount:
            return "None", percent
        if self._last is None:
            return counted(round(amount), "row"), percent
        return describe_duration(pd.Timedelta(amount, "us")), percent
