"""Frames to the plain numbers that are aligned and stored, and back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

MOST_WORDS = 200  # for one sensor; further ones all become OTHER_WORD
OTHER_WORD = "(other)"


@dataclass
class Sensors:
    """Some sensors. `words` codes the states, and grows with those that a feed brings."""

    names: list[Hashable]
    words: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @cached_property
    def keys(self) -> pd.Index:
        """The names as text, which is how feeds give them."""
        return pd.Index([str(name) for name in self.names])

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.names)

    def expect_words(self, columns: Mapping[Hashable, pd.Series]) -> None:
        """Take the sensors among these categorical columns as having states."""
        for name, column in columns.items():
            if str(name) in self.keys:
                self.words.setdefault(str(name), list(map(str, column.cat.categories)))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """[rows, sensors]; NaN for blanks, and for the sensors that `frame` lacks."""
        frame = pd.DataFrame(frame)
        if not frame.columns.equals(self.keys):
            frame = frame.rename(columns=str).reindex(columns=self.keys)
        if not self.words and all(kind.kind in "biuf" for kind in frame.dtypes):
            return frame.to_numpy(float)
        return np.array([self.numbers(str(name), cells) for name, cells in frame.items()]).T

    def decode(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """The frame that `read_table` would give."""
        frame = pd.DataFrame(values, index, self._columns, copy=False)
        for key, words in self.words.items():
            name = self.names[self.keys.get_loc(key)]
            codes = np.nan_to_num(frame[name].to_numpy(), nan=-1).astype(int)
            frame[name] = pd.Categorical.from_codes(codes, words)
        return frame

    def only(self, places: np.ndarray) -> "Sensors":
        """The sensors at these places."""
        names = [self.names[place] for place in places]
        return Sensors(names, {n: words for n, words in self.words.items() if n in names})

    def numbers(self, name: str, cells: pd.Series) -> np.ndarray:
        """One sensor's cells, with NaN for blanks."""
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
