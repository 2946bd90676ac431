"""A time that is split over several columns, such as year, day of the year and HHMM."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdn.tables import dates
from gdn.tables.formats.header import NAMELESS
from gdn.tables.formats.raw import column_of, spread
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.parsing.cells import as_numbers, as_text, is_numeric

_NAMES = {
    "year": "year|yyyy|yy|yr|jahr|jjjj|ann[ée]e|an|a[ñn]n?o|aaaa|jaar|år|rok|год|年|년",
    "month": "month|mo|mon|mnth|mth|mm|monat|mois|m[eê]se?|maand|m[åa]n[ae]d|miesiąc|месяц|月|월",
    "day": "day(ofmonth)?|dd|dy|da|tag|tt|jour|jj|d[ií]a|giorno|dag|dzień|день|日|일",
    "doy": "doy|[jy]day|jd|julian(day|date)?|dayof(the)?year|ddd|day",
    "hhmm": "hhmm|hrmn|hrmin|hourmin(ute)?",
    "hhmmss": "hhmmss|hms",
    "hour": "hour(ofday|ending)?|hh|hr|he|h|stunde|std|heure|h?ora|uur|timme|godzina|час|[時时시]",
    "minute": "minut[eo]?|minuut|minuta|min|mn|mi|mm|минута|分|분",
    "second": "second[eos]?|secs?|ss|se[kg]und[eoa]?|sek|секунда|秒|초",
}
_ZONE = r"(utc|gmt|lst|local|rtm|[a-z][sd]t|2)?"
_RANGES = {
    "year": (0, 2200),
    "month": (1, 12),
    "day": (1, 31),
    "doy": (1, 367),
    "hhmm": (0, 2400),
    "hhmmss": (0, 240000),
    "hour": (0, 24),
    "minute": (0, 60),
    "second": (0, 60),
}
_RUNS = (  # as loggers write them, with no names or with names in any language
    ("year", "doy", "month", "day", "hour", "minute", "second"),
    ("year", "month", "day", "hour", "minute", "second"),
    ("year", "month", "day", "hhmm", "second"),
    ("year", "doy", "hour", "minute", "second"),
    ("year", "doy", "hhmm", "second"),
)
_CLOCK_NAME = re.compile(r"hour|heure|stunde|uur|utc|gmt|lst|cet|[ecmp][sd]t")
_CLOCKS = ("hour", "hhmm", "hhmmss", "clock")
_OTHER_CLOCK = r"^\s*(\d\d?)[.h](\d\d)(?:\.(\d\d))?\s*$"  # 18.00.00 and 18h00


@dataclass
class SplitTime:
    """The column of each part. Besides the numbers, "date" and "clock" are parts in text."""

    columns: dict[str, str] = field(default_factory=dict)
    hour_ends: bool = False  # whether hour 1, minute 60 is one o'clock, as in weather files

    @property
    def has_year(self) -> bool:
        """Whether a column holds the year, or may do."""
        return "year" in self.columns or "date" in self.columns

    def text(self, raw: pa.Table) -> pa.Array:
        """Each row's parts as one stamp."""
        cells = {part: column_of(raw, name) for part, name in self.columns.items()}
        day = _day_text(cells, raw.num_rows)
        if "clock" in cells:
            clock = as_text(cells["clock"])
            if pc.match_substring_regex(clock[:50], _OTHER_CLOCK).true_count:
                clock = pc.replace_substring_regex(clock, _OTHER_CLOCK, r"\1:\2:\3")
                clock = pc.utf8_rtrim(clock, ":")
        else:
            clock = _clock_text(self._seconds(cells, raw.num_rows))
        return pc.binary_join_element_wise(day, clock, " ")

    def _seconds(self, cells: dict[str, pa.Array], rows: int) -> np.ndarray:
        seconds = np.full(rows, -3600.0 * self.hour_ends)
        for part in cells.keys() & {"hour", "minute", "second", "hhmm", "hhmmss"}:
            numbers = as_numbers(cells[part])
            if part in ("hhmm", "hhmmss"):
                packed = numbers * (100 if part == "hhmm" else 1)
                amount = packed // 10_000 * 3600 + packed // 100 % 100 * 60 + packed % 100
            else:
                amount = numbers * {"hour": 3600, "minute": 60, "second": 1}[part]
                amount = amount.round() if part == "hour" else amount
            seconds += np.where(_in_range(part, numbers), amount, np.nan)
        if "doy" in cells and cells.keys().isdisjoint(_CLOCKS):
            seconds += np.round(as_numbers(cells["doy"]) % 1 * 86_400)
        return seconds


def find_split(sample: pa.Table) -> SplitTime | None:
    """The parts of a time in a table that has no column of dates."""
    shown = spread(sample, 200)
    found = _named(shown, ("year", "month", "day", "doy"))
    if not {"month", "day"} <= found.keys():
        found = _named(shown, ("year", "doy"))
    clock = _named_clock(shown, set(found.values()))
    if ("doy" in found or "day" in found) and ("year" in found or clock):
        split = _settled(sample, found | clock)
        if _runs_on(split, sample):
            return split
        # Without a year, they may well describe rows that are in no order.
        return _unnamed(sample, shown) or (split if split.has_year else None)
    return _unnamed(sample, shown)


def with_clock(sample: pa.Table, date: str) -> SplitTime | None:
    """The column `date`, which holds bare days, with the columns of its time of day."""
    clock = _named_clock(spread(sample, 200), {date})
    days = as_text(column_of(sample, date)).drop_null()
    full = pc.match_substring(days, ":").true_count > 0  # a first row may fall on midnight
    daily = (len(days) > 2 or full) and len(days.unique()) > 0.7 * sample.num_rows
    if not clock or (daily and "clock" not in clock):
        return None
    return _settled(sample, {"date": date} | clock)


def _named(shown: pa.Table, parts: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for part in parts:
        pattern = re.compile(f"({_NAMES[part]}){_ZONE}")
        for name in shown.column_names:
            free = part not in found and name not in found.values()
            if free and pattern.fullmatch(plain_name(name)) and _holds(shown, name, part):
                found[part] = name
    return found


def _named_clock(shown: pa.Table, taken: set[str]) -> dict[str, str]:
    shown = shown.drop_columns(list(taken))
    names = shown.column_names
    timed = [n for n in names if is_time_name(n) or _CLOCK_NAME.fullmatch(plain_name(n))]
    clocks = [name for name in names if _is_clock(column_of(shown, name), name in timed)]
    if clocks:
        return {"clock": max(clocks, key=is_time_name)}
    found = _named(shown, ("hhmm",)) or _named(shown, ("hhmmss",)) or _named(shown, ("hour",))
    for name in timed:  # such as "Time", which holds 0, 10 ... 2350
        if not found:
            padded = {len(cell) for cell in as_text(column_of(shown, name)).drop_null().to_pylist()}
            kinds = ["hhmmss"] * (padded == {6}) + ["hhmm"] * (padded == {4})
            kinds += ["hour", "hhmm", "hhmmss"]
            found = next(({part: name} for part in kinds if _holds(shown, name, part)), {})
    for part, before in (("minute", "hour"), ("second", "minute"), ("second", "hhmm")):
        if before in found:  # "min" is a minute only beside the hour
            at = names.index(found[before])
            beside = [name for name in names[max(0, at - 1) : at + 2] if name not in found.values()]
            found |= _named(shown.select(beside), (part,))
    return found


def _unnamed(sample: pa.Table, shown: pa.Table) -> SplitTime | None:
    """A run of columns from a year on, which gives each row a later time."""
    names = sample.column_names
    for at, name in enumerate(names[:4]):
        years = as_numbers(column_of(shown, name))
        if not np.mean((years >= 1900) & (years <= 2100) & (years % 1 == 0)) > 0.9:
            continue
        shown = shown.filter(np.isfinite(years))
        for run in _RUNS:
            found: dict[str, str] = {}
            done = False
            for part, column in zip(run, names[at:], strict=False):
                if not _holds(shown, column, part, whole=part != "second"):
                    break
                if done and not (part == "minute" and len(shown[column].unique()) == 1):
                    break
                found[part] = column
                dated = "day" in found or (len(found) > 2 and "day" not in run)
                done = dated and _runs_on(_settled(sample, found), sample)
            if (
                done
                and _agree(shown, found)
                and (sample.num_rows > 10 or name.startswith(NAMELESS))
            ):
                return _settled(sample, found)
    return None


def _agree(shown: pa.Table, found: dict[str, str]) -> bool:
    """Whether a day of the year is the same day as the month and day beside it."""
    cells = {part: column_of(shown, name) for part, name in found.items()}
    if not {"doy", "day"} <= cells.keys():
        return True
    by_month = dates.midnights(_day_text(cells, shown.num_rows), dates.YEAR_FIRST)
    del cells["day"]
    by_number = dates.midnights(_day_text(cells, shown.num_rows), dates.YEAR_FIRST)
    return bool(np.mean(by_month == by_number) > 0.9)


def _settled(sample: pa.Table, columns: dict[str, str]) -> SplitTime:
    ends = "minute" in columns and np.any(as_numbers(column_of(sample, columns["minute"])) == 60)
    from_one = ends and not np.any(as_numbers(column_of(sample, columns["hour"])) == 0)
    return SplitTime(dict(columns), bool(from_one))


def _runs_on(split: SplitTime, sample: pa.Table) -> bool:
    """Whether nearly every row's time is a new one, and they go one way."""
    ticks = dates.parse_stamps(split.text(sample[:2000]), dates.YEAR_FIRST).asi8
    steps = np.diff(ticks)
    return not len(steps) or max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9


def _holds(shown: pa.Table, name: str, part: str, whole: bool = False) -> bool:
    cells = column_of(shown, name).drop_null()
    numbers = as_numbers(cells)
    fits = _in_range(part, numbers)
    if whole or len(name) < 3 or part not in ("doy", "hour", "second"):
        fits &= numbers % 1 == 0
    if part == "month" and not fits.any():
        fits = np.array([dates.is_date(f"1 {cell} 2000") for cell in cells.to_pylist()])
    return bool(len(cells)) and np.sum(~fits) <= (
        len(cells) > 50 if whole else max(len(cells) / 20, len(cells) > 5)
    )


def _in_range(part: str, numbers: np.ndarray) -> np.ndarray:
    least, most = _RANGES[part]
    fits = (numbers >= least) & (numbers <= most)
    if part in ("hhmm", "hhmmss"):
        fits &= (numbers % 100 < 60) & (numbers // 100 % 100 < 60)
    return fits


def _is_clock(cells: pa.Array, named: bool) -> bool:
    words = [] if is_numeric(cells) else as_text(cells).drop_null()[:9].to_pylist()
    other = [word for word in words if named and re.match(_OTHER_CLOCK, word)]
    count = sum(dates.is_clock(word.strip()) for word in words)
    return count + sum(not re.fullmatch(r"\s*\d+\.\d+\s*", word) for word in other) > len(words) / 2


def _day_text(cells: dict[str, pa.Array], rows: int) -> pa.Array:
    if "date" in cells:  # it may be written only when it changes, or carry a midnight
        days = pc.fill_null_forward(as_text(cells["date"]))
        return pc.replace_substring_regex(days, r"[ T]00:00:00(\.0+)?$", "")
    year = as_numbers(cells["year"]) if "year" in cells else np.full(rows, dates.STAND_IN_YEAR)
    year = year + np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    if "day" in cells:
        month, day = as_numbers(cells["month"]), as_numbers(cells["day"])
        named = pc.if_else(np.isnan(month), as_text(cells["month"]), _whole(month))
        return pc.binary_join_element_wise(_whole(year), named, _whole(day), "-")
    day = np.floor(as_numbers(cells["doy"]))
    valid = _in_range("year", year) & _in_range("doy", day)
    first = (np.where(valid, year, 1970).astype(int) - 1970).astype("M8[Y]")
    found = first.astype("M8[D]") + np.where(valid, day - 1, 0).astype(int)
    return as_text(pa.array(found, mask=~valid | (found.astype("M8[Y]") != first)))


def _clock_text(seconds: np.ndarray) -> pa.Array:
    whole, fraction = np.divmod(np.round(seconds * dates.SECOND), dates.SECOND)
    parts = (whole // 3600, whole // 60 % 60, whole % 60)
    clock = pc.binary_join_element_wise(*(pc.utf8_lpad(_whole(n), 2, "0") for n in parts), ":")
    if not np.any(fraction > 0):
        return clock
    return pc.binary_join_element_wise(clock, pc.utf8_lpad(_whole(fraction), 6, "0"), ".")


def _whole(numbers: np.ndarray) -> pa.Array:
    valid = (np.abs(numbers) < 1e9) & (numbers == np.floor(numbers))
    return as_text(pa.array(np.where(valid, numbers, 0).astype(int), mask=~valid))
