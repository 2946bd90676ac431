"""What a detector found in some rows."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.causes import BASELINE_ROWS
from gdn.explain.ranking import rank
from gdn.explain.trends import trends
from gdn.explain.trends_course import Course
from gdn.explain.verdicts import Ledger, Verdict, judge
from gdn.fitted import Model, Scores
from gdn.scoring.alarms import DRIFT, STATUSES
from gdn.tables.periods import locate_period

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_STATUS = pd.CategoricalDtype(STATUSES)
RANGE = 3  # standard deviations to each side of the expected value
_SIDES = {"expected_low": -1, "expected_high": 1}


class Result:
    """Scores, alarms and incidents, from `Detector.detect` or `Stream.update`.

    Each table has the index of the data, and is built when first used. `notes` says
    what was ignored or unfamiliar in the data.
    """

    def __init__(
        self,
        model: Model,
        before: Ledger,
        scores: Scores,
        verdict: Verdict,
        values: np.ndarray,
        source: pd.DataFrame,
        notes: list[str],
        files: dict[int, str],
        course_before: Course,
        muted: np.ndarray,
    ) -> None:
        self._course_before, self._muted = course_before, muted
        self.notes, self._values, self._source, self._files = notes, values, source, files
        self._index = source.index
        self._model, self._before, self._scores, self._verdict = model, before, scores, verdict
        self._shared: list[pd.DataFrame] = []

    @cached_property
    def readings(self) -> pd.DataFrame:
        """The sensors as they were scored: states as numbers, and placeholders as NaN."""
        return self._by_sensor(self._values)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """score, threshold, status and top_sensor for each row; and file, if each is a run."""
        names = self._model.columns.category
        columns = {
            "score": self._scores.score.copy(),
            "threshold": self._verdict.threshold,
            "status": pd.Categorical.from_codes(
                self._verdict.status.copy(), dtype=_STATUS, validate=False
            ),
            "top_sensor": pd.Categorical.from_codes(
                self._scores.top_sensor, dtype=names, validate=False
            ),
        }
        if self._files:
            columns["file"] = self._file_of(np.arange(len(self._index)))
        return pd.DataFrame(columns, self._index, copy=False)

    @cached_property
    def sensor_scores(self) -> pd.DataFrame:
        """Each sensor's part of the score; NaN where it has no reading."""
        return self._by_sensor(self._scores.trace.sensor_scores)

    @cached_property
    def expected(self) -> pd.DataFrame:
        """What each sensor should read, going by its neighbours, in its own units."""
        return self._by_sensor(self._scores.trace.expected)

    @cached_property
    def deviation(self) -> pd.DataFrame:
        """The standard deviation around `expected`."""
        return self._by_sensor(self._scores.deviation)

    @cached_property
    def frozen(self) -> pd.DataFrame:
        """Where a sensor counts as frozen."""
        return self._by_sensor(self._scores.trace.frozen)

    @cached_property
    def expected_low(self) -> pd.DataFrame:
        """The low end of the expected range, which depends on the operating point."""
        return self.part("expected_low")

    @cached_property
    def expected_high(self) -> pd.DataFrame:
        """The high end of the expected range."""
        return self.part("expected_high")

    @cached_property
    def incidents(self) -> pd.DataFrame:
        """A row for each incident, with its times, status, kind, sensors, summary and severity."""
        table = self._verdict.table(self._model, self._index)
        if self._files:
            starts = [incident.start - self._before.rows for incident in self._verdict.incidents]
            table["file"] = pd.Series(self._file_of(np.array(starts, int)), dtype="str")
        return table

    @property
    def has_incidents(self) -> bool:
        """Whether `incidents` has any row, without building it."""
        return bool(self._verdict.incidents)

    def part(
        self, name: str, sensors: Sequence[Hashable] | None = None, rows: slice = slice(None)
    ) -> pd.DataFrame:
        """Some of the table by sensor called `name`, without computing the rest of it."""
        if side := _SIDES.get(name):
            expected, deviation = (self.part(n, sensors, rows) for n in ("expected", "deviation"))
            return expected + side * RANGE * deviation
        table = getattr(self, name).iloc[rows]
        return table if sensors is None else table[list(sensors)]

    def arrays(self) -> dict[str, np.ndarray]:
        """The tables as they lie in memory, by row; statuses and top sensors as codes."""
        scores, trace, verdict = self._scores, self._scores.trace, self._verdict
        return {
            "score": scores.score,
            "threshold": verdict.threshold,
            "status": verdict.status,
            "top": scores.top_sensor,
            "sensor_scores": trace.sensor_scores.T,
            "expected": trace.expected.T,
            "deviation": scores.deviation.T,
            "frozen": trace.frozen.T,
        }

    def table(self, *, sensors: bool = False) -> pd.DataFrame:
        """`scores`, and with `sensors` also the columns ``score:NAME`` and ``expected:NAME``."""
        if not sensors:
            return self.scores
        parts = self.sensor_scores.add_prefix("score:"), self.expected.add_prefix("expected:")
        return pd.concat([self.scores, *parts], axis=1)

    def rank_sensors(self, start: Any = None, end: Any = None) -> pd.Series:
        """How suspect each sensor is from label `start` to `end` inclusive, most suspect first.

        A sensor is judged against its own scores just before `start`.
        """
        rows = locate_period(self._index, start, end)
        if rows.start >= rows.stop:
            raise InputError(f"there are no rows from {start} to {end}")
        trace = self._scores.trace
        before = trace[max(0, rows.start - BASELINE_ROWS) : rows.start]
        on_drift = rows.start > 0 and self._verdict.status[rows.start - 1] == DRIFT
        return rank(self._model, [trace[rows]], before, on_drift)

    def trends(self) -> pd.DataFrame:
        """A row for each sensor, worst first, with its lasting departure as of the last row.

        The columns are sensor, trend, departure, unit, percent, since, rate, tolerance, earliest,
        latest and summary. A stream's earlier rows count too; of several runs, only the last.
        """
        return trends(self._model, self._course, self._muted)

    def with_sensitivity(self, *, false_alarm_every: Any) -> "Result":
        """The same scores, with the alarms and incidents of another false-alarm budget."""
        model, rule = self._model, self._model.alarm_rule(false_alarm_every)
        begins = [place for place in self._files if place >= 0]
        _, verdict = judge(model, rule, self._before, self._scores, self._index, begins)
        given = (
            self._values,
            self._source,
            self.notes,
            self._files,
            self._course_before,
            self._muted,
        )
        return Result(model, self._before, self._scores, verdict, *given)

    def plot(self) -> "Figure":
        """The score against its threshold with its incidents, over a heat map of the sensors."""
        from gdn.charts import plot_result

        return plot_result(self.scores, self.sensor_scores, self.incidents)

    def __repr__(self) -> str:
        counts = np.bincount(self._verdict.status, minlength=len(STATUSES))
        rows = ", ".join(f"{n:,} {status}" for status, n in zip(STATUSES, counts, strict=True) if n)
        return f"<Result of rows: {rows or 'none'}; incidents: {len(self._verdict.incidents)}>"

    @cached_property
    def _course(self) -> Course:
        begin = max(self._files, default=-1)
        course, rows = self._course_before if begin < 0 else Course(), slice(max(begin, 0), None)
        trace, off = self._scores.trace[rows], self._scores.off[rows]
        return course.extended(
            self._model, self._index[rows], off, trace.values, trace.expected, trace.frozen
        )

    def _file_of(self, rows: np.ndarray) -> pd.Categorical:
        runs = np.searchsorted(list(self._files), rows, "right") - 1
        return pd.Categorical(list(self._files.values()))[runs.clip(min=0)]

    def _by_sensor(self, values: np.ndarray) -> pd.DataFrame:
        """A frame on the result's own array; pandas copies it if the caller writes to it."""
        frame = pd.DataFrame(values.T, self._index, self._model.columns.index, copy=False)
        self._shared.append(frame)  # while this one lives, pandas knows the array is shared
        return frame.copy(deep=False)
