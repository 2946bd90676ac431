"""Grouping flagged rows into incidents, one for each cause.

An incident owns some sensors, and a flagged row belongs to those whose sensors stand out in it.
Rows are taken a stretch at a time, up to the next that needs a decision.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gdn.explain import severity
from gdn.explain.causes import BASELINE_ROWS, LATEST_ROWS, Causes
from gdn.explain.incidents import LONG_AGO, MERGE_ROWS, Incident, TrackerState
from gdn.fitted import Scores
from gdn.scoring.alarms import ALARM, DRIFT, NORMAL, AlarmRule
from gdn.windows import snapshot

JOIN_ROWS = 12  # sensors that depart within so many rows of each other have one cause
JOIN_DRIFT_ROWS = 200  # the same for those that creep
WIDESPREAD = 4  # an incident of so many sensors takes in any other that is no louder
LINGER_ROWS = 2000  # an incident stays open this long unflagged, while its lead still reads wrong
WRONG = 3  # bands
WORSE, LEAST_WORSE = 3, 10  # times its size when it last alerted; and bands
RECURRING_ROWS, RECURRING_WAIT = 4000, 4  # a slight alarm that is back waits so many such pauses
LONGEST_WAIT = pd.Timedelta(3, "D")  # a fault that returns after this is news again
EVIDENCE_ROWS = 1000  # an incident is diagnosed by so many rows from each onset
FEWEST, MOST = 64, 8192  # rows in a stretch


@dataclass(frozen=True)
class _Activity:
    """What a stretch of rows is to one incident."""

    alarm: np.ndarray
    drift: np.ndarray
    heights: np.ndarray  # of its loudest sensor's new score
    sizes: np.ndarray  # of its errors, [members, rows]


@dataclass
class Tracking:
    """One block of scores, and the incidents that are `live` at the row in hand."""

    causes: Causes
    rule: AlarmRule
    step: pd.Timedelta | None
    state: TrackerState
    live: list[Incident]
    first_row: int
    status: np.ndarray
    scores: Scores

    def run(self) -> list[Incident]:
        """Update the live incidents, and give the new ones."""
        self._scored = scored = np.flatnonzero(self.status <= DRIFT)
        flagged, self._fresh = np.flatnonzero(self.status[scored] != NORMAL), list[Incident]()
        at, size = 0, FEWEST
        while at < len(scored):
            if not self.live:
                at = next(iter(flagged[flagged.searchsorted(at) :].tolist()[:1]), len(scored))
                if at == len(scored):
                    break
            self._decide(at)
            taken = self._advance(at, size)
            at, size = at + taken, min(4 * size, MOST) if taken == size else FEWEST
        self.state.scored_rows += len(scored)
        self._remember(self.state, scored)
        return self._fresh

    def _decide(self, at: int) -> None:
        """Find an incident for each sensor that stands out in this row and has none."""
        row, count = self._scored[at], self.state.scored_rows + at
        if self.status[row] == NORMAL:
            return
        in_alarm = self.status[row] == ALARM
        owners = [i for i in self.live if _in_alarm(i, count) or not in_alarm]
        heights = self._heights(row, in_alarm)
        loud = np.flatnonzero(heights > 1)
        if not len(loud) and not any(_takes(i, count, in_alarm) for i in owners):
            loud = np.array([heights.argmax() if heights.any() else self.scores.top_sensor[row]])
        for sensor in loud[np.argsort(-heights[loud], kind="stable")].tolist():
            if owner := next((i for i in owners if sensor in i.members), None):
                owner.status = owner.status if _takes(owner, count, in_alarm) else DRIFT
                continue
            incident = (
                self._cause(owners, sensor, at, heights)
                or self._flare(sensor, at, heights)
                or self._new(sensor, at)
            )
            if sensor not in incident.members:
                leads = heights[sensor] > 2 * heights[incident.members].max()
                incident.members = (
                    [sensor, *incident.members] if leads else [*incident.members, sensor]
                )
                incident.told = incident.told.copy()
                incident.told[sensor] = self.causes.sizes(self.scores.trace, [sensor], [row]).item()
            owners.append(incident)
        for incident in [i for i in self.live if _takes(i, count, False)]:
            sizes = self.causes.sizes(self.scores.trace, incident.members, [row])
            if (worse := _worse(incident, sizes, count)).any():
                self._worsen(incident, int((sizes * worse).argmax()), at)

    def _worsen(self, incident: Incident, place: int, at: int) -> None:
        """A member has leapt. Unless it is the lead or is misled, that is a new fault."""
        row, members = self._scored[at], incident.members
        rest = members[:place] + members[place + 1 :]
        if place and len(members) <= WIDESPREAD and not self._is_misled(members[place], rest, row):
            incident.members = rest
            self._new(members[place], at)
        else:
            incident.leaps, incident.onset_count = incident.leaps + 1, self.state.scored_rows + at

    def _is_misled(self, sensor: int, others: list[int], row: int) -> bool:
        trusted = [other for other in others if not self.scores.screened[other, row]]
        return self.causes.misled(self.scores.trace[row : row + 1], sensor, trusted)

    def _took_over(self, sensor: int, lead: int, at: int) -> bool:
        """Whether the wrong one of two sensors was screened out, as when a third is missing."""
        if lead not in self.causes.sources[sensor]:
            return False
        rows = self._scored[max(at + 1 - LATEST_ROWS, 0) : at + 1]
        return self.causes.took_over(self._remember(snapshot(self.state), rows)[1], sensor, lead)

    def _cause(
        self, owners: list[Incident], sensor: int, at: int, heights: np.ndarray
    ) -> Incident | None:
        """The incident that began just now, or that accounts for this sensor."""
        row, count = self._scored[at], self.state.scored_rows + at
        reach = JOIN_ROWS if self.status[row] == ALARM else JOIN_DRIFT_ROWS
        for incident in reversed(owners):
            members = incident.members
            if (
                (count - incident.onset_count <= reach and incident.status == self.status[row])
                or (len(members) >= WIDESPREAD and heights[sensor] <= heights[members].max())
                or self._is_misled(sensor, members, row)
                or self._took_over(sensor, members[0], at)
            ):
                return incident
        return None

    def _flare(self, sensor: int, at: int, heights: np.ndarray) -> Incident | None:
        """The incident at rest whose lead has raised this alarm, if there is one."""
        row, count = int(self._scored[at]), self.state.scored_rows + at
        for incident in reversed(self.live) if self.status[row] == ALARM else ():
            lead, *rest = incident.members
            if _in_alarm(incident, count):
                continue
            if 2 * heights[lead] < heights[sensor] and not self._took_over(sensor, lead, at):
                continue
            if incident.status == DRIFT:
                errors = self._remember(snapshot(self.state), self._scored[:at])[1]
                incident.told = np.minimum(incident.told, np.abs(errors).max(axis=1, initial=0))
            else:
                incident.members = [lead, *(member for member in rest if heights[member] > 0.5)]
            sizes = self.causes.sizes(self.scores.trace, incident.members, [row])
            incident.leaps += int(_worse(incident, sizes, count).any())
            incident.status, incident.alarm_count, incident.onset_count = ALARM, count, count
            return incident
        return None

    def _new(self, sensor: int, at: int) -> Incident:
        row, count, state = int(self._scored[at]), self.state.scored_rows + at, self.state
        status = int(self.status[row])
        scores, errors = self._remember(snapshot(state), self._scored[:at])
        place = self.first_row + row
        incident = Incident(place, place, place, place, status, status, members=[sensor])
        incident.told = np.zeros(len(scores))
        incident.first_count = incident.last_count = incident.onset_count = count
        if status == ALARM:
            incident.alarm_count = count
            incident.evidence = self.causes.begin(scores, errors if self.live else None)
        else:  # a ramp has no "before" to compare with
            incident.evidence = self.causes.begin(scores[:, :0], None)
        pause = count - (LONG_AGO if state.last_led is None else int(state.last_led[sensor]))
        if pause <= min(self.rule.budget, RECURRING_ROWS):
            longest = LONGEST_WAIT // self.step if self.step else RECURRING_WAIT * RECURRING_ROWS
            incident.wait = min(RECURRING_WAIT * pause, longest)
        self.live.append(incident)
        self._fresh.append(incident)
        return incident

    def _advance(self, at: int, size: int) -> int:
        """Give the live incidents their rows up to the next decision, and say how many."""
        # An incident's first row is taken alone, since its first severity is that row's.
        rows = self._scored[at : at + (size if all(i.rows for i in self.live) else 1)]
        counts = self.state.scored_rows + at + np.arange(len(rows))
        alarm, drift = self.status[rows] == ALARM, self.status[rows] == DRIFT
        span = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows  # no copy
        new, old = self._heights(span, True), self._heights(span, False)
        loud = [i for i in self.live if _in_alarm(i, counts[0])]
        takers = [i for i in self.live if _takes(i, counts[0], False)]
        stop = alarm & _unowned(new, loud) | drift & _unowned(old, self.live)
        stop |= (alarm & (not loud)) | (drift & (not takers))
        alarms = _share(new, loud, alarm, alarm, self.rule.calibration.release / 2)
        drifts = _share(old, takers, drift, alarm | drift, self.rule.calibration.drift_release)

        activities, never, ends = [], np.zeros(len(rows), bool), []
        for incident in self.live:
            own = alarms.get(incident, never)
            lasts = drifts.get(incident, (alarm | drift) & (old[incident.members] > 1).any(0))
            sizes = self.causes.sizes(self.scores.trace, incident.members, rows)
            activity = _Activity(own, lasts & ~own, new[incident.members].max(axis=0), sizes)
            last_alarm = _latest(own, counts, incident.alarm_count)
            last = _latest(own | lasts, counts, incident.last_count)
            held = np.maximum(last, _latest(sizes[0] > WRONG, counts, incident.held_count))
            slight = (
                incident.force + self._force(incident, activity, rows).cumsum() < severity.STRONG
            )
            wait = np.where(slight, max(incident.wait, MERGE_ROWS), MERGE_ROWS)
            over = (counts - held >= wait) | (counts - last >= np.maximum(wait, LINGER_ROWS))
            changed = over | (counts - last_alarm == MERGE_ROWS) | (counts - last == MERGE_ROWS)
            changed |= (counts - incident.onset_count == JOIN_ROWS) | (
                lasts & (incident not in takers)
            )
            changed |= activity.drift & (incident.status != DRIFT) | own & (
                incident.status != ALARM
            )
            stop[1:] |= changed[:-1]
            if incident in takers:
                stop |= (alarm | drift) & _worse(incident, sizes, counts).any(axis=0)
            activities.append(activity)
            ends.append((over, held))
        taken = 1 + int(np.append(stop[1:], True).argmax())
        for incident, activity, (over, held) in zip(self.live, activities, ends, strict=True):
            part = _Activity(*(array[..., :taken] for array in vars(activity).values()))
            self._extend(incident, part, rows[:taken], counts[:taken])
            incident.held_count, incident.open = int(held[taken - 1]), not over[taken - 1]
        for incident in (i for i in self.live if not i.open):
            known = self.state.last_led
            self.state.last_led = np.full(len(new), LONG_AGO) if known is None else known.copy()
            self.state.last_led[incident.members[0]] = incident.last_count
        self.live[:] = [incident for incident in self.live if incident.open]
        return taken

    def _extend(
        self, incident: Incident, activity: _Activity, rows: np.ndarray, counts: np.ndarray
    ) -> None:
        active, incident.told = activity.alarm | activity.drift, incident.told.copy()
        early = activity.sizes[:, counts - incident.onset_count <= JOIN_ROWS]
        np.maximum.at(incident.told, incident.members, early.max(axis=1, initial=0))
        if not active.any():
            return
        incident.force += int(self._force(incident, activity, rows).sum())
        sizes, score = activity.sizes.max(axis=0)[active], self.scores.score
        if activity.alarm.any():
            incident.alarm_count = int(counts[activity.alarm][-1])
        incident.status = ALARM if activity.alarm[active][-1] else DRIFT
        rows, counts = rows[active], counts[active]
        incident.end, incident.last_count = self.first_row + int(rows[-1]), int(counts[-1])
        peak = int(rows[score[rows].argmax()])
        if not score[peak] <= incident.peak_score:
            incident.peak, incident.peak_score = self.first_row + peak, float(score[peak])
        incident.size = max(incident.size, float(sizes.max()))
        foreign = list({m for other in self.live for m in other.members} - {*incident.members})
        telling = int(np.sum(counts - incident.onset_count < EVIDENCE_ROWS))
        incident.evidence = self.causes.add(
            incident.evidence, self.scores.trace[rows], foreign, telling
        )
        is_new, incident.rows = not incident.rows, incident.rows + len(rows)
        if is_new:
            incident.first_severity = severity.severity(incident, severity.lasting_rows(self.step))

    def _force(self, incident: Incident, activity: _Activity, rows: np.ndarray) -> np.ndarray:
        heights = activity.heights * (self.rule.height / self.rule.calibration.height)
        frozen = self.scores.trace.frozen[np.array(incident.members)[:, None], rows].any(axis=0)
        return severity.force(heights, frozen) * (activity.alarm | activity.drift)

    def _heights(self, rows: np.ndarray | slice | int, new: bool) -> np.ndarray:
        """Each sensor's own evidence of an alarm or a drift, in what it takes to raise one."""
        if new:
            return self.scores.new_parts[:, rows] / self.rule.height
        return self.scores.lasting_parts[:, rows] / self.rule.drift_height

    def _remember(self, state: TrackerState, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add these rows to the sensor scores and errors that come before an incident."""
        trace = self.scores.trace
        scores, latest = trace.sensor_scores[:, rows[-BASELINE_ROWS:]], trace[rows[-LATEST_ROWS:]]
        return (
            state.scores_before.keep(scores, BASELINE_ROWS),
            state.errors_before.keep(self.causes.errors(latest), LATEST_ROWS),
        )


def _in_alarm(incident: Incident, count: int) -> bool:
    return count - incident.alarm_count <= MERGE_ROWS


def _takes(incident: Incident, count: int, alarm: bool) -> bool:
    """Whether it takes a flagged row in which no single sensor stands out."""
    if alarm:
        return _in_alarm(incident, count)
    return incident.status == DRIFT or count - incident.last_count <= MERGE_ROWS


def _worse(incident: Incident, sizes: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """Where a member's error, [members, rows], is far larger than at the last onset."""
    told = incident.told[incident.members, None]
    least = told.max() * (1 if len(told) > WIDESPREAD else 0.1)
    settled = count - incident.onset_count > JOIN_ROWS
    return settled & (sizes > np.maximum(WORSE * np.maximum(told, least), LEAST_WORSE))


def _unowned(heights: np.ndarray, owners: list[Incident]) -> np.ndarray:
    """The rows in which a sensor of none of these incidents stands out."""
    loud = heights > 1
    loud[[sensor for incident in owners for sensor in incident.members]] = False
    return np.any(loud, axis=0)


def _share(
    heights: np.ndarray, takers: list[Incident], must: np.ndarray, may: np.ndarray, least: float
) -> dict[Incident, np.ndarray]:
    """Each taker's rows: of those that it `may` have, where its sensors reach `least`.

    The highest taker gets each row that one `must` have.
    """
    if not takers:
        return {}
    own = np.stack([heights[incident.members].max(axis=0) for incident in takers])
    highest = np.arange(len(own))[:, None] == own.argmax(axis=0)
    return dict(zip(takers, (must & highest) | (may & (own > least)), strict=True))


def _latest(flags: np.ndarray, counts: np.ndarray, before: int) -> np.ndarray:
    """For each row, the count of the last that was true."""
    return np.maximum.accumulate(np.where(flags, counts, before))
