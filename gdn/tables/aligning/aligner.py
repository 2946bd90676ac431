"""Readings in time order to rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.phrases import counted
from gdn.tables import options as limits
from gdn.tables.aligning.holds import EDGE_ROWS, WINDOW, Past, Series, is_quick
from gdn.tables.aligning.labels import Labels
from gdn.tables.aligning.readings import NEVER, Readings, Track
from gdn.tables.time_axis import JITTER, describe_duration, infer_step, regularity

RATE_ROWS = 20  # of its quickest sensor tell that a feed is too coarse
OPENING_ROWS = 32  # of a wide table tell which sensors are slow, before their own pace can
NO_TIMES = np.empty(0, np.int64)


@dataclass
class AlignerState:
    held: Past
    labels: Labels = field(default_factory=Labels)
    moments: int = 0
    last_row: int = NEVER
    open_row: int = NEVER  # a row that may yet get more readings
    opening: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # where it had readings
    sparse: bool = False  # a sensor that does not report keeps its reading, however quick it is


@dataclass
class Aligner:
    """Without a `step`, each moment is a row. With a merely `usual` one, each whole row is."""

    state: AlignerState
    step: int | None
    hold: int | None = None
    usual: bool = False
    refuses_coarse: bool = True
    carried: set[int] = field(default_factory=set)  # the sensors whose blanks it has filled

    def push(self, readings: Readings | dict[int, Track], until: int) -> Readings:
        """The rows up to the time `until`, by which no more readings will come.

        Takes whole rows or each sensor's track, all later than those before.
        """
        state, held = self.state, self.state.held
        sensors, first, past = len(held.values), state.moments, held.values.copy()
        if isinstance(readings, Readings):
            moments, gappy = readings.times, np.flatnonzero(np.isnan(readings.values.sum(axis=0)))
            blanks = {at: np.flatnonzero(np.isnan(readings.values[:, at])) for at in gappy.tolist()}
            blank_rows = np.concatenate([NO_TIMES, *blanks.values()])
            counts = sensors - np.bincount(blank_rows, minlength=len(moments))
        else:
            moments, counts = self._moments(readings)
        if first < OPENING_ROWS and not state.sparse:
            state.opening = present = self._opening(readings)
            enough = (present.sum(axis=0) > 2) | (len(present) == OPENING_ROWS)
            held.began_slow = _stand_alone(present) & enough
        state.moments += len(moments)
        rows, bridged = self._rows(moments, counts, sensors)
        self._check_rate(readings)

        # Most sensors of whole rows need no more than picking rows; the others are taken singly.
        is_whole = isinstance(readings, Readings) and len(moments) > 0 and not bridged.any()
        is_same = is_whole and np.array_equal(rows, moments)
        series, quick, numbers = {}, set(), first + np.arange(len(moments))
        for sensor in blanks if is_whole else range(sensors):
            if not isinstance(readings, Readings):
                track = readings.get(sensor, (NO_TIMES, NO_TIMES))
                track = track if state.sparse else _without_blanks(track)
                shared = np.array_equal(track[0], moments)
                places = numbers if shared else first + moments.searchsorted(track[0])
                series[sensor] = held.add(sensor, track, places)
                continue
            column = moments, readings.values[:, sensor]
            if is_same and is_quick(blanks[sensor], len(moments)):
                series[sensor] = held.add_quick(sensor, column, first, len(blanks[sensor]))
                quick.add(sensor)
            else:
                series[sensor] = held.add_column(sensor, column, first)
        if bridged.any():
            rows = self._with_quiet_rows(rows, bridged, list(series.values()))
        state.open_row = int(rows[-1]) if len(rows) and rows[-1] > until else NEVER
        rows = rows[: len(rows) - (state.open_row != NEVER)]
        before = np.append(state.last_row, rows)
        state.last_row = int(before[-1])

        if isinstance(readings, Readings) and is_whole:
            complete = np.delete(np.arange(sensors), gappy)
            past[held.times[:, -1] <= before[0]] = past[gappy] = np.nan
            held.add_rows(complete, moments, readings.values[-1, complete], first)
            table = _last_rows(readings, rows, past)
        else:
            table = np.full((sensors, len(rows)), np.nan).T
        for sensor, own in series.items():
            if sensor in quick:
                table = self._filled(table, sensor, own, before[: EDGE_ROWS + 1], readings)
            elif not is_whole and np.array_equal(own.times[2 * WINDOW :], rows):
                table[:, sensor] = own.values[1:]
            else:
                table = self._filled(table, sensor, own, before, readings)
        return Readings(rows, table)

    def needs_more(self, readings: Readings | dict[int, Track]) -> bool:
        """Whether it is too early to tell if blanks in these first rows are missing readings."""
        present = self._opening(readings)
        blank_after = (present[:-1] & ~present[1:]).any(axis=0)
        return len(present) < OPENING_ROWS and bool((blank_after & _stand_alone(present)).any())

    def _opening(self, readings: Readings | dict[int, Track]) -> np.ndarray:
        """[moments, sensors]: where there are readings in the first rows, with these added."""
        sensors = len(self.state.held.values)
        if isinstance(readings, Readings):
            present = ~np.isnan(readings.values[:OPENING_ROWS])
        else:
            moments = self._moments(readings)[0][:OPENING_ROWS]
            present = np.zeros((len(moments), sensors), bool)
            for sensor, track in readings.items():
                present[:, sensor] = np.isin(moments, _without_blanks(track)[0][:OPENING_ROWS])
        earlier = self.state.opening
        return (np.vstack([earlier, present]) if len(earlier) else present)[:OPENING_ROWS]

    def _moments(self, tracks: dict[int, Track]) -> tuple[np.ndarray, np.ndarray]:
        """The times at which any sensor reported, and how many did."""
        longest = max((own for own, _ in tracks.values()), key=len, default=NO_TIMES)
        others = (own for own, _ in tracks.values() if not np.array_equal(own, longest))
        moments = np.sort(np.concatenate([longest, *others]))
        moments = moments[np.diff(moments, prepend=NEVER) > 0]
        counts = np.zeros(len(moments), np.int32)
        for track in tracks.values():
            times = track[0] if self.state.sparse else _without_blanks(track)[0]
            counts[
                slice(None) if np.array_equal(times, moments) else moments.searchsorted(times)
            ] += 1
        return moments, counts

    def _rows(
        self, moments: np.ndarray, counts: np.ndarray, sensors: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have readings, and which of them may have quiet rows before them."""
        state, labels, scattered = self.state, moments, np.zeros(len(moments), bool)
        if self.step is not None and len(moments):
            labels, scattered = state.labels.of(moments, counts, sensors, self.step, not self.usual)
        labels = np.maximum.accumulate(np.concatenate([[state.last_row, state.open_row], labels]))
        new = np.diff(labels) > 0
        rows = labels[1:][new]
        pauses = np.diff(rows, prepend=state.last_row)
        bridged = np.append(False, scattered)[new] & (pauses > (self.step or 0))
        return rows, bridged & (rows - pauses != NEVER)

    def _with_quiet_rows(
        self, rows: np.ndarray, bridged: np.ndarray, series: list[Series]
    ) -> np.ndarray:
        """Add the grid's rows between readings, unless most sensors' holds are shorter."""
        step, before = self.step or 1, np.append(self.state.last_row, rows[:-1])[bridged]
        pauses, support = rows[bridged] - before, np.zeros(len(before), int)
        for own in series:
            places, times = own.last(before)
            support += np.where(self._holds(own, places) >= pauses, 1, -1) * (times != NEVER)
        counts = np.ones(len(rows), np.int64)
        counts[bridged] = np.where(support > 0, -(-pauses // step), 1)
        total = int(counts.sum())
        if total > limits.MAX_GRID_ROWS or total * len(series) > limits.MAX_GRID_CELLS:
            raise InputError(
                f"a grid of {_duration(step)} would have {total:,} rows of "
                f"{counted(len(series), 'sensor')}, over the limit of {limits.MAX_GRID_ROWS:,} "
                f"rows or {limits.MAX_GRID_CELLS:,} cells; check the dates, or give a longer --step"
            )
        return np.repeat(rows - (counts.cumsum() - 1) * step, counts) + np.arange(total) * step

    def _filled(
        self, table: np.ndarray, sensor: int, own: Series, before: np.ndarray, given: object
    ) -> np.ndarray:
        """`table` with the sensor's last reading in its blank cells, where that is still good."""
        wanted = np.flatnonzero(np.isnan(table[: len(before) - 1, sensor]))
        rows = before[1:][wanted]
        places, times = own.last(rows)
        good = times > before[wanted]
        if (old := np.flatnonzero(~good & (times != NEVER))).size:
            good[old] = rows[old] - times[old] <= self._holds(own, places[old])
            self.carried.update([sensor] * bool(good[old].any()))
        if good.any():
            is_given = isinstance(given, Readings) and table is given.values
            table = table.copy(order="K") if is_given else table
            table[wanted[good], sensor] = own.values[places[good]]
        return table

    def _holds(self, own: Series, places: np.ndarray) -> np.ndarray:
        return own.holds(places, self.step or 0, self.hold, self.state.sparse)

    def _check_rate(self, readings: Readings | dict[int, Track]) -> None:
        held = self.state.held
        if self.step is None or not self.refuses_coarse or held.counts.max() >= RATE_ROWS:
            return
        if isinstance(readings, Readings):
            sensor, new = int(held.counts.argmax()), readings.times
        else:
            sensor = max(readings, key=lambda at: held.counts[at] + len(readings[at][0]), default=0)
            new = readings.get(sensor, [NO_TIMES])[0]
        times = np.append(held.times[sensor], new[:1000])
        if len(times := times[times != NEVER]) >= RATE_ROWS:
            check_rate(times, self.step)


def check_rate(times: np.ndarray, step: int) -> None:
    """Refuse readings that come steadily, but slower than the step."""
    index = pd.DatetimeIndex(times.view("M8[us]"))
    found = infer_step(index)
    if len(index) < 4 or found is None or regularity(index) < 0.9:  # among few it may be a gap
        return
    if found / pd.Timedelta(step, "us") > 1 + JITTER:
        raise InputError(
            f"the data has a reading every {describe_duration(found)}, but one every "
            f"{_duration(step)} is needed; export it at that rate, or fit a model "
            f"with --step {describe_duration(found).replace(' ', '')}"
        )


def _last_rows(readings: Readings, rows: np.ndarray, past: np.ndarray) -> np.ndarray:
    """The last whole row at or before each of `rows`."""
    if np.array_equal(rows, readings.times):
        return readings.values
    places = readings.times.searchsorted(rows, "right") - 1
    table = readings.values[places]
    table[places < 0] = past
    return table


def _stand_alone(present: np.ndarray) -> np.ndarray:
    return ~(present[1:] & present[:-1]).any(axis=0)


def _without_blanks(track: Track) -> Track:
    known = ~np.isnan(track[1])
    return track[0][known], track[1][known]


def _duration(step: int) -> str:
    return describe_duration(pd.Timedelta(step, "us"))
