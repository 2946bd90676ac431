"""What every scorer gives, whichever network's errors it reads."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gdn.scoring.calibration import Calibration
from gdn.signals.rows import Conditioned


@dataclass(frozen=True)
class Scored:
    """A block's scores. Nothing here depends on the sensitivity."""

    by_sensor: np.ndarray  # [sensors, rows]
    score: np.ndarray
    settled: np.ndarray  # the part of the score that has lasted too long to raise an alarm
    lasting: np.ndarray  # the evidence of drift
    new_parts: np.ndarray  # [sensors, rows]: what each sensor alone would give of the new score
    lasting_parts: np.ndarray | None  # and of the drift; None if nothing


class Scorer(Protocol):
    @property
    def calibration(self) -> Calibration: ...

    @property
    def threshold(self) -> float:
        """Unless the user gives a budget."""

    def forget(self, state: Any, sensors: np.ndarray, alone: bool) -> None:
        """Clear the past of the sensors in this mask, and if they were `alone` the plant's too."""

    def start(self) -> Any:
        """The state of a new stream."""

    def step(self, state: Any, z: np.ndarray, block: Conditioned) -> Scored:
        """Score standardised errors [views, sensors, rows]."""
