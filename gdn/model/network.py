"""The default network: three estimates of every sensor, each with its expected range."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gdn.model.attention import View
from gdn.model.estimates import Estimates, Outline
from gdn.model.features import LEVEL, PEER, Features, Recent
from gdn.model.noise import Noise, changes
from gdn.model.uncertainty import Uncertainty, UncertaintyState
from gdn.signals.rows import Conditioned
from gdn.windows import Tail


@dataclass
class NetworkState:
    readings: Recent = field(default_factory=Recent)
    uncertainty: UncertaintyState = field(default_factory=UncertaintyState)
    estimate: Tail = field(default_factory=Tail)


@dataclass(frozen=True)
class AttentionNetwork:
    """The peer and forecast views on one graph, and the level that the calendar expects."""

    features: Features
    peer: View
    forecast: View
    embedding: Tensor  # [sensors, dimensions]
    share: np.ndarray  # [sensors, slots]: the mean attention in the peer view
    slope: np.ndarray  # [sensors, slots]: how far a peer estimate follows a shift of the source
    uncertainty: Uncertainty
    noise: Noise

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    @property
    def memory(self) -> int:
        return self.features.long

    @cached_property
    def outline(self) -> Outline:
        return Outline(
            sources=self.peer.shown_sources,
            weight=self.share,
            slope=self.slope,
            embedding=self.embedding.cpu().numpy(),
            baseline=self.noise.centre[PEER, :, 0],
            typical_errors=np.hypot(self.noise.scale, self.noise.floor)[..., 0],
            dynamic=self.peer.dynamic.cpu().numpy(),
        )

    def start(self) -> NetworkState:
        return NetworkState()

    def step(self, state: NetworkState, block: Conditioned) -> Estimates:
        table = self.features.table(state.readings, block, self.device)
        mean = means(self.peer, self.forecast, table, block)
        added = self.uncertainty.variance(state.uncertainty, block, self.features)
        return self.noise.around(mean, changes(state.estimate, mean[PEER], block.restart), added)

    def edges(
        self,
        state: NetworkState,
        block: Conditioned,
        view: int,
        targets: np.ndarray,
        rows: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table, layer = (
            self.features.table(state.readings, block, self.device),
            (self.peer, self.forecast)[view],
        )
        chosen, at = (torch.from_numpy(places).to(self.device) for places in (targets, rows))
        alpha, parts = layer.edges(table.index_select(1, at), chosen)
        return layer.shown_sources[targets], alpha.cpu().numpy(), parts.cpu().numpy()


def means(peer: View, forecast: View, table: Tensor, block: Conditioned) -> np.ndarray:
    """The three views' estimates of a block, as [views, sensors, rows]."""
    mean = np.empty((3, *block.readings.shape), np.float32)
    for number, view in enumerate((peer, forecast)):
        mean[number] = view(table).cpu().numpy()
    mean[LEVEL] = 0 if block.profile is None else block.profile
    return mean
