"""Finding the column of times, and reading it in one format."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables.formats.header import NAMELESS
from gdn.tables.formats.raw import column_of, find_column, spread
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.options import Options
from gdn.tables.parsing import dates
from gdn.tables.parsing.cells import as_text, is_numeric, raw_column
from gdn.tables.parsing.numbers import parse_numbers, to_floats, try_cast

_EPOCH_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_EXCEL_DAYS = (30_000, 60_000)  # 1982 to 2064
_EXCEL_1970 = 25_569
_LAST_SECOND = 253_402_300_799  # of the year 9999
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


@dataclass
class TimeColumns:
    """The columns that make up the time, and how they are written."""

    names: list[str]
    format: str | None = None  # strftime codes, an epoch unit or "excel"; None for usual stamps
    order: int | None = None  # of day, month and year, once it is known to matter

    def describe(self) -> str:
        """Such as "'Date' and 'Time' (day first)"."""
        form = None if self.order is None else dates.ORDER_NAMES[self.order]
        if self.format:
            form = f"{self.format} since 1970" if self.format in _EPOCH_TICKS else self.format
        return " and ".join(map(repr, self.names)) + (f" ({form})" if form else "")

    def text(self, raw: pa.Table) -> pa.Array:
        """Each row's stamp as one string."""
        parts = [as_text(column_of(raw, name)) for name in self.names]
        if len(parts) == 1:
            return parts[0]
        # A date beside a clock may be written only when it changes, or carry a midnight.
        days = pc.fill_null_forward(parts[0])
        days = pc.replace_substring_regex(days, r"[ T]00:00:00(\.0+)?$", "")
        return pc.binary_join_element_wise(days, *parts[1:], " ")

    def parse(self, raw: pa.Table) -> pd.DatetimeIndex:
        """Each row's time; NaT where it cannot be read."""
        cells = column_of(raw, self.names[0])
        if pa.types.is_timestamp(cells.type) and len(self.names) == 1:
            ticks = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
            zone = cells[:0].to_pandas().dt.tz
            times = dates.from_microseconds(ticks.fill_null(dates.NAT).to_numpy(), zone)
        elif self.format in _EPOCH_TICKS or self.format == "excel":
            times = _from_numbers(cells, self.format)
        elif self.format:
            times = _from_pattern(self.text(raw), self.format)
        else:
            times = self._from_stamps(self.text(raw))
        seconds = times.asi8 // dates.SECOND
        return times.where((seconds > -62_135_000_000) & (seconds < _LAST_SECOND - 10**6))

    def _from_stamps(self, text: pa.Array) -> pd.DatetimeIndex:
        if (times := dates.parse_iso(text)) is not None:
            return times
        if self.order is None:
            self.order = order_of(text)
        return dates.parse_stamps(text, self.order or dates.DAY_FIRST)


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
            named = named or bool(np.all(np.diff(_numbers(column_of(shown, name))) > 0))
        form = _format_of(name, column_of(sample, name), column_of(shown, name), named)
        if options.time_format and (form is not None or named or first):
            form = options.time_format
        if form is not None:
            found.append(TimeColumns([name], form or None))
    if not found and options.time_column is None:
        found = _calendar_columns(sample)
    clocks = [name for name in sample.column_names if _share(shown, name, dates.is_clock) > 0.5]
    for time in found:
        if options.dayfirst is not None:
            time.order = dates.DAY_FIRST if options.dayfirst else dates.MONTH_FIRST
        if clocks and time.format is None and len(time.names) == 1 and _only_days(time.text(shown)):
            time.names.append(max(clocks, key=is_time_name))
    if not found and options.time_column is not None:
        example = as_text(column_of(shown, names[0])).drop_null()[:1].to_pylist() or [""]
        raise InputError(
            f"the column {names[0]!r} holds no dates that gdn knows, such as {example[0]!r}; "
            "give --time-format, or --time-column none for row numbers"
        )
    if len(found) > 1:
        fullest = max(distinct := [len(time.text(sample).unique()) for time in found])
        ranks = [
            (n < fullest / 2, not is_time_name(t.names[0]))
            for n, t in zip(distinct, found, strict=True)
        ]
        found = [found[at] for at in sorted(range(len(found)), key=ranks.__getitem__)]
    return found


def _format_of(name: str, cells: pa.Array, shown: pa.Array, named: bool) -> str | None:
    """A format, "" for usual stamps, or None if the cells are not times."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return ""
    if not named and (is_numeric(shown) or try_cast(as_text(shown), pa.float64()) is not None):
        return None
    text = as_text(cells).drop_null()
    words = spread(text, 40).to_pylist()
    if sum(map(dates.is_date, words)) > sum(bool(re.search(r"\d", w)) for w in words) / 2:
        return ""
    if not named:
        return None
    numbers = _numbers(cells)
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) <= len(text) / 2:
        return None
    if sum(dates.is_date(word + " ") for word in words) > 0.9 * len(words):  # 20241021
        return ""
    typical = np.median(numbers)
    for unit, ticks in _EPOCH_TICKS.items():
        if _EPOCH_SECONDS[0] < typical / ticks < _EPOCH_SECONDS[1]:
            return unit
    if _EXCEL_DAYS[0] < numbers.min() and numbers.max() < _EXCEL_DAYS[1]:
        # Elapsed seconds can lie here too, but they step by a round number.
        steps = np.diff(np.unique(numbers))
        if re.search("dat|stamp", name.lower()) or np.any(np.abs(steps - steps.round(3)) > 1e-7):
            return "excel"
    return None


def _calendar_columns(sample: pa.Table) -> list[TimeColumns]:
    by_name = {plain_name(name): name for name in sample.column_names}
    count = next((at for at, part in enumerate(_CALENDAR) if part not in by_name), len(_CALENDAR))
    names = [by_name[part] for part in _CALENDAR[:count]]
    return [TimeColumns(names, order=dates.YEAR_FIRST)] if count >= 3 else []


def _share(shown: pa.Table, name: str, test: Callable[[str], bool]) -> float:
    cells = column_of(shown, name)
    words = [] if is_numeric(cells) else as_text(cells).drop_null()[:9].to_pylist()
    return sum(test(word.strip()) for word in words) / max(1, len(words))


def _only_days(text: pa.Array) -> bool:
    return pc.match_substring_regex(text, r"[1-9]\d?:|:\d?[1-9]").true_count == 0


def _numbers(cells: pa.Array) -> np.ndarray:
    return to_floats(cells) if is_numeric(cells) else parse_numbers(as_text(cells), ".")[0]


def _from_numbers(cells: pa.Array, unit: str) -> pd.DatetimeIndex:
    if unit == "ns" and (exact := try_cast(as_text(cells), pa.int64())) is not None:
        return dates.from_microseconds(
            pc.divide(exact, 1000).fill_null(dates.NAT).to_numpy(), "UTC"
        )
    numbers = _numbers(cells)
    numbers[~(np.abs(numbers) < 1e20)] = np.nan
    if unit == "excel":  # a float of days is exact to a millisecond at best
        ticks = np.round((numbers - _EXCEL_1970) * 86_400_000) * 1000
        seconds = np.round(ticks, -6)
        if not np.any(np.abs(ticks - seconds) > 50_000):  # saved with six decimals or so
            ticks = seconds
    else:
        ticks = np.round(numbers * (dates.SECOND / _EPOCH_TICKS[unit]))
    valid = np.abs(ticks) < _LAST_SECOND * dates.SECOND
    whole = np.where(valid, np.where(valid, ticks, 0).astype(np.int64), dates.NAT)
    return dates.from_microseconds(whole, None if unit == "excel" else "UTC")


def _from_pattern(text: pa.Array, pattern: str) -> pd.DatetimeIndex:
    stamps = pc.utf8_trim_whitespace(text).to_pandas()
    try:
        times = pd.to_datetime(stamps, format=pattern, errors="coerce", utc="%z" in pattern.lower())
    except (ValueError, re.error) as error:
        raise InputError(f"the time format {pattern!r} is not valid: {error}") from None
    return pd.DatetimeIndex(times).as_unit("us")
