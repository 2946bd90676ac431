"""The fast form of `SensorConv`: graph attention as weighted sums of a feature table's rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, leaky_relu, pad

from gdn.model.features import BRIEF, LINEAR, RAMPS, feature_rows, weighted_sum

NEGATIVE_SLOPE = 0.2
ABSENT = -1e30  # the logit of an empty slot


@dataclass(frozen=True)
class Wiring:
    """Which rows of the table each target reads."""

    message_rows: Tensor  # [targets, slots, 1, width + 1]
    logit_rows: Tensor  # [targets, 1, 1, slots + 1]

    @classmethod
    def of(cls, sources: Tensor, visible: Tensor) -> "Wiring":
        """Logits read each slot's latest visible reading. Both end with the row of ones."""
        rows = feature_rows(sources, visible.shape[-1])
        ones = (BRIEF + LINEAR + RAMPS) * len(sources)
        latest = torch.where(visible[..., 0], rows[..., 0], rows[..., 1])
        return cls(
            pad(rows, (0, 1), value=ones)[:, :, None],
            pad(latest, (0, 1), value=ones)[:, None, None],
        )

    def __getitem__(self, targets: Tensor | slice) -> "Wiring":
        return Wiring(self.message_rows[targets], self.logit_rows[targets])

    def attention(self, table: Tensor, logit: Tensor) -> Tensor:
        """α as [targets, slots, heads, time], from weights [targets, slots, heads, slots + 1]."""
        logits = weighted_sum(table, self.logit_rows, logit)
        return leaky_relu(logits, NEGATIVE_SLOPE, inplace=True).softmax(dim=1)

    def messages(self, table: Tensor, message: Tensor) -> Tensor:
        """m as [targets, slots, heads, time], from weights [targets, slots, heads, width + 1]."""
        return weighted_sum(table, self.message_rows, message)

    def estimates(self, table: Tensor, logit: Tensor, message: Tensor) -> Tensor:
        """Σ_j α_ij m_ij as [targets, heads, time]."""
        return (self.attention(table, logit) * self.messages(table, message)).sum(dim=1)


@dataclass(frozen=True)
class View:
    """One estimate of every sensor. Weights that a slot may not use are zero."""

    sources: Tensor  # [sensors, slots]: the sensor itself, its neighbours, then -1
    visible: Tensor  # [sensors, slots, width]
    logit: Tensor  # [sensors, slots, heads, slots + 1]: a_ij, then v_iᵀv_j + c_ij
    message: Tensor  # [sensors, slots, heads, width + 1]: w_ij, then b_ij

    def __call__(self, table: Tensor) -> Tensor:
        """The estimates as [sensors, time]. Constant attention is folded into its messages."""
        rows, starts, weights = self._constant
        estimates = embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)
        moving, wiring, logit, message = self._moving
        if len(moving):
            estimates[moving] = wiring.estimates(table, logit, message).mean(dim=1)
        return estimates

    def edges(self, table: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Attention and contributions into `targets`, each [targets, slots, heads, time]."""
        wiring = self.wiring[targets]
        alpha = wiring.attention(table, self.logit[targets])
        return alpha, alpha * wiring.messages(table, self.message[targets])

    def linearised(self, table: Tensor) -> Tensor:
        """The constant weights [sensors, slots, LINEAR] that come nearest to it on these rows."""
        alpha = self.wiring.attention(table, self.logit).mean(dim=-1, keepdim=True)
        weights, rows = (alpha * self.message).mean(dim=2), self.wiring.message_rows[:, :, 0]
        width = weights.shape[-1] - 1
        linear = pad(weights[..., :width], (0, LINEAR - width)).clone()
        if width > LINEAR:
            now = table[rows[..., 0]]
            curve = weighted_sum(table, rows[..., LINEAR:width], weights[..., LINEAR:width])
            linear[..., 0] += (curve * now).mean(dim=-1) / (now.square().mean(dim=-1) + 1e-3)
        return linear

    def without(self, slot: int) -> "View":
        """The view that reads this slot's source as its mean, 0."""
        logit, message = self.logit.clone(), self.message.clone()
        logit[..., slot], message[:, slot, :, :-1] = 0, 0
        return replace(self, logit=logit, message=message)

    @cached_property
    def shown_sources(self) -> np.ndarray:
        """`sources`, with -1 for a sensor's own slot if it reads nothing there."""
        return self.sources.where(self.visible.any(dim=-1), -1).cpu().numpy()

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring.of(self.sources, self.visible)

    @cached_property
    def dynamic(self) -> Tensor:
        """Whether each sensor's attention moves with the readings."""
        return self.logit[..., :-1].flatten(1).any(dim=1)

    @cached_property
    def _constant(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows read with constant attention, where each sensor's start, and their weights."""
        alpha = leaky_relu(self.logit[..., -1:], NEGATIVE_SLOPE).softmax(dim=1)
        weights = (alpha * self.message).mean(dim=2) * ~self.dynamic[:, None, None]
        weights[:, 0, -1] = weights[..., -1].sum(dim=1)
        weights[:, 1:, -1] = 0
        read = weights != 0
        starts = pad(read.sum(dim=(1, 2)).cumsum(0), (1, -1))
        return self.wiring.message_rows[:, :, 0][read], starts, weights[read]

    @cached_property
    def _moving(self) -> tuple[Tensor, Wiring, Tensor, Tensor]:
        targets = self.dynamic.nonzero()[:, 0]
        wiring, logit, message = self.wiring[targets], self.logit[targets], self.message[targets]
        rows = wiring.message_rows.expand_as(message), wiring.logit_rows.expand_as(logit)
        return targets, Wiring(*(part.contiguous() for part in rows)), logit, message
