"""A source's frames through the aligner, and back to frames."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.aligning.aligner import Aligner, AlignerState, check_rate
from gdn.tables.aligning.coding import Sensors
from gdn.tables.aligning.feed import Feed, FeedState, in_microseconds
from gdn.tables.aligning.holds import Past
from gdn.tables.aligning.labels import snapped
from gdn.tables.aligning.readings import NEVER, Readings, Track
from gdn.tables.labels import is_label
from gdn.tables.options import Options, check_columns
from gdn.tables.ordering import stack
from gdn.tables.time_axis import (
    JITTER,
    describe_duration,
    from_microseconds,
    infer_step,
    microseconds,
    regularity,
    round_step,
)

PROBE_ROWS = 20_000  # the first rows of a wide table settle its step
Block: TypeAlias = pd.DataFrame | list[pd.Series]  # whole rows, or each sensor with its own times


@dataclass
class Target:
    """The sensors that a source is read for and, if it goes on from an earlier one, the feed."""

    sensors: Sensors
    state: FeedState | None = None
    skipped: Counter[str] = field(default_factory=Counter)  # late, repeated and stray readings
    revoked_after: int | None = None


class Tabling:
    """Takes ordered blocks. Labels, free text and columns that are no sensors are never carried."""

    def __init__(self, first: Block, options: Options, target: Target | None) -> None:
        self._wide, self._target = isinstance(first, pd.DataFrame), target
        columns = _columns(first)
        check_columns(len(columns))
        self._names, self._index = list(columns), next(iter(columns.values())).index[:0]
        names = [name for name, own in columns.items() if not self._wide or _is_carried(own)]
        names = [name for name in names if columns[name].dtype != "str"]
        self._sensors = target.sensors if target else Sensors(list(names))
        self._aside: dict[str, pd.Series] = {}
        wanted = _wanted_step(options)
        self._feed = None
        if target is not None and target.state is not None:
            zone = options.timezone or (self._index.tz and "UTC")
            self._feed = Feed(target.state, wanted, options.hold, zone=zone)
            self._aligner = self._feed.aligner
        else:
            step = wanted or _usual_step(first)
            state = AlignerState(Past.empty(len(self._sensors.names)), sparse=not self._wide)
            size, hold = map(in_microseconds, (step, options.hold))
            # Only a grid that the user asks of sensors with their own times may be finer than they.
            strict = wanted is not None and (self._wide or options.step is None)
            self._aligner = Aligner(state, size, hold, wanted is None, strict)
        densest = microseconds(max(columns.values(), key=len).index)
        aligner = self._aligner
        if aligner.step and aligner.refuses_coarse and not aligner.state.moments:
            check_rate(densest[:1000], aligner.step)

    def push(self, block: Block, last: bool, open_ended: bool = False) -> pd.DataFrame:
        """The rows that this block finishes: all if it is the `last`, unless a feed goes on."""
        sensors, columns = self._sensors, _columns(block, skip=self._sensors.keys)
        readings, self._since = self._readings(block), self._aligner.state.last_row
        times = (
            [readings.times]
            if isinstance(readings, Readings)
            else [t for t, _ in readings.values()]
        )
        if self._feed is None or self._target is None:
            latest = max((int(own[-1]) for own in times if len(own)), default=NEVER)
            rows = self._aligner.push(readings, -NEVER if last else latest)
        else:
            rows = self._through_feed(self._feed, self._target, readings, last and open_ended)
        untouched = isinstance(readings, Readings) and rows.values is readings.values
        if untouched and not self._aside and np.array_equal(rows.times, times[0]):
            return pd.DataFrame(block)
        index = from_microseconds(rows.times, self._index.tz).rename(self._index.name)
        table = sensors.decode(rows.values, index).set_axis(sensors.keys, axis=1)
        extra = {name: self._in_rows(name, own, rows.times) for name, own in columns.items()}
        table = pd.concat([table, pd.DataFrame(extra, index)], axis=1) if extra else table
        seen = sensors.keys[self._aligner.state.held.counts > 0] if not self._wide else []
        return table[list(dict.fromkeys([*self._names, *seen]))]

    def describe(self) -> list[str]:
        """What was done to the rows, in short phrases."""
        carried = [self._sensors.keys[sensor] for sensor in sorted(self._aligner.carried)]
        said = [f"carried forward between readings: {listing(carried)}"] * bool(carried)
        if self._aligner.state.labels.on_grid and (step := self._aligner.step):
            grid = describe_duration(pd.Timedelta(step, "us"))
            said.append(f"put on a grid of {grid} by each sensor's last reading")
        return said

    def _readings(self, block: Block) -> Readings | dict[int, Track]:
        sensors = self._sensors
        if isinstance(block, pd.DataFrame):
            worded = [name for name, kind in block.dtypes.items() if kind == "category"]
            sensors.expect_words({name: block[name] for name in worded})
            return Readings(microseconds(block.index), sensors.encode(block))
        sensors.expect_words({own.name: own for own in block if own.dtype == "category"})
        places = sensors.keys.get_indexer([own.name for own in block])
        tracks, clock, times = {}, None, np.empty(0, np.int64)
        for place, own in zip(places.tolist(), block, strict=True):
            if place >= 0:
                if not own.index.equals(clock):  # sensors often share one
                    clock, times = own.index, snapped(microseconds(own.index), self._aligner.step)
                tracks[place] = times, sensors.numbers(str(own.name), own)
        return tracks

    def _through_feed(
        self, feed: Feed, target: Target, readings: Readings | dict[int, Track], open_ended: bool
    ) -> Readings:
        if not isinstance(readings, Readings):
            parts = [Readings(t, v, np.full(len(t), at)) for at, (t, v) in readings.items()]
            readings = Readings.joined(parts)
        rows, found = feed.push(readings, not self._wide, open_ended)
        late = len(found.late) + len(feed.state.sequencer.doubtful)
        target.skipped.update(late=late, repeated=found.repeated, stray=len(found.strays))
        target.skipped.update(fresh=found.fresh)
        if found.revoked_after is not None:
            target.revoked_after = found.revoked_after
        return rows

    def _in_rows(self, name: str, column: pd.Series, rows: np.ndarray) -> object:
        """A column's last cell in each row, or a label's highest, so that no anomaly vanishes."""
        cells = stack([own.to_frame() for own in (self._aside.pop(name, column[:0]), column)])
        cells = cells.iloc[:, 0].dropna()
        cells = cells[microseconds(cells.index) > self._since]
        places = rows.searchsorted(microseconds(cells.index))
        if (places == len(rows)).any():
            self._aside[name] = cells[places == len(rows)]
        groups = cells.groupby(places)
        merged = groups.max() if is_label(name) and cells.dtype == float else groups.last()
        return merged.reindex(range(len(rows))).array


def _columns(block: Block, skip: pd.Index | tuple[()] = ()) -> dict[str, pd.Series]:
    if isinstance(block, pd.DataFrame):
        return {name: block[name] for name in block.columns if name not in skip}
    return {str(own.name): own for own in block if own.name not in skip}


def _is_carried(column: pd.Series) -> bool:
    is_event = column.dtype == "category" and len(column.cat.categories) == 1 and column.hasnans
    return not (is_label(column.name) or is_event)


def _usual_step(block: Block) -> pd.Timedelta | None:
    """That of a clock which the sensors share, or else one that keeps up with three in four."""
    if isinstance(block, pd.DataFrame):
        probe = block.iloc[:PROBE_ROWS]
        if regularity(probe.index) >= 0.5 or (present := probe.notna()).mean(axis=1).median() > 0.5:
            return infer_step(probe.index)
        clocks = [probe.index[own.to_numpy()] for _, own in present.items()]
    else:
        clocks = [own.index[:PROBE_ROWS] for own in block]
        if all(own.equals(clocks[0]) for own in clocks):
            return infer_step(clocks[0])
    known = [(step, at) for at, own in enumerate(clocks) if (step := infer_step(own))]
    if not known:
        return None
    densest = max(clocks, key=len)
    _, at = sorted(known)[(len(known) - 1) // 4]
    times = np.concatenate([microseconds(own[own <= densest[-1]]) for own in clocks])
    if len(pd.unique(times)) <= 1.1 * len(densest) and regularity(densest) > 0.7:
        return infer_step(densest)
    step = infer_step(clocks[at])
    return step if regularity(clocks[at]) >= 0.9 else round_step(step)


def _wanted_step(options: Options) -> pd.Timedelta | None:
    step, needed = options.step, options.model_step
    if step is not None and needed is not None and step / needed > 1 + JITTER:
        raise InputError(
            f"--step {describe_duration(step)} is longer than the model's step of "
            f"{describe_duration(needed)}; leave it out"
        )
    return needed or step
