"""What a column is, from its name and its readings. `inspect` and `fit` both ask here."""

import re

import numpy as np
import pandas as pd

from gdn.tables.labels import is_label, is_remark, name_words, plain_name

NUMBER, SWITCH, COUNTER, ANGLE, STATES = KINDS = ("number", "on/off", "counter", "angle", "states")
LEVELS = 3  # the most that a switch has
FULL_TURN = 360.0

# What loggers write for "no reading": runs of nines, the ends of integer types, and a few habits.
_NINES = [99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99_999, 999_999, 9_999_999]
_ENDS = [327.67, 327.68, 3276.7, 3276.8, 32_767, 32_768, 2**31 - 1, 2**31, 3.4028235e38]
_UNSIGNED = [655.35, 6553.5, 65_535, 2**32 - 1, 9.9e37, 9.91e37, 9.96921e36]
CODES = np.sort([*_NINES, *_ENDS, *_UNSIGNED, *np.negative([*_NINES, *_ENDS, 127, 200, 273.15])])

_ENTRY = {"id", "entry", "index", "idx", "record", "row", "seq", "sequence", "no", "nr", "number"}
_CALENDAR = {  # the name of a part of the time, and the highest that it gets
    r"year|yyyy": 9999,
    r"month(ofyear)?|quarter": 12,
    r"(iso)?week(ofyear|number|no)?": 53,
    r"day(ofmonth|ofyear)?|doy|julianday": 366,
    r"weekday|dayofweek|dow|(is)?weekend|weekstatus": 7,
    r"hour(ofday)?": 24,
    r"minute|second": 60,
    r"(minute|second)sofday|timeofday": 86_400,
}
_DIRECTION = re.compile(r"(wind|nacelle)?(direction|dir)|heading|azimuth|yaw|wdir|wd|windrichtung")


def why_not_watched(column: pd.Series) -> str:
    """The reason why a column is bookkeeping and no sensor, or "" if it may be one."""
    name, present = column.name, column.dropna()
    if is_label(name):
        return "a label"
    if present.empty:
        return "empty"
    worded = present.dtype.kind not in "biuf"
    if worded and is_remark(name):
        return "comments"
    if worded and _is_event(present.astype(str), len(column)):
        return "logger events"
    if isinstance(column.index, pd.DatetimeIndex):
        for pattern, highest in _CALENDAR.items():
            if re.fullmatch(pattern, plain_name(name)) and (
                worded or present.between(0, highest).all()
            ):
                return "part of the time"
    if not worded and not _ENTRY.isdisjoint(name_words(name)[-1:]) and len(present) > 2:
        steps = np.diff(present.to_numpy(float))
        if np.mean((steps > 0) & (steps % 1 == 0)) > 0.9:
            return "entry numbers"
    return ""


def matches(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """[values, codes]: which is which, also if the values have been float32."""
    return np.abs(values[:, None] - codes) <= 1e-7 * np.abs(codes)


def placeholder_codes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of CODES lie too far from a sensor's readings to be one, and which it has shown."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    nearest = np.searchsorted(distinct, CODES - 1e-7 * np.abs(CODES)).clip(max=len(distinct) - 1)
    if not len(distinct):
        return np.zeros((2, len(CODES)), bool)[0], np.zeros(len(CODES), bool)
    seen = matches(distinct[nearest], CODES).diagonal()
    times, others = counts[nearest] * seen, counts.copy()
    others[nearest[seen]] = 0
    unmistakable = (CODES < 0) | (CODES > 9000)
    if not others.any():
        return unmistakable, unmistakable & seen
    below = others.cumsum()
    low, high = distinct[np.searchsorted(below, np.multiply([0.005, 0.995], below[-1]))]
    gap, width = np.maximum(low - CODES, CODES - high), high - low
    far = (gap > width) | ((CODES < 0) & (low > CODES / 4) & (low > -0.05 * width))
    # A value among the sensor's own excursions is one of them.
    around = np.searchsorted(distinct, CODES + np.outer([-0.25, 0.25], np.abs(gap)))
    company = np.diff(np.r_[0, below][around], axis=0)[0]
    far &= 2 * company <= times
    # A count or a setting may well be 99, unless it has shown that value standing alone.
    varied, whole = np.count_nonzero(others) > LEVELS, not np.any(distinct[others > 0] % 1)
    far &= unmistakable | (varied & (seen | (not whole) | (CODES > 900)))
    return far, far & seen


def kind_of(name: object, values: np.ndarray) -> str:
    """The kind of a sensor that holds numbers, from its readings in order."""
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return NUMBER
    if len(np.unique(values[:: 1 + len(values) // 100])) <= LEVELS:
        levels = np.unique(values)
        if len(levels) <= LEVELS:
            return SWITCH if len(levels) > 1 and not is_flicker(levels) else NUMBER
    return ANGLE if _is_angle(name, values) else COUNTER if _is_counter(values) else NUMBER


def is_flicker(levels: np.ndarray) -> bool:
    """Whether a few sorted values are one steady reading whose last digit comes and goes."""
    if not 1 < len(levels) <= LEVELS:
        return False
    steps, size = np.diff(levels), np.abs(levels).min()
    digit = 10 ** np.round(np.log10(steps.min()))
    last_digit = np.allclose(steps, digit, rtol=0.01) and (digit < 1 or size >= 10 * digit)
    return bool(last_digit or steps.sum() < 0.01 * size)


def full_turn(values: np.ndarray) -> float:
    """The period of an angle: 2π if its readings look like radians."""
    return 2 * np.pi if 3 < np.nanmax(np.abs(values)) <= 6.29 else FULL_TURN


def _is_event(words: pd.Series, rows: int) -> bool:
    distinct = words.unique()
    return len(distinct) == 1 and (2 * len(words) < rows or distinct[0].casefold() == "logged")


def _is_angle(name: object, values: np.ndarray) -> bool:
    """Named as a direction, or often crossing from one end of a full turn to the other."""
    low, high, turn = values.min(), values.max(), full_turn(values)
    if low < -turn / 2 - 0.01 or high > turn + 0.01 or high - low > turn + 0.01:
        return False
    named = any(map(_DIRECTION.fullmatch, name_words(name)))
    if named and turn == FULL_TURN:
        return bool(high - low > 10)
    ends = (0, turn) if low >= 0 else (-turn / 2, turn / 2)
    if max(abs(low - ends[0]), abs(high - ends[1])) > 0.01 * turn:
        return False
    # A stop to zero and a start from it are no crossings.
    moving = (values[1:] != 0) & (values[:-1] != 0)
    steps = np.abs(np.diff(values))[moving] / turn
    crossings = np.sum(steps > 0.8)
    return bool(crossings >= 3 and crossings > np.sum(np.abs(steps - 0.5) < 0.1))


def _is_counter(values: np.ndarray) -> bool:
    """Whether it keeps rising, and falls only by a reset, a dip that passes, or very rarely."""
    change = np.diff(values)
    rises, falls = np.count_nonzero(change > 0), np.flatnonzero(change < 0)
    if rises < 20 or values.min() < 0 or len(falls) > rises / 10:
        return False
    # A reset lands near zero. A tank that fills slowly and drains fast does not.
    reset = values[falls + 1] <= 0.1 * values[falls]
    passing = values[np.minimum(falls + 3, len(values) - 1)] >= values[falls]
    spike = values[falls + 1] >= values[np.maximum(falls - 1, 0)]
    return bool(np.sum(~(reset | passing | spike)) <= rises // 2000 + (rises >= 200))
