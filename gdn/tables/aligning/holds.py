"""How long a reading stays good, going by the intervals between its sensor's earlier ones."""

from dataclasses import dataclass

import numpy as np

from gdn.tables.aligning.readings import NEVER, Track
from gdn.tables.time_axis import DAY, JITTER

HOLD_INTERVALS = 3
WINDOW = 16  # intervals; after as many readings, the hold is worked out anew only that often
MOST = 0.75
PROVEN = 3  # intervals that tell a sensor's pace
EDGE_ROWS = 128


@dataclass
class Past:
    """Each sensor's last value, and the times of its last readings."""

    values: np.ndarray
    counts: np.ndarray
    times: np.ndarray  # [sensors, 2 × WINDOW]
    skipped: np.ndarray  # the same: other sensors reported since its reading before
    moments: np.ndarray  # the number of the moment of its last reading
    began_slow: np.ndarray  # its readings stood alone in the first rows

    @classmethod
    def empty(cls, sensors: int) -> "Past":
        past, counts = np.full((sensors, 2 * WINDOW), NEVER), np.zeros(sensors, np.int64)
        return cls(
            np.full(sensors, np.nan),
            counts,
            past,
            np.zeros(past.shape, bool),
            counts - 1,
            counts > 0,
        )

    def add_rows(
        self, sensors: np.ndarray, times: np.ndarray, last: np.ndarray, first: int
    ) -> None:
        """These sensors had a reading at each of `times`, the moments from number `first` on."""
        count = min(len(times), 2 * WINDOW)
        for past, new in ((self.times, times[-count:]), (self.skipped, False)):
            past[sensors, :-count] = past[sensors, count:]
            past[sensors, -count:] = new
        if count == len(times):
            self.skipped[sensors, -count] = self.moments[sensors] < first - 1
        self.values[sensors], self.moments[sensors] = last, first + len(times) - 1
        self.counts[sensors] += len(times)

    def add_column(self, sensor: int, column: Track, first: int) -> "Series":
        """Take one sensor's cells in the whole rows from moment number `first` on."""
        places = np.flatnonzero(~np.isnan(column[1]))
        return self.add(sensor, (column[0][places], column[1][places]), first + places)

    def add_quick(self, sensor: int, column: Track, first: int, blanks: int) -> "Series":
        """The same if `is_quick`: only the first and the last rows bear on any hold."""
        (times, values), total = column, self.counts[sensor] + len(column[0]) - blanks
        head = self.add_column(sensor, (times[:EDGE_ROWS], values[:EDGE_ROWS]), first)
        last = slice(len(times) - EDGE_ROWS, None)
        self.add_column(sensor, (times[last], values[last]), first + last.start)
        self.counts[sensor] = total
        return head

    def add(self, sensor: int, track: Track, moments: np.ndarray) -> "Series":
        """Take one sensor's readings, which came at these numbered moments."""
        times, values = track
        if len(moments) and moments[-1] - self.moments[sensor] == len(moments):
            skipped = np.zeros(len(moments), bool)
        else:
            skipped = np.diff(moments, prepend=self.moments[sensor]) > 1
        series = Series(
            np.concatenate([self.times[sensor], times]),
            np.append(self.values[sensor], values),
            np.append(self.skipped[sensor], skipped),
            int(self.counts[sensor]),
            bool(self.began_slow[sensor]),
        )
        self.times[sensor] = series.times[-2 * WINDOW :]
        self.skipped[sensor] = series.skipped[-2 * WINDOW :]
        self.values[sensor], self.counts[sensor] = series.values[-1], series.known + len(times)
        self.moments[sensor] = moments[-1] if len(moments) else self.moments[sensor]
        return series


@dataclass(frozen=True)
class Series:
    """A sensor's past and new readings. `values` begins with the last of the `known` ones."""

    times: np.ndarray
    values: np.ndarray
    skipped: np.ndarray
    known: int
    began_slow: bool

    def last(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The place in `values` of the last reading at or before each time, and its time."""
        own = self.times[2 * WINDOW - 1 :]
        places = own[1:].searchsorted(times, "right")
        return places, own[places]

    def holds(self, places: np.ndarray, step: int, hold: int | None, sparse: bool) -> np.ndarray:
        """For the readings at these rising places. In a wide table, only slow sensors have one."""
        numbers = np.maximum(places + self.known - 1, 0)
        numbers = np.where(numbers < WINDOW, numbers, numbers // WINDOW * WINDOW)
        fresh = np.diff(numbers, prepend=-1) > 0
        window = numbers[fresh, None] - np.arange(WINDOW)
        at, valid = window - self.known + 2 * WINDOW, window > 0
        at, count = np.where(valid, at, 1), valid.sum(axis=1)
        pauses = np.sort(np.where(valid, self.times[at] - self.times[at - 1], np.inf), axis=1)
        usual, long = (
            np.where(count > 0, pauses[np.arange(len(at)), (share * (count - 1)).astype(int)], 0)
            for share in (0.5, 0.9)
        )
        alike = (np.abs(pauses - usual[:, None]) <= JITTER * usual[:, None]).sum(axis=1)
        # One that is logged on change may rightly be silent for long.
        holds = np.maximum(HOLD_INTERVALS * long, DAY)
        holds = np.where((count >= PROVEN) & (alike >= MOST * count), HOLD_INTERVALS * usual, holds)
        holds = np.maximum(holds if hold is None else np.full(len(at), hold), step)
        slow = sparse | ((self.skipped[at] & valid).sum(axis=1) >= MOST * count)
        slow = np.where(count < PROVEN, sparse or self.began_slow, slow)
        return (holds * slow)[fresh.cumsum() - 1]


def is_quick(blanks: np.ndarray, rows: int) -> bool:
    """Whether a column's blanks are too few for it to count as slow after its first rows."""
    at_edges = np.sum((blanks < EDGE_ROWS) | (blanks >= rows - EDGE_ROWS))
    if rows < 4 * EDGE_ROWS or at_edges > EDGE_ROWS - 3 * WINDOW:
        return False
    readings_before, many = blanks - np.arange(len(blanks)), int(MOST * WINDOW)
    skips = readings_before[np.diff(readings_before, prepend=-1) > 0]
    return bool((skips[many - 1 :] - skips[: max(0, len(skips) - many + 1)] > WINDOW).all())
