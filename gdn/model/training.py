"""Training a view by gradient descent: a copy without each fold and one on all rows, at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from gdn.model.attention import ABSENT, View, Wiring
from gdn.model.ridge import FREEDOM, Ridge, Sample

BATCH, STEPS_PER_EPOCH = 128, 10
CHECK_EPOCHS, CHECK_ROWS = 3, 2000
LEAST_SHARE = 0.02  # of attention that an edge starts with
LOGIT_RATE, MESSAGE_RATE, EMBEDDING_RATE = 0.05, 0.1, 0.002
DECAY = 0.002  # the share of the way back to the start that each step goes
GAIN = 0.002  # in held-out log likelihood a row, without which attention stays constant


@dataclass(frozen=True)
class Schedule:
    """How a view is trained. Heads that are not concatenated share their messages."""

    concat: bool
    epochs: int
    patience: int


@dataclass(frozen=True)
class Copies:
    """A view's weights as [sensors, slots, copies, heads, terms]. Copy k has not seen fold k."""

    sources: Tensor
    visible: Tensor
    logit: Tensor
    message: Tensor

    @classmethod
    def start(
        cls, sources: Tensor, visible: Tensor, ridge: Ridge, share: Tensor, heads: int
    ) -> "Copies":
        """Attention near each edge's `share`, with messages that then give `ridge`'s estimate."""
        present = visible.any(dim=-1)
        linked = present.any(dim=1)
        present[:, 0] |= ~linked
        alpha = normalize((share + LEAST_SHARE) * present, p=1, dim=1)
        # Above 0, where the LeakyReLU changes nothing.
        constant = torch.where(present, (alpha * len(alpha.T) / LEAST_SHARE).log() + 1, ABSENT)
        logit = pad(constant[:, :, None, None], (sources.shape[1], 0))
        bias = (ridge.bias * linked[:, None])[:, None, :, None].expand(-1, sources.shape[1], -1, -1)
        message = torch.cat([ridge.weights / alpha.clamp(min=1e-9)[..., None, None], bias], dim=-1)
        shape = -1, -1, message.shape[2], heads, -1
        return cls(
            sources, visible, *(w.unsqueeze(3).expand(shape).clone() for w in (logit, message))
        )

    def __getitem__(self, copy: int) -> View:
        logit, message = (part[:, :, copy].contiguous() for part in (self.logit, self.message))
        return View(self.sources, self.visible, logit, message)


@torch.enable_grad()
def train(
    best: Copies,
    embedding: Tensor,
    sample: Sample,
    scale: Tensor,
    schedule: Schedule,
    generator: torch.Generator,
    progress: Callable[[float], None],
) -> None:
    """Train `best` and `embedding` in place, under a Student-t likelihood of this `scale`.

    Each sensor keeps the checkpoint at which its copies did best on the folds they have not seen.
    """
    wiring, (_, slots, copies, heads, _) = Wiring.of(best.sources, best.visible), best.logit.shape
    present, device = best.visible.any(dim=-1), scale.device
    # A sensor that is estimated closely takes smaller steps. Hidden weights take none.
    logit_rate = (
        pad(present, (0, 1), value=True)[:, None] * present[..., None] * scale[..., None] ** 0.25
    )
    message_rate = (
        pad(best.visible, (0, 1), value=True) * present[..., None] * scale[..., None] ** 0.5
    )
    rates = [
        LOGIT_RATE * logit_rate[:, :, None, None],
        MESSAGE_RATE * message_rate[:, :, None, None],
    ]

    def affinity(vectors: Tensor) -> Tensor:
        return pad(vectors[best.sources] @ vectors.unsqueeze(2), (slots, 0))[:, :, None, None]

    def losses(rows: Sample, logit: Tensor, message: Tensor) -> Tensor:
        """[sensors, copies, rows]."""
        message = message.expand(-1, -1, -1, heads, -1)
        estimates = wiring.estimates(rows.table, logit.flatten(2, 3), message.flatten(2, 3))
        errors = estimates.unflatten(1, (-1, heads)).mean(dim=2) - rows.readings.unsqueeze(1)
        squares = (errors / scale.unsqueeze(1)).square()
        return (squares / FREEDOM).log1p() * ((FREEDOM + 1) / 2 * rows.weight.unsqueeze(1))

    some = sample.thinned(CHECK_ROWS)
    checks = [some[torch.arange(fold.start, fold.stop, device=device)] for fold in some.folds()]

    def held_out(logit: Tensor, message: Tensor) -> Tensor:
        each = (losses(rows, logit[:, :, [k]], message[:, :, [k]]) for k, rows in enumerate(checks))
        return torch.cat(list(each), dim=-1).mean(dim=(1, 2))

    # Heads need different starts to learn different things.
    jolt = rates[0] * torch.randn(heads, 1, generator=generator).to(device)
    own_messages = best.message if schedule.concat else best.message[..., :1, :]
    starts = [best.logit - affinity(embedding) + jolt, own_messages, embedding]
    optimiser = _Adam(starts, [*rates, EMBEDDING_RATE])
    lowest, stale = held_out(best.logit, best.message) - GAIN, 0
    unseen = torch.arange(copies, device=device).unsqueeze(1)
    for epoch in range(schedule.epochs):
        for _ in range(STEPS_PER_EPOCH):
            rows = sample[torch.randint(len(sample.fold), (BATCH,), generator=generator).to(device)]
            logit, message, vectors = optimiser.weights
            loss = losses(rows, logit + affinity(vectors), message) * (rows.fold != unseen)
            optimiser.step(loss.sum(), pace=min(1, 2 * (1 - epoch / schedule.epochs)))
        progress((epoch + 1) / schedule.epochs)
        if (schedule.epochs - 1 - epoch) % CHECK_EPOCHS:
            continue
        logit, message, vectors = optimiser.averages
        logit = logit + affinity(vectors)
        loss = held_out(logit, message)
        better = loss < lowest
        if better.any():
            lowest, stale = torch.where(better, loss, lowest), 0
            best.logit[better], best.message[better] = logit[better], message[better]
            embedding.copy_(vectors)
        elif (stale := stale + CHECK_EPOCHS) >= schedule.patience:
            break


class _Adam:
    """Adam with a rate for each weight, decay towards the start, and a running average.

    torch.optim takes longer to import than this takes to run.
    """

    def __init__(self, starts: list[Tensor], rates: list[float | Tensor]) -> None:
        self.starts, self.rates, self.steps = [start.clone() for start in starts], rates, 0
        self.weights = [start.clone().requires_grad_() for start in starts]
        self.averages = [start.clone() for start in starts]
        self.moments = [(torch.zeros_like(start), torch.zeros_like(start)) for start in starts]

    def step(self, loss: Tensor, pace: float) -> None:
        self.steps += 1
        correction = pace * math.sqrt(1 - 0.99**self.steps) / (1 - 0.9**self.steps)
        gradients = torch.autograd.grad(loss, self.weights)
        parts = self.weights, gradients, self.rates, self.moments, self.starts, self.averages
        with torch.no_grad():
            for weight, gradient, rate, (mean, square), start, average in zip(*parts, strict=True):
                mean.lerp_(gradient, 0.1)
                square.lerp_(gradient.square(), 0.01)
                weight.addcdiv_(mean * rate, square.sqrt().add_(1e-6), value=-correction)
                average.lerp_(weight.lerp_(start, DECAY * pace), 0.1)
