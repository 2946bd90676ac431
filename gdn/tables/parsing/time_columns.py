"""Finding the column of times, and reading it in one format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables import dates
from gdn.tables.formats.header import NAMELESS
from gdn.tables.formats.raw import column_of, find_column, spread
from gdn.tables.labels import is_time_name
from gdn.tables.options import Options
from gdn.tables.parsing.cells import as_numbers, as_text, raw_column
from gdn.tables.parsing.split_time import SplitTime, find_split, with_clock
from gdn.tables.parsing.time_formats import (
    EPOCH_TICKS,
    LAST_SECOND,
    format_of,
    from_numbers,
    from_pattern,
    is_compact,
)
from gdn.tables.parsing.years import Years

_EARLIEST, _LATEST = -62_135_000_000 * dates.SECOND, (LAST_SECOND - 10**6) * dates.SECOND


@dataclass
class TimeColumns:
    """The columns that make up the time, and how they are written."""

    names: list[str]
    format: str | None = None  # strftime codes, an epoch unit or "excel"; None for usual stamps
    order: int | None = None  # of day, month and year, once it is known to matter
    split: SplitTime | None = None
    lacks_year: bool = False
    year: int | None = None  # of the oldest date, if the user gave it
    saved: pd.Timestamp | None = None  # when the file was; None for a live feed
    years: Years | None = None

    def describe(self) -> str:
        """Such as "'Date' and 'Time' (day first)"."""
        form = None if self.order is None else dates.ORDER_NAMES[self.order]
        if self.format:
            form = f"{self.format} since 1970" if self.format in EPOCH_TICKS else self.format
        names = [repr(name) for name in self.names]
        listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        return listed + (f" ({form})" if form else "")

    def written(self, raw: pa.Table) -> pa.Array:
        """Each row's cells of time, as they stand in the file."""
        parts = [as_text(column_of(raw, name)).fill_null("") for name in self.names]
        return pc.binary_join_element_wise(*parts, " ")

    def text(self, raw: pa.Table) -> pa.Array:
        """Each row's stamp as one string."""
        if self.split and not self.split.has_year:
            return self.split.text(raw)
        text = self.split.text(raw) if self.split else as_text(column_of(raw, self.names[0]))
        return dates.with_year(text) if self.lacks_year else text

    def parse(self, raw: pa.Table) -> pd.DatetimeIndex:
        """Each row's time; NaT where it cannot be read."""
        cells = column_of(raw, self.names[0])
        if pa.types.is_timestamp(cells.type) and len(self.names) == 1:
            ticks = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
            zone = cells[:0].to_pandas().dt.tz
            times = dates.from_microseconds(ticks.fill_null(dates.NAT).to_numpy(), zone)
        elif self.format in EPOCH_TICKS or self.format == "excel":
            times = from_numbers(cells, self.format)
        elif self.format:
            times = from_pattern(self.written(raw), self.format)
        else:
            times = self._from_stamps(self.text(raw))
        valid = (times.asi8 > _EARLIEST) & (times.asi8 < _LATEST)
        return times if valid.all() else times.where(valid)

    def _from_stamps(self, text: pa.Array) -> pd.DatetimeIndex:
        if (times := dates.parse_iso(text)) is None:
            if self.order is None:
                self.order = order_of(text)
            times = dates.parse_stamps(text, self.order or dates.DAY_FIRST)
        if not self.lacks_year or times.isna().all():
            return times
        days = np.where(times.isna(), dates.NAT, dates.midnights(text, self.order or 0))
        ordinal = self.split is not None and "doy" in self.split.columns
        if self.saved is None and self.year is None:
            self.years = Years.ending(pd.Timestamp.now(), ordinal)
        elif self.years is None:
            self.years = Years.fitting(days, self.saved or pd.Timestamp.now(), self.year, ordinal)
        placed = self.years.placed(days)
        ticks = np.where(placed == dates.NAT, dates.NAT, placed + (times.asi8 - days))
        return dates.from_microseconds(ticks, times.tz)


def parse_times(cells: Iterable[object], **options: Any) -> pd.DatetimeIndex:
    """Stamps in any one format as times, NaT where blank; takes `read_table`'s time options."""
    table = pa.table({"time": raw_column([None if pd.isna(cell) else cell for cell in cells])})
    (time,) = find_times(table, Options.checked(options | {"time_column": "time"}))
    times = time.parse(table)
    if len(unread := column_of(table, "time").filter(times.isna()).drop_null()):
        raise InputError(f"cannot read the time {unread[0].as_py()!r} like the others")
    return times


def order_of(text: pa.Array) -> int | None:
    """The order of day, month and year in these stamps."""
    within_days = pc.match_substring_regex(spread(text, 500), r"[1-9]\d?:|:\d?[1-9]|\d 0?[1-9]$")
    return dates.date_order(dates.distinct_dates(text), within_days.true_count > 0)


def find_times(sample: pa.Table, options: Options) -> list[TimeColumns]:
    """Every column, or run of columns, that holds times; the likeliest time axis first."""
    if options.time_column == "none" and "none" not in sample.column_names:
        return []
    names = sample.column_names
    if options.time_column is not None:
        names = [find_column(sample, options.time_column)]
    shown = spread(sample, 60)
    found = []
    for name in names:
        named = options.time_column is not None or is_time_name(name)
        first = name == sample.column_names[0]
        if first and name.startswith(NAMELESS):
            named = named or bool(np.all(np.diff(as_numbers(column_of(shown, name))) > 0))
        form = format_of(name, column_of(sample, name), column_of(shown, name), named)
        if form is None and is_compact(name, column_of(shown, name), first):
            form = ""
        if options.time_format and (form is not None or named or first):
            form = options.time_format
        if form is not None:
            found.append(TimeColumns([name], form or None))
    for time in found:
        if time.format is None and _only_days(time.text(shown)):
            time.split = with_clock(sample, time.names[0])
        elif "%" in (time.format or "") and time.parse(shown).isna().all():
            split = with_clock(sample, time.names[0])  # the format may cover a clock beside it
            time.names = list(split.columns.values()) if split else time.names
    if not found:
        splits = _days_without_year(sample, shown, names) or [find_split(sample)]
        found = [
            TimeColumns([], split=split)
            for split in splits
            if split and options.time_column in (None, *split.columns.values())
        ]
    for time in found:
        time.names = list(time.split.columns.values()) if time.split else time.names
        if options.dayfirst is not None:
            time.order = dates.DAY_FIRST if options.dayfirst else dates.MONTH_FIRST
        undated = time.split is not None and not time.split.has_year
        time.lacks_year = undated or (not time.format and _most(time.text(shown), dates.lacks_year))
        time.year = options.year
    if options.time_column is None:
        found = [time for time in found if not _lacks_hours(time, shown)]
    if not found and options.time_column is not None:
        example = as_text(column_of(shown, names[0])).drop_null()[:1].to_pylist() or [""]
        raise InputError(
            f"the column {names[0]!r} holds no dates that gdn knows, such as {example[0]!r}; "
            "give --time-format, or --time-column none for row numbers"
        )
    if options.time_format:  # a clock that belongs to a date is no time of its own
        joined = {name for time in found for name in time.names[1:]}
        found = [time for time in found if time.names[0] not in joined]
    if len(found) > 1:
        fullest = max(distinct := [len(time.text(sample).unique()) for time in found])
        ranks = [
            (n < fullest / 2, not is_time_name(t.names[0]))
            for n, t in zip(distinct, found, strict=True)
        ]
        found = [found[at] for at in sorted(range(len(found)), key=ranks.__getitem__)]
    return found


def _days_without_year(
    sample: pa.Table, shown: pa.Table, names: list[str]
) -> list[SplitTime | None]:
    """Dates such as 03/14, which are dates only because a clock goes with them."""
    return [
        with_clock(sample, name)
        for name in filter(is_time_name, names)
        if _most(as_text(column_of(shown, name)), lambda cell: dates.lacks_year(cell + " 0:00"))
    ]


def _lacks_hours(time: TimeColumns, shown: pa.Table) -> bool:
    """Whether the clock is minutes and seconds, as a spreadsheet saves a time with a fraction."""
    if time.split is None or "clock" not in time.split.columns:
        return False
    clocks = as_text(column_of(shown, time.split.columns["clock"])).drop_null().to_pylist()
    return sum(map(dates.lacks_hour, clocks)) > max(1, len(clocks) / 5)


def _most(text: pa.Array, test: Callable[[str], bool]) -> bool:
    words = text.drop_null()[:9].to_pylist()
    return sum(map(test, words)) > len(words) / 2


def side_by_side(sample: pa.Table, times: list[TimeColumns]) -> list[tuple[TimeColumns, list[str]]]:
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


def _only_days(text: pa.Array) -> bool:
    return pc.match_substring_regex(text, r"[1-9]\d?:|:0*[1-9]|^\s*\d{9}").true_count == 0
