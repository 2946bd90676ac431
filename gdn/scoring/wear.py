"""Most sensors at once further from their usual level than they ever were together."""

from dataclasses import dataclass

import numpy as np

FEWEST_SENSORS = 6
MARGIN, MARGIN_ROWS = 0.1, 3000  # of the history's range; it grows for a shorter history
WANDER = 3  # times a sensor's rise in its yardsticks


@dataclass(frozen=True)
class Wear:
    """Judges the median of the sensors' log level energies, which no few of them can move."""

    sensors: np.ndarray
    allowance: np.ndarray  # [those sensors, 1]: for one whose level wanders in the history
    middle: float = 0.0
    bar: float = 1.0
    onset: float = 0.8  # the share of the way from the one to the other at which it counts
    power: float = 5.0

    @classmethod
    def fit(cls, energy: np.ndarray, rise: np.ndarray, used: np.ndarray) -> "Wear":
        sensors = np.flatnonzero(used)
        if len(sensors) < FEWEST_SENSORS:
            return cls.unused()
        level = np.median(energy[sensors], axis=0)
        middle, highest = float(np.median(level)), float(level.max())
        margin = MARGIN * max(1, MARGIN_ROWS / len(level))
        bar = highest + margin * (highest - middle) + 1e-3
        return cls(sensors, (WANDER * rise[sensors]).astype(np.float32), middle, bar)

    @classmethod
    def unused(cls) -> "Wear":
        return cls(np.empty(0, int), np.empty((0, 1), np.float32))

    def heights(self, energy: np.ndarray) -> np.ndarray | float:
        """For each row, 1 at the bar; 0 well below it."""
        if not len(self.sensors):
            return 0.0
        level, span = energy[self.sensors] - self.allowance, self.bar - self.middle
        high = np.count_nonzero(level > self.middle + self.onset * span, axis=0)
        rows, heights = np.flatnonzero(2 * high > len(level)), np.zeros(len(high))
        if len(rows):
            heights[rows] = ((np.median(level[:, rows], axis=0) - self.middle) / span) ** self.power
        return heights
