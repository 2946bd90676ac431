"""Training attention by gradient descent, where it may beat fixed weights."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gdn.model.attention import PairAttention
from gdn.model.features import FEATURES, feature_rows
from gdn.model.linear import OWN_PENALTY, Sample
from gdn.model.ridge import FOLDS, fold_grams, solve_ridge

BATCH = 256
STEPS_PER_EPOCH = 20
PROGRESS = 0.02  # the fall in held-out loss that counts as better
CHECK_ROWS = 1000
RATES = {"query": 0.05, "salience": 0.02, "embedding": 0.002, "message": 0.1}
DECAY = 1e-3  # on messages, so that an edge matters through its attention


@torch.enable_grad()
def train_attention(
    layer: PairAttention,
    embedding: Tensor,
    sample: Sample,
    scale: Tensor,
    *,
    epochs: int,
    patience: int,
    generator: torch.Generator,
    on_epoch: Callable[[float], None],
) -> None:
    """Train `layer` and `embedding` in place, keeping the weights that do best on the last fold.

    `scale` [units] is each unit's error with fixed weights, which puts the losses on one scale.
    An epoch with a loss that is not finite ends the training and is never kept.
    """
    embedding.requires_grad_()
    weights = {**dict(layer.named_parameters()), "embedding": embedding}
    rates: dict[str, float | Tensor] = {
        **RATES,
        "message": RATES["message"] * scale.sqrt()[:, None, None, None],
    }
    optimiser = _Adam(list(weights.values()), [rates[name] for name in weights])
    split, total = sample.folds[-1].start, sample.table.shape[1]
    check = torch.arange(split, total, max(1, (total - split) // CHECK_ROWS))
    trust = sample.trust(layer.sources)

    def loss_on(rows: Tensor) -> Tensor:
        table = sample.table.index_select(1, rows.to(scale.device))
        error = (layer(table, embedding) - table[layer.targets]) / scale.unsqueeze(1)
        losses = torch.nn.functional.huber_loss(error, torch.zeros_like(error), "none", delta=2.0)
        return (losses if trust is None else losses * trust[:, rows]).mean(dim=1).sum()

    best_loss, stale = math.inf, 0
    best = [weight.detach().clone() for weight in weights.values()]
    for epoch in range(epochs):
        for _ in range(STEPS_PER_EPOCH):
            loss = loss_on(torch.randint(split, (BATCH,), generator=generator))
            optimiser.step(loss + DECAY * layer.message.square().sum())
        with torch.no_grad():
            held_out = float(loss_on(check))
        on_epoch((epoch + 1) / epochs)
        stale = 0 if held_out < best_loss * (1 - PROGRESS) else stale + 1
        if held_out < best_loss:
            best_loss, best = held_out, [weight.detach().clone() for weight in weights.values()]
        if stale >= patience or not math.isfinite(held_out):
            break
    for weight, kept in zip(weights.values(), best, strict=True):
        weight.requires_grad_(False).copy_(kept)


def refit_messages(layer: PairAttention, embedding: Tensor, sample: Sample) -> Tensor:
    """The best messages for the trained attention, as [FOLDS + 1, *layer.message.shape].

    With α fixed the estimate is linear in the messages, so they have a closed form.
    """
    copies, slots = layer.message.shape[1:3]
    penalty = sample.table.new_ones(copies, slots, FEATURES + 1, dtype=torch.float64)
    penalty[:, 0] = penalty[..., -1] = OWN_PENALTY
    solved, folded = [], layer.fold(embedding)
    for unit in torch.arange(len(layer.targets), device=embedding.device).split(1):
        sources, alpha = layer.sources[unit], folded.select(unit).attention(sample.table)[0]
        alpha = alpha / copies if copies > 1 else alpha.mean(dim=0, keepdim=True)
        usual = alpha.mean(dim=-1, keepdim=True).clamp(min=0.1 / slots)
        features = sample.table[feature_rows(sources[0], len(embedding))]
        design = ((alpha / usual).unsqueeze(2) * features).flatten(0, 2)
        design = torch.cat(
            [sample.table[layer.targets[unit]], design, sample.table[-1:]]
        ).unsqueeze(0)
        grams = fold_grams(design, sample.trust(sources), sample.folds)
        active = torch.nn.functional.pad(layer.visible[unit][0], (0, 1), value=True).repeat(
            copies, 1, 1
        )
        terms = solve_ridge(
            grams,
            grams[..., 0],
            torch.nn.functional.pad(active.flatten(), (1, 1)).unsqueeze(0),
            torch.nn.functional.pad(penalty.flatten(), (1, 1), value=1.0),
        )
        solved.append(terms[:, 0, 1:-1].reshape(FOLDS + 1, *penalty.shape) / usual)
    return torch.stack(solved, dim=1)


class _Adam:
    """Adam with a rate for each weight. torch.optim takes longer to import than this to run."""

    def __init__(self, weights: list[Tensor], rates: list[float | Tensor]) -> None:
        self.weights, self.rates, self.steps = weights, rates, 0
        self.moments = [(torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights]

    def step(self, loss: Tensor) -> None:
        self.steps += 1
        correction = math.sqrt(1 - 0.99**self.steps) / (1 - 0.9**self.steps)
        gradients = torch.autograd.grad(loss, self.weights)
        with torch.no_grad():
            for weight, gradient, rate, (mean, square) in zip(
                self.weights, gradients, self.rates, self.moments, strict=True
            ):
                mean.lerp_(gradient, 0.1)
                square.lerp_(gradient.square(), 0.01)
                weight -= rate * correction * mean / (square.sqrt() + 1e-6)
