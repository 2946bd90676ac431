"""Fitting the graph and the fixed weights of both views in closed form."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gdn.model.features import FEATURES, visible_features, weighted_sum
from gdn.model.network import linear_rows
from gdn.model.ridge import FOLDS, fold_grams, solve_ridge, time_blocks

SAMPLE_ROWS = 20_000  # ample for the 45 weights of one regression
CHUNK_CELLS = 2_000_000  # of gathered features at a time
OWN_PENALTY = 0.01  # a sensor's own past is shrunk far less than its neighbours
GUESSED_TRUST = 0.02  # the weight of a row in which a neighbour was missing


@dataclass(frozen=True)
class Sample:
    """The rows that weights are fitted on, sorted by fold."""

    table: Tensor
    unknown: Tensor | None  # [sensors, rows]
    folds: list[slice]

    @classmethod
    def draw(cls, table: Tensor, unknown: Tensor | None, usable: Tensor) -> "Sample":
        """Up to SAMPLE_ROWS of the `usable` rows, spread over the whole span."""
        rows = usable.nonzero()[:, 0]
        # Steps of the golden ratio cover the span evenly and keep time with no machine cycle.
        phase = torch.arange(len(rows), dtype=torch.float64, device=rows.device) * 0.6180339887 % 1
        rows = rows[phase * len(rows) < SAMPLE_ROWS]
        fold = torch.empty_like(usable, dtype=torch.long)
        for number, block in time_blocks(len(usable)):
            fold[block] = number
        rows = rows[fold[rows].argsort(stable=True)]
        ends = fold[rows].bincount(minlength=FOLDS).cumsum(0).tolist()
        folds = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        return cls(table[:, rows], None if unknown is None else unknown[:, rows], folds)

    @cached_property
    def readings(self) -> Tensor:
        """The table as [FEATURES, sensors, rows]."""
        return self.table[:-1].unflatten(0, (FEATURES, -1))

    def trust(self, sources: Tensor) -> Tensor | None:
        """Row weights [targets, rows] for the targets that head `sources`; None if all are 1."""
        if self.unknown is None:
            return None
        guessed = (self.unknown[sources] & (sources >= 0).unsqueeze(2)).any(dim=1)
        return torch.where(guessed, GUESSED_TRUST, 1.0) * ~self.unknown[sources[:, 0]]

    def thinned(self, rows: int) -> "Sample":
        """From this many to twice as many of its rows, if it has more."""
        stride = self.table.shape[1] // rows
        if stride < 2:
            return self
        folds = [slice(-(-fold.start // stride), -(-fold.stop // stride)) for fold in self.folds]
        unknown = None if self.unknown is None else self.unknown[:, ::stride]
        return Sample(self.table[:, ::stride].contiguous(), unknown, folds)


@dataclass(frozen=True)
class LinearFit:
    """`terms` is [FOLDS + 1, views, sensors, terms]: each fold held out in turn, then none."""

    sources: Tensor
    visible: Tensor
    terms: Tensor

    @property
    def weight(self) -> Tensor:
        """[views, sensors, slots, FEATURES], fitted on all rows."""
        return self.terms[-1, ..., :-1].unflatten(-1, (-1, FEATURES))

    def held_out(self, table: Tensor) -> Tensor:
        """Estimates [views, sensors, time], each by weights that did not see its block."""
        rows = linear_rows(self.sources)
        estimates = table.new_empty(2, len(rows), table.shape[1])
        for fold, block in time_blocks(table.shape[1]):
            estimates[..., block] = weighted_sum(
                table[:, block].contiguous(), rows, self.terms[fold]
            )
        return estimates

    def estimates(self, table: Tensor) -> Tensor:
        """Estimates [views, sensors, time] by the weights fitted on all rows."""
        return weighted_sum(table, linear_rows(self.sources), self.terms[-1])

    def shares(self, table: Tensor) -> Tensor:
        """Each edge's part in how much its target's estimate moves: [views, sensors, slots]."""
        rows = linear_rows(self.sources)[:, :-1].unflatten(1, (-1, FEATURES))
        spread = weighted_sum(table, rows, self.weight).std(dim=-1)
        return torch.nn.functional.normalize((spread + 1e-9) * self.visible.any(-1), p=1, dim=-1)


def fit_linear(sample: Sample, sources: Tensor, is_input: Tensor) -> LinearFit:
    """Ridge weights of both views on the given graph."""
    rows, visible = linear_rows(sources), visible_features(sources, is_input)
    active = torch.nn.functional.pad(visible.flatten(2), (0, 1), value=True)
    penalty = torch.ones(rows.shape[1], dtype=torch.float64, device=rows.device)
    penalty[:FEATURES], penalty[-1] = OWN_PENALTY, 0

    chunk = max(1, CHUNK_CELLS // (rows.shape[1] * sample.table.shape[1]))
    parts = []
    for targets in torch.arange(len(sources), device=rows.device).split(chunk):
        design = sample.table.index_select(0, rows[targets].flatten()).unflatten(
            0, (len(targets), -1)
        )
        parts.append(fold_grams(design, sample.trust(sources[targets]), sample.folds))
    grams = torch.cat(parts)
    # The first term is the target's own present reading, so the Gram matrix holds the target too.
    views = [solve_ridge(grams, grams[..., 0], allowed, penalty) for allowed in active]
    return LinearFit(sources, visible, torch.stack(views, dim=1))
