"""From a feature table to a fitted network: the graph, fixed weights, then attention."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gdn.model.attention import FoldedAttention, PairAttention
from gdn.model.features import FEATURES, PEER
from gdn.model.graph import (
    STRONGEST,
    EdgeRules,
    affinity,
    initial_embedding,
    product_gains,
    top_sources,
)
from gdn.model.linear import LinearFit, Sample, fit_linear
from gdn.model.network import TwoViewNetwork
from gdn.model.ridge import time_blocks
from gdn.model.training import refit_messages, train_attention

GRAPH_ROWS, SCREEN_ROWS = 10_000, 4000
MIN_ATTENTION_ROWS = 500  # with fewer, attention only learns the noise
LEAST_SHARE = 0.02  # of attention that an edge starts with
PROMISING = 0.1  # attention is trained where a product explains this share of the error
CONFIRMED = 0.7  # and kept where it leaves no more than this share of the held-out error


@dataclass(frozen=True)
class AttentionPlan:
    """How attention is trained. With `learned` off, every neighbour gets the same attention."""

    learned: bool
    heads: int
    concat: bool
    dimensions: int
    epochs: int
    patience: int
    seed: int
    rank: Tensor  # each sensor's place by name, so that the column order changes no random draw


def learn_linear(sample: Sample, rules: EdgeRules, is_input: Tensor) -> LinearFit:
    """Fixed weights on the graph of the strongest partial correlations, from a few rows."""
    sample = sample.thinned(SCREEN_ROWS)
    return fit_linear(sample, top_sources(_strength(sample), rules), is_input)


def learn_network(
    table: Tensor,
    sample: Sample,
    rules: EdgeRules,
    is_input: Tensor,
    plan: AttentionPlan,
    on_epoch: Callable[[float], None],
) -> tuple[TwoViewNetwork, Tensor]:
    """The network, and its held-out estimates of `table` as [views, sensors, time]."""
    strength, small = _strength(sample.thinned(GRAPH_ROWS)), sample.thinned(SCREEN_ROWS)
    linear, thin = fit_linear(small, top_sources(strength, rules), is_input), small.table
    gains = _product_gains(linear, thin) * (rules.allowed | rules.required)
    best, gate = gains.max(dim=-1)
    promising = best > PROMISING
    if not plan.learned or sample.table.shape[1] < MIN_ATTENTION_ROWS:
        promising[:] = False
    for view in range(len(gains)):
        strength[promising[view], gate[view, promising[view]]] += 10
    sources = top_sources(strength, rules)
    if small is not sample or not torch.equal(sources.sort().values, linear.sources.sort().values):
        linear = fit_linear(sample, sources, is_input)

    generator = torch.Generator().manual_seed(plan.seed)
    noise = torch.randn(len(sources), plan.dimensions, generator=generator)[plan.rank].to(
        table.device
    )
    share = linear.shares(thin)
    embedding = initial_embedding(linear.sources, share[PEER], noise)
    layer = _starting_layer(linear, promising, share[promising], embedding, plan, generator)
    estimates, dynamic = linear.held_out(table), promising.clone()
    gain = linear.weight.abs() * linear.weight.abs().sum(dim=-1, keepdim=True)
    if promising.any():
        errors = (linear.estimates(thin) - thin[: len(sources)])[promising]
        scale = errors.square().mean(dim=1).sqrt().clamp(min=1e-3)
        train_attention(
            layer,
            embedding,
            sample,
            scale,
            epochs=plan.epochs,
            patience=plan.patience,
            generator=generator,
            on_epoch=on_epoch,
        )
        messages = refit_messages(layer, embedding, sample)
        keep = _confirmed(layer, embedding, messages, linear, promising, sample)
        layer, dynamic[promising] = layer.select(keep).requires_grad_(False), keep
        if keep.any():
            estimates[dynamic] = _held_out(layer, embedding, messages[:, keep], table)
            share[dynamic] = layer.fold(embedding).attention(thin).mean(dim=(1, 3))
            gain[dynamic] = _gain(layer, embedding, sample.thinned(500).table)
    if not plan.learned:
        share = torch.nn.functional.normalize(linear.visible.any(-1).float(), p=1, dim=-1)
    network = TwoViewNetwork(
        layer,
        sources=linear.sources,
        weight=linear.weight.contiguous(),
        gain=gain,
        bias=linear.terms[-1, ..., -1] * ~dynamic,
        share=share,
        dynamic=dynamic,
        embedding=embedding,
    )
    return network, estimates


def _strength(sample: Sample) -> Tensor:
    strength = affinity(sample.readings[0], sample.readings[1])
    if sample.unknown is not None:  # a sensor that is often missing makes a poor neighbour
        strength *= 1 - sample.unknown.float().mean(dim=1)
    return strength


def _product_gains(linear: LinearFit, table: Tensor) -> Tensor:
    """[views, target, source]; the forecast view's products are of the previous readings."""
    readings = table[:-1].unflatten(0, (FEATURES, -1))
    residuals = readings[0] - linear.estimates(table)
    partners = linear.sources[:, 1 : STRONGEST + 1]
    return torch.stack(
        [
            product_gains(residual, readings[view], partners)
            for view, residual in enumerate(residuals)
        ]
    )


def _starting_layer(
    linear: LinearFit,
    units: Tensor,
    share: Tensor,
    embedding: Tensor,
    plan: AttentionPlan,
    generator: torch.Generator,
) -> PairAttention:
    """Attention near each edge's `share`, with messages that then give the linear estimate."""
    targets, visible = units.nonzero()[:, 1], linear.visible[units]
    layer = PairAttention(
        targets,
        linear.sources[targets],
        visible,
        dimensions=plan.dimensions,
        heads=plan.heads,
        concat=plan.concat,
    ).to(targets.device)
    with torch.no_grad():
        # Heads need different starts to learn different things.
        layer.query.copy_(0.05 * torch.randn(plan.heads, plan.dimensions, 1, generator=generator))
        prior = torch.nn.functional.normalize((share + LEAST_SHARE) * visible.any(-1), p=1, dim=-1)
        logits = (prior / LEAST_SHARE).clamp(min=0.1).log() + 3
        keys = embedding[layer.sources]
        wanted = logits.unsqueeze(2) - keys @ embedding[targets].unsqueeze(2)
        overlap = keys @ keys.mT + 0.01 * torch.eye(keys.shape[1], device=keys.device)
        layer.query[..., -1] = (keys.mT @ torch.linalg.solve(overlap, wanted)).mT
        layer.message[..., :-1] = (linear.weight[units] / (prior + 1e-9).unsqueeze(2)).unsqueeze(1)
        layer.message[..., -1] = linear.terms[-1][units][:, -1, None, None]
    return layer


def _confirmed(
    layer: PairAttention,
    embedding: Tensor,
    messages: Tensor,
    linear: LinearFit,
    units: Tensor,
    sample: Sample,
) -> Tensor:
    """Which units beat their fixed weights on the fold that neither was fitted on."""
    rows = sample.folds[-1]
    table = sample.table[:, rows].contiguous()
    layer.message.copy_(messages[-2])
    without_fold = LinearFit(linear.sources, linear.visible, linear.terms[:-1])
    rivals = torch.stack([layer(table, embedding), without_fold.estimates(table)[units]])
    squares, trust = (rivals - table[layer.targets]).square(), sample.trust(layer.sources)
    moving, fixed = (squares if trust is None else squares * trust[:, rows]).sum(dim=-1)
    return moving < CONFIRMED * fixed


def _held_out(layer: PairAttention, embedding: Tensor, messages: Tensor, table: Tensor) -> Tensor:
    """Estimates by messages that did not see their block. Leaves the layer with the final ones."""
    estimates = []
    for fold, block in time_blocks(table.shape[1]):
        layer.message.copy_(messages[fold])
        estimates += [
            layer(part.contiguous(), embedding) for part in table[:, block].split(2048, 1)
        ]
    layer.message.copy_(messages[-1])
    return torch.cat(estimates, dim=1)


def _gain(layer: PairAttention, embedding: Tensor, table: Tensor) -> Tensor:
    """The squared error that not knowing each source causes, as [units, slots, FEATURES]."""
    folded, errors = layer.fold(embedding), []
    slots = layer.sources.shape[1]
    for unit in torch.arange(len(layer.sources), device=table.device).split(1):
        # One copy of the unit for each source, which reads that source as its mean, 0.
        rows, weights, message_rows, messages = folded.select(unit.repeat(slots + 1))
        known = 1 - torch.eye(slots + 1, device=table.device)[:, :slots]
        weights[..., :-1] *= known[:, None, None]
        messages[..., :-1] *= known[:, None, :, None]
        estimates = FoldedAttention(rows, weights, message_rows, messages).estimates(table)
        errors.append((estimates[:-1] - estimates[-1]).square().mean(dim=1))
    return torch.stack(errors).unsqueeze(2) * layer.visible / 2
