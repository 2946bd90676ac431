"""The feature table that every layer reads, and the one sparse product that reads it.

Time is the last axis. A sensor is two nodes: j, as its neighbours read it, and sensors + j, as it
reads itself. Both have the BRIEF features; only the first has the long mean and the ramps. The
last row of the table is all ones, so that a bias is one more weight.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from gdn.signals.rows import Conditioned
from gdn.windows import Tail, quantiles, thin, window_means

VIEWS = ("peer", "forecast", "level")
PEER, FORECAST, LEVEL = range(len(VIEWS))
BRIEF = 4  # the reading now, one and two rows ago, and a short mean
LINEAR = BRIEF + 1  # and a long mean
RAMPS = 6
WIDTHS = (LINEAR + RAMPS, BRIEF)  # how many features each view's messages have


@dataclass
class Recent:
    """The rows that features look back on."""

    others: Tail = field(default_factory=Tail)
    own: Tail = field(default_factory=Tail)


@dataclass(frozen=True)
class Features:
    """Turns standardised readings into a table. The ramps let a message be a curve."""

    knots: np.ndarray  # [RAMPS + 1, sensors, 1]; the outer two are the range of the history
    long_range: np.ndarray  # [2, sensors, 1]: the long mean is kept within it
    short: int = 8  # rows in each mean; powers of two
    long: int = 64
    limit: float = 100.0  # in spreads: a wild reading misleads no further

    @classmethod
    def fit(cls, readings: np.ndarray) -> "Features":
        """Knots halfway between even spacing and even shares of the rows."""
        shares = np.linspace(0.001, 0.999, RAMPS + 1)
        by_rank = quantiles(thin(readings, 8000), shares.tolist())
        knots = (by_rank + np.linspace(by_rank[0], by_rank[-1], RAMPS + 1)) / 2
        # Unbounded, a long mean would carry one wild stretch on for as long again.
        size = min(cls.long, readings.shape[1] // 8)
        means = np.add.reduceat(readings, np.arange(0, readings.shape[1], size), axis=1) / size
        low, high = quantiles(means, [0.01, 0.99])
        return cls(knots, np.stack([1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low]))

    def table(self, recent: Recent, block: Conditioned, device: torch.device) -> Tensor:
        """The table of a block.

        Neighbours read a sensor's trusted readings. Its own node has the calendar's profile as
        its present, and its readings less that profile as its past.
        """
        profile, sensors = block.profile, len(block.readings)
        own = block.readings if profile is None else block.readings - profile
        others, own = (part.clip(-self.limit, self.limit) for part in (block.trusted, own))
        table = np.empty(((BRIEF + LINEAR + RAMPS) * sensors + 1, len(block.restart)), np.float32)
        parts, spans = (
            table[:-1].reshape(BRIEF + LINEAR + RAMPS, sensors, -1),
            (self.short, self.long),
        )
        look_back(recent.others, others, block.restart, spans, parts[: 2 * LINEAR : 2])
        look_back(recent.own, own, block.restart, spans[:1], parts[1 : 2 * BRIEF : 2])
        parts[2 * BRIEF].clip(*self.long_range, out=parts[2 * BRIEF])
        parts[1], table[-1] = 0 if profile is None else profile, 1
        low, high, at_mean = self._ramps
        ramps = np.clip(others, low, high, out=parts[-RAMPS:])
        ramps -= at_mean
        return torch.from_numpy(table).to(device)

    @cached_property
    def _ramps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        low, high = self.knots[:-1], self.knots[1:]
        return low, high, np.clip(0, low, high)


def look_back(
    tail: Tail, block: np.ndarray, restart: np.ndarray, spans: tuple[int, ...], out: np.ndarray
) -> None:
    """Write the reading now, its two lags, and its means over `spans` earlier rows to `out`."""
    memory = spans[-1]
    series, at = tail.before(block, restart, memory)
    for lag in range(3):
        out[lag] = series[:, memory - lag : series.shape[1] - lag][:, at]
    for mean, sums in zip(out[3:], window_means(series[:, :-1], spans), strict=True):
        mean[:] = sums[:, at]


def feature_rows(sources: Tensor, width: int) -> Tensor:
    """The table rows of each slot's first `width` features, as [sensors, slots, width].

    Slot 0 is the sensor itself, and a source of -1 is padding. Features that a slot lacks point
    at some other row, and must be given no weight.
    """
    sensors, feature = len(sources), torch.arange(width, device=sources.device)
    rows = sources.clamp(min=0).unsqueeze(-1) + (feature + feature.clamp(max=BRIEF)) * sensors
    rows[:, 0, :BRIEF] += sensors
    return rows


def by_node(table: Tensor) -> Tensor:
    """A table as [nodes, features, time], with zeros for the features that a node lacks."""
    sensors = len(table) // (BRIEF + LINEAR + RAMPS)
    brief, rest = table[: 2 * BRIEF * sensors], table[2 * BRIEF * sensors : -1]
    rest = pad(rest.unflatten(0, (-1, sensors)), (0, 0, 0, sensors))
    return torch.cat([brief.unflatten(0, (BRIEF, -1)), rest]).transpose(0, 1)


def visible_features(sources: Tensor, view: int, is_input: Tensor, calendar: Tensor) -> Tensor:
    """What a view may read, as [sensors, slots, width].

    The peer view reads its neighbours' present and past. The forecast view reads its own and
    its neighbours' past, and the present of inputs such as setpoints. Both read the calendar.
    """
    visible = (sources >= 0).unsqueeze(-1).repeat(1, 1, WIDTHS[view])
    if view == PEER:
        visible[:, 0] = False
    else:
        visible[..., 0] &= is_input[sources]
    visible[:, 0, 0] = calendar
    return visible


def weighted_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Σ_p weights[..., p] · table[rows[..., p]], as [..., time], with no gathered copy."""
    index, terms = rows.expand_as(weights).reshape(-1), weights.shape[-1]
    starts = torch.arange(0, len(index), terms, device=index.device)
    sums = embedding_bag(index, table, starts, mode="sum", per_sample_weights=weights.reshape(-1))
    return sums.view(*weights.shape[:-1], table.shape[1])
