"""Deciding whether a table needs a grid, carried readings or downsampling, and applying that."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables import grid
from gdn.tables.formats.header import NoRows
from gdn.tables.notes import Notes
from gdn.tables.options import Options
from gdn.tables.ordering import gathered, stack
from gdn.tables.time_axis import JITTER, describe_duration, infer_step, regularity

PROBE_ROWS = 20_000  # the first rows of a wide table settle its rates


def at_rate(
    blocks: Iterable[pd.DataFrame], options: Options, notes: Notes
) -> Iterator[pd.DataFrame]:
    """The ordered blocks of a wide table at the wanted step, with slow sensors carried forward."""
    blocks = iter(blocks)
    first = next(gathered(blocks, PROBE_ROWS), None)
    if first is None:
        raise NoRows("has no rows with a time that can be read")
    probe, blocks = first.iloc[:PROBE_ROWS], chain([first], blocks)
    if not isinstance(probe.index, pd.DatetimeIndex):
        if options.step is not None:
            raise InputError("--step needs a column of dates, and none was found")
        return _without_blank_end(blocks)
    step, own_step = _wanted_step(options), infer_step(probe.index)
    slow = grid.slow_sensors(probe, notes.invalid)
    if own_step is not None and regularity(probe.index) < 0.5 and len(probe) > 10:
        scattered = 2 * len(slow) >= probe.shape[1]
        matches = options.step is None and abs(own_step / (step or own_step) - 1) <= JITTER
        if scattered or (step is not None and not matches and step < 3 * own_step):
            table = stack(list(blocks))
            sensors = [table[name].dropna() if name in slow else table[name] for name in table]
            return iter([aligned(sensors, options, notes)])
    if slow:
        holds = {name: options.hold or grid.hold_of(probe[name].dropna().index) for name in slow}
        blocks = grid.carry_blocks(blocks, holds)
        notes.rates.append(f"carried forward between readings: {listing(slow)}")
    if step is not None and own_step is not None and grid.is_finer(probe.index, step):
        blocks = grid.downsample_blocks(blocks, step)
        notes.rates.append(f"downsampled from {describe_duration(own_step)} by the last reading")
    return blocks


def aligned(sensors: list[pd.Series], options: Options, notes: Notes) -> pd.DataFrame:
    """Sensors with their own times on a grid of the wanted step."""
    step = _wanted_step(options)
    densest = max(sensors, key=len).index
    if step is not None and options.step is None and regularity(densest) >= 0.9:
        grid.is_finer(densest, step)  # refuses data that is too coarse for the model
    table = grid.align(sensors, step, options.hold)
    if not all(table.index.equals(sensor.index) for sensor in sensors):
        notes.rates.append("put on one grid by carrying each sensor's last reading forward")
    return table


def _without_blank_end(blocks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Spreadsheets save empty rows after the data, and without times these look like readings."""
    last = next(blocks)
    for block in blocks:
        yield last
        last = block
    filled = last.notna().any(axis=1).to_numpy()
    yield last.iloc[: len(last) - filled[::-1].argmax()]


def _wanted_step(options: Options) -> pd.Timedelta | None:
    step, needed = options.step, options.model_step
    if step is not None and needed is not None and step / needed > 1 + JITTER:
        raise InputError(
            f"--step {describe_duration(step)} is longer than the model's step of "
            f"{describe_duration(needed)}; leave it out"
        )
    return needed or step
