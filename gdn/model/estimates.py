"""What every network gives, whichever it is. Arrays are standardised."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from gdn.signals.rows import Conditioned


@dataclass(frozen=True)
class Estimates:
    """Each view's expected values and their standard deviations, as [views, sensors, rows].

    Users see the first view.
    """

    mean: np.ndarray
    deviation: np.ndarray

    def errors(self, block: Conditioned) -> np.ndarray:
        """Reading less estimate, in standard deviations; 0 where the reading is unknown."""
        z = block.readings - self.mean
        z /= self.deviation
        if block.unknown is not None:
            z *= ~block.unknown
        return z


@dataclass(frozen=True)
class Outline:
    """A fitted network as users see it. Edges are [sensors, slots]."""

    sources: np.ndarray  # -1 where there is no edge
    weight: np.ndarray  # mean attention
    slope: np.ndarray  # how far an estimate follows a lasting shift of the source
    embedding: np.ndarray
    baseline: np.ndarray
    typical_errors: np.ndarray  # [views, sensors]
    dynamic: np.ndarray

    @property
    def typical_error(self) -> np.ndarray:
        """That of the view which users see."""
        return self.typical_errors[0]


class Network(Protocol):
    @property
    def outline(self) -> Outline: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def memory(self) -> int:
        """How many earlier rows bear on an estimate."""

    def start(self) -> Any:
        """The state of a new stream."""

    def step(self, state: Any, block: Conditioned) -> Estimates: ...

    def edges(
        self, state: Any, block: Conditioned, view: int, targets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources [targets, slots]; attention and contributions [targets, slots, heads, rows]."""
