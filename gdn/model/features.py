"""The feature table that every layer reads, and the one sparse product that reads it.

Time is the last axis. With N sensors, row ``f * N + j`` of the table is feature f of sensor j,
and the last row is all ones, so that a bias is one more weight.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

MEMORY = 8  # rows of the past that a feature can see
FEATURES = 4  # the reading now, one row ago, two rows ago, and the mean of the last MEMORY
PEER, FORECAST = 0, 1


def feature_table(series: Tensor) -> Tensor:
    """[sensors, MEMORY + rows] to [FEATURES * sensors + 1, rows]."""
    sums, span = series[:, :-1], 1
    while span < MEMORY:
        sums, span = sums[:, span:] + sums[:, :-span], span * 2
    now = series[:, MEMORY:]
    lagged = [series[:, MEMORY - lag : -lag] for lag in (1, 2)]
    return torch.cat([now, *lagged, sums / MEMORY, torch.ones_like(now[:1])])


def feature_rows(sources: Tensor, sensors: int) -> Tensor:
    """The table rows of each source, then the row of ones: [...] to [..., FEATURES + 1].

    A source of -1 is padding. It points at sensor 0 and must be given no weight.
    """
    offsets = torch.arange(FEATURES + 1, device=sources.device) * sensors
    return (sources.clamp(min=0).unsqueeze(-1) + offsets).clamp(max=FEATURES * sensors)


def visible_features(sources: Tensor, is_input: Tensor) -> Tensor:
    """What each view may read, as [views, sensors, slots, FEATURES]; slot 0 is the target.

    The peer view reads its neighbours' present and past. The forecast view reads its own and
    its neighbours' past, and the present of inputs such as setpoints.
    """
    visible = (sources >= 0)[None, :, :, None].repeat(2, 1, 1, FEATURES)
    visible[PEER, :, 0] = False
    visible[FORECAST, :, :, 0] &= is_input[sources]
    visible[FORECAST, :, 0, 0] = False
    return visible


def weighted_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Σ_p weights[..., p] · table[rows[..., p]], as [..., time], with no gathered copy."""
    terms = weights.shape[-1]
    index = rows.expand_as(weights).reshape(-1, terms)
    sums = embedding_bag(index, table, per_sample_weights=weights.reshape(-1, terms), mode="sum")
    return sums.view(*weights.shape[:-1], table.shape[1])
