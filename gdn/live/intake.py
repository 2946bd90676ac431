"""From a source's deliveries to finished rows, with a count of what was turned away."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.live.aligner import Aligner, Rows
from gdn.live.sources.base import Delivery, Part, Source, log
from gdn.live.store.coding import Axis, Sensors
from gdn.live.store.writer import Writer
from gdn.phrases import listing
from gdn.tables.formats.raw import naming
from gdn.tables.time_axis import microseconds

MOST_NOTES = 100
_MICROSECOND = pd.Timedelta(1, "us")


class Intake:
    """Use it within the writer's `commit`, and `save` it there."""

    def __init__(
        self,
        writer: Writer,
        source: Source,
        detector: Detector,
        sensors: Sensors,
        step: pd.Timedelta | None,
        hold: pd.Timedelta | None,
    ) -> None:
        self._writer, self._source, self._detector = writer, source, detector
        self._sensors, self._step, self._hold = sensors, step, hold
        self.axis = writer.axis()
        self.aligner = self._new_aligner()
        self.skipped: Counter[str] = Counter(writer.get("skipped", {}))
        self.problem = ""  # why the latest malformed reading was skipped
        self._columns = pd.Index([])
        self._mentioned: set[str] = set()

    def take(self, delivery: Delivery) -> Rows:
        """The rows that `delivery` finishes."""
        self._malformed(delivery.malformed, delivery.problem)
        parts = [part for part in delivery.parts if len(part.frame)]
        found = list(filter(None, map(self._readings, parts)))
        if not found:
            return self.aligner.nothing
        times, values, named = (
            found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        )
        if self.axis and not self.axis.timed:
            newest = self.aligner.newest
            times = np.arange(len(times)) + (0 if newest is None else newest + 1)
        with naming(self._source.name):
            rows = self.aligner.push(times, values, named)
        self._malformed(rows.strays, "a time lies far ahead of the others")
        return rows

    def count_stale(self, rows: Rows) -> None:
        """Tell repeated readings from late ones, once `rows` are in the store."""
        if len(rows.stale):
            known = self._writer.holds(rows.stale) | (rows.stale == self.aligner.newest)
            self.skipped += Counter(repeated=int(known.sum()), late=int((~known).sum()))

    def mention(self, notes: Iterable[str]) -> None:
        """Log each note on the data the first time it comes."""
        for note in notes:
            if note not in self._mentioned and len(self._mentioned) < MOST_NOTES:
                self._mentioned.add(note)
                log.warning("%s", note)

    def save(self) -> None:
        self._writer.set(skipped=self.skipped)
        if self.axis is not None:
            self._writer.set(feed_state=self.aligner.state())

    def _new_aligner(self) -> Aligner:
        count, saved = len(self._sensors.names), self._writer.get("feed_state")
        if self.axis is not None and not self.axis.timed:
            return Aligner(count, 1, None, False, saved)
        step, hold = (None if v is None else v // _MICROSECOND for v in (self._step, self._hold))
        return Aligner(count, step, hold, True, saved)

    def _malformed(self, count: int, problem: str) -> None:
        if count:
            self.skipped["malformed"] += count
            self.problem = problem

    def _readings(self, part: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The times, values and named cells of a part."""
        frame, named = part.frame, part.named
        if named is None:
            self._check_columns(frame)
        elif not (known := named.any(axis=1)).all():
            self._malformed(int((~known).sum()), "a reading names none of the model's sensors")
            frame, named = frame[known], named[known]
        if not len(frame) or not self._fits(frame):
            return None
        timed = isinstance(frame.index, pd.DatetimeIndex)
        values = self._sensors.encode(frame)
        times = microseconds(frame.index) if timed else np.arange(len(frame))
        return times, values, np.ones(values.shape, bool) if named is None else named

    def _check_columns(self, frame: pd.DataFrame) -> None:
        """A sensor that the first rows lack is an error; one that goes later is missing."""
        if frame.columns.equals(self._columns):
            return
        self._columns = frame.columns
        if self.axis is None:
            with naming(self._source.name):
                self.mention(self._detector.stream().update(frame.iloc[:1]).notes)
        elif len(absent := self._sensors.keys.difference(frame.columns.astype(str))):
            self.mention([f"{self._source.name} no longer has {listing(list(absent))}"])

    def _fits(self, frame: pd.DataFrame) -> bool:
        """Whether these times can follow the store's. The first to come settle that."""
        axis = Axis.of(frame.index)
        if self.axis is None:
            self.axis = axis
            self._writer.set(axis=asdict(axis))
            self.aligner = self._new_aligner()
        if axis.kind == self.axis.kind:
            return True
        problem = f"the readings have {axis.kind}, but the store has {self.axis.kind}"
        if self._source.rereadable:
            raise InputError(f"{self._source.name}: {problem}; see --timezone and --time-column")
        self._malformed(len(frame), problem)
        return False
