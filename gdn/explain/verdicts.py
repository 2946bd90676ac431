"""The second stage: scores to statuses and incidents, and what it carries between blocks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gdn.explain.incidents import Incident, IncidentTracker, TrackerState
from gdn.explain.sentences import describe
from gdn.fitted import Model, Scores
from gdn.scoring.alarms import OFF, STATUSES, AlarmRule, AlarmState
from gdn.windows import snapshot

INCIDENT_COLUMNS = (
    *("id", "start", "end", "open", "peak_time", "peak_score"),
    *("status", "kind", "sensors", "summary"),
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


@dataclass(frozen=True)
class Verdict:
    """The statuses of a block, and the incidents that it touched."""

    status: np.ndarray
    threshold: np.ndarray
    incidents: list[Incident]
    labels: dict[int, Any]

    def table(self, model: Model, index: pd.Index) -> pd.DataFrame:
        """The incidents as users get them."""
        records = []
        for incident in self.incidents:
            kind, sensors, summary = describe(model, incident)
            start, end, peak = (self.labels[row] for row in _rows_of(incident))
            names = [model.columns.names[sensor] for sensor in sensors]
            facts = incident.id, start, end, incident.open, peak, incident.peak_score
            records.append((*facts, STATUSES[incident.status], kind, names, summary))
        kinds = [np.int64, index.dtype, index.dtype, bool, index.dtype, float]
        kinds += ["str", "str", object, "str"]
        cells = zip(*records, strict=True) if records else [()] * len(kinds)
        columns = zip(INCIDENT_COLUMNS, cells, kinds, strict=True)
        return pd.DataFrame({name: _column(values, kind) for name, values, kind in columns})


def judge(
    model: Model, rule: AlarmRule, ledger: Ledger, scores: Scores, index: pd.Index
) -> tuple[Ledger, Verdict]:
    """Advance `ledger` over a block of scores."""
    alarms, state = snapshot(ledger.alarms), snapshot(ledger.tracker)
    status, threshold = rule.step(alarms, scores.score, scores.settled, scores.lasting)
    status[scores.off] = OFF
    tracker = IncidentTracker(model.causes, model.signals.missing_after)
    incidents = tracker.step(state, ledger.open, ledger.rows, status, scores.score, scores.trace)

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


def accepted(ledger: Ledger) -> Ledger:
    """`ledger` with its open alarms and drifts closed."""
    closed = tuple(
        replace(incident, open=False) for incident in ledger.open if not incident.missing
    )
    absences = tuple(incident for incident in ledger.open if incident.missing)
    return replace(ledger, alarms=AlarmState(), open=absences, closed=ledger.closed + closed)


def _rows_of(incident: Incident) -> tuple[int, int, int]:
    return incident.start, incident.end, incident.peak


def _column(values: tuple[Any, ...], kind: Any) -> Any:
    cells = np.fromiter(values, object, len(values))
    return cells.astype(kind) if kind in (np.int64, bool, float, object) else pd.array(cells, kind)
