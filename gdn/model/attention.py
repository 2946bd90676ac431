"""Pair-aware graph attention over per-edge messages."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gdn.model.features import FEATURES, feature_rows, weighted_sum

NEGATIVE_SLOPE = 0.2


class FoldedAttention(NamedTuple):
    """`PairAttention` as two weighted sums of a feature table's rows."""

    logit_rows: Tensor
    logit_weights: Tensor
    message_rows: Tensor
    message_weights: Tensor

    def attention(self, table: Tensor) -> Tensor:
        """α as [units, heads, slots, time]."""
        logits = weighted_sum(table, self.logit_rows, self.logit_weights)
        return nn.functional.leaky_relu(logits, NEGATIVE_SLOPE, inplace=True).softmax(dim=2)

    def messages(self, table: Tensor) -> Tensor:
        """w_ijᵀ f_j + b_ij as [units, heads or 1, slots, time]."""
        return weighted_sum(table, self.message_rows, self.message_weights)

    def estimates(self, table: Tensor) -> Tensor:
        """y as [units, time]."""
        contributions = self.attention(table) * self.messages(table)
        return contributions.sum(dim=(1, 2)) / contributions.shape[1]

    def select(self, units: Tensor) -> "FoldedAttention":
        return FoldedAttention(*(part[units] for part in self))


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

    def fold(self, embedding: Tensor) -> FoldedAttention:
        """Before its LeakyReLU e_ij is linear in the readings, so it folds into a small matrix."""
        present = self.visible.any(dim=-1)
        keys = embedding[self.sources].unsqueeze(1)
        salience = torch.diag_embed(self.salience[..., None] * present[:, None])
        own = (keys @ embedding[self.targets][:, None, :, None]).expand(*salience.shape[:3], 1)
        readable = nn.functional.pad(present, (0, 1), value=True)[:, None, None]
        slopes = (keys @ self.query + torch.cat([salience, own], dim=-1)) * readable
        absent = torch.where(readable, 0.0, -1e30)[..., :-1].mT  # an empty slot gets no attention
        slopes = slopes + nn.functional.pad(absent, (present.shape[1], 0))

        rows = feature_rows(self.sources, len(embedding))
        latest = torch.where(self.visible[..., 0], rows[..., 0], rows[..., 1])
        read = torch.cat([latest, rows[:, :1, -1]], dim=1)[:, None, None]
        message = self.message * nn.functional.pad(self.visible, (0, 1), value=True).unsqueeze(1)
        return FoldedAttention(
            read.expand_as(slopes).contiguous(), slopes, rows.unsqueeze(1), message
        )

    def forward(self, table: Tensor, embedding: Tensor) -> Tensor:
        """The estimates as [units, time]."""
        return self.fold(embedding).estimates(table)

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
