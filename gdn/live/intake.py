"""From a source's deliveries to finished rows, with a count of what was turned away."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.live.sources.base import Delivery, Part, Source, log
from gdn.live.store.axis import Axis
from gdn.live.store.writer import Writer
from gdn.phrases import listing
from gdn.storage.feeds import read_feed, write_feed
from gdn.tables.aligning.coding import MOST_WORDS, Sensors
from gdn.tables.aligning.feed import Feed, FeedState
from gdn.tables.aligning.readings import Readings
from gdn.tables.aligning.sequencer import Sorting
from gdn.tables.errors import naming
from gdn.tables.time_axis import describe_duration, microseconds

MOST_NOTES = 100


class Intake:
    """Use it within the writer's `commit`, and `save` it there."""

    def __init__(
        self,
        writer: Writer,
        source: Source,
        detector: Detector,
        sensors: Sensors,
        timing: Sequence[pd.Timedelta | None],
    ) -> None:
        """`timing` is the feed's step, hold and wait."""
        self._writer, self._source, self._detector = writer, source, detector
        self._sensors, self._timing, saved = sensors, timing, writer.get("feed_state")
        self.axis = writer.axis()
        self._start(FeedState.empty(len(sensors.names)) if saved is None else read_feed(saved)[0])
        self.skipped: Counter[str] = Counter(writer.get("skipped", {}))
        self.problem: str = writer.get("problem", "")  # of the latest malformed reading
        self.refusal: str = writer.get("refusal", "")  # why any were skipped since a usable one
        self._columns = pd.Index([])
        self._mentioned: set[str] = set()
        self._clocks: set[tuple[str, str]] = set()  # those that have been named as wrong

    def take(self, delivery: Delivery) -> tuple[Readings, Sorting]:
        """The rows that `delivery` finishes, and what else became of its readings."""
        self._malformed(delivery.malformed, delivery.problem)
        parts = [part for part in delivery.parts if len(part.frame)]
        found = list(filter(None, map(self._readings, parts)))
        if not found:
            return self.nothing, Sorting()
        readings = Readings.joined(found)
        if self.axis and not self.axis.timed:
            numbers = self._writer.get("rows", 0) + np.arange(len(readings))
            return Readings(numbers, readings.values), Sorting(fresh=len(readings))
        sparse = any(part.named is not None and not part.wide for part in parts)
        with naming(self._source.name):
            rows, sorting = self.feed.push(readings, sparse and readings.sensors is not None)
        self.set_aside(sorting.late, "late")
        self.set_aside(sorting.strays, "malformed")
        self.skipped += Counter(repeated=sorting.repeated)
        for sensor, offset in sorting.clocks.items():
            name, side = self._sensors.keys[sensor], "ahead of" if offset > 0 else "behind"
            if (name, side) not in self._clocks:
                self._clocks.add((name, side))
                size = describe_duration(pd.Timedelta(abs(offset), "us").round("s"))
                log.warning("the clock of %s is about %s %s the others", name, size, side)
        return rows, sorting

    @property
    def nothing(self) -> Readings:
        return Readings(np.empty(0, np.int64), np.empty((0, len(self._sensors.names))))

    def set_aside(self, readings: Readings, reason: str) -> None:
        """Count readings that are not scored, and keep them in the store."""
        if len(readings):
            self._writer.keep_late(readings, self._sensors)
            if reason == "malformed":
                return self._malformed(len(readings), "a time lies far ahead")
            self.skipped[reason] += len(readings)
            self.refusal = "the times lie before rows that are already scored"

    def move_to(self, old: Sensors) -> None:
        """Go on from the feed of another model's sensors."""
        new, codes = self._sensors, np.full((MOST_WORDS + 1, len(self._sensors.names)), np.nan)
        for name in new.words.keys() & old.words.keys():
            recoded = new.numbers(name, pd.Series(old.words[name]))
            codes[: len(recoded), new.keys.get_loc(name)] = recoded
        self._start(self.feed.state.rearranged(old.keys.get_indexer(new.keys), codes))

    def mention(self, notes: Iterable[str]) -> None:
        """Log each note on the data the first time it comes."""
        for note in notes:
            if note not in self._mentioned and len(self._mentioned) < MOST_NOTES:
                self._mentioned.add(note)
                log.warning("%s", note)

    def save(self) -> None:
        self._writer.set(skipped=self.skipped, problem=self.problem, refusal=self.refusal)
        if self.axis is not None and self.axis.timed:
            self._writer.set(feed_state=write_feed(self.feed.state, {}))

    def _start(self, state: FeedState) -> None:
        step, hold, wait = self._timing
        zone = self.axis.zone if self.axis else None
        self.feed = Feed(state, step, hold, wait, zone, self._source.exactly_once)

    def _malformed(self, count: int, problem: str) -> None:
        if count:
            self.skipped["malformed"] += count
            self.problem = self.refusal = problem

    def _readings(self, part: Part) -> Readings | None:
        frame, named, sensors = part.frame, part.named, self._sensors
        if named is None:
            self._check_columns(frame)
        elif not (known := named.any(axis=1)).all():
            self._malformed(int((~known).sum()), "a reading names none of the model's sensors")
            frame, named = frame[known], named[known]
        if not len(frame) or not self._fits(frame):
            return None
        if not isinstance(frame.index, pd.DatetimeIndex):
            return Readings(np.arange(len(frame)), sensors.encode(frame))
        times = microseconds(frame.index)
        if named is not None and frame.shape[1] == 1 and named.sum() == len(frame):
            name = str(frame.columns[0])
            values = sensors.numbers(name, frame.iloc[:, 0])
            return Readings(times, values, np.full(len(times), sensors.keys.get_loc(name)))
        values = sensors.encode(frame)
        if named is None or (part.wide and named.all()):
            return Readings(times, values)
        return Readings.of_cells(times, values, named)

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
            self._start(self.feed.state)
        if axis.kind == self.axis.kind:
            return True
        problem = f"the readings have {axis.kind}, but the store has {self.axis.kind}"
        if self._source.rereadable:
            raise InputError(f"{self._source.name}: {problem}; see --timezone and --time-column")
        self._malformed(len(frame), problem)
        return False
