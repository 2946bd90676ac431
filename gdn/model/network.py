"""The default network: two estimates of every sensor from its neighbours in the graph."""

from functools import cached_property

import torch
from torch import Tensor, nn

from gdn.model.attention import FoldedAttention, PairAttention
from gdn.model.features import feature_rows, weighted_sum


class TwoViewNetwork(nn.Module):
    """The peer and forecast estimates, Σ_j α_ij m_ij plus a bias.

    Most sensors are served best by attention that does not move. Then α_ij m_ij is linear, and
    `weight` holds the product while `share` holds α. The units marked in `dynamic` take their
    estimate from `attention` instead, in the order of that mask.

    Shapes: `sources` is [sensors, slots], with the sensor itself first and -1 as padding;
    `weight` and `gain` [views, sensors, slots, FEATURES]; `share` [views, sensors, slots];
    `bias` and `dynamic` [views, sensors]; `embedding` [sensors, dimensions].
    """

    sources: Tensor
    weight: Tensor
    gain: Tensor
    bias: Tensor
    share: Tensor
    dynamic: Tensor
    embedding: Tensor
    _rows: Tensor
    _terms: Tensor
    _units: Tensor

    def __init__(self, attention: PairAttention, **tensors: Tensor) -> None:
        super().__init__()
        self.attention = attention.requires_grad_(False)
        for name in ("sources", "weight", "gain", "bias", "share", "dynamic", "embedding"):
            self.register_buffer(name, tensors[name])
        terms = torch.cat([self.weight.flatten(2), self.bias.unsqueeze(2)], dim=2)
        self.register_buffer("_rows", linear_rows(self.sources).repeat(2, 1, 1), persistent=False)
        self.register_buffer("_terms", terms, persistent=False)
        self.register_buffer("_units", self.dynamic.flatten().nonzero()[:, 0], persistent=False)

    def forward(self, table: Tensor) -> Tensor:
        """A feature table to estimates as [views, sensors, time]."""
        estimates = weighted_sum(table, self._rows, self._terms)
        if len(self._units):
            estimates.flatten(0, 1)[self._units] = self._folded.estimates(table)
        return estimates

    def edges(self, table: Tensor, view: int, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Attention and contributions into `targets`, each [targets, heads, slots, time]."""
        sensors, heads = len(self.sources), self.attention.query.shape[1]
        rows = feature_rows(self.sources[targets], sensors)[..., :-1]
        parts = weighted_sum(table, rows, self.weight[view, targets])[:, None].repeat(
            1, heads, 1, 1
        )
        alpha = self.share[view, targets][:, None, :, None].expand_as(parts).clone()
        moving = self.dynamic[view, targets]
        if moving.any():
            units = torch.searchsorted(self._units, view * sensors + targets[moving])
            layer = self._folded.select(units)
            alpha[moving] = layer.attention(table)
            parts[moving] = alpha[moving] * layer.messages(table)
        return alpha, parts

    def variance(self, table: Tensor) -> Tensor:
        """A bound on the variance that reaches each estimate, from a table of input variances."""
        return weighted_sum(table, self._rows[..., :-1], self.gain.flatten(2))

    @cached_property
    def _folded(self) -> FoldedAttention:
        """Made on first use, so a network is moved to its device before that."""
        return self.attention.fold(self.embedding)

    @classmethod
    def restore(cls, weights: dict[str, Tensor]) -> "TwoViewNetwork":
        """The network whose `state_dict` this is."""
        prefix = "attention."
        layer = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        return cls(PairAttention.restore(layer), **weights)


def linear_rows(sources: Tensor) -> Tensor:
    """The table rows that each sensor's fixed weights read: its slots' features, then the ones."""
    rows = feature_rows(sources, len(sources))
    return torch.cat([rows[..., :-1].flatten(1), rows[:, :1, -1]], dim=1)
