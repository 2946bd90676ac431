"""Readings and rows as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

NEVER = -(2**62)
Track = tuple[np.ndarray, np.ndarray]  # one sensor's rising times, and its values


@dataclass(frozen=True)
class Readings:
    """Whole rows, with `values` [times, sensors]; or single readings, each of one of `sensors`."""

    times: np.ndarray
    values: np.ndarray
    sensors: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: np.ndarray | slice) -> "Readings":
        sensors = None if self.sensors is None else self.sensors[which]
        return Readings(self.times[which], self.values[which], sensors)

    @classmethod
    def none(cls) -> "Readings":
        return cls(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))

    @classmethod
    def of_cells(cls, times: np.ndarray, values: np.ndarray, named: np.ndarray) -> "Readings":
        rows, sensors = np.nonzero(named)
        return cls(times[rows], values[rows, sensors], sensors)

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else cls.none()
        whole = all(part.sensors is None for part in parts)
        parts = parts if whole else [part.singly() for part in parts]
        times, values, sensors = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, (times, values) if whole else (times, values, sensors)))

    def singly(self) -> "Readings":
        if self.sensors is not None:
            return self
        return Readings.of_cells(self.times, self.values, np.ones(self.values.shape, bool))

    def in_order(self) -> "Readings":
        """By time. Of one sensor's readings at one time the later wins, but no blank cell."""
        if (np.diff(self.times) > 0).all():
            return self
        if self.sensors is not None:
            order = np.lexsort([self.sensors, self.times])
            differs = (np.diff(self.times[order]) != 0) | (np.diff(self.sensors[order]) != 0)
            return self[order[np.append(differs, True)]]
        ordered = self[np.argsort(self.times, kind="stable")]
        for at in np.flatnonzero(np.diff(ordered.times) == 0):
            later = ordered.values[at + 1]
            np.copyto(later, ordered.values[at], where=np.isnan(later))
        return ordered[np.append(np.diff(ordered.times) != 0, True)]

    def tracks(self) -> dict[int, Track]:
        """Single readings by sensor, in their order."""
        assert self.sensors is not None
        order = np.argsort(self.sensors, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(self.sensors[order])) + 1)
        return {
            int(self.sensors[own[0]]): (self.times[own], self.values[own])
            for own in groups
            if len(own)
        }
