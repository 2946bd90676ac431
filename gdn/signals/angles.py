"""Angles, folded so that the network meets no jump where they wrap.

Within a quarter turn of its usual direction an angle is itself. Beyond that it is mirrored back.
"""

from dataclasses import dataclass

import numpy as np

from gdn.tables.kinds import full_turn
from gdn.windows import thin


@dataclass(frozen=True)
class Angles:
    turn: np.ndarray  # each sensor's period, or 0 if it is no angle
    usual: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, is_angle: np.ndarray) -> "Angles":
        """An angle that follows an earlier one folds where that does, which keeps them alike."""
        turn, usual = np.zeros((2, len(values)))
        leaders = [np.ones(1, complex)]
        for sensor in np.flatnonzero(is_angle):
            turn[sensor] = full_turn(values[sensor])
            unit = np.exp(2j * np.pi * thin(values[sensor], 5000) / turn[sensor])
            mean = max((np.nan_to_num(unit / leader).mean() for leader in leaders), key=abs)
            usual[sensor] = np.angle(mean) / (2 * np.pi) % 1 * turn[sensor]
            leaders.append(unit * np.exp(-1j * np.angle(mean)))
        return cls(turn, usual)

    def fold(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """Fold the angles of `values` in place. Gives the factor and the term that undo it."""
        undo = {}
        for sensor in np.flatnonzero(self.turn).tolist():
            half, reading = self.turn[sensor] / 2, values[sensor]
            away = (reading - self.usual[sensor] + half) % (2 * half) - half
            mirrored = np.abs(away) > half / 2
            folded = self.usual[sensor] + np.where(mirrored, np.sign(away) * half - away, away)
            sign = np.where(mirrored, -1, 1)
            undo[sensor] = np.stack([sign, np.nan_to_num(reading - sign * folded)])
            values[sensor] = folded
        return undo
