"""The one interface that pages read."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Literal

import pandas as pd

from gdn import Detector
from gdn.app.sources.memo import Memo
from gdn.app.sources.sums import Sums

Part = Literal["readings", "expected", "expected_low", "expected_high", "sensor_scores"]
Names = Sequence[Hashable] | None
MEMO_SIZE = 48


class Source(ABC):
    """A detector, and its results and readings for any range.

    `start` and `end` are inclusive times or row numbers, and tables have a `Result`'s form.
    """

    name: str
    notes: Sequence[str] = ()

    @property
    @abstractmethod
    def memo(self) -> Memo:
        """Where pages keep what they have worked out."""

    @property
    @abstractmethod
    def sums(self) -> Sums:
        """The mean attention of any period."""

    @property
    @abstractmethod
    def detector(self) -> Detector: ...

    @property
    def revision(self) -> Hashable:
        """Changes whenever the rows or incidents do."""
        return None

    @abstractmethod
    def span(self) -> tuple[Any, Any] | None:
        """The first and last labels, or None if there are no rows."""

    @abstractmethod
    def incidents(self) -> pd.DataFrame: ...

    @abstractmethod
    def scores(self, start: Any, end: Any) -> pd.DataFrame: ...

    @abstractmethod
    def table(self, part: Part, start: Any, end: Any, sensors: Names = None) -> pd.DataFrame:
        """Numbers, with a column for each of `sensors` or for all."""

    @abstractmethod
    def rows_as_read(self, start: Any, end: Any) -> pd.DataFrame:
        """The readings as a detector takes them, with states as words."""

    def peaks(self, start: Any, end: Any) -> pd.DataFrame:
        """The sensor scores, which over a long range may be thinned to their extremes."""
        return self.table("sensor_scores", start, end)

    @abstractmethod
    def suspicion(self, start: Any, end: Any) -> pd.Series:
        """How suspect each sensor is in a period, as `Result.rank_sensors` gives it."""

    def pieces(self, start: Any = None) -> Iterator[tuple[Any, Any]]:
        """The rows from `start` on, as ranges that fit in memory."""
        if span := self.span():
            yield span[0] if start is None else start, span[1]

    def rows(self, count: float) -> Any:
        """The distance between labels that is `count` rows in the model's history."""
        span = self.span()
        if span is None or not isinstance(span[0], pd.Timestamp):
            return round(count)
        return round(count) * (self.detector.step_ or (span[1] - span[0]) / 1000)
