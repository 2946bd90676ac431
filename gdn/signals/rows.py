"""Blocks of rows before and after conditioning. Arrays are [sensors, rows] or [rows]."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Raw readings, and how their rows follow each other."""

    values: np.ndarray
    restart: np.ndarray  # the row starts a new window
    follows: np.ndarray  # it comes one step after the row before
    weekday: np.ndarray  # days since Monday 00:00 on the plant's clock; NaN without times

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(
            self.values[:, rows], self.restart[rows], self.follows[rows], self.weekday[rows]
        )


@dataclass(frozen=True)
class Conditioned:
    """A block ready for a network. Each optional array is None where it would be all zero."""

    readings: np.ndarray  # standardised and filled
    trusted: np.ndarray  # the same, with stand-ins for readings that the others contradict
    restart: np.ndarray
    unknown: np.ndarray | None  # missing or frozen, and so filled
    frozen: np.ndarray | None
    excused: np.ndarray | None  # frozen and accepted
    variance: np.ndarray | None  # of `readings`, from a fill or coarser rounding
    trusted_variance: np.ndarray | None
    profile: np.ndarray | None  # what the calendar expects
    untimed: np.ndarray | None  # [sensors]: the variance of a profile that no time tells
    undo: dict[int, np.ndarray]  # [2, rows]: the factor and term that give a counter or angle back

    @classmethod
    def plain(cls, readings: np.ndarray) -> "Conditioned":
        """One window of rows with nothing missing."""
        restart = np.zeros(readings.shape[1], bool)
        return cls(readings, readings, restart, None, None, None, None, None, None, None, {})

    def __getitem__(self, rows: slice | np.ndarray) -> "Conditioned":
        arrays = {k: v[..., rows] for k, v in vars(self).items() if np.ndim(v) and k != "untimed"}
        undo = {sensor: terms[:, rows] for sensor, terms in self.undo.items()}
        return Conditioned(**{**vars(self), **arrays, "undo": undo})
