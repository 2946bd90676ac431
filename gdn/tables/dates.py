"""Dates and clock times in text.

A stamp is cut into its date and its clock. A table has few different dates, so each is read in
Python under every order of day, month and year; the clocks are read by Arrow.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables.errors import AmbiguousDates
from gdn.tables.parsing.numbers import text_parts, to_floats, try_cast

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = range(3)
ORDER_NAMES = ("day first", "month first", "year first")
NAT = np.iinfo(np.int64).min
SECOND = 10**6
DAY = 86_400 * SECOND
STAND_IN_YEAR = 2000  # for dates without one; a leap year

# How month names begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_STARTS = (
    "jan|jän|ene|gen",
    "feb|fév|fev",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aoû|aou|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|déc|dic",
)
_MONTH = re.compile("|".join(f"({starts})" for starts in _MONTH_STARTS))
_FILLER = re.compile(
    r"t|z|at|of|de|st|nd|rd|th|h|[年月日년월일]"
    r"|(mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|di|mi|do|fr|sa|so"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)[t _-]?(?:(\d\d)(\d\d)?(\d\d)?)?z?")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_SHORT_NUMBER = re.compile(r"[-+]?\d{1,5}[.,]\d+")
_CLOCK = (
    r"(?i)^(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?"
    "[ \u00a0\u202f]*"
    r"(?:(?P<half>[ap])\.? ?m\.?)? *(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? *(?:[a-z]{3,5}|[\[(].*[\])])?$"
)

_NO_HOUR = r"^\s*(\d\d?:\d\d[.,]\d+|(2[5-9]|[3-9]\d|\d{3,}):\d\d(:[\d.,]+)?)\s*$"
_NO_YEAR = (
    r"^\s*((?:[A-Za-z]{2,3},? )?(?:\d\d?[-/.]\d\d?\.?|[^\d\s]{3,10}[ -] ?\d\d?"
    r"|\d\d?\.?[ -]?[^\d\s,]{3,10})),?[ T]+(\d\d?:\d[\d:.,]*(?: ?[AaPp][Mm])?)\s*$"
)

_REORDERINGS = (  # a year or the whole date after the clock, and clocks joined on tightly
    (r"^(\d{8})[:T _-](\d\d)(\d\d)(Z|[+-]\d\d:?\d\d)?$", r"\1 \2:\3\4"),
    (r"^(\d{8}):(\d\d)(\d\d)(\d\d)$", r"\1 \2:\3:\4"),
    (r"^(\d{8})[T _-]?(\d\d)(\d\d)(\d\d)([.,]\d+Z?|Z|[+-]\d\d:?\d\d)$", r"\1 \2:\3:\4\5"),
    (r"^((?:19|20)\d{6})(\d\d)(\d\d)(\d\d)(\d{3})$", r"\1 \2:\3:\4.\5"),
    (r"^(\d{4}-\d\d-\d\d)[T _](\d\d)(\d\d)$", r"\1 \2:\3"),
    (r"^(\d\d?\W?[A-Za-z]{3}\W?\d{2,4}):(\d\d:\d\d:.*)$", r"\1 \2"),
    (r"^(\D+ \d\d?) (\d\d?:[\d:.]+(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d\d?:[\d:.]+(?: [AP]M)?),? (\d+[./-]\w+[./-]\d+)$", r"\2 \1"),
)


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day, or an elapsed time, with no date."""
    return re.match(_CLOCK, cell) is not None or lacks_hour(cell)


def lacks_hour(cell: str) -> bool:
    """Whether a clock such as 59:07.5 cannot begin with the hour of a day."""
    return re.match(_NO_HOUR, cell) is not None


def lacks_year(cell: str) -> bool:
    """Whether a stamp has a day and a clock, but no year."""
    return re.match(_NO_YEAR, cell) is not None


def with_year(text: pa.Array) -> pa.Array:
    """Stamps without a year, put into the stand-in year; other cells become null."""
    parts = pc.replace_substring_regex(text, _NO_YEAR, rf"\1 {STAND_IN_YEAR} \2")
    return pc.if_else(pc.equal(parts, text), None, parts)


def is_date(cell: str) -> bool:
    """Whether a cell is a date, with or without a time of day. A bare number is not."""
    if len(cell) > 60 or cell.isdigit() or _SHORT_NUMBER.fullmatch(cell):
        return False
    if len(_TOKEN.findall(cell)) < 3 and not re.search(r"\d{8}", cell):
        return False
    cell = re.sub(_NO_YEAR, rf"\1 {STAND_IN_YEAR} \2", cell)
    for pattern, usual in _REORDERINGS:
        cell = re.sub(pattern, usual, cell.strip())
    clock = re.search(r"\d\d?:\d", cell)
    if clock and not re.match(_CLOCK, cell[clock.start() :].strip()):
        return False
    return any(day != NAT for day in _readings(cell[: clock.start()] if clock else cell))


def distinct_dates(text: pa.Array) -> list[str]:
    """The different date parts among stamps."""
    return _cut(text)[0].unique().to_pylist()


def midnights(text: pa.Array, order: int) -> np.ndarray:
    """The microseconds of each stamp's date."""
    return _days(_cut(text)[0], order)


def date_order(dates: Iterable[str], within_days: bool) -> int | None:
    """The one order of day, month and year that fits; None if the order makes no difference."""
    read = {date: ways for date in dates if set(ways := _readings(date)) != {NAT}}
    if not read:
        return None
    days = np.array(list(read.values()))
    valid = (days != NAT).sum(axis=0)
    orders = [order for order in range(3) if valid[order] == valid.max()]
    if len(orders) > 1 and (within_days or len(days) > 12):
        # Readings follow each other day by day, and under the wrong order leap by months.
        # Bare dates may well be monthly; the wrong order then leaves most of each year empty.
        pauses = {order: np.diff(np.unique(days[:, order] // DAY)) for order in orders}
        fit = {
            order: np.sum(pause == 1) if within_days else -pause.max(initial=0)
            for order, pause in pauses.items()
        }
        orders = [order for order in orders if fit[order] == max(fit.values())]
    if len(orders) == 1:
        return orders[0]
    orders = [order for order in orders if order != YEAR_FIRST]
    differ = np.flatnonzero(days[:, orders[0]] != days[:, orders[-1]])
    if not len(differ):
        return orders[0] if len(orders) == 1 else None
    example = list(read)[differ[0]].strip()
    if re.search(r"\d\. ?\d+[. ]", example):  # no country writes month.day.year
        return DAY_FIRST
    raise AmbiguousDates(
        f"cannot tell the day from the month in {example!r}; give --day-first or --month-first "
        "(dayfirst=True or False in Python)"
    )


def parse_iso(text: pa.Array) -> pd.DatetimeIndex | None:
    """The times, if every stamp is plain ISO 8601."""
    for zone in (None, "UTC"):
        if (times := try_cast(text, pa.timestamp("us", zone))) is not None:
            return from_microseconds(times.cast(pa.int64()).fill_null(NAT).to_numpy(), zone)
    return None


def parse_stamps(text: pa.Array, order: int) -> pd.DatetimeIndex:
    """The times, in UTC if they have offsets; NaT where a cell is not a stamp in this order."""
    dates, clocks = _cut(text)
    days, clocks = _days(dates, order), clocks.dictionary_encode()
    times, zoned = _read_clocks(clocks.dictionary)
    times, zoned = times[clocks.indices.to_numpy()], zoned[clocks.indices.to_numpy()]
    valid = (days != NAT) & np.isfinite(times)
    if zoned[valid].any() and not zoned[valid].all():
        one, other = (text[np.argmax(valid & side)].as_py() for side in (zoned, ~zoned))
        raise InputError(f"some times have a time zone ({one!r}) and some have none ({other!r})")
    ticks = np.where(valid, days + np.nan_to_num(times).astype(np.int64), NAT)
    return from_microseconds(ticks, "UTC" if zoned[valid].any() else None)


def from_microseconds(ticks: np.ndarray, zone: object = None) -> pd.DatetimeIndex:
    """The inverse of `time_axis.microseconds`."""
    index = pd.DatetimeIndex(np.asarray(ticks, np.int64).view("M8[us]"))
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def _days(dates: pa.Array, order: int) -> np.ndarray:
    coded = dates.dictionary_encode()
    days = np.array([_readings(date)[order] for date in coded.dictionary.to_pylist()], np.int64)
    return days[coded.indices.to_numpy()]


def _cut(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each stamp's text before its clock, and from there on."""
    text = pc.utf8_trim_whitespace(text).fill_null("")
    for pattern, usual in _REORDERINGS:
        if any(re.match(pattern, stamp) for stamp in text[:5].to_pylist()):
            text = pc.replace_substring_regex(text, pattern, usual)
    bounds, data = text_parts(text)
    digit = np.append((np.frombuffer(data, np.uint8) - ord("0")) < 10, [False, False])
    colon = pc.find_substring(text, ":").to_numpy()
    cut = bounds[:-1] + colon
    for _ in range(2):
        cut = cut - ((cut > bounds[:-1]) & digit[np.maximum(cut - 1, 0)])
    halves = np.repeat(bounds, 2)[:-1]
    halves[1::2] = np.where(colon < 0, bounds[1:], cut)
    both = pa.StringArray.from_buffers(2 * len(text), pa.py_buffer(halves), data)
    return both.take(np.arange(0, len(both), 2)), both.take(np.arange(1, len(both), 2))


def _read_clocks(clocks: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds after midnight less the offset, NaN if unreadable, and which have an offset."""
    on_day_one = pc.binary_join_element_wise("1970-01-01", clocks, " ")
    if (plain := try_cast(on_day_one, pa.timestamp("us"))) is not None:
        return to_floats(plain.cast(pa.int64())), np.zeros(len(clocks), bool)
    found = pc.extract_regex(clocks, _CLOCK)
    parts = dict(zip(found.type.names, (p.fill_null("") for p in found.flatten()), strict=True))

    def number(name: str, prefix: str = "0") -> np.ndarray:
        return to_floats(pc.binary_join_element_wise(prefix, parts[name], ""))

    def holds(name: str, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(parts[name], pattern).to_numpy(zero_copy_only=False)

    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = holds("hour", ".") | pc.equal(clocks, "").to_numpy(zero_copy_only=False)
    valid &= (hour <= 24) & (minute < 60) & (second <= 60)
    hour = np.where(holds("half", "."), hour % 12 + 12 * holds("half", "[pP]"), hour)
    offset = np.where(holds("sign", "-"), -60, 60) * (60 * number("hours") + number("minutes"))
    times = (3600 * hour + 60 * minute + second - offset) * SECOND
    times += np.round(number("fraction", "0.") * SECOND)
    return np.where(valid, times, np.nan), holds("utc", ".") | holds("sign", ".")


def _readings(date: str) -> tuple[int, ...]:
    """The microseconds of a date read day first, month first and year first; NAT if it is none."""
    date = date.strip().lower()
    if compact := _COMPACT.fullmatch(date):
        date = " ".join(filter(None, compact.groups()))
    numbers: list[str] = []
    named = half = None
    for token in _TOKEN.findall(date[:80]):
        if token.isdecimal():
            numbers.append(token)
        elif token in ("am", "pm"):
            half = 12 * (token == "pm")
        elif named is None and len(token) < 11 and (month := _MONTH.match(token)):
            named = len(numbers)
            numbers.append(str(month.lastindex))
        elif not _FILLER.fullmatch(token):
            return (NAT,) * 3
    if not 3 <= len(numbers) <= 6 or named not in (None, 0, 1):
        return (NAT,) * 3
    first, second, third, *rest = numbers
    clock = [int(part) for part in rest]
    if clock and half is not None:
        clock[0] = clock[0] % 12 + half
    orders = [(third, second, first), (third, first, second), (first, second, third)]
    if len(first) == 4:
        return (_microseconds(*orders[YEAR_FIRST], clock),) * 3
    if named is not None:
        return (_microseconds(*orders[MONTH_FIRST if named == 0 else DAY_FIRST], clock),) * 3
    return tuple(_microseconds(*order, clock) for order in orders)


def _microseconds(year: str, month: str, day: str, clock: list[int]) -> int:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return NAT
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    hour, minute, second = [*clock, 0, 0, 0][:3]
    ends = (hour, minute, second) == (24, 0, 0)
    try:
        time = datetime(century + int(year), int(month), int(day), hour - 24 * ends, minute, second)
    except (ValueError, OverflowError):
        return NAT
    return (time - datetime(1970, 1, 1)) // timedelta(microseconds=1) + ends * DAY
