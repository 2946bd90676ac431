"""Which columns are sensors, and turning a frame's columns into numbers, matched by name."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.signals.placeholders import Placeholders
from gdn.tables.kinds import CODES, STATES, matches, why_not_watched
from gdn.tables.labels import is_label

MOST_STATES = 12  # a column of more different words than this is free text
UNSEEN_STATE = -100.0
_ENDS = np.fmin.reduce, np.fmax.reduce


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame as it is, or a two-dimensional array with its rows and columns numbered."""
    if isinstance(data, pd.DataFrame):
        return data
    try:
        array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 2 or array.dtype.kind not in "biufO":
        raise InputError(
            "expected a DataFrame or an array of numbers, with a row for each time and a column "
            f"for each sensor, but got {type(data).__name__}; gdn.read_table reads files"
        )
    return pd.DataFrame(array)


@dataclass(frozen=True)
class Columns:
    """The sensors of a model."""

    names: list[str | int]
    units: list[str]
    states: dict[str, list[str]]  # the words of each state sensor; a word's place is its code
    left_out: dict[str, str]  # the other columns of the history, each with the reason
    placeholders: Placeholders

    @classmethod
    def fit(
        cls,
        frames: Sequence[pd.DataFrame],
        kinds: Mapping[Hashable, str],
        placeholders: Mapping[Hashable, Any],
        drop: Iterable[Hashable],
    ) -> "Columns":
        """The columns that hold numbers or state words, in the first frame's order.

        One that is given a kind is a sensor, whatever it looks like.
        """
        units = {str(k): v for frame in frames for k, v in frame.attrs.get("units", {}).items()}
        parts: dict[str, list[pd.Series]] = {}
        for frame in frames:
            _positions(frame.columns)
            for name, column in pd.DataFrame(frame).items():
                parts.setdefault(str(name), []).append(column)
        chosen = dict(zip(_known(kinds, parts, "kinds"), kinds.values(), strict=True))
        codes = dict(
            zip(_known(placeholders, parts, "placeholders"), placeholders.values(), strict=True)
        )
        names, states, left_out = [], {}, dict.fromkeys(_known(drop, parts, "drop"), "dropped")
        for name in (name for name in parts if name not in left_out):
            reason, words = _classify(parts[name], chosen.get(name), guess=name not in codes)
            if reason:
                left_out[name] = reason
                continue
            label = parts[name][0].name
            names.append(int(label) if isinstance(label, int | np.integer) else name)
            if words:
                states[name] = words
        if len(names) < 2:
            others = listing([f"{name} ({reason})" for name, reason in left_out.items()])
            raise InputError(
                f"found {len(names)} sensor columns and need at least 2"
                + (f"; left out {others}" if left_out else "")
            )
        keys, codes = list(map(str, names)), codes | dict.fromkeys(states, ())
        blanks = Placeholders.fit(
            (np.concatenate([_numbers(column) for column in parts[key]]) for key in keys),
            {at: _codes(key, codes[key]) for at, key in enumerate(keys) if key in codes},
        )
        return cls(names, [str(units.get(key, "")) for key in keys], states, left_out, blanks)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names)

    @cached_property
    def category(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.index)

    def locate(self, names: Iterable[Hashable] | str, role: str = "sensor") -> list[int]:
        """The places of these sensors."""
        known = _positions(self.index)
        return [known[name] for name in _known(names, known, role)]

    def mask(self, names: Iterable[Hashable] | str | None, role: str) -> np.ndarray:
        """True for these sensors."""
        flags = np.zeros(len(self.names), bool)
        flags[self.locate(() if names is None else names, role)] = True
        return flags

    def select(self, frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """The sensors as floats [sensors, rows], and notes on what else was found.

        Placeholders are NaN. The array is a view of the frame if it can be.
        """
        notes: list[str] = []
        attrs, frame = frame.attrs, pd.DataFrame(frame)
        if not frame.columns.equals(self.index):
            frame = self._matched(frame, notes)
        values = None if self.states else frame.to_numpy().T
        if values is None or values.dtype.kind not in "biuf":
            values = np.array([self._encode(str(n), column, notes) for n, column in frame.items()])
        values = self.placeholders.blanked(values if values.dtype.kind == "f" else values * 1.0)
        given = attrs.get("units", {})
        for name, unit in zip(self.names, self.units, strict=True) if given else ():
            if unit and given.get(name, unit) not in (unit, ""):
                notes.append(f"{name} is in {given[name]} here, but was in {unit} in training")
        return values, notes

    def _matched(self, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        found = _positions(frame.columns)
        wanted = [str(name) for name in self.names]
        absent = [name for name in wanted if name not in found]
        if absent and isinstance(frame.columns, pd.RangeIndex):
            if len(found) != len(wanted):
                raise InputError(f"found {len(found)} columns, but the model has {len(wanted)}")
            return frame.set_axis(self.index, axis=1)
        known = set(wanted)
        extra = [name for name in found if name not in known]
        if absent:
            more = f"; also absent: {listing(absent[1:])}" if absent[1:] else ""
            nearest = _nearest(absent[0], extra or found)
            raise InputError(f"the sensor {absent[0]!r} is not in the data{nearest}{more}")
        if extra := [name for name in extra if name not in self.left_out and not is_label(name)]:
            notes.append(f"ignored columns that the model does not know: {listing(extra)}")
        return frame.take([found[name] for name in wanted], axis=1).set_axis(self.index, axis=1)

    def _encode(self, name: str, column: pd.Series, notes: list[str]) -> np.ndarray:
        if name not in self.states:
            numbers = _numbers(column)
            if np.isnan(numbers).all() and (words := _words(column)[1]) and len(column) > 100:
                raise InputError(f"the sensor {name!r} held numbers, but here holds {words[0]!r}")
            return numbers
        codes, words = _words(column)
        known = {word.casefold(): code for code, word in enumerate(self.states[name])}
        if unseen := [word for word in words if word.casefold() not in known]:
            notes.append(f"{name} has states that were not in training: {listing(unseen)}")
        return np.array([*(known.get(w.casefold(), UNSEEN_STATE) for w in words), np.nan])[codes]


def _classify(
    columns: list[pd.Series], kind: str | None, guess: bool
) -> tuple[str, list[str] | None]:
    """The reason to leave a column out, or its state words if it has any."""
    if any(column.dtype.kind in "mMc" for column in columns):
        return "not readings", None
    fullest = max(columns, key=pd.Series.count)
    if kind is None and (reason := why_not_watched(fullest)):
        return reason, None
    numbers = sum(int(np.isfinite(_numbers(column)).sum()) for column in columns)
    texts = [column for column in columns if kind == STATES or column.dtype.kind not in "biuf"]
    if kind != STATES and numbers and (kind or 2 * numbers >= sum(c.count() for c in texts)):
        ends = [end(_numbers(column), initial=np.nan) for column in columns for end in _ENDS]
        only = np.unique(np.array(ends)[~np.isnan(ends)])
        blank = (
            guess and len(only) == 1 and matches(only, CODES[(CODES < 0) | (CODES > 9000)]).any()
        )
        return "only placeholders" * bool(blank), None
    words = {word.casefold(): word for column in texts for word in _words(column)[1]}
    if not words:
        return "empty", None
    if not kind and len(words) > MOST_STATES and any(c.dtype != "category" for c in texts):
        return "free text", None
    return "", [words[key] for key in sorted(words)]


def _codes(name: str, given: Any) -> list[float]:
    try:
        return np.asarray([] if given is None else given, float).ravel().tolist()
    except (TypeError, ValueError):
        raise InputError(f"placeholders: {name} needs a list of numbers, not {given!r}") from None


def _known(names: Iterable[Hashable] | str, known: Iterable[str], role: str) -> list[str]:
    wanted = [str(name) for name in ([names] if isinstance(names, str | int) else names)]
    for name in wanted:
        if name not in known:
            raise InputError(f"{role}: there is no sensor {name!r}{_nearest(name, known)}")
    return wanted


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        codes, values = pd.factorize(column)
        parsed = pd.to_numeric(np.asarray(values, dtype=object), errors="coerce")
        return np.append(np.asarray(parsed, dtype=float), np.nan)[codes]
    return column.to_numpy(float, na_value=np.nan)


def _words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the column's different words, or -1 if it is blank."""
    codes, values = pd.factorize(column)
    return codes, [str(value).strip().removesuffix(".0") for value in values]


def _positions(columns: pd.Index) -> dict[str, int]:
    names = [str(name) for name in columns.tolist()]
    positions = {name: place for place, name in enumerate(names)}
    if len(positions) < len(names):
        twice = next(name for place, name in enumerate(names) if positions[name] != place)
        raise InputError(f"two columns are named {twice!r}; give each its own name")
    return positions


def _nearest(name: str, others: Iterable[str]) -> str:
    folded = {other.casefold(): other for other in others}
    match = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0)
    return f" (the nearest name is {folded[match[0]]!r})" if match else ""
