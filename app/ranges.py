"""The range of rows on show: a preset that follows the newest row, or two fixed ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gdn.app import address
from gdn.charts import words
from gdn.errors import InputError
from gdn.tables.time_axis import parse_duration

ALL = "All"
TIMES = ("10 min", "1 h", "6 h", "24 h", "7 d", "30 d", "90 d", "365 d")
ROWS = (100, 1000, 10_000, 100_000, 1_000_000)
PRESETS = 3
LIVE_ROWS = 20_000  # a live view opens on no more than this, so that refreshing stays light


@dataclass(frozen=True)
class Range:
    start: Any
    end: Any
    preset: str | None  # None for fixed ends
    presets: list[str]


def selected(first: Any, last: Any, step: Any, live: bool) -> Range:
    """The range that the URL asks for, within `first` to `last`."""
    timed = isinstance(first, pd.Timestamp)
    names = TIMES if timed else [f"{rows:,} rows" for rows in ROWS]
    lengths = {name: _length(name, timed) for name in names}
    useful = [name for name, length in lengths.items() if 30 * step <= length < last - first]
    light = [name for name in useful if lengths[name] <= LIVE_ROWS * step]
    default = light[-1] if live and light and last - first > LIVE_ROWS * step else ALL
    presets = [name for name in useful if name in useful[-PRESETS:] or name == default]

    if ends := _fixed_ends(first, last):
        return Range(*ends, None, [*presets, ALL])
    preset = _preset(lengths, timed) or default
    if preset == ALL:
        return Range(first, last, ALL, [*presets, ALL])
    presets = sorted({*presets, preset}, key=lambda name: _length(name, timed))
    start = last - min(_length(preset, timed), last - first)
    return Range(start, last, preset, [*presets, ALL])


def _length(text: str, timed: bool) -> Any:
    """A duration, or a number of rows; None if `text` is not one."""
    if not timed:
        digits = text.removesuffix("rows").strip().replace(",", "")
        return (int(digits) or None) if digits.isdecimal() and len(digits) < 19 else None
    try:
        return parse_duration(text)
    except InputError:
        return None


def _preset(lengths: dict[str, Any], timed: bool) -> str | None:
    """The URL's length, under the name that `lengths` has for it if there is one."""
    if not (wanted := address.get("range")):
        return None
    if wanted.capitalize() == ALL:
        return ALL
    if (length := _length(wanted, timed)) is None:
        address.refuse("range", f"is not {'a duration such as 7d' if timed else 'a row count'}")
        return None
    return next((name for name in lengths if lengths[name] == length), wanted)


def _fixed_ends(first: Any, last: Any) -> tuple[Any, Any] | None:
    """The URL's ends, within the rows. One that is left out is the first or the newest row."""
    ends = {"from": first, "to": last}
    for key in ends:
        if (text := address.get(key)) is None:
            continue
        if (label := parse_label(text, first)) is None:
            address.refuse(key, f"is not like {words.moment(first).removeprefix('row ')}")
            continue
        ends[key] = label
        address.put({key: _text(label)})  # with its offset, so that another zone leaves it in place
    if not (given := [key for key in ends if address.get(key)]):
        return None
    start, end = ends.values()
    if problem := fault(start, end, first, last, ordered=len(given) == 2):
        address.tell("range", f"{words.period(start, end)} cannot be shown.", problem)
        address.put(dict.fromkeys(ends))
        return None
    return max(start, first), min(end, last)


def fault(start: Any, end: Any, first: Any, last: Any, ordered: bool = True) -> str | None:
    """Why `start` to `end` is no range of the rows from `first` to `last`, if it is not."""
    if ordered and start > end:
        return "From is later than To."
    if max(start, first) > min(end, last):
        return f"It lies outside the data, which covers {words.period(first, last)}."
    return None


def dragged(axis: Sequence[Any], shares: Sequence[float]) -> dict[str, Any]:
    """The URL's values for a drag between two shares of an axis, widened to round ends."""
    low, high = (pd.Timestamp(end) if isinstance(end, str) else end for end in axis)
    start, end = (low + (high - low) * min(max(share, 0), 1) for share in sorted(shares))
    if not isinstance(start, pd.Timestamp):
        return fixed(math.floor(start), math.ceil(end))
    unit = next((u for u in ("min", "s") if end - start > pd.Timedelta(20, u)), "ms")
    return fixed(start.floor(unit), end.ceil(unit))


def fixed(start: Any, end: Any) -> dict[str, Any]:
    """The URL's values for these ends."""
    return {"range": None, "from": _text(start), "to": _text(end)}


def _text(label: Any) -> str:
    return label.isoformat() if isinstance(label, pd.Timestamp) else str(label)


def parse_label(value: Any, like: Any) -> Any:
    """`value` as a label of the same kind and zone as `like`; None if it is not one."""
    try:
        if not isinstance(like, pd.Timestamp):
            return int(value)
        if pd.isna(time := pd.Timestamp(value)):
            return None
        time = time.as_unit("us")
        if time.tz is None:
            return time.tz_localize(like.tz, ambiguous=True, nonexistent="shift_forward")
        return time.tz_convert(like.tz) if like.tz else time.tz_localize(None)
    except (TypeError, ValueError, OverflowError):
        return None
