"""What a network must supply. Reading, alarms, saving and charts are common to all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from gdn.model.features import MEMORY
from gdn.signals.conditioning import Conditioned
from gdn.storage.archive import Arrays
from gdn.windows import State, with_history

INPUT_LIMIT = 100.0  # in spreads: a wild reading misleads its neighbours no further
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Wiring:
    """A fitted network as users see it, in standardised units. Edges are [sensors, slots]."""

    sources: np.ndarray  # -1 where there is no edge
    weight: np.ndarray  # mean attention
    gains: np.ndarray  # how far an estimate follows a lasting shift of the source
    embedding: np.ndarray
    baseline: np.ndarray
    band: np.ndarray  # the usual size of each sensor's error
    dynamic: np.ndarray


class Scorer(Protocol):
    """A network with its deviation function. Arrays are [sensors, rows], standardised."""

    @property
    def wiring(self) -> Wiring: ...

    @property
    def device(self) -> torch.device: ...

    def step(self, state: State, block: Conditioned) -> tuple[np.ndarray, np.ndarray]:
        """Each sensor's expected value and score."""

    def total(self, sensor_scores: np.ndarray) -> np.ndarray:
        """Each row's score."""

    def edges(
        self, state: State, block: Conditioned, view: str, targets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sources [targets, slots]; attention and contributions [targets, heads, slots, rows]."""

    def accept(self, state: State) -> None:
        """Take the recent deviations as the new normal."""

    def arrays(self) -> Arrays:
        """Everything needed to build it again."""


def windowed(
    state: State, key: str, series: np.ndarray, restart: np.ndarray, device: torch.device
) -> tuple[torch.Tensor, slice | torch.Tensor]:
    """`with_history` for a network: MEMORY rows of the past, on its device."""
    padded, positions = with_history(state, key, series, restart, MEMORY)
    at = positions if isinstance(positions, slice) else torch.from_numpy(positions).to(device)
    return torch.from_numpy(padded.clip(-INPUT_LIMIT, INPUT_LIMIT, out=padded)).to(device), at


def weights_of(network: torch.nn.Module) -> Arrays:
    return {f"network.{name}": value.cpu().numpy() for name, value in network.state_dict().items()}
