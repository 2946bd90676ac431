"""Scoring rows as they arrive."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.incidents import MERGE_ROWS
from gdn.explain.severity import STRONG
from gdn.explain.trends import trends
from gdn.explain.trends_course import Course
from gdn.explain.verdicts import Ledger, Verdict, judge
from gdn.fitted import Model, Scores
from gdn.result import Result
from gdn.scoring.alarms import ALARM, AlarmRule
from gdn.signals import timeline
from gdn.signals.columns import as_frame
from gdn.signals.conditions import Condition
from gdn.signals.timeline import Periods
from gdn.storage.states import read_state, write_state
from gdn.tables.time_axis import microseconds
from gdn.windows import snapshot

SIGNATURE_ROWS = 16  # by which rows without times are known again
# A departure is measured once it has lasted so long, without its first rows, if its last show it.
MEASURED_ROWS, SETTLING_ROWS, LATEST_ROWS = 32, 8, 8


class Stream:
    """Scores a series in any number of pieces, as one `Detector.detect` would score it whole.

    Made by `Detector.stream`. An update that fails leaves the stream as it was.
    """

    def __init__(
        self,
        model: Model,
        rule: AlarmRule,
        off_when: Condition,
        muted: np.ndarray,
        state: bytes | None = None,
    ) -> None:
        self._model, self._rule, self._off_when, self._muted = model, rule, off_when, muted
        self._past: Course | Result  # a result adds its rows to the course only when asked
        self._state, self._ledger, self._past, self.feed = (
            (model.start(), Ledger(), Course(), None) if state is None else read_state(state, model)
        )

    @property
    def rows(self) -> int:
        """How many rows the stream has taken."""
        return self._ledger.rows

    @property
    def last_time(self) -> int | None:
        """That of the last row, in microseconds since 1970."""
        return self._state.clock.last_time

    @property
    def incidents_opened(self) -> int:
        """How many incidents the stream has opened, which is also the latest one's id."""
        return self._ledger.tracker.last_id

    @property
    def open_faults(self) -> list[int]:
        """The ids of the open incidents that began as an alarm, but for slight ones at rest."""
        now = self._ledger.tracker.scored_rows
        return [
            incident.id
            for incident in self._ledger.open
            if incident.began == ALARM
            and (
                incident.missing
                or incident.force >= STRONG
                or now - incident.last_count <= MERGE_ROWS
            )
        ]

    @property
    def accepted(self) -> dict[int, list[Hashable]]:
        """The sensors of each accepted incident, until they return to their old normal."""
        return {n: self._names(sensors) for n, sensors in self._state.accepted_sensors().items()}

    def open_incidents(self, index: pd.Index) -> pd.DataFrame:
        """Those that are open, as in `Result.incidents`, with labels like those of `index`."""
        none, ledger = np.empty(0), self._ledger
        return Verdict(none, none, list(ledger.open), ledger.labels).table(self._model, index)

    def trends(self) -> pd.DataFrame:
        """As `Result.trends`, for all rows that the stream has taken."""
        return trends(self._model, self._course(), self._muted)

    def update(
        self, rows: Any, *, maintenance: Periods | None = None, check_rate: bool = True
    ) -> Result:
        """Score the next rows. The result holds them, and the incidents that they touched.

        Rows within the (start, end) periods of `maintenance` get the status ``off``. Rows at
        another rate than the model's are refused, unless they come without `check_rate`.
        """
        frame, course = as_frame(rows), self._course()
        if frame is not rows:
            frame.index = pd.RangeIndex(self.rows, self.rows + len(frame))
        model, state, index = self._model, snapshot(self._state), frame.index
        values, notes = model.columns.select(frame)
        if check_rate:
            timeline.check_rate(index, model.timeline.step, state.clock)
        off = self._off_when.holds(values) | timeline.within(index, maintenance)
        files, parts = timeline.run_starts(frame), list[Scores]()
        begins = [place for place in files if place >= 0]
        for run in map(slice, [0, *begins], [*begins, None]):
            state = replace(model.start(), accepted=state.accepted) if parts else state
            running = model.timeline.running(state.clock, values[:, run], index[run], off[run])
            parts.append(model.score(state, values[:, run], off[run], running, self._muted))
        scores = Scores.joined(parts)
        ledger, verdict = judge(model, self._rule, self._ledger, scores, index, begins)
        if not isinstance(index, pd.DatetimeIndex):
            state.last_rows.keep(values, SIGNATURE_ROWS)
        source = pd.DataFrame(frame)  # while it lives, pandas copies before the caller writes
        given = values, source, notes, files, course, self._muted
        result = Result(model, self._ledger, scores, verdict, *given)
        self._state, self._ledger, self._past = state, ledger, result
        return result

    def unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows of `frame` that come after those already scored.

        Without times, a table counts as seen up to the last rows scored, if it ends with them
        or has them where a growing file would.
        """
        if isinstance(frame.index, pd.DatetimeIndex):
            last = self._state.clock.last_time
            return frame if last is None else frame[microseconds(frame.index) > last]
        tail = self._state.last_rows.rows
        for end in (self.rows, len(frame)):
            if tail is not None and tail.shape[1] <= end <= len(frame):
                rows = self._model.columns.select(frame.iloc[end - tail.shape[1] : end])[0]
                if np.array_equal(rows, tail, equal_nan=True):
                    return frame.iloc[end:]
        return frame

    def accept(self, incident_id: int) -> list[Hashable]:
        """Take the departure that this open incident reports as normal, and give its sensors.

        The next update reports the incident as closed. Other sensors and incidents are untouched.
        """
        flagged = [incident for incident in self._ledger.open if not incident.missing]
        incident = next((each for each in flagged if each.id == incident_id), None)
        if incident is None:
            raise InputError(f"incident {incident_id} is not an open alarm or drift")
        model, state = self._model, snapshot(self._state)
        others = {sensor for each in flagged if each is not incident for sensor in each.members}
        suspects = (s for s in model.causes.diagnose(incident.evidence)[1] if s not in others)
        sensors = list(dict.fromkeys([*incident.members, *suspects]))
        age = self._ledger.tracker.scored_rows - incident.onset_count
        taken = model.accept(
            state, incident.id, sensors, max(age - SETTLING_ROWS, 1), len(flagged) < 2
        )
        frozen = state.signals.stillness.accepted
        is_frozen = frozen is not None and (frozen == incident.id).any()
        if not is_frozen and not any(self._state.accepted.departs(s, LATEST_ROWS) for s in taken):
            raise InputError(f"incident {incident.id} cannot be accepted: its departure has ended")
        if not is_frozen and age < MEASURED_ROWS:
            raise InputError(
                f"incident {incident.id} is too young to accept: its departure has held for {age} "
                f"of the {MEASURED_ROWS} rows that it takes to measure"
            )
        self._state, self._ledger = state, self._ledger.without(incident)
        return self._names(taken)

    def undo_accept(self, incident_id: int) -> None:
        """Take an acceptance back. If the departure is still there, it opens a new incident."""
        if incident_id not in self.accepted:
            raise InputError(f"incident {incident_id} has no acceptance in force")
        self._state = snapshot(self._state)
        self._state.undo_accept(incident_id)

    def go_back(self, time: int) -> None:
        """Let rows go on from this time in microseconds, as those after it were mistaken."""
        self._state = replace(self._state, clock=timeline.Clock(time))
        ledger, self._past = self._ledger, self._course().until(time)
        mistaken = (
            i
            for i in ledger.open
            if ledger.labels[i.start].asm8.astype("M8[us]").astype(int) > time
        )
        self._ledger = ledger.without(*mistaken)

    def state(self, feed: bytes | None = None) -> bytes:
        """Everything needed to go on later with ``detector.stream(state=saved)``.

        The state of the `feed` that makes its rows may go with it, and comes back as `feed`.
        """
        return write_state(self._state, self._ledger, self._course(), self._model, feed)

    def _course(self) -> Course:
        if isinstance(self._past, Result):
            self._past = self._past._course
        return self._past

    def _names(self, sensors: list[int]) -> list[Hashable]:
        return [self._model.columns.names[sensor] for sensor in sensors]
