"""From a conditioned history to a fitted network: the graph, ridge, gradient descent, the noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gdn.model import graph
from gdn.model.attention import Wiring
from gdn.model.device import block_rows
from gdn.model.estimates import Estimates
from gdn.model.faults import find_faults
from gdn.model.features import (
    BRIEF,
    FORECAST,
    LEVEL,
    PEER,
    Features,
    Recent,
    visible_features,
    weighted_sum,
)
from gdn.model.network import AttentionNetwork, means
from gdn.model.noise import Noise, changes
from gdn.model.ridge import Ridge, Sample
from gdn.model.training import Copies, Schedule, train
from gdn.model.uncertainty import Uncertainty, UncertaintyState
from gdn.signals.imputation import Imputer
from gdn.signals.rows import Conditioned
from gdn.windows import FOLDS, Tail, fold_of, run_lengths, thin

SAMPLE_ROWS, SAMPLE_CELLS = 12_000, 4_000_000
GATE_ROWS, PROBE_ROWS = 4000, 500
GATE = 0.1  # a sensor becomes a neighbour if its product with one explains this share of the error
GUESSED = 0.05  # the weight of a row in which a neighbour was missing
FORECAST_EPOCHS = 0.2  # of the peer view's: a forecast gains little from attention that moves

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Plan:
    """What the settings and the signals ask of a network. Tensors have one entry a sensor."""

    rules: graph.EdgeRules
    schedule: Schedule | None  # None gives every neighbour the same attention
    heads: int
    dimensions: int
    seed: int
    is_input: Tensor  # its present may be read by a forecast
    calendar: Tensor
    floor: Tensor  # [sensors, 1]: the least standard deviation of an error
    rank: Tensor  # its place by name, so that the column order changes no random draw


def learn(
    history: Conditioned, plan: Plan, progress: Progress
) -> tuple[AttentionNetwork, Estimates, np.ndarray]:
    """The network, its held-out estimates of the history, and each sensor's faulty rows."""
    features, device = Features.fit(history.trusted), plan.floor.device
    sample = _draw(history, features, device)
    probe, sources = sample.thinned(PROBE_ROWS).table, _graph(sample, plan)
    copies, embedding = _train_views(sample, sources, probe, plan, progress)
    del sample
    peer, forecast = (each[FOLDS] for each in copies)
    uncertainty = Uncertainty.fit((peer, forecast), features, history, probe)

    mean, added = np.zeros((2, 3, *history.readings.shape), np.float32)
    fold, state = fold_of(len(history.restart)), UncertaintyState()
    unseen = [[each[number] for each in copies] for number in range(FOLDS)]
    for rows, table in _tables(history, features, device, np.flatnonzero(np.diff(fold)) + 1):
        block, views = history[rows], unseen[fold[rows.start]]
        mean[..., rows] = means(views[PEER], views[FORECAST], table, block)
        if (variance := uncertainty.variance(state, block, features)) is not None:
            added[..., rows] = variance
    noise, estimates, faulty = _noise(history, mean, added, plan.floor.cpu().numpy())

    share = peer.wiring.attention(probe, peer.logit).mean(dim=(2, 3)).cpu().numpy()
    slope = peer.linearised(probe).sum(dim=-1).cpu().numpy()
    network = AttentionNetwork(
        features, peer, forecast, embedding, share, slope, uncertainty, noise
    )
    return network, estimates, faulty


def _graph(sample: Sample, plan: Plan) -> Tensor:
    """The strongest partial correlations, and any sensor that acts through a product."""
    sensors, rules = len(sample.readings), plan.rules
    now, before = (sample.table[at * sensors : (at + 1) * sensors] for at in (0, 2))
    strength = graph.affinity(now, before) * sample.weight.mean(dim=1)  # if often missing, weaker
    sources, some = graph.top_sources(strength, rules), sample.thinned(GATE_ROWS)
    visible = visible_features(sources, PEER, plan.is_input, plan.calendar)[..., :BRIEF]
    wiring = Wiring.of(sources, visible)
    errors = Ridge.plain(some, wiring, visible).errors(some, wiring) * some.weight
    gains = graph.product_gains(errors, some.table[:sensors], sources[:, 1 : graph.STRONGEST + 1])
    best, gate = (gains * rules.allowed).max(dim=1)
    strength[best > GATE, gate[best > GATE]] += 10
    return graph.top_sources(strength, rules)


def _train_views(
    sample: Sample, sources: Tensor, probe: Tensor, plan: Plan, progress: Progress
) -> tuple[list[Copies], Tensor]:
    """The peer and forecast views, and the embedding that they share."""
    guessed = ((sample.weight == 0)[sources] & (sources >= 0).unsqueeze(2)).any(dim=1)
    sample = replace(sample, weight=sample.weight * torch.where(guessed, GUESSED, 1.0))
    generator = torch.Generator().manual_seed(plan.seed)
    embedding = torch.randn(len(sources), plan.dimensions, generator=generator).to(probe.device)
    views = []
    for view, effort in ((PEER, 1), (FORECAST, FORECAST_EPOCHS)):
        visible = visible_features(sources, view, plan.is_input, plan.calendar)
        wiring = Wiring.of(sources, visible)
        ridge = Ridge.fit(sample, wiring, visible, plan.floor)
        moves = weighted_sum(probe, wiring.message_rows[:, :, 0, :-1], ridge.weights[:, :, FOLDS])
        share = normalize(moves.std(dim=-1), p=1, dim=1)
        if view == PEER:
            embedding = graph.initial_embedding(sources, share, embedding[plan.rank])
        views.append(Copies.start(sources, visible, ridge, share * bool(plan.schedule), plan.heads))
        if plan.schedule:
            schedule = replace(plan.schedule, epochs=max(1, round(effort * plan.schedule.epochs)))
            report = progress if view == PEER else lambda _: None
            train(views[view], embedding, sample, ridge.scale, schedule, generator, report)
    return views, embedding


def _noise(
    history: Conditioned, mean: np.ndarray, added: np.ndarray, floor: np.ndarray
) -> tuple[Noise, Estimates, np.ndarray]:
    """A rough scale finds each sensor's faults, and the rest of its rows give the final one."""
    change, errors = changes(Tail(), mean[PEER], history.restart), history.readings - mean
    if history.unknown is not None:
        errors[:, history.unknown] = np.nan
    noise = Noise.fit(errors, mean, change, floor)
    faulty = find_faults(*noise.around(mean, change, added).errors(history)[[PEER, LEVEL]])
    errors[:, faulty] = np.nan
    noise = noise.rescaled(errors, mean, change)
    del errors
    return noise, noise.around(mean, change, added), faulty


def _tables(
    history: Conditioned, features: Features, device: torch.device, cuts: np.ndarray
) -> Iterator[tuple[slice, Tensor]]:
    """The history's feature table in blocks, none of which spans one of `cuts`."""
    (sensors, count), recent = history.readings.shape, Recent()
    edges = np.union1d(np.r_[0 : count : block_rows(device, sensors), count], cuts).tolist()
    for rows in map(slice, edges, edges[1:]):
        yield rows, features.table(recent, history[rows], device)


def _draw(history: Conditioned, features: Features, device: torch.device) -> Sample:
    """Rows from the whole span, without those at the start of a window if all folds have others."""
    sensors, count = history.readings.shape
    usable, fold = run_lengths(~history.restart) >= features.short, fold_of(count)
    rows = np.flatnonzero(usable | (np.bincount(fold, usable).min() < count / FOLDS / 4))
    rows = thin(rows, min(SAMPLE_ROWS, max(SAMPLE_CELLS // sensors, 2000)))
    order = np.argsort(fold[rows], kind="stable")
    place, table = torch.from_numpy(np.argsort(order)).to(device), torch.empty(0)
    for block, part in _tables(history, features, device, rows[:0]):
        table = part.new_empty(len(part), len(rows)) if block.start == 0 else table
        first, last = rows.searchsorted([block.start, block.stop])
        inside = torch.from_numpy(rows[first:last] - block.start).to(device)
        table[:, place[first:last]] = part[:, inside]
    rows = rows[order]
    readings = history.readings.take(rows, axis=1)
    known = np.abs(readings) < Imputer.reach
    if history.unknown is not None:
        known &= ~history.unknown[:, rows]
    parts = readings * known, known.astype(np.float32), fold[rows]
    return Sample(table, *(torch.from_numpy(part).to(device) for part in parts))
