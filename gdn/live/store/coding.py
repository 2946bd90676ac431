"""Frames to the plain numbers that the monitor works on and stores, and back."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.tables.parsing.dates import from_microseconds
from gdn.tables.time_axis import microseconds, parse_duration

if TYPE_CHECKING:
    from gdn.detector import Detector

MOST_WORDS = 200  # for one sensor; further ones all become OTHER_WORD
OTHER_WORD = "(other)"


def parse_span(text: str | None) -> pd.Timedelta | int | None:
    """A duration such as "90d", or a number of rows."""
    if text is None:
        return None
    return int(text) if text.isdecimal() and int(text) > 0 else parse_duration(text)


@dataclass(frozen=True)
class Axis:
    """What a feed's index is like. Its labels are stored as integers."""

    timed: bool = True
    zone: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, index: pd.Index) -> "Axis":
        if not isinstance(index, pd.DatetimeIndex):
            return cls(timed=False)
        return cls(True, index.tz and str(index.tz), index.name)

    @property
    def kind(self) -> str:
        if not self.timed:
            return "no times"
        return "times with a zone" if self.zone else "times without a zone"

    def index(self, labels: Sequence[int] | np.ndarray) -> pd.Index:
        numbers = np.array(labels, np.int64)
        if not self.timed:
            return pd.Index(numbers)
        return from_microseconds(numbers, self.zone).rename(self.name)

    def label(self, value: Any, *, last: bool = False) -> int:
        """The integer for a time or a row number. A time without a zone is in the feed's.

        Text must put the year first; with `last`, a date stands for the end of its day.
        """
        try:
            if not self.timed:
                return int(value)
            if isinstance(value, str) and not re.match(r"\s*\d{4}-", value):
                raise ValueError("only year-first dates cannot be misread")
            if last and isinstance(value, str) and ":" not in value:
                value = pd.Period(value).end_time.floor("us")
            time = pd.DatetimeIndex([pd.Timestamp(value)])
        except (TypeError, ValueError):
            form = "a time such as 2024-03-01 14:00" if self.timed else "a row number"
            raise InputError(f"{value!r} is not {form}") from None
        if time.tz is None or self.zone is None:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return int(microseconds(time)[0])


@dataclass
class Sensors:
    """A model's sensors. `words` codes the states, and grows with those that a feed brings."""

    names: list[Hashable]
    words: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, detector: "Detector") -> "Sensors":
        columns = detector.model_.columns
        words = {name: list(known) for name, known in columns.states.items()}
        units = {str(n): unit for n, unit in zip(columns.names, columns.units, strict=True) if unit}
        return cls(list(columns.names), words, units)

    @cached_property
    def keys(self) -> pd.Index:
        """The names as text, which is how feeds give them."""
        return pd.Index([str(name) for name in self.names])

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.names)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """[rows, sensors]; NaN for blanks, and for the sensors that `frame` lacks."""
        frame = pd.DataFrame(frame)
        if not frame.columns.equals(self.keys):
            frame = frame.rename(columns=str).reindex(columns=self.keys)
        if not self.words and all(kind.kind in "biuf" for kind in frame.dtypes):
            return frame.to_numpy(float)
        return np.array([self._numbers(str(name), cells) for name, cells in frame.items()]).T

    def decode(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """The frame that `read_table` would give."""
        frame = pd.DataFrame(values, index, self._columns, copy=False)
        for name, words in self.words.items():
            codes = np.nan_to_num(frame[name].to_numpy(), nan=-1).astype(int)
            frame[name] = pd.Categorical.from_codes(codes, words)
        return frame

    def only(self, places: np.ndarray) -> "Sensors":
        """The sensors at these places."""
        names = [self.names[place] for place in places]
        return Sensors(names, {n: words for n, words in self.words.items() if n in names})

    def _numbers(self, name: str, cells: pd.Series) -> np.ndarray:
        if name not in self.words and cells.dtype.kind in "biuf":
            return cells.to_numpy(float, na_value=np.nan)
        places, found = pd.factorize(cells)
        if name in self.words:
            numbers = [self._code(self.words[name], str(word).strip()) for word in found]
        else:
            numbers = pd.to_numeric(np.asarray(found, object), errors="coerce")
        return np.append(np.asarray(numbers, float), np.nan)[places]

    @staticmethod
    def _code(words: list[str], word: str) -> int:
        folded = [known.casefold() for known in words]
        if word.casefold() not in folded and len(words) >= MOST_WORDS:
            word = OTHER_WORD
        if word.casefold() in folded:
            return folded.index(word.casefold())
        words.append(word)
        return len(words) - 1
