"""A table that was scored in memory."""

import copy
import warnings
from itertools import islice
from typing import Any

import pandas as pd

from gdn import Detector
from gdn.app import sensitivity
from gdn.app.sources.base import MEMO_SIZE, Names, Part, Source
from gdn.app.sources.memo import Memo
from gdn.app.sources.sums import Sums
from gdn.app.sources.turns import TURNS
from gdn.result import Result
from gdn.tables.periods import locate_period

MANY_ROWS = 200_000


class FileSource(Source):
    """A `Result`, or a model alone. `data` is the table as read, and `history` the training one."""

    _original: "FileSource | None" = None  # its sums hold it only weakly

    def __init__(
        self,
        name: str,
        detector: Detector,
        result: Result | None = None,
        data: pd.DataFrame | None = None,
        history: pd.DataFrame | None = None,
    ) -> None:
        self.name, self._memo = name, Memo(MEMO_SIZE)
        self._detector, self._sensitivities = detector, Memo(6)
        self.result, self.data, self.history = result, data, history
        self.notes = result.notes if result else ()
        self._sums = Sums(self, detector)
        self.sums.warm()

    @property
    def memo(self) -> Memo:
        return self._memo

    @property
    def sums(self) -> Sums:
        return self._sums

    @property
    def detector(self) -> Detector:
        return self._detector

    def with_sensitivity(self, false_alarm_every: str) -> "FileSource":
        """The same scores, with the alarms of another false-alarm budget."""

        @TURNS.page()  # a control's callback asks for this before its page begins
        def judged() -> FileSource:
            result = self._scored.with_sensitivity(false_alarm_every=false_alarm_every)
            detector = copy.copy(self._detector).set_params(false_alarm_every=false_alarm_every)
            other = copy.copy(self)  # with the same sums, as the sensitivity changes no attention
            other._original, other._detector, other.result = self, detector, result
            other._memo = Memo(MEMO_SIZE)
            return other

        return self._sensitivities.get(false_alarm_every, judged)

    def span(self) -> tuple[Any, Any] | None:
        if self.result is None or not len(index := self.result.readings.index):
            return None
        first, last = index[[0, -1]].tolist()
        return first, last

    def incidents(self) -> pd.DataFrame:
        return self._scored.incidents

    def scores(self, start: Any, end: Any) -> pd.DataFrame:
        return self._scored.scores.iloc[self._positions(start, end)]

    def table(self, part: Part, start: Any, end: Any, sensors: Names = None) -> pd.DataFrame:
        return self._scored.part(part, sensors, self._positions(start, end))

    def rows_as_read(self, start: Any, end: Any) -> pd.DataFrame:
        data = self._scored.readings if self.data is None else self.data
        return data.iloc[self._positions(start, end)]

    def suspicion(self, start: Any, end: Any) -> pd.Series:
        return self._scored.rank_sensors(start, end)

    @property
    def _scored(self) -> Result:
        if self.result is None:
            raise LookupError("this source has a model but no rows")
        return self.result

    def _positions(self, start: Any, end: Any) -> slice:
        return locate_period(self._scored.readings.index, start, end)


def score_table(
    name: str, detector: Detector, data: pd.DataFrame, history: pd.DataFrame | None = None
) -> FileSource:
    """Score `data`. The pages show the result's notes, so they are not also warnings."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        source = FileSource(name, detector, detector.detect(data), data, history)
    if len(data) > MANY_ROWS:  # the keenest budget has most incidents, and would be slow to choose
        for budget in islice(sensitivity.usual(detector.step_, len(data)).values(), 1):
            source.with_sensitivity(budget)
    return source
