"""Raw cells to sensors: numbers, state words or free text."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gdn.tables.dates import is_clock, is_date
from gdn.tables.labels import is_label, is_remark
from gdn.tables.parsing.numbers import parse_numbers, to_floats
from gdn.tables.parsing.units import Units
from gdn.tables.words import clean_text, is_status
from gdn.tables.writing import FORMULA

MAX_STATES = 32

_BOOLEANS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}

Column: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


def is_numeric(cells: pa.Array) -> bool:
    """Whether the file itself typed these cells as numbers."""
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(cells.type) for test in kinds)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as strings."""
    try:
        return cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structures, bytes
        return pa.array([cell_text(value) for value in cells.to_pylist()], pa.string())


def as_numbers(cells: pa.Array) -> np.ndarray:
    """Cells of any type as floats, NaN where there is no number that a time or count could be."""
    numbers = to_floats(cells) if is_numeric(cells) else parse_numbers(as_text(cells), ".")[0]
    numbers[np.abs(numbers) >= 1e20] = np.nan
    return numbers


def cell_text(value: Any) -> str | None:
    """A value from a workbook or JSON, as text that reads back as that value."""
    if value is None or value == "":
        return None
    text = str(value)
    if not isinstance(value, float):
        return text.encode(errors="replace").decode()
    # A fourth decimal keeps 1.234 from being taken for a thousand beside decimal commas.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text.removesuffix(".0")


def raw_column(values: Sequence[Any]) -> pa.Array:
    """Python values as numbers if all are, else as text."""
    if {type(value) for value in values} <= {float, int, type(None)}:
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, OverflowError):
            pass
    return pa.array([cell_text(value) for value in values], pa.string())


class Cells:
    """Converts columns, and remembers each sensor's kind, unit and spellings between blocks."""

    def __init__(self) -> None:
        self.units: dict[str, str] = {}
        self.invalid: Counter[str] = Counter()
        self._numeric: dict[str, bool] = {}
        self._scales = Units()
        self._spellings: dict[str, dict[str, str]] = {}
        self._free_text: set[str] = set()

    def convert(
        self, name: str, cells: pa.Array, decimal: str, suffix: str | None = None
    ) -> Column:
        """Floats, a categorical of state words, or strings of free text.

        The floats may be a read-only view of `cells`.
        """
        if is_numeric(cells):
            return self._finite(name, to_floats(cells, writable=False), cells)
        text = as_text(cells)
        if self._numeric.get(name) is False:
            return self._words(name, text)
        values, units = parse_numbers(text, decimal)
        unread = np.flatnonzero(np.isnan(values))
        words: list[str] = []
        if len(unread) > text.null_count:
            coded = pc.utf8_lower(pc.utf8_trim_whitespace(text.take(unread))).dictionary_encode()
            found = coded.dictionary.to_pylist()
            truth = np.array([_BOOLEANS.get(word, np.nan) for word in found] + [np.nan])
            values[unread] = truth[coded.indices.fill_null(-1).to_numpy()]
            words = [w for w in found if not (w in _BOOLEANS or w == "none" or is_status(w))]
            if words and name not in self._numeric:
                count = pc.is_in(coded, pa.array(words)).true_count
                numbers = values[~np.isnan(values)]
                worded = len(numbers) < count and len(np.unique(numbers)) <= 2 * len(words)
                if worded or is_label(name):
                    if len(numbers):  # such as 1, 2, AUTO
                        self._numeric[name] = False
                    return self._words(name, text)
        if name in self._spellings and name not in self._numeric and np.isnan(values).all():
            return self._words(name, text)
        units = self._scales.expand(name, values, units, suffix, name in self._numeric)
        self.to_one_unit(name, values, units)
        return self._finite(name, values, text)

    def _finite(self, name: str, values: np.ndarray, cells: pa.Array) -> np.ndarray:
        unread = np.flatnonzero(~np.isfinite(values))
        if len(unread) < len(values):
            self._numeric[name] = True
        if len(unread) > cells.null_count:
            if is_numeric(cells):
                count = int(np.isinf(values[unread]).sum())
            else:
                found = pc.value_counts(cells.take(unread).drop_null()).to_pylist()
                count = sum(
                    f["counts"] for f in found if f["values"].strip().lower() not in ("", "nan")
                )
            values = np.require(values, requirements="W")
            values[unread] = np.nan
            if count:
                self.invalid[name] += count
        return values

    def to_one_unit(self, name: str, values: np.ndarray, units: dict[str, np.ndarray]) -> None:
        """Scale `values` in place, given the rows that are in each unit."""
        if units:
            self.units[name] = self._scales.unify(name, values, units)

    def _words(self, name: str, text: pa.Array) -> Column:
        coded = text.dictionary_encode()
        spellings = self._spellings.setdefault(name, {})
        codes = coded.indices.fill_null(-1).to_numpy()
        if name not in self._free_text:
            found = [clean_text(word) for word in coded.dictionary[: 8 * MAX_STATES].to_pylist()]
            states = [
                None if is_status(w) else spellings.setdefault(w.casefold(), w) for w in found
            ]
            if len(coded.dictionary) == len(found) and _are_states(name, list(spellings.values())):
                bad = [code for code, word in enumerate(found) if word and states[code] is None]
                if bad:
                    self.invalid[name] += int(np.isin(codes, bad).sum())
                return pd.Categorical([*states, None], sorted(spellings.values()))[codes]
            self._free_text.add(name)
        return pd.array(pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1"), dtype="str")


def _are_states(name: str, words: list[str]) -> bool:
    if len(words) > MAX_STATES or is_remark(name):
        return False
    return not any(len(word) > 60 or is_date(word) or is_clock(word) for word in words)
