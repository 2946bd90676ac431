"""What a detector found in some rows."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.causes import BASELINE_ROWS, LATEST_ROWS
from gdn.explain.verdicts import Ledger, Verdict, judge
from gdn.fitted import Model, Scores
from gdn.scoring.alarms import DRIFT, STATUSES
from gdn.signals.timeline import locate_period

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_STATUS = pd.CategoricalDtype(STATUSES)
RANGE = 3  # standard deviations to each side of the expected value
_RANKING_ROWS = 4096  # at a time


class Result:
    """Scores, alarms and incidents, from `Detector.detect` or `Stream.update`.

    Each table has the index of the data, and is built when first used. `readings` holds the
    sensors as they were scored, and `notes` what was ignored or unfamiliar in the data.
    """

    def __init__(
        self,
        model: Model,
        before: Ledger,
        scores: Scores,
        verdict: Verdict,
        readings: pd.DataFrame,
        notes: list[str],
    ) -> None:
        self.readings, self.notes = readings, notes
        self._model, self._before, self._scores, self._verdict = model, before, scores, verdict
        self._shared: list[pd.DataFrame] = []

    @cached_property
    def scores(self) -> pd.DataFrame:
        """score, threshold, status and top_sensor for each row."""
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
        return pd.DataFrame(columns, self.readings.index, copy=False)

    @cached_property
    def sensor_scores(self) -> pd.DataFrame:
        """Each sensor's part of the score; NaN where it has no reading."""
        return self._by_sensor(self._scores.trace.sensor_scores)

    @cached_property
    def expected(self) -> pd.DataFrame:
        """What each sensor should read, going by its neighbours, in its own units."""
        return self._by_sensor(self._scores.trace.expected)

    @cached_property
    def expected_low(self) -> pd.DataFrame:
        """The low end of the expected range, which depends on the operating point."""
        return self._by_sensor(self._scores.trace.expected - RANGE * self._scores.deviation)

    @cached_property
    def expected_high(self) -> pd.DataFrame:
        """The high end of the expected range."""
        return self._by_sensor(self._scores.trace.expected + RANGE * self._scores.deviation)

    @cached_property
    def incidents(self) -> pd.DataFrame:
        """id, start, end, open, peak_time, peak_score, status, kind, sensors and summary."""
        return self._verdict.table(self._model, self.readings.index)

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
        rows = locate_period(self.readings.index, start, end)
        if rows.start >= rows.stop:
            raise InputError(f"there are no rows from {start} to {end}")
        causes, trace = self._model.causes, self._scores.trace
        before = trace[max(0, rows.start - BASELINE_ROWS) : rows.start]
        on_drift = rows.start > 0 and self._verdict.status[rows.start - 1] == DRIFT
        errors = causes.errors(before[-LATEST_ROWS:]) if on_drift else None
        evidence = causes.begin(before.sensor_scores, errors)
        for first in range(rows.start, rows.stop, _RANKING_ROWS):
            evidence = causes.add(evidence, trace[first : min(first + _RANKING_ROWS, rows.stop)])
        blame = pd.Series(causes.blame(evidence), self._model.columns.index, name="suspicion")
        return blame.rename_axis("sensor").sort_values(ascending=False, kind="stable")

    def with_sensitivity(self, *, false_alarm_every: Any) -> "Result":
        """The same scores, with the alarms and incidents of another false-alarm budget."""
        rule = self._model.alarm_rule(false_alarm_every)
        _, verdict = judge(self._model, rule, self._before, self._scores, self.readings.index)
        return Result(self._model, self._before, self._scores, verdict, self.readings, self.notes)

    def plot(self) -> "Figure":
        """The score against its threshold with incidents shaded, over a heat map of the sensors."""
        from gdn.charts import plot_result

        return plot_result(self.scores, self.sensor_scores, self.incidents)

    def __repr__(self) -> str:
        counts = np.bincount(self._verdict.status, minlength=len(STATUSES))
        rows = ", ".join(f"{n:,} {status}" for status, n in zip(STATUSES, counts, strict=True) if n)
        return f"<Result of rows: {rows or 'none'}; incidents: {len(self._verdict.incidents)}>"

    def _by_sensor(self, values: np.ndarray) -> pd.DataFrame:
        """A frame on the result's own array; pandas copies it if the caller writes to it."""
        frame = pd.DataFrame(values.T, self.readings.index, self.readings.columns, copy=False)
        self._shared.append(frame)  # while this one lives, pandas knows the array is shared
        return frame.copy(deep=False)
