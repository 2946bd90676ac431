"""Putting readings on one grid of times, using only the past."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.phrases import counted
from gdn.tables import options as limits
from gdn.tables.labels import is_label
from gdn.tables.ordering import stack
from gdn.tables.parsing.dates import DAY, from_microseconds
from gdn.tables.time_axis import (
    JITTER,
    describe_duration,
    infer_step,
    microseconds,
    regularity,
    round_step,
)

HOLD_INTERVALS = 3
_MICROSECOND = pd.Timedelta(1, "us")


def to_step(frame: pd.DataFrame, step: pd.Timedelta | None) -> pd.DataFrame:
    """`frame` at the given step: as it is, or each sensor's last reading up to each grid time.

    Data that is coarser than the step is refused. Rows without dates stay as they are.
    """
    if step is None or not is_finer(frame.index, step):
        return frame
    result = _downsample(frame.sort_index(kind="stable"), step)
    result.attrs = frame.attrs
    return result


def is_finer(index: pd.Index, step: pd.Timedelta) -> bool:
    """Whether rows come faster than `step`; an error if they come slower."""
    found = infer_step(index)
    if found is None or abs(found / step - 1) <= JITTER:
        return False
    if found > step and len(index) > 3:  # among fewer rows it may be a gap
        raise InputError(
            f"the data has a reading every {describe_duration(found)}, but one every "
            f"{describe_duration(step)} is needed; export it at that rate, or fit a model "
            f"with --step {describe_duration(found).replace(' ', '')}"
        )
    return found < step


def downsample_blocks(blocks: Iterable[pd.DataFrame], step: pd.Timedelta) -> Iterator[pd.DataFrame]:
    """Downsample ordered blocks. Each last row waits, as the next block may belong to it."""
    held: list[pd.DataFrame] = []
    for block in blocks:
        coarse = _downsample(stack([*held, block]), step)
        held = [coarse.iloc[-1:]]
        if len(coarse) > 1:
            yield coarse.iloc[:-1]
    yield from held


def hold_of(times: pd.Index) -> pd.Timedelta:
    """How long a reading stays good for a sensor that was logged at these times."""
    step = infer_step(times)
    if step is not None and len(times) > 3 and regularity(times) >= 0.9:
        return HOLD_INTERVALS * step
    # It is logged on change, so silence is normal.
    pause = np.quantile(np.diff(microseconds(times)), 0.9, method="lower") if len(times) > 10 else 0
    return pd.Timedelta(max(DAY, HOLD_INTERVALS * int(pause)), "us")


def slow_sensors(frame: pd.DataFrame, invalid: Mapping[str, int]) -> list[str]:
    """The columns of a wide table whose readings stand alone between blank cells."""
    present = frame.notna()
    slow = []
    for name in frame.columns[(present.mean() <= 0.55).to_numpy()]:
        rows = np.flatnonzero(present[name])
        alone = len(rows) > max(1, invalid.get(name, 0)) and np.median(np.diff(rows)) > 1
        if alone and not is_label(name) and frame[name].dtype != "str":
            slow.append(name)
    return slow


def carry_blocks(
    blocks: Iterable[pd.DataFrame], holds: dict[str, pd.Timedelta]
) -> Iterator[pd.DataFrame]:
    """Fill the blanks of the sensors in `holds` with their last reading, within its hold."""
    last: dict[str, list[pd.DataFrame]] = {name: [] for name in holds}
    for block in blocks:
        filled = block.copy(deep=False)
        for name, hold in holds.items():
            readings = stack([*last[name], block[[name]].dropna()])
            filled[name] = _carried(readings[name], microseconds(block.index), hold)
            last[name] = [readings.iloc[-1:]]
        yield filled


def align(
    sensors: list[pd.Series], step: pd.Timedelta | None, hold: pd.Timedelta | None
) -> pd.DataFrame:
    """Sensors with their own ordered times, on one grid; each reading is carried for its hold.

    Sensors that share a regular clock keep it. A silence of all sensors stays a gap.
    """
    limits.check_columns(len(sensors))
    zone = sensors[0].index.tz
    keys = [hash(microseconds(sensor.index).tobytes()) for sensor in sensors]
    clocks = {key: sensor.index for key, sensor in zip(keys, sensors, strict=True)}  # often shared
    own_holds = {key: hold or hold_of(clock) for key, clock in clocks.items()}
    holds = [own_holds[key] for key in keys]
    ticks = np.sort(np.concatenate([microseconds(clock) for clock in clocks.values()]))
    ticks = ticks[np.append(True, np.diff(ticks) > 0)]
    densest = max(clocks.values(), key=len)
    shared = len(ticks) <= 1.1 * len(densest) and regularity(densest) > 0.7
    own_step = infer_step(densest) if shared else _usual_step(keys, clocks)
    step = step or own_step
    if step is not None and not (shared and abs(own_step / step - 1) <= JITTER):
        holds = [max(one, step) for one in holds]
        silence = sorted(holds)[(len(holds) - 1) // 2]
        ticks = _grid(ticks, step, silence, len(sensors))
    else:
        ticks = _without_strays(ticks, microseconds(densest), own_step) if shared else ticks
        _check_grid(len(ticks), len(sensors), own_step)
    columns = {
        sensor.name: _carried(sensor, ticks, held)
        for sensor, held in zip(sensors, holds, strict=True)
    }
    return pd.DataFrame(columns, from_microseconds(ticks, zone).rename(sensors[0].index.name))


def _without_strays(ticks: np.ndarray, clock: np.ndarray, step: pd.Timedelta) -> np.ndarray:
    """The ticks of `clock`, and the others where they fill a gap in it."""
    ends = np.concatenate([[-np.inf], clock, [np.inf]])
    after = np.searchsorted(ends, ticks)
    distance = np.minimum(ends[after] - ticks, ticks - ends[after - 1])
    return ticks[(distance == 0) | (distance >= (1 - JITTER) * (step / _MICROSECOND))]


def _usual_step(keys: list[int], clocks: dict[int, pd.Index]) -> pd.Timedelta | None:
    """The step that keeps up with three sensors in four."""
    steps = {key: infer_step(clock) for key, clock in clocks.items()}
    known = sorted((steps[key], key) for key in keys if steps[key] is not None)
    if not known:
        return None
    step, key = known[(len(known) - 1) // 4]
    return step if regularity(clocks[key]) >= 0.9 else round_step(step)


def _grid(ticks: np.ndarray, step: pd.Timedelta, silence: pd.Timedelta, sensors: int) -> np.ndarray:
    """Multiples of `step` over each run of readings; so a mistyped year adds a row, not an era."""
    size = step // _MICROSECOND
    breaks = np.flatnonzero(np.diff(ticks) > silence // _MICROSECOND)
    first = -(-ticks[np.append(0, breaks + 1)] // size)
    last = -(-ticks[np.append(breaks, -1)] // size)
    counts = last - first + 1
    _check_grid(int(counts.sum()), sensors, step)
    starts = np.repeat(first - (np.cumsum(counts) - counts), counts)
    return (starts + np.arange(counts.sum())) * size


def _check_grid(rows: int, sensors: int, step: pd.Timedelta | None) -> None:
    if rows > limits.MAX_GRID_ROWS or rows * sensors > limits.MAX_GRID_CELLS:
        raise InputError(
            f"a grid{f' of {describe_duration(step)}' if step else ''} would have {rows:,} rows of "
            f"{counted(sensors, 'sensor')}, over the limit of {limits.MAX_GRID_ROWS:,} rows or "
            f"{limits.MAX_GRID_CELLS:,} cells; check the dates, or give a longer --step"
        )


def _carried(readings: pd.Series, ticks: np.ndarray, hold: pd.Timedelta) -> object:
    """The last reading at or before each tick, missing once it is older than `hold`."""
    own = microseconds(readings.index)
    if len(own) == len(ticks) and np.array_equal(own, ticks):
        return readings.array
    rows = np.searchsorted(own, ticks, side="right") - 1
    if len(own):
        rows[ticks - own[rows] > hold // _MICROSECOND] = -1
    return readings.array.take(rows, allow_fill=True)


def _downsample(frame: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    size = step // _MICROSECOND
    ends = from_microseconds(-(-microseconds(frame.index) // size) * size, frame.index.tz)
    groups = frame.groupby(ends.rename(frame.index.name))
    coarse = groups.last()
    if labels := [name for name in frame if is_label(name) and frame[name].dtype == float]:
        coarse[labels] = groups[labels].max()  # a short anomaly must not vanish
    return coarse
