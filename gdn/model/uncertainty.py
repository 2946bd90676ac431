"""How much less sure an estimate is when its inputs are stand-ins, rounded, or on new ground."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from gdn.model.attention import View
from gdn.model.features import BRIEF, Features, Recent, feature_rows, look_back, weighted_sum
from gdn.signals.rows import Conditioned
from gdn.windows import Tail, run_lengths, thin

TRIAL_STARTS = 64
CAUTION = 1.5  # times the measured variance: a stand-in's error has heavy tails


@dataclass
class UncertaintyState:
    variances: Tail = field(default_factory=Tail)  # empty while all are zero
    age: int = 0  # rows since the window began


@dataclass(frozen=True)
class Uncertainty:
    """Passes the variance of readings on to the estimates that read them."""

    rows: Tensor  # [sensors, slots × 2]: where each source's variance is in the table
    gain: Tensor  # [2, sensors, slots, 2]: an estimate's variance for a source's, now and of late
    startup: np.ndarray  # [2, sensors, age]: what the lack of a past adds in a young window
    novelty: float = 0.2  # a reading's standard deviation for each spread beyond the history
    own: float = 3.0  # times a reading's own variance counts in its error's

    @classmethod
    def fit(
        cls, views: tuple[View, View], features: Features, history: Conditioned, probe: Tensor
    ) -> "Uncertainty":
        """Measures how `views` respond, on the history and on a `probe` table of its rows."""
        gain = torch.stack([_gain(view, probe) for view in views])
        rows = feature_rows(views[0].sources, 2).flatten(1)
        return cls(rows, CAUTION * gain, CAUTION * _startup(views, features, history))

    def variance(
        self, state: UncertaintyState, block: Conditioned, features: Features
    ) -> np.ndarray | None:
        """What to add to the variance of each view's error, [views, sensors, rows], if anything."""
        shape, trusted = block.readings.shape, block.trusted
        others = np.square(trusted - trusted.clip(features.knots[0], features.knots[-1]))
        others *= self.novelty**2
        if block.trusted_variance is not None:
            others += block.trusted_variance

        added = None
        if state.variances.rows is not None or others.any():
            own = np.zeros_like(others) if block.variance is None else block.variance
            nodes = np.minimum(np.concatenate([others, own]), features.limit**2)
            if state.variances.rows is None:
                state.variances.rows = np.zeros((len(nodes), features.short), np.float32)
            recent = np.empty((BRIEF, *nodes.shape), np.float32)
            look_back(state.variances, nodes, block.restart, (features.short,), recent)
            recent[1] = recent[1:].max(axis=0)
            table = torch.from_numpy(recent[:2]).flatten(0, 1).to(self.rows.device)
            added = np.multiply(own, self.own, out=np.empty((3, *shape), np.float32))
            added[:2] += weighted_sum(table, self.rows, self.gain.flatten(2)).cpu().numpy()
            if not state.variances.rows.any():
                state.variances = Tail()
        if state.age < self.startup.shape[-1] or block.restart.any():
            age = run_lengths(~block.restart, state.age)
            state.age, young = int(age[-1]), np.flatnonzero(age < self.startup.shape[-1])
            added = np.zeros((3, *shape), np.float32) if added is None else added
            added[:2, :, young] += self.startup[..., age[young]]
        if block.untimed is not None:
            added = np.zeros((3, *shape), np.float32) if added is None else added
            added[:2] += (self.gain[:, :, 0, 0].cpu().numpy() * block.untimed)[..., None]
            added[2] += block.untimed[:, None]
        return added


def _gain(view: View, probe: Tensor) -> Tensor:
    """A bound from the linear weights, plus what else is lost when a source reads its mean."""
    sizes, whole = view.linearised(probe).abs(), view(probe)
    gain = sizes * sizes.sum(dim=-1, keepdim=True)
    gain = torch.stack([gain[..., 0], gain[..., 1:].sum(dim=-1)], dim=-1)
    targets = torch.arange(len(gain), device=gain.device)
    for slot in range(1, gain.shape[1]):
        lost = (view.without(slot)(probe) - whole).square().mean(dim=1)
        latest = (~view.visible[:, slot, 0]).long()
        gain[targets, slot, latest] += (lost - gain[:, slot].sum(dim=-1)).clamp(min=0)
    return gain


def _startup(views: tuple[View, View], features: Features, history: Conditioned) -> np.ndarray:
    """How much the estimates change when the history is cut off, by the age of the window."""
    (sensors, count), memory = history.readings.shape, features.long
    starts = thin(np.arange(max(1, count - 2 * memory)), TRIAL_STARTS)
    age, device = np.arange(2 * memory), views[0].sources.device
    total = torch.zeros(2, sensors, memory, device=device)
    for some in np.array_split(starts, min(len(starts), 1 + sensors // 16)):
        trials = history[(some[:, None] + age).clip(max=count - 1).ravel()]
        estimates = []
        for period in (2 * memory, memory):
            trials.restart[:] = np.tile(age % period == 0, len(some))
            table = features.table(Recent(), trials, device)
            estimates.append(torch.stack([view(table) for view in views]))
        change = (estimates[0] - estimates[1]).unflatten(2, (-1, 2 * memory))[..., memory:]
        total += change.square().clamp(max=4).sum(dim=2)
    return (total / len(starts)).cpu().numpy()
