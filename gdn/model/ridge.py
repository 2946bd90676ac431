"""Many small ridge regressions at once, cross-validated on blocks of time."""

from collections.abc import Sequence

import torch
from torch import Tensor

FOLDS = 5
BLOCKS = 10  # contiguous stretches of time, dealt out to the folds in turn
PENALTIES = (1e-3, 1e-2, 1e-1, 1.0)  # per row; each regression takes the best on held-out rows


def time_blocks(rows: int) -> list[tuple[int, slice]]:
    """Each block's fold and its rows."""
    edges = [rows * block // BLOCKS for block in range(BLOCKS + 1)]
    return [(block % FOLDS, slice(edges[block], edges[block + 1])) for block in range(BLOCKS)]


def fold_grams(design: Tensor, trust: Tensor | None, folds: Sequence[slice]) -> Tensor:
    """[problems, terms, time] to [problems, folds, terms, terms], weighting rows by `trust`."""
    weighted = design if trust is None else design * trust.unsqueeze(1)
    return torch.stack([weighted[..., rows] @ design[..., rows].mT for rows in folds], dim=1)


def solve_ridge(grams: Tensor, targets: Tensor, active: Tensor, penalty: Tensor) -> Tensor:
    """Weights as [FOLDS + 1, problems, terms]: without each fold in turn, then from all rows.

    `grams` is [problems, FOLDS, terms, terms] and `targets` [problems, FOLDS, terms], both with
    the constant term last. Only the `active` [problems, terms] get a weight. `penalty` [terms]
    scales how hard each is shrunk.
    """
    rows = grams[:, :, -1, -1].sum(dim=1).double().clamp(min=1)[:, None, None]
    grams = grams.double() * (active[:, None, :, None] & active[:, None, None, :])
    targets = targets.double() * active.unsqueeze(1)
    gram_all, target_all = grams.sum(dim=1, keepdim=True), targets.sum(dim=1, keepdim=True)
    left = torch.cat([gram_all - grams, gram_all], dim=1)
    right = torch.cat([target_all - targets, target_all], dim=1).unsqueeze(-1)
    # The small share of the diagonal outweighs the rounding of a single-precision Gram matrix.
    floor = 1e-6 * gram_all.diagonal(dim1=-2, dim2=-1) + 1e-6

    candidates, errors = [], []
    for strength in PENALTIES:
        ridge = torch.diag_embed((strength * rows + 1) * penalty + floor)
        weights = torch.linalg.solve(left + ridge, right)
        held_out = weights[:, :FOLDS]
        error = held_out * (grams @ held_out - 2 * targets.unsqueeze(-1))
        candidates.append(weights.squeeze(-1))
        errors.append(error.sum(dim=(1, 2, 3)))
    best = torch.stack(errors).argmin(dim=0)
    return torch.stack(candidates)[best, torch.arange(len(best))].transpose(0, 1).float()
