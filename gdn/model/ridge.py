"""Where training starts: many small robust ridge regressions, cross-validated on folds of time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from gdn.model.attention import Wiring
from gdn.model.features import LINEAR, weighted_sum

FREEDOM = 4  # degrees of the Student-t likelihood
# Per row, on the linear features and on the ramps. Each regression takes its best held-out pair.
PENALTIES = ((1e-4, 1e-4), (1e-3, 1e-3), (1e-2, 1e-2), (0.1, 0.1), (1, 1), (1e-3, 1), (0.03, 10))
OWN_PENALTY = 0.01  # a sensor's own past and calendar are shrunk far less than its neighbours
ROUGH_ROWS = 2000
CHUNK_CELLS = 2_000_000  # of gathered features at a time


@dataclass(frozen=True)
class Sample:
    """The rows that weights are fitted on, sorted by fold. Time is the last axis."""

    table: Tensor
    readings: Tensor
    weight: Tensor  # [sensors, rows]: 0 where the reading is unknown
    fold: Tensor

    def __getitem__(self, rows: Tensor) -> "Sample":
        return Sample(*(part.index_select(-1, rows) for part in vars(self).values()))

    def thinned(self, rows: int) -> "Sample":
        """About this many of its rows, if it has more."""
        if len(self.fold) <= rows:
            return self
        return self[torch.linspace(0, len(self.fold) - 1, rows, device=self.fold.device).long()]

    def folds(self) -> list[slice]:
        ends = self.fold.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


@dataclass(frozen=True)
class Ridge:
    """Constant weights: without each fold in turn, and then from all rows."""

    weights: Tensor  # [sensors, slots, folds + 1, width]
    bias: Tensor  # [sensors, folds + 1]
    scale: Tensor  # [sensors, 1]: the usual size of the error

    @classmethod
    def fit(cls, sample: Sample, wiring: Wiring, visible: Tensor, floor: Tensor) -> "Ridge":
        """Reweighted least squares towards the Student-t optimum, so that faults do not bend it."""
        rough = sample.thinned(ROUGH_ROWS)
        ridge = cls.plain(rough, wiring, visible)
        for rows, penalties in ((rough, _rough_penalty(rough)), (sample, PENALTIES)):
            errors = ridge.errors(rows, wiring)
            scale = _error_scale(errors, rows.weight, floor)
            weight = rows.weight / (1 + (errors / scale).square() / FREEDOM)
            ridge = cls(*_solve(rows, weight, wiring, visible, penalties), scale)
        return ridge

    @classmethod
    def plain(cls, sample: Sample, wiring: Wiring, visible: Tensor) -> "Ridge":
        """One quick fit by least squares."""
        return cls(
            *_solve(sample, sample.weight, wiring, visible, _rough_penalty(sample)), torch.ones(())
        )

    def errors(self, sample: Sample, wiring: Wiring) -> Tensor:
        rows, weights = wiring.message_rows[..., :-1].flatten(1), self.weights[:, :, -1].flatten(1)
        return sample.readings - weighted_sum(sample.table, rows, weights) - self.bias[:, -1:]


def _rough_penalty(sample: Sample) -> list[tuple[float, float]]:
    """Light where rows allow: a heavier one smears steps, which would then pass for faults."""
    penalty = min(ROUGH_ROWS / len(sample.fold) ** 2, 0.01)
    return [(penalty, penalty)]


def _error_scale(errors: Tensor, weight: Tensor, floor: Tensor) -> Tensor:
    """The standard deviation that the 80th percentile of each sensor's known errors implies."""
    sizes = errors.abs().masked_fill(weight == 0, torch.nan)[
        :, :: 1 + errors.shape[1] // ROUGH_ROWS
    ]
    return (sizes.nanquantile(0.8, dim=1, keepdim=True).nan_to_num(1) / 1.28).hypot(floor)


def _solve(
    sample: Sample,
    weight: Tensor,
    wiring: Wiring,
    visible: Tensor,
    penalties: Sequence[tuple[float, float]],
) -> tuple[Tensor, Tensor]:
    sensors, slots, width = visible.shape
    rows = wiring.message_rows[:, :, 0]
    rows = torch.cat([rows[..., :-1].flatten(1), rows[:, 0, -1:]], dim=1)
    active = pad(visible.flatten(1), (0, 1), value=True)
    shrink = torch.tensor(penalties, dtype=torch.float64, device=rows.device)
    shrink = shrink[:, (torch.arange(width) >= LINEAR).long()].unsqueeze(1).repeat(1, slots, 1)
    shrink[:, 0] *= OWN_PENALTY
    shrink = pad(shrink.flatten(1), (0, 1))

    solved, folds = [], sample.folds()
    chunk = max(1, CHUNK_CELLS // (rows.shape[1] * len(sample.fold)))
    for start in range(0, sensors, chunk):
        some = slice(start, start + chunk)
        root = weight[some, None].sqrt()
        design = sample.table.index_select(0, rows[some].flatten()).unflatten(0, (len(root), -1))
        design, target = design.mul_(root), sample.readings[some, None] * root
        grams = torch.stack([design[..., fold] @ design[..., fold].mT for fold in folds], dim=1)
        moments = torch.stack([design[..., fold] @ target[..., fold].mT for fold in folds], dim=1)
        solved.append(cross_validated(grams, moments, active[some], shrink))
    terms = torch.cat(solved)
    return terms[..., :-1].unflatten(-1, (slots, width)).transpose(1, 2), terms[..., -1]


def cross_validated(grams: Tensor, moments: Tensor, active: Tensor, penalties: Tensor) -> Tensor:
    """Weights as [problems, folds + 1, terms], at each problem's best of `penalties` [n, terms].

    `grams` is [problems, folds, terms, terms] and `moments` [problems, folds, terms, 1], both with
    the constant term last. Only the `active` [problems, terms] get a weight.
    """
    rows = grams[:, :, -1, -1].sum(dim=1).double().clamp(min=1)[:, None, None]
    grams = grams.double() * (active[:, None, :, None] & active[:, None, None, :])
    moments = moments.double() * active[:, None, :, None]
    gram, moment = grams.sum(dim=1, keepdim=True), moments.sum(dim=1, keepdim=True)
    left, right = torch.cat([gram - grams, gram], 1), torch.cat([moment - moments, moment], 1)
    # The small share of the diagonal outweighs the rounding of a single-precision Gram matrix.
    floor = 1e-5 * gram.diagonal(dim1=-2, dim2=-1) + 1e-6

    candidates, errors = [], []
    for penalty in penalties:
        ridge = torch.diag_embed((rows + 100) * penalty + floor)
        weights = torch.linalg.solve(left + ridge, right)
        held_out = weights[:, :-1]
        errors.append((held_out * (grams @ held_out - 2 * moments)).sum(dim=(1, 2, 3)))
        candidates.append(weights.squeeze(-1))
    best = torch.stack(errors).argmin(dim=0)
    return torch.stack(candidates)[best, torch.arange(len(best))].float()
