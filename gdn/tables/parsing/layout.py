"""What each column of a file is for, worked out once and applied to every block."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.dates import is_date
from gdn.tables.errors import NoRows
from gdn.tables.formats.header import NAMELESS
from gdn.tables.formats.raw import RawFile, column_of
from gdn.tables.options import Options
from gdn.tables.parsing.cells import Cells, Column, as_numbers, as_text
from gdn.tables.parsing.decimals import Decimals
from gdn.tables.parsing.fillers import is_filler
from gdn.tables.parsing.long import LongColumns, find_long, group_rows, one_sensor, unit_rows
from gdn.tables.parsing.numbers import try_cast
from gdn.tables.parsing.stray_rows import Headers, count_untimed, without_marks
from gdn.tables.parsing.time_columns import TimeColumns, find_times, side_by_side

_THREADED_CELLS = 500_000


class Layout:
    """Turns blocks of one file into frames in file order, with the time as their index.

    With `strict`, a reading whose time cannot be read is an error; otherwise it is skipped.
    """

    def __init__(
        self, sample: pa.Table, file: RawFile, options: Options, cells: Cells, strict: bool = True
    ) -> None:
        if not sample.num_rows or not sample.num_columns:
            raise NoRows("has a header but no rows")
        self.file = file
        self.skipped = 0
        self.sensor_name: str | None = None  # for the one column of a file that is one sensor
        self._options = options
        self._cells = cells
        self._strict = strict
        self._decimals = Decimals(options.decimal)
        self._headers = Headers(sample, file)
        sample = self._readings(sample)
        times = find_times(sample, options)
        for time in times:
            time.saved = _saved(file) if strict else None
        self.time = times[0] if times else None
        self._pairs = side_by_side(sample, times)
        used = [name for time in (times if self._pairs else times[:1]) for name in time.names]
        if used:
            self._headers.watched = used[0]
        # The end of a period, written like 200401011230, would pass for a sensor.
        again = [
            t.names[0] for t in times if np.any(as_numbers(column_of(sample[:1], t.names[0])) > 1e7)
        ]
        settled = bool(self.time or options.time_column)
        self._dropped = [
            name
            for name in sample.column_names
            if name not in used and (name in again or is_filler(sample, name, settled))
        ]
        self._ignored = {*used, *self._dropped}
        names = [name for name in sample.column_names if name not in self._ignored]
        if not names:
            raise InputError(f"has no sensors, only {listing(sample.column_names)}; see --sep")
        if not times and sum(map(is_date, names[:9])) > 4:
            raise InputError("has a column for each time; transpose it to a column for each sensor")
        self.long = None
        if self.time is not None and not self._pairs:
            other_times = {name for time in times for name in time.names}
            roles = [name for name in names if name not in other_times]
            self.long = find_long(sample, self.time, roles, options)
            self.long = self.long or one_sensor(names, options)
        elif options.layout == "long" or options.tag_column:
            raise InputError("a long table needs a column of times; give --time-column")
        if self.long:
            self.long.start_marks(sample, options.good_quality, growing=not strict)
        self.learn_decimals(sample)
        # Tags such as 007 must stay text.
        keys = self.long.keys if self.long else []
        self._numerals = [k for k in keys if try_cast(as_text(column_of(sample, k)), pa.float64())]
        cells.units |= {name: unit for name, unit in file.units.items() if name in names}

    @property
    def is_wide(self) -> bool:
        """Whether each block gives one frame with every sensor."""
        return not self._pairs and not (self.long and self.long.keys)

    def times(self) -> list[TimeColumns]:
        """The time columns in use."""
        return [time for time, _ in self._pairs] or ([self.time] if self.time else [])

    def describe(self) -> list[str]:
        """What was understood, in short phrases."""
        said = list(self.file.notes)
        said += ["decimal commas"] * ("," in self._decimals.found.values())
        said.append(
            f"time in {self.time.describe()}" if self.time else "no dates, so rows are numbered"
        )
        if self.time and (years := self.time.years) and self._options.year is None:
            said.append(f"no year, so taken to begin in {years.year} (see --year)")
        said += ["a time beside each sensor"] * bool(self._pairs)
        if self.long and self.long.keys:
            said.append(self.long.describe())
        if named := [name for name in self._dropped if not name.startswith(NAMELESS)]:
            said.append(f"{listing(named)} left out as a count of rows or time")
        return said

    def learn_decimals(self, sample: pa.Table) -> None:
        """Settle each column's decimal mark, from its own cells or else from the other columns."""
        names = self.long.values if self.long else self._sensors(sample)
        self._decimals.learn(sample, names, self.file.sep)

    def all_rows(self) -> Iterator[pa.Table]:
        """The file's blocks, for a caller that keeps them all."""
        self._headers.restart()
        mark = self._decimals.common()
        blocks = self.file.all_rows(mark, self._numerals) if mark else self.file.blocks()
        if self.long and not self.long.marks.is_settled:  # a code anywhere may say what 0 means
            held = list(blocks)[::-1]
            for block in held:
                self.long.learn_marks(without_marks(block))
            return (held.pop() for _ in range(len(held)))
        return blocks

    def frames(self, raw: pa.Table) -> list[pd.DataFrame]:
        """One frame for a wide block; one for each sensor or asset for a long one."""
        raw = self._readings(raw)
        if self._pairs:
            return [
                self._frame(*self._timed(raw.select([*time.names, *names]), time), names)
                for time, names in self._pairs
            ]
        if self.long is not None:
            return self._long_frames(raw, self.long)
        raw, index = self._timed(raw, self.time)
        return [self._frame(raw, index, self._sensors(raw))]

    def _sensors(self, raw: pa.Table) -> list[str]:
        return [name for name in raw.column_names if name not in self._ignored]

    def _readings(self, raw: pa.Table) -> pa.Table:
        return without_marks(self._headers.followed(raw) if self._strict else raw)

    def _convert(self, sensor: str, column: str, cells: pa.Array) -> Column:
        return self._cells.convert(sensor, cells, self._decimals.of(column), self._options.suffix)

    def _frame(self, raw: pa.Table, index: pd.Index, names: list[str]) -> pd.DataFrame:
        sensors = [self.sensor_name] if self.sensor_name else names
        numbers = np.empty((len(names), raw.num_rows))
        words: dict[str, Column] = {}

        def convert(at: int) -> None:
            column = self._convert(sensors[at], names[at], column_of(raw, names[at]))
            if isinstance(column, np.ndarray):
                numbers[at] = column
            else:
                words[sensors[at]] = column

        _for_each(convert, range(len(names)), numbers.size)
        frame = pd.DataFrame(numbers.T, index, sensors, copy=False)
        if not words:
            return frame
        worded = pd.DataFrame(words, index)
        return pd.concat([frame.drop(columns=list(words)), worded], axis=1)[sensors]

    def _long_frames(self, block: pa.Table, long: LongColumns) -> list[pd.DataFrame]:
        def grouped(table: pa.Table) -> dict[str, np.ndarray]:
            if long.keys:
                return group_rows(table, long.keys)
            return {self.sensor_name or long.values[0]: np.arange(table.num_rows)}

        steps = partial(self._timed, time=self.time), grouped
        (raw, index), groups = _for_each(lambda step: step(block), steps, block.num_rows)
        if raw.num_rows < block.num_rows:
            groups = grouped(raw)
        bad = long.bad_rows(raw)
        values = {name: column_of(raw, name) for name in long.values}
        if bad.any():
            values = {name: pc.if_else(bad, None, cells) for name, cells in values.items()}
        self.skipped += len(index) - sum(map(len, groups.values()))
        units = as_text(column_of(raw, long.unit)) if long.unit else None

        def frame(key: str) -> pd.DataFrame:
            rows, columns = groups[key], {}
            in_units = unit_rows(units.take(rows)) if units else {}
            for name, cells in values.items():
                sensor = long.sensor(key, name)
                columns[sensor] = column = self._convert(sensor, name, cells.take(rows))
                if isinstance(column, np.ndarray):
                    columns[sensor] = column = np.require(column, requirements="W")
                    self._cells.to_one_unit(sensor, column, in_units)
            if rejected := int(bad[rows].sum()):
                self._cells.invalid[key] += rejected
            return pd.DataFrame(columns, index.take(rows), copy=False)

        return _for_each(frame, groups, raw.num_rows)

    def _timed(self, raw: pa.Table, time: TimeColumns | None) -> tuple[pa.Table, pd.Index]:
        """The rows that are readings, and their times."""
        if time is None:
            name = self._sensors(raw)[0]
            if (cells := column_of(raw, name)).type == pa.string():
                again = pc.equal(pc.utf8_trim_whitespace(cells), name).fill_null(False)
                raw = raw.filter(pc.invert(again)) if again.true_count else raw
            return raw, pd.RangeIndex(raw.num_rows)
        index = time.parse(raw).rename(
            "time" if time.names[0].startswith(NAMELESS) else time.names[0]
        )
        if time.years and time.years.comes_round and self.is_wide:
            raise InputError(
                f"the dates in {time.describe()} have no year, and come round twice; add the year, "
                "or give --time-column none for row numbers"
            )
        if not index.hasnans:
            return raw, index
        self.skipped += count_untimed(raw.filter(index.isna()), time, self.file, self._strict)
        return raw.filter(index.notna()), index.dropna()


def _saved(file: RawFile) -> pd.Timestamp:
    path = Path(file.name)
    return (
        pd.Timestamp.fromtimestamp(path.stat().st_mtime) if path.is_file() else pd.Timestamp.now()
    )


def _for_each(work: Callable[[Any], Any], items: Iterable[Any], cells: int) -> list[Any]:
    """`map`, on threads if there are enough cells to pay for them."""
    if cells < _THREADED_CELLS:
        return list(map(work, items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))
