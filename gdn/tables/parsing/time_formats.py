"""The ways that one column may write a time: stamps, counts since 1970, compact digits."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables import dates
from gdn.tables.formats.raw import spread
from gdn.tables.labels import name_words
from gdn.tables.parsing.cells import as_numbers, as_text, is_numeric
from gdn.tables.parsing.numbers import try_cast

EPOCH_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_EXCEL_DAYS = (30_000, 60_000)  # 1982 to 2064
_EXCEL_1970 = 25_569
LAST_SECOND = 253_402_300_799  # of the year 9999
_SHORT_YEARS = {10: "%y%m%d%H%M", 12: "%y%m%d%H%M%S"}  # by the number of digits
_DATE_WORD = re.compile(r"dat(e|um)|time(stamp)?|zeit|yyyy.*|jjjj.*|aaaa.*|fecha|day|dtg|stamp")


def format_of(name: str, cells: pa.Array, shown: pa.Array, named: bool) -> str | None:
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
    numbers = as_numbers(cells)
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) <= len(text) / 2:
        return None
    if sum(dates.is_date(word + " ") for word in words) > 0.9 * len(words):  # 20241021
        return ""
    typical = np.median(numbers)
    short = _SHORT_YEARS.get(len(f"{typical:.0f}")) if str(typical)[0] == "2" else None
    if short and from_pattern(pa.array(words), short).notna().mean() > 0.9:
        return short
    for unit, ticks in EPOCH_TICKS.items():
        if _EPOCH_SECONDS[0] < typical / ticks < _EPOCH_SECONDS[1]:
            return unit
    if _EXCEL_DAYS[0] < numbers.min() and numbers.max() < _EXCEL_DAYS[1]:
        # Elapsed seconds can lie here too, but they step by a round number.
        steps = np.diff(np.unique(numbers))
        if re.search("dat|stamp", name.lower()) or np.any(np.abs(steps - steps.round(3)) > 1e-7):
            return "excel"
    return None


def is_compact(name: str, shown: pa.Array, first: bool) -> bool:
    """Whether numbers such as 200401011200 are times, under a name that is no usual one."""
    numerals = [cell.strip() for cell in as_text(shown[:1]).drop_null().to_pylist()]
    if not numerals or not re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", numerals[0]):
        return False
    text = as_text(shown).drop_null()
    hinted = any(map(_DATE_WORD.fullmatch, name_words(name)))
    varied = len(text.unique()) > (3 if first else 20)
    read = np.mean([dates.is_date(cell + " ") for cell in text.to_pylist()])
    return bool(read > 0.9 if hinted else read == 1 and varied)


def from_numbers(cells: pa.Array, unit: str) -> pd.DatetimeIndex:
    """Counts since 1970, or Excel's days, as times."""
    if unit == "ns" and (exact := try_cast(as_text(cells), pa.int64())) is not None:
        return dates.from_microseconds(
            pc.divide(exact, 1000).fill_null(dates.NAT).to_numpy(), "UTC"
        )
    numbers = as_numbers(cells)
    if unit == "excel":  # a float of days is exact to a millisecond at best
        ticks = np.round((numbers - _EXCEL_1970) * 86_400_000) * 1000
        seconds = np.round(ticks, -6)
        if not np.any(np.abs(ticks - seconds) > 50_000):  # saved with six decimals or so
            ticks = seconds
    else:
        ticks = np.round(numbers * (dates.SECOND / EPOCH_TICKS[unit]))
    valid = np.abs(ticks) < LAST_SECOND * dates.SECOND
    whole = np.where(valid, np.where(valid, ticks, 0).astype(np.int64), dates.NAT)
    return dates.from_microseconds(whole, None if unit == "excel" else "UTC")


def from_pattern(text: pa.Array, pattern: str) -> pd.DatetimeIndex:
    """Stamps read by strftime codes."""
    stamps = pc.utf8_trim_whitespace(text).to_pandas()
    try:
        times = pd.to_datetime(stamps, format=pattern, errors="coerce", utc="%z" in pattern.lower())
    except (ValueError, re.error) as error:
        raise InputError(f"the time format {pattern!r} is not valid: {error}") from None
    return pd.DatetimeIndex(times).as_unit("us")
