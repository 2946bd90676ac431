"""The second stage: scores to statuses and incidents, and what it carries between blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gdn.explain.absences import track_absences
from gdn.explain.incidents import Incident, TrackerState
from gdn.explain.sentences import describe
from gdn.explain.severity import SEVERITIES, lasting_rows, severity, worsened
from gdn.explain.tracking import Tracking
from gdn.fitted import Model, Scores
from gdn.scoring.alarms import ALARM, OFF, STATUSES, AlarmRule, AlarmState
from gdn.windows import snapshot

INCIDENT_COLUMNS = (
    *("id", "start", "end", "open", "peak_time", "peak_score"),
    *("status", "kind", "sensors", "summary", "severity", "worsened"),
)


@dataclass(frozen=True)
class Ledger:
    """Where the second stage stands after `rows` rows. Never changed once made."""

    rows: int = 0
    alarms: AlarmState = field(default_factory=AlarmState)
    tracker: TrackerState = field(default_factory=TrackerState)
    open: tuple[Incident, ...] = ()
    closed: tuple[Incident, ...] = ()  # by a person, and not yet reported
    labels: dict[int, Any] = field(default_factory=dict)  # of the rows that incidents refer to

    def without(self, *incidents: Incident) -> "Ledger":
        """With these open incidents closed, and the statuses that only they upheld ended."""
        rest = tuple(incident for incident in self.open if incident not in incidents)
        upheld = {incident.status for incident in rest if not incident.missing}
        alarms = AlarmState(
            self.alarms.alarm and ALARM in upheld, self.alarms.drift and bool(upheld)
        )
        closed = self.closed + tuple(replace(incident, open=False) for incident in incidents)
        return replace(self, alarms=alarms, open=rest, closed=closed)

    def ended(self) -> "Ledger":
        """For a separate run, which shares nothing with this one but the numbering."""
        return replace(self.without(*self.open), tracker=TrackerState(self.tracker.last_id))


@dataclass(frozen=True)
class Verdict:
    """The statuses of a block, and the incidents that it touched."""

    status: np.ndarray
    threshold: np.ndarray
    incidents: list[Incident]
    labels: dict[int, Any]

    def table(self, model: Model, index: pd.Index) -> pd.DataFrame:
        """The incidents as users get them."""
        records, lasting = [], lasting_rows(model.timeline.step)
        for incident in self.incidents:
            kind, sensors, summary = describe(model, incident)
            start, end, peak = (self.labels[row] for row in _rows_of(incident))
            names = [model.columns.names[sensor] for sensor in sensors]
            facts = incident.id, start, end, incident.open, peak, incident.peak_score
            weight = SEVERITIES[severity(incident, lasting)], worsened(incident, lasting)
            records.append((*facts, STATUSES[incident.status], kind, names, summary, *weight))
        kinds = [np.int64, index.dtype, index.dtype, bool, index.dtype, float]
        kinds += ["str", "str", object, "str", "str", np.int64]
        cells = zip(*records, strict=True) if records else [()] * len(kinds)
        columns = zip(INCIDENT_COLUMNS, cells, kinds, strict=True)
        return pd.DataFrame({name: _column(values, kind) for name, values, kind in columns})


def judge(
    model: Model,
    rule: AlarmRule,
    ledger: Ledger,
    scores: Scores,
    index: pd.Index,
    begins: Sequence[int] = (),
) -> tuple[Ledger, Verdict]:
    """Advance `ledger` over a block of scores. A separate run starts at each of `begins`."""
    if not begins:
        return _judge_run(model, rule, ledger, scores, index)
    verdicts: list[Verdict] = []
    for start, stop in pairwise([0, *begins, len(index)]):
        ledger = ledger.ended() if verdicts else ledger
        ledger, verdict = _judge_run(model, rule, ledger, scores[start:stop], index[start:stop])
        verdicts.append(verdict)
    return ledger, Verdict(
        np.concatenate([verdict.status for verdict in verdicts]),
        np.concatenate([verdict.threshold for verdict in verdicts]),
        list({i.id: i for verdict in verdicts for i in verdict.incidents}.values()),
        {row: label for verdict in verdicts for row, label in verdict.labels.items()},
    )


def _judge_run(
    model: Model, rule: AlarmRule, ledger: Ledger, scores: Scores, index: pd.Index
) -> tuple[Ledger, Verdict]:
    alarms, state = snapshot(ledger.alarms), snapshot(ledger.tracker)
    status, threshold = rule.step(alarms, scores.score, scores.settled, scores.lasting)
    status[scores.off] = OFF
    incidents, step = list(map(replace, ledger.open)), model.timeline.step
    flagged, absent = ([i for i in incidents if bool(i.missing) == gone] for gone in (False, True))
    fresh = Tracking(model.causes, rule, step, state, flagged, ledger.rows, status, scores).run()
    fresh += track_absences(
        state, absent, ledger.rows, status, scores.trace.sensor_scores, model.missing_after
    )
    for incident in sorted(fresh, key=lambda incident: incident.declared):
        incident.id = state.last_id = state.last_id + 1
        incidents.append(incident)

    before = {incident.id: (incident.end, incident.open) for incident in ledger.open}
    touched = [*ledger.closed, *(i for i in incidents if before.get(i.id) != (i.end, i.open))]
    still_open = tuple(incident for incident in incidents if incident.open)
    needed = {row for incident in still_open for row in _rows_of(incident)}
    if state.absent_rows is not None and state.absent_since is not None:
        needed.update(state.absent_since[state.absent_rows > 0].tolist())
    labels = {
        row: ledger.labels[row] if row < ledger.rows else index[row - ledger.rows]
        for row in needed.union(*map(_rows_of, touched))
    }
    after = Ledger(
        ledger.rows + len(index), alarms, state, still_open, (), {r: labels[r] for r in needed}
    )
    return after, Verdict(status, threshold, sorted(touched, key=lambda i: i.id), labels)


def _rows_of(incident: Incident) -> tuple[int, int, int]:
    return incident.start, incident.end, incident.peak


def _column(values: tuple[Any, ...], kind: Any) -> Any:
    cells = np.fromiter(values, object, len(values))
    return cells.astype(kind) if kind in (np.int64, bool, float, object) else pd.array(cells, kind)
