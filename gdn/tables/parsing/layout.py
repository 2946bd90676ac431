"""What each column of a file is for, worked out once and applied to every block."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.formats.header import NAMELESS, SAVED_INDEX, UNNAMED, NoRows
from gdn.tables.formats.raw import RawFile, column_of, spread
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.options import Options
from gdn.tables.parsing.cells import Cells, Column, as_text, clean_text, is_numeric
from gdn.tables.parsing.dates import is_clock, is_date
from gdn.tables.parsing.long import (
    QUALITY,
    UNIT,
    VALUE,
    LongColumns,
    find_long,
    group_rows,
    with_quality,
)
from gdn.tables.parsing.numbers import decimal_evidence, may_have_marks, parse_numbers, try_cast
from gdn.tables.parsing.time_columns import TimeColumns, find_times

_ROW_NUMBER = re.compile(r"(row|line|sample|record)?(number|num|no|nr|id|index|idx)?|n|i")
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
        self._decimals: dict[str, str] = {}
        self._numbered = all(name.startswith(UNNAMED) for name in sample.column_names)
        times = find_times(sample, options)
        self.time = times[0] if times else None
        self._pairs = _side_by_side(sample, times)
        used = [name for time in (times if self._pairs else times[:1]) for name in time.names]
        self._dropped = [
            n for n in sample.column_names if n not in used and self._is_filler(sample, n)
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
            self.long = self.long or self._one_sensor(sample, names)
        elif options.layout == "long" or options.tag_column:
            raise InputError("a long table needs a column of times; give --time-column")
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
        said += ["decimal commas"] * ("," in self._decimals.values())
        said.append(
            f"time in {self.time.describe()}" if self.time else "no dates, so rows are numbered"
        )
        said += ["a time beside each sensor"] * bool(self._pairs)
        if self.long and self.long.keys:
            said.append(self.long.describe())
        if named := [name for name in self._dropped if not name.startswith(NAMELESS)]:
            said.append(f"{listing(named)} left out as a count of rows or time")
        return said

    def learn_decimals(self, sample: pa.Table) -> None:
        """Settle each column's decimal mark, from its own cells or else from the other columns."""
        names = self.long.values if self.long else self._sensors(sample)
        texts = {n: as_text(c) for n in names if not is_numeric(c := column_of(sample, n))}
        if self._options.decimal or not any(map(may_have_marks, texts.values())):
            return
        evidence = {
            name: decimal_evidence(spread(text.drop_null(), 400))
            for name, text in texts.items()
            if name not in self._decimals
        }
        self._decimals = {
            name: mark for name, (mark, _) in evidence.items() if mark
        } | self._decimals
        usual = Counter(self._decimals.values()).most_common(1)
        for name, (_, doubtful) in evidence.items():
            if usual:
                self._decimals.setdefault(name, usual[0][0])
            elif doubtful and self.file.sep == ";":  # semicolons go with decimal commas
                self._decimals[name] = ","
            elif doubtful:
                raise InputError(
                    f"cannot tell if the comma in {doubtful!r} (column {name!r}) marks decimals or "
                    "thousands; give --decimal , or --decimal ."
                )

    def all_rows(self) -> Iterator[pa.Table]:
        """The file's blocks, for a caller that keeps them all."""
        marks = set(self._decimals.values()) or {self._options.decimal or "."}
        if len(marks) > 1:
            return self.file.blocks()
        return self.file.all_rows(marks.pop(), self._numerals)

    def frames(self, raw: pa.Table) -> list[pd.DataFrame]:
        """One frame for a wide block; one for each sensor or asset for a long one."""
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

    def _decimal(self, column: str) -> str:
        return self._options.decimal or self._decimals.get(column, ".")

    def _convert(self, sensor: str, column: str, cells: pa.Array) -> Column:
        return self._cells.convert(sensor, cells, self._decimal(column))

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
            for name, cells in values.items():
                sensor = long.sensor(key, name)
                columns[sensor] = self._convert(sensor, name, cells.take(rows))
            if rejected := int(bad[rows].sum()):
                self._cells.invalid[key] += rejected
            if units and (unit := units[rows[0]].as_py()):
                self._cells.units[key] = clean_text(unit)
            return pd.DataFrame(columns, index.take(rows), copy=False)

        return _for_each(frame, groups, raw.num_rows)

    def _timed(self, raw: pa.Table, time: TimeColumns | None) -> tuple[pa.Table, pd.Index]:
        """The rows that are readings, and their times."""
        if time is None:
            names = self._sensors(raw)
            again = pc.equal(pc.utf8_trim_whitespace(as_text(column_of(raw, names[0]))), names[0])
            raw = raw.filter(pc.invert(again.fill_null(False))) if again.true_count else raw
            return raw, pd.RangeIndex(raw.num_rows)
        index = time.parse(raw).rename(
            "time" if time.names[0].startswith(NAMELESS) else time.names[0]
        )
        if not index.hasnans:
            return raw, index
        self._check_untimed(raw.filter(index.isna()), time)
        return raw.filter(index.notna()), index.dropna()

    def _check_untimed(self, rows: pa.Table, time: TimeColumns) -> None:
        """Pass over blank rows, repeated headers and footers, but never over a mistyped date."""
        own = rows.drop_columns([key for key in self.file.folder_keys if key in rows.column_names])
        filled = np.sum([column.is_valid().to_numpy() for column in own.columns], axis=0)
        rows = rows.filter(filled > len(time.names) * self._strict)
        for at, stamp in enumerate(time.text(rows).fill_null("").to_pylist()):
            if self._strict and re.match(r"\s*\d|.*\d:\d\d", stamp[:80]):
                raise InputError(
                    f"cannot read the time {stamp.strip()[:40]!r} like the others in "
                    f"{time.describe()}; correct it, or give --time-format"
                )
            if clean_text(stamp) not in (" ".join(time.names), *own.column_names):
                self.skipped += 1
                continue
            for name in own.column_names:
                again = clean_text(str(rows[name][at].as_py() or name))
                if again != name and not name.startswith(NAMELESS):
                    raise InputError(
                        f"a second header has {again!r} where the first has {name!r}; "
                        "give the joined exports as separate files"
                    )

    def _is_filler(self, sample: pa.Table, name: str) -> bool:
        """Whether a column holds row numbers, elapsed time or, having no name, nothing."""
        unnamed, timed = name.startswith(NAMELESS), is_time_name(name)
        if not (unnamed or timed or _ROW_NUMBER.fullmatch(plain_name(name))):
            return False
        text = as_text(column_of(sample, name)).drop_null()
        if not len(text):
            return unnamed
        numbers = parse_numbers(text, ".")[0]
        steps = np.diff(numbers)
        if timed and np.isnan(numbers).all():
            example = text[len(text) // 2].as_py().strip()
            if self.time or self._options.time_column or is_clock(example):
                return is_clock(example)
            raise InputError(
                f"cannot read the time {example[:40]!r} in {name!r}; give --time-format, "
                "or --time-column none for row numbers"
            )
        if timed:
            return bool(np.sum(steps >= 0) >= 0.9 * len(steps) and np.any(steps > 0))
        first = name == sample.column_names[0] and not self._numbered
        if name.startswith(SAVED_INDEX) or (unnamed and first):
            return bool(np.all(numbers % 1 == 0))  # an index saved by pandas or R
        distinct = len(text.unique()) > max(2, len(text) / 3)  # asset numbers come round again
        return distinct and bool(np.mean(np.abs(steps) == 1) > 0.5)

    def _one_sensor(self, sample: pa.Table, names: list[str]) -> LongColumns | None:
        """A file of one sensor's time, value and quality."""
        roles = [
            [name for name in names if role.fullmatch(plain_name(name))]
            for role in (VALUE, QUALITY, UNIT)
        ]
        if not roles[0] or not 2 <= len(names) == sum(map(bool, roles)):
            return None
        quality, unit = (found[0] if found else None for found in roles[1:])
        if self._options.layout == "wide" or self._options.quality_column == "none":
            return None
        return with_quality(sample, LongColumns([], roles[0], quality, unit))


def _for_each(work: Callable[[Any], Any], items: Iterable[Any], cells: int) -> list[Any]:
    """`map`, on threads if there are enough cells to pay for them."""
    if cells < _THREADED_CELLS:
        return list(map(work, items))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))


def _side_by_side(
    sample: pa.Table, times: list[TimeColumns]
) -> list[tuple[TimeColumns, list[str]]]:
    """Each time with its sensors, if the columns go time, value, time, value."""
    names = sample.column_names
    size, rest = divmod(len(names), max(1, len(times)))
    starts = {time.names[0]: time for time in times if len(time.names) == 1}
    if len(times) < 2 or rest or size < 2 or set(names[::size]) != set(starts):
        return []
    stamps = (time.text(sample).drop_null() for time in times)
    if any(len(text.unique()) < 0.9 * len(text) for text in stamps):
        return []
    return [(starts[names[at]], names[at + 1 : at + size]) for at in range(0, len(names), size)]
