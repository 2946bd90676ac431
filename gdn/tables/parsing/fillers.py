"""Columns that are no sensors: row numbers, elapsed time, and the time said again."""

import re

import numpy as np
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.dates import is_clock, is_date
from gdn.tables.formats.header import NAMELESS, SAVED_INDEX, UNNAMED
from gdn.tables.formats.raw import column_of
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.parsing.cells import as_numbers, as_text

_ROW_NUMBER = re.compile(r"(row|line|sample|record)?(number|num|no|nr|id|index|idx)?|n|i")


def is_filler(sample: pa.Table, name: str, time_settled: bool) -> bool:
    """Whether a column holds row numbers, elapsed time or, having no name, nothing.

    Unless the time is settled, a column named as a time must be readable.
    """
    unnamed, timed = name.startswith(NAMELESS), is_time_name(name)
    if not (unnamed or timed or _ROW_NUMBER.fullmatch(plain_name(name))):
        return False
    text = as_text(column_of(sample, name)).drop_null()
    if not len(text):
        return unnamed
    numbers = as_numbers(text)
    steps = np.diff(numbers)
    example = text[len(text) // 2].as_py().strip()
    if (timed or unnamed) and (is_clock(example) or example in ("AM", "PM")):
        return True
    if timed and np.isnan(numbers).all():
        if time_settled or is_date(example):
            return not time_settled
        raise InputError(
            f"cannot read the time {example[:40]!r} in {name!r}; give --time-format, "
            "or --time-column none for row numbers"
        )
    packed = all(re.fullmatch(r"\d{6,7}", cell.strip()) for cell in text[:9].to_pylist())
    if timed and packed and not time_settled and plain_name(name) in ("date", "datum", "fecha"):
        raise InputError(
            f"cannot tell the order of the date {example!r} in {name!r}; give --time-format for "
            "it and its clock, such as '%y%m%d %H%M'"
        )
    if timed:
        return bool(np.sum(steps >= 0) >= 0.9 * len(steps) and np.any(steps > 0))
    numbered = all(other.startswith(UNNAMED) for other in sample.column_names)
    if name.startswith(SAVED_INDEX) or (
        name == sample.column_names[0] and unnamed and not numbered
    ):
        return bool(np.all(numbers % 1 == 0))  # an index saved by pandas or R
    distinct = len(text.unique()) > max(2, len(text) / 3)  # asset numbers come round again
    return distinct and bool(np.mean(np.abs(steps) == 1) > 0.5)
