"""Finding which sensors depend on which."""

from dataclasses import dataclass

import torch
from torch import Tensor

SHRINKAGE = 0.02  # keeps the correlation matrix invertible when sensors are duplicates
STRONGEST = 3  # neighbours whose products with every candidate are tested


@dataclass(frozen=True)
class EdgeRules:
    """How many neighbours a sensor gets, and [target, source] masks of what it may and must."""

    neighbours: int
    allowed: Tensor
    required: Tensor


def affinity(now: Tensor, before: Tensor) -> Tensor:
    """[target, source] strengths from partial correlations of levels, changes and lags."""
    sensors = len(now)
    levels, changes = _partial_correlation(now), _partial_correlation(now - before)
    lags = _partial_correlation(torch.cat([now, before]))[:sensors, sensors:]
    return levels + torch.maximum(changes, lags)


def top_sources(strength: Tensor, rules: EdgeRules) -> Tensor:
    """Each target's sources as [sensors, slots]: itself, the strongest first, then -1."""
    ranked = strength.masked_fill(~rules.allowed, -torch.inf).masked_fill(rules.required, torch.inf)
    possible = (rules.allowed | rules.required).sum(dim=1, keepdim=True)
    wanted = rules.required.sum(dim=1, keepdim=True).clamp(min=rules.neighbours).minimum(possible)
    sources = ranked.argsort(dim=1, descending=True, stable=True)[:, : int(wanted.max())]
    sources[torch.arange(sources.shape[1], device=sources.device) >= wanted] = -1
    return torch.column_stack([torch.arange(len(sources), device=sources.device), sources])


def product_gains(residual: Tensor, readings: Tensor, partners: Tensor) -> Tensor:
    """The share of each residual that a product of two sensors explains, as [target, source].

    A valve that selects a source has no linear effect, but its product with that source does.
    Each of a target's `partners` [sensors, m] is multiplied by every sensor; the best counts.
    A partner is tried whole, and as only that part which its own neighbours do not explain.
    """
    readings = _standardised(readings).clamp(-3, 3)
    residual = _standardised(_standardised(residual).clamp(-3, 3))
    squares, rows = readings.square(), readings.shape[1]
    gains = readings.new_zeros(len(readings), len(readings))
    for factors in (readings, residual):
        energies = (factors.square() @ squares.T + 0.01 * rows) * rows
        for partner in partners.T:
            gain = ((residual * factors[partner]) @ readings.T).square() / energies[partner]
            gains = torch.maximum(gains, gain * (partner >= 0).unsqueeze(1))
    return gains.fill_diagonal_(0)


def initial_embedding(sources: Tensor, share: Tensor, noise: Tensor) -> Tensor:
    """Spread a random vector a sensor along the edges, so that related sensors lie close."""
    adjacency = torch.zeros(len(sources), len(sources), device=sources.device)
    adjacency.scatter_add_(1, sources.clamp(min=0), share)
    adjacency = torch.nn.functional.normalize(adjacency + adjacency.T, p=1, dim=1)
    once = adjacency @ noise
    return torch.nn.functional.normalize(noise + once + 2 * adjacency @ once, dim=1)


def _standardised(series: Tensor) -> Tensor:
    centred = series - series.mean(dim=1, keepdim=True)
    return centred / (centred.square().mean(dim=1, keepdim=True).sqrt() + 1e-4)


def _partial_correlation(series: Tensor) -> Tensor:
    series = _standardised(series)
    correlation = (series @ series.T).double() / series.shape[1]
    correlation.diagonal().add_(SHRINKAGE)
    precision = torch.cholesky_inverse(torch.linalg.cholesky(correlation))
    scale = precision.diagonal().rsqrt()
    return (precision * scale * scale.unsqueeze(1)).abs().float()
