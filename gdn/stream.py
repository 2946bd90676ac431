"""Scoring rows as they arrive."""

from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.verdicts import Ledger, accepted, judge
from gdn.fitted import Model
from gdn.result import Result
from gdn.scoring.alarms import AlarmRule
from gdn.signals.columns import as_frame, to_values
from gdn.signals.conditions import Condition
from gdn.signals.timeline import Periods, within
from gdn.storage.states import read_state, write_state
from gdn.tables.time_axis import microseconds
from gdn.windows import snapshot

SIGNATURE_ROWS = 16  # by which rows without times are known again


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
        self._state, self._ledger = (
            (model.start(), Ledger()) if state is None else read_state(state, model)
        )

    @property
    def rows(self) -> int:
        """How many rows the stream has taken."""
        return self._ledger.rows

    @property
    def incidents_opened(self) -> int:
        """How many incidents the stream has opened, which is also the latest one's id."""
        return self._ledger.tracker.last_id

    def update(self, rows: Any, *, maintenance: Periods | None = None) -> Result:
        """Score the next rows. The result holds them, and the incidents that they touched.

        Rows within the (start, end) periods of `maintenance` get the status ``off``.
        """
        frame = as_frame(rows)
        if frame is not rows:
            frame.index = pd.RangeIndex(self.rows, self.rows + len(frame))
        readings, notes = self._model.columns.select(frame)
        model, values, state = self._model, to_values(readings), snapshot(self._state)
        off = self._off_when.holds(values) | within(readings.index, maintenance)
        running = model.timeline.running(state.clock, values, readings.index, off)
        scores = model.score(state, values, off, running, self._muted)
        ledger, verdict = judge(model, self._rule, self._ledger, scores, readings.index)
        if not isinstance(readings.index, pd.DatetimeIndex):
            state.last_rows.keep(values, SIGNATURE_ROWS)
        result = Result(model, self._ledger, scores, verdict, readings, notes)
        self._state, self._ledger = state, ledger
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
                if np.array_equal(to_values(rows), tail, equal_nan=True):
                    return frame.iloc[end:]
        return frame

    def accept(self, incident_id: int) -> None:
        """Take the departure that this open incident reports as the new normal.

        Sensors that stand out now are re-centred, which ends every open alarm and drift. The
        next update reports those incidents as closed.
        """
        if not any(i.id == incident_id and not i.missing for i in self._ledger.open):
            raise InputError(f"incident {incident_id} is not an open alarm or drift")
        state = snapshot(self._state)
        self._model.accept(state)
        self._state, self._ledger = state, accepted(self._ledger)

    def state(self) -> bytes:
        """Everything needed to go on later with ``detector.stream(state=saved)``."""
        return write_state(self._state, self._ledger, self._model)
