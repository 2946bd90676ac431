"""Scoring rows as they arrive."""

from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.incidents import Incident
from gdn.explain.verdicts import Ledger, accepted
from gdn.fitted import Model
from gdn.result import Result
from gdn.scoring.alarms import AlarmRule
from gdn.signals.columns import as_frame, to_values
from gdn.signals.conditions import Condition
from gdn.signals.timeline import Periods, running_rows, within
from gdn.storage.archive import flatten, pack, rebuild, under, unpacking
from gdn.tables.time_axis import microseconds
from gdn.windows import State, remember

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
        self._state: State = {}
        self._ledger = Ledger()
        if state is not None:
            self._restore(state)

    @property
    def rows(self) -> int:
        """How many rows the stream has taken."""
        return self._ledger.rows

    @property
    def incidents_opened(self) -> int:
        """How many incidents the stream has opened, which is also the latest one's id."""
        return int(self._ledger.state.get("last_id", 0))

    def update(self, rows: Any, *, maintenance: Periods | None = None) -> Result:
        """Score the next rows. The result holds them, and the incidents that they touched.

        Rows within the (start, end) periods of `maintenance` get the status ``off``.
        """
        frame = as_frame(rows)
        if frame is not rows:
            frame.index = pd.RangeIndex(self.rows, self.rows + len(frame))
        readings, notes = self._model.columns.select(frame)
        values, state = to_values(readings), dict(self._state)
        off = self._off_when.holds(values) | within(readings.index, maintenance)
        running = running_rows(state, values, readings.index, self._model.step, off)
        scores = self._model.score(state, values, off, running, self._muted)
        if not isinstance(readings.index, pd.DatetimeIndex):
            remember(state, "last_rows", values, SIGNATURE_ROWS)
        result = Result(self._model, self._rule, self._ledger, scores, readings, notes)
        self._state, self._ledger = state, result._after
        return result

    def unseen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows of `frame` that come after those already scored.

        Without times, a table counts as seen up to the last rows scored, if it ends with them
        or has them where a growing file would.
        """
        if isinstance(frame.index, pd.DatetimeIndex):
            last = self._state.get("last_time")
            return frame if last is None else frame[microseconds(frame.index) > last]
        tail = self._state.get("last_rows")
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
        state = dict(self._state)
        self._model.accept(state)
        self._state, self._ledger = state, accepted(self._ledger, self._rule)

    def state(self) -> bytes:
        """Everything needed to go on later with ``detector.stream(state=saved)``."""
        ledger = self._ledger
        arrays = {f"scoring.{key}": value for key, value in self._state.items()}
        arrays |= {f"alarms.{key}": value for key, value in ledger.state.items()}
        for incident in (*ledger.open, *ledger.closed):
            arrays |= flatten(f"incident.{incident.id}", incident)
        facts = {
            "model": self._model.fingerprint,
            "rows": ledger.rows,
            "open": [incident.id for incident in ledger.open],
            "closed": [incident.id for incident in ledger.closed],
            "labels": [[row, *_encode(label)] for row, label in sorted(ledger.labels.items())],
        }
        return pack("stream state", facts, arrays)

    def _restore(self, saved: bytes) -> None:
        with unpacking("stream state", saved, "the saved state") as (facts, arrays):
            if facts["model"] != self._model.fingerprint:
                raise InputError("the saved state belongs to another model; start a new state")
            still_open, closed = (
                tuple(rebuild(f"incident.{number}", Incident, arrays) for number in facts[key])
                for key in ("open", "closed")
            )
            labels = {row: pd.Timestamp(v) if timed else v for row, timed, v in facts["labels"]}
            self._state = under("scoring", arrays)
            self._ledger = Ledger(
                facts["rows"], under("alarms", arrays), still_open, closed, labels
            )


def _encode(label: Any) -> tuple[bool, Any]:
    """Whether an index label is a time, and the label as JSON holds it."""
    if isinstance(label, pd.Timestamp):
        return True, label.isoformat()
    value = label.item() if isinstance(label, np.generic) else label
    return False, value if isinstance(value, int | float) else str(value)
