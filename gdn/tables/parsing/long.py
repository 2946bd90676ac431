"""Long tables, which have a row for each reading and a column that names its sensor."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables.dates import DAY_FIRST, MONTH_FIRST
from gdn.tables.formats.raw import column_of, find_column, spread
from gdn.tables.labels import is_label, plain_name
from gdn.tables.marks import Quality
from gdn.tables.options import Options, check_columns
from gdn.tables.parsing.cells import as_text, is_numeric
from gdn.tables.parsing.time_columns import TimeColumns
from gdn.tables.roles import ASSET, FLAG, QUALITY, TAG, UNIT, VALUE, WEAK_VALUE
from gdn.tables.time_axis import regularity
from gdn.tables.words import NUMBER, WORD, cell_kind, clean_text


@dataclass
class LongColumns:
    """The roles of a long table's columns. With several `values`, each key is an asset."""

    keys: list[str]
    values: list[str]
    quality: str | None = None
    unit: str | None = None
    marks: Quality = field(default_factory=Quality)

    def describe(self) -> str:
        """Such as "long table: 'Value' by 'TagName'"."""
        values = repr(self.values[0]) if len(self.values) == 1 else "each column"
        quality = f", quality in {self.quality!r}" if self.quality else ""
        return f"long table: {values} by {' and '.join(map(repr, self.keys))}{quality}"

    def sensor(self, key: str, value: str) -> str:
        """The sensor whose readings stand in the column `value` of the rows of `key`."""
        return key if len(self.values) == 1 else f"{key}.{value}"

    def start_marks(self, sample: pa.Table, good: str | None, growing: bool) -> None:
        """Begin to judge the quality column; `good` is the user's word on its codes."""
        flag = FLAG.fullmatch(plain_name(self.quality)) is not None
        self.marks = Quality(good, growing, flag)
        self.learn_marks(sample)

    def learn_marks(self, raw: pa.Table) -> None:
        """Take note of the quality codes in these rows."""
        if self.quality is not None:
            self.marks.learn(column_of(raw, self.quality).unique().to_pylist())

    def bad_rows(self, raw: pa.Table) -> np.ndarray:
        """Which readings the quality column rejects."""
        if self.quality is None:
            return np.zeros(raw.num_rows, bool)
        coded = column_of(raw, self.quality).dictionary_encode("encode")
        bad = np.array(self.marks.are_bad(coded.dictionary.to_pylist()), bool)
        return bad[coded.indices.to_numpy()]


def unit_rows(units: pa.Array) -> dict[str, np.ndarray]:
    """The rows of each unit among one sensor's readings, the commonest unit first."""
    rows = group_rows(pa.table({"unit": units}), ["unit"])
    return dict(sorted(rows.items(), key=lambda item: -len(item[1])))


def group_rows(raw: pa.Table, keys: list[str]) -> dict[str, np.ndarray]:
    """The rows of each key, such as "pump1.flow", in order of first appearance."""
    parts = [as_text(column_of(raw, key)) for key in keys]
    joined = (
        parts[0]
        if len(parts) == 1
        else pc.binary_join_element_wise(*parts, ".", null_handling="replace")
    )
    coded = joined.fill_null("").dictionary_encode()
    check_columns(len(coded.dictionary))
    merged, names = pd.factorize(
        np.array([clean_text(key) for key in coded.dictionary.to_pylist()], object)
    )
    codes = merged.astype(np.int16)[coded.indices.to_numpy()]
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {name: rows[code] for code, name in enumerate(names) if name}


def find_long(
    sample: pa.Table, time: TimeColumns, names: list[str], options: Options
) -> LongColumns | None:
    """The roles among the columns `names`, or None if the table is wide."""
    if options.layout == "wide":
        return None
    shown = spread(sample, 20)
    numeric = [name for name in names if _holds_numbers(column_of(shown, name))]
    words = [name for name in names if name not in numeric]

    def role(given: str | None, pattern: re.Pattern[str], among: list[str]) -> str | None:
        if given is not None:
            return None if given == "none" else find_column(sample, given)
        return next((name for name in among if pattern.fullmatch(plain_name(name))), None)

    quality = role(options.quality_column, QUALITY, names)
    unit = role(None, UNIT, words)
    value = role(options.value_column, VALUE, names)
    tag = role(options.tag_column, TAG, words) or (role(None, TAG, names) if value else None)
    measured = [name for name in numeric if name not in (tag, quality) and not is_label(name)]
    if value is None and tag is not None:
        weak = role(None, WEAK_VALUE, names)
        if weak and set(measured) <= {weak}:
            value = weak
        elif len(measured) == 1 and _varies(sample, tag):
            value = measured[0]
    keys = [tag] if tag and (value or options.tag_column) else []
    free = [name for name in names if name not in (*keys, value)]
    keys[:0] = [n for n in free if ASSET.fullmatch(plain_name(n)) and _varies(sample, n)]
    candidates = [n for n in free if n not in (*keys, quality) and (n in words or _is_id(n))]
    keys = _separating(sample, time.text(sample), keys, candidates)
    others = [name for name in words if name not in (value, quality, unit)]
    if not keys and len(others) == len(measured) == 1 and _take_turns(sample, time, others[0]):
        keys = others
    if not keys and (options.layout == "long" or options.value_column):
        if len(others) != 1:
            raise InputError("cannot tell which column names the sensors; give --tag-column")
        keys = others
    if not keys:
        return None
    measured = [name for name in measured if name not in keys]
    if value is None and len(measured) == 1:
        value = measured[0]
    if value is None:
        values = [name for name in names if name not in (*keys, unit)]
        if not values:
            raise InputError("has no column of readings; give --value-column")
        return LongColumns(keys, values, None, unit)
    return LongColumns(keys, [value], quality, unit)


def one_sensor(names: list[str], options: Options) -> LongColumns | None:
    """The roles in a file of one sensor's time and value, with a quality or a unit."""
    values, qualities, units = (
        [name for name in names if role.fullmatch(plain_name(name))]
        for role in (VALUE, QUALITY, UNIT)
    )
    if not values or not 2 <= len(names) == sum(map(bool, (values, qualities, units))):
        return None
    if options.layout == "wide" or options.quality_column == "none":
        return None
    return LongColumns([], values, next(iter(qualities), None), next(iter(units), None))


def _separating(
    sample: pa.Table, stamps: pa.Array, keys: list[str], candidates: list[str]
) -> list[str]:
    """`keys`, and the further columns that it takes to tell rows of the same time apart."""

    def repeats(columns: list[str]) -> int:
        cells = [stamps, *(as_text(column_of(sample, name)) for name in columns)]
        joined = pc.binary_join_element_wise(*cells, "\0", null_handling="replace")
        return len(joined) - len(joined.unique())

    def few(name: str) -> bool:
        return len(as_text(column_of(sample, name)).unique()) <= sample.num_rows / 2

    if not candidates or (left := repeats(keys)) < 0.3 * sample.num_rows:
        return keys
    candidates, more = list(filter(few, candidates[:30])), list[str]()
    while candidates and len(more) < 3:
        best = min(candidates, key=lambda name: repeats([*keys, *more, name]))
        candidates.remove(best)
        more.append(best)
        if repeats([*keys, *more]) <= left / 10:
            return [name for name in sample.column_names if name in more] + keys
    return keys


def _take_turns(sample: pa.Table, time: TimeColumns, name: str) -> bool:
    """Whether words act as tags, each with its own clock, and not as one lasting state."""
    times = replace(time, order=time.order or DAY_FIRST).parse(sample)
    if times.hasnans:
        times = replace(time, order=MONTH_FIRST).parse(sample)
    codes = as_text(column_of(sample, name)).fill_null("").dictionary_encode().indices.to_numpy()
    codes, times = codes[times.notna()], times.dropna()
    changes, steps = np.diff(codes) != 0, np.diff(times.asi8)
    if not changes.any() or codes.max() > len(codes) / 2 or regularity(times.sort_values()) > 0.7:
        return False
    restarts = np.sign(steps[changes]) != np.sign(np.median(steps))
    return bool(changes.mean() > 0.5 or restarts.all())


def _holds_numbers(cells: pa.Array) -> bool:
    if is_numeric(cells):
        return True
    kinds = [cell_kind(cell) for cell in as_text(cells).drop_null().to_pylist()]
    return kinds.count(NUMBER) > kinds.count(WORD)


def _varies(sample: pa.Table, name: str) -> bool:
    found = as_text(column_of(sample, name)).drop_null().unique()[:4].to_pylist()
    return len(set(found) - {name}) > 1


def _is_id(name: str) -> bool:
    plain = plain_name(name)
    return (
        bool(TAG.fullmatch(plain)) or plain == "id" or bool(re.search(r"[_ a-z]I[dD]$|_id$", name))
    )
