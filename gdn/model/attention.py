"""Pair-aware graph attention over per-edge messages."""

import torch
from torch import Tensor, nn

from gdn.model.features import FEATURES, feature_rows, weighted_sum

NEGATIVE_SLOPE = 0.2


class PairAttention(nn.Module):
    """Estimates each unit (one sensor in one view) from its neighbours j::

        q_i  = Q_i [x_j for each neighbour j, 1]
        e_ij = LeakyReLU(v_jᵀ (q_i + v_i) + a_i x_j)
        α_ij = softmax_j e_ij
        y_i  = Σ_j α_ij (w_ijᵀ f_j + b_ij)

    x_j is the latest reading of j that the view may see, f_j its features and v_j its embedding.
    Heads have their own Q and a. Averaged heads share w and b; concatenated heads have their own.

    Shapes: `targets` is [units], `sources` [units, slots], `visible` [units, slots, FEATURES],
    and the embedding [sensors, dimensions].
    """

    targets: Tensor
    sources: Tensor
    visible: Tensor

    def __init__(
        self,
        targets: Tensor,
        sources: Tensor,
        visible: Tensor,
        *,
        dimensions: int,
        heads: int,
        concat: bool,
    ) -> None:
        super().__init__()
        units, slots = sources.shape
        self.register_buffer("targets", targets)
        self.register_buffer("sources", sources)
        self.register_buffer("visible", visible)
        self.query = nn.Parameter(torch.zeros(units, heads, dimensions, slots + 1))
        self.salience = nn.Parameter(torch.zeros(units, heads))
        self.message = nn.Parameter(torch.zeros(units, heads if concat else 1, slots, FEATURES + 1))

    def attention(self, table: Tensor, embedding: Tensor) -> Tensor:
        """α as [units, heads, slots, time]."""
        present = self.visible.any(dim=-1)
        keys = embedding[self.sources].unsqueeze(1)
        # e_ij is linear in the readings before its LeakyReLU, so it folds into a small matrix.
        salience = torch.diag_embed(self.salience[..., None] * present[:, None])
        own = (keys @ embedding[self.targets][:, None, :, None]).expand(*salience.shape[:3], 1)
        readable = nn.functional.pad(present, (0, 1), value=True)[:, None, None]
        weights = (keys @ self.query + torch.cat([salience, own], dim=-1)) * readable
        rows = feature_rows(self.sources, len(embedding))
        latest = torch.where(self.visible[..., 0], rows[..., 0], rows[..., 1])
        read = torch.cat([latest, rows[:, :1, -1]], dim=1)[:, None, None]
        logits = nn.functional.leaky_relu(weighted_sum(table, read, weights), NEGATIVE_SLOPE)
        absent = torch.where(present, 0.0, -1e30)
        return (logits + absent[:, None, :, None]).softmax(dim=2)

    def messages(self, table: Tensor, sensors: int) -> Tensor:
        """w_ijᵀ f_j + b_ij as [units, heads or 1, slots, time]."""
        allowed = nn.functional.pad(self.visible, (0, 1), value=True)
        rows = feature_rows(self.sources, sensors)
        return weighted_sum(table, rows.unsqueeze(1), self.message * allowed.unsqueeze(1))

    def forward(self, table: Tensor, embedding: Tensor) -> Tensor:
        """The estimates as [units, time]."""
        contributions = self.attention(table, embedding) * self.messages(table, len(embedding))
        return contributions.sum(dim=(1, 2)) / contributions.shape[1]

    def select(self, units: Tensor) -> "PairAttention":
        """A layer with only these units."""
        return self.restore({name: value[units] for name, value in self.state_dict().items()})

    @classmethod
    def restore(cls, weights: dict[str, Tensor]) -> "PairAttention":
        """The layer whose `state_dict` this is."""
        _, heads, dimensions, _ = weights["query"].shape
        structure = weights["targets"], weights["sources"], weights["visible"]
        layer = cls(
            *structure, dimensions=dimensions, heads=heads, concat=weights["message"].shape[1] > 1
        )
        layer.load_state_dict(weights, assign=True)
        return layer
