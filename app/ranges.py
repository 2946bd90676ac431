"""The range of rows on show: a preset that follows the newest row, or two fixed ends."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gdn.app import address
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
    if isinstance(first, pd.Timestamp):
        lengths = {text: parse_duration(text) for text in TIMES}
    else:
        lengths = {f"{rows:,} rows": rows for rows in ROWS}
    useful = [name for name, length in lengths.items() if 30 * step <= length < last - first]
    light = [name for name in useful if lengths[name] <= LIVE_ROWS * step]
    default = light[-1] if live and light and last - first > LIVE_ROWS * step else ALL
    presets = [*(name for name in useful if name in useful[-PRESETS:] or name == default), ALL]

    start, end = (parse_label(address.get(key), first) for key in ("from", "to"))
    if start is not None and end is not None and max(start, first) < min(end, last):
        return Range(max(start, first), min(end, last), None, presets)
    preset = address.chosen("range", [*useful, ALL], default)
    presets = presets if preset in presets else [preset, *presets]
    return Range(first if preset == ALL else last - lengths[preset], last, preset, presets)


def fixed(start: Any, end: Any) -> dict[str, Any]:
    """The URL's values for these ends."""
    ends = [x.isoformat() if isinstance(x, pd.Timestamp) else x for x in sorted([start, end])]
    return {"range": None, "from": ends[0], "to": ends[1]}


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
