"""Grouping rows into incidents, so that one fault is reported once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gdn.explain.causes import BASELINE_ROWS, LATEST_ROWS, ROWS, Causes, Trace
from gdn.scoring.alarms import ALARM, DRIFT, NORMAL, OFF
from gdn.windows import Tail, runs, snapshot

MERGE_ROWS = 24  # alarms this close together are one incident
LONG_ALARM_ROWS = 256  # an alarm on top of a drift that lasts this long joins it
EVIDENCE_ROWS = 1000  # an incident is diagnosed by its first rows


@dataclass
class Incident:
    """Rows are counted from the stream's start; `*_count` fields count only scored rows."""

    declared: int  # the row that opened it
    start: int
    end: int
    peak: int
    status: int
    peak_score: float = float("nan")
    id: int = 0
    open: bool = True
    first_count: int = 0
    last_count: int = 0
    alarm_count: int = -MERGE_ROWS - 1
    missing: list[int] = field(default_factory=list)  # the sensors that it reports as absent
    waiting: list[int] = field(default_factory=list)  # those of them that have not returned
    evidence: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass
class TrackerState:
    last_id: int = 0
    scored_rows: int = 0
    scores_before: Tail = field(default_factory=Tail)
    errors_before: Tail = field(default_factory=Tail)
    absent_rows: np.ndarray | None = None  # how long each sensor has been absent, if any is
    absent_since: np.ndarray | None = None


@dataclass(frozen=True)
class IncidentTracker:
    causes: Causes
    missing_after: np.ndarray

    def step(
        self,
        state: TrackerState,
        still_open: Sequence[Incident],
        first_row: int,
        status: np.ndarray,
        score: np.ndarray,
        trace: Trace,
    ) -> list[Incident]:
        """New versions of the incidents that were open, and those that these rows opened."""
        incidents = [replace(incident) for incident in still_open]
        alarms = [incident for incident in incidents if not incident.missing]
        absences = [incident for incident in incidents if incident.missing]
        scored = np.flatnonzero(status <= DRIFT)
        fresh = self._track_alarms(state, alarms, first_row, scored, status, score, trace)
        fresh += self._track_absences(state, absences, first_row, status, trace.sensor_scores)
        fresh.sort(key=lambda incident: incident.declared)
        for number, incident in enumerate(fresh, state.last_id + 1):
            incident.id = number
        state.last_id += len(fresh)
        return incidents + fresh

    def _track_alarms(
        self,
        state: TrackerState,
        live: list[Incident],
        first_row: int,
        scored: np.ndarray,
        status: np.ndarray,
        score: np.ndarray,
        trace: Trace,
    ) -> list[Incident]:
        counted, fresh = state.scored_rows, []
        codes = status[scored]
        changes = (np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist()
        for start, end in zip([0, *changes], [*changes, len(codes)], strict=True):
            if start == end or codes[start] == NORMAL:
                continue
            live = _close_quiet(live, counted + start)
            rows, code = scored[start:end], int(codes[start])
            incident = _continued(live, code, counted + start)
            if incident is None:
                evidence = self._begin(state, trace, scored[:start], code, bool(live))
                # The jolt with which a drift ends is not a new fault.
                ending = (
                    i for i in live if self.causes.recovered(i.evidence, evidence, trace[rows[:1]])
                )
                incident = next(ending, None)
            if incident is None:
                row = first_row + int(rows[0])
                incident = Incident(
                    row, row, row, row, code, first_count=counted + start, evidence=evidence
                )
                live.append(incident)
                fresh.append(incident)
            incident.status = code
            if code == ALARM:
                incident.alarm_count = counted + end - 1
            self._extend(incident, first_row, rows, score, trace)
            for other in live:  # a drift goes on under a new alarm
                if other is incident or other.status == DRIFT:
                    other.end, other.last_count = first_row + int(rows[-1]), counted + end - 1
        _close_quiet(live, counted + len(codes))
        state.scored_rows += len(codes)
        self._remember(state, trace, scored)
        return fresh

    def _begin(
        self, state: TrackerState, trace: Trace, before: np.ndarray, code: int, on_drift: bool
    ) -> np.ndarray:
        if code == DRIFT:  # a ramp has no "before" to compare with
            return self.causes.begin(trace.sensor_scores[:, :0], None)
        scores, errors = self._remember(snapshot(state), trace, before)
        return self.causes.begin(scores, errors if on_drift else None)

    def _remember(
        self, state: TrackerState, trace: Trace, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add these rows to the sensor scores and errors that come before an incident."""
        scores, latest = trace.sensor_scores[:, rows[-BASELINE_ROWS:]], trace[rows[-LATEST_ROWS:]]
        return (
            state.scores_before.keep(scores, BASELINE_ROWS),
            state.errors_before.keep(self.causes.errors(latest), LATEST_ROWS),
        )

    def _extend(
        self, incident: Incident, first_row: int, rows: np.ndarray, score: np.ndarray, trace: Trace
    ) -> None:
        peak = int(rows[score[rows].argmax()])
        if not score[peak] <= incident.peak_score:
            incident.peak, incident.peak_score = first_row + peak, float(score[peak])
        room = EVIDENCE_ROWS - int(incident.evidence[ROWS, 0])
        if room > 0:
            incident.evidence = self.causes.add(incident.evidence, trace[rows[:room]])

    def _track_absences(
        self,
        state: TrackerState,
        live: list[Incident],
        first_row: int,
        status: np.ndarray,
        sensor_scores: np.ndarray,
    ) -> list[Incident]:
        """One incident for the sensors that have been absent too long, from the same row on."""
        absent = np.isnan(sensor_scores)
        if state.absent_rows is None and not absent.any():
            return []
        running = np.flatnonzero(status != OFF)
        if not len(running):
            return []
        sensors = len(absent)
        carried, since = state.absent_rows, state.absent_since
        if carried is None or since is None:
            carried = since = np.zeros(sensors, int)
        still, still_since = np.zeros(sensors, int), np.zeros(sensors, int)
        owners = {sensor: incident for incident in live for sensor in incident.waiting}
        for incident in live:
            incident.waiting = []
        fresh: dict[int, Incident] = {}
        watched = np.isfinite(self.causes.band)
        for sensor in np.flatnonzero(absent.any(axis=1) & watched).tolist():
            spans = runs(absent[sensor, running])
            lengths = spans[:, 1] - spans[:, 0] + (spans[:, 0] == 0) * carried[sensor]
            keep = (lengths >= self.missing_after[sensor]) | (spans[:, 1] == len(running))
            for (start, end), length in zip(spans[keep].tolist(), lengths[keep], strict=True):
                continued = start == 0 and carried[sensor] > 0
                began = int(since[sensor]) if continued else first_row + int(running[start])
                if end == len(running):
                    still[sensor], still_since[sensor] = length, began
                if length < self.missing_after[sensor]:
                    continue
                owner = owners.get(sensor) if continued else None
                if owner is None:
                    row = first_row + int(running[end - 1 - length + self.missing_after[sensor]])
                    owner = fresh.setdefault(row, Incident(row, began, row, row, ALARM))
                    owner.missing.append(sensor)
                    owner.start = min(owner.start, began)
                owner.end = max(owner.end, first_row + int(running[end - 1]))
                if end == len(running):
                    owner.waiting.append(sensor)
        for incident in [*live, *fresh.values()]:
            incident.open = bool(incident.waiting)
        state.absent_rows, state.absent_since = (
            (still, still_since) if still.any() else (None, None)
        )
        return list(fresh.values())


def _close_quiet(live: list[Incident], count: int) -> list[Incident]:
    """Close what has been quiet for too long by the scored row `count`, and return the rest."""
    for incident in live:
        incident.open = count - incident.last_count <= MERGE_ROWS
    return [incident for incident in live if incident.open]


def _continued(live: list[Incident], code: int, count: int) -> Incident | None:
    """The open incident that a run of this status belongs to, if any."""
    if code == ALARM:
        recent = [incident for incident in live if count - incident.alarm_count <= MERGE_ROWS]
        return recent[-1] if recent else None
    lasting = [
        incident
        for incident in live
        if incident.status == DRIFT or incident.last_count - incident.first_count >= LONG_ALARM_ROWS
    ]
    return (lasting or live)[-1] if live else None
