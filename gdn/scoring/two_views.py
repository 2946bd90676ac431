"""The default scorer: the peer and forecast views of each sensor, and its plain level."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from gdn.model.features import MEMORY, PEER, feature_table
from gdn.model.learning import AttentionPlan, learn_linear, learn_network
from gdn.model.linear import Sample
from gdn.model.network import TwoViewNetwork
from gdn.scoring.calibration import Calibration
from gdn.scoring.deviations import VIEWS, Deviations
from gdn.scoring.scorer import INPUT_LIMIT, Progress, Wiring, weights_of, windowed
from gdn.scoring.screening import clear_faults, lasting, suspects
from gdn.settings import Settings
from gdn.signals.conditioning import NEVER, Conditioned, Signals
from gdn.storage.archive import Arrays, flatten, rebuild, under
from gdn.windows import State, run_lengths

TRIAL_STARTS = 256


@dataclass(frozen=True)
class TwoViewScorer:
    network: TwoViewNetwork
    deviations: Deviations
    startup: np.ndarray  # extra variance in a window's first rows, [2, sensors, MEMORY]

    @classmethod
    def fit(
        cls,
        history: Conditioned,
        signals: Signals,
        settings: Settings,
        device: torch.device,
        progress: Progress,
    ) -> tuple["TwoViewScorer", np.ndarray, Calibration]:
        """The scorer, its held-out estimates of the history, and how high those score."""
        table = _table({}, "readings", history.readings, history.restart, device)
        unknown = None if history.unknown is None else torch.from_numpy(history.unknown).to(device)
        is_input = torch.from_numpy(settings.is_input | signals.switch).to(device)
        varies = torch.from_numpy(signals.grain > 0).to(device)  # a constant has no relations
        rules = replace(settings.rules, allowed=settings.rules.allowed & varies & varies[:, None])
        used = np.outer(np.isin(VIEWS, settings.views), settings.watched)
        fit_deviations = partial(
            Deviations.fit,
            restart=history.restart,
            grain=signals.grain,
            switch=signals.switch,
            used=used,
        )

        def draw(avoid: np.ndarray) -> Sample:
            usable = ~avoid if avoid.mean() < 0.5 else np.ones_like(avoid)
            return Sample.draw(table, unknown, torch.from_numpy(usable).to(device))

        # A first, quick fit finds the rows that look like faults; the real one leaves them out.
        wild = np.abs(history.readings).max(axis=0) > INPUT_LIMIT
        avoid = _prolonged(history.restart, MEMORY - 1) | _prolonged(wild, MEMORY)
        errors = _errors(history, learn_linear(draw(avoid), rules, is_input).held_out(table))
        clear = clear_faults(
            errors[PEER, settings.watched], (signals.frozen_after < NEVER)[settings.watched]
        )
        suspect = suspects(fit_deviations(errors, None, faulty=clear)[1])
        del errors
        sample = draw(avoid | suspect | clear)
        progress(0.3)

        plan = AttentionPlan(
            learned=settings.weights == "attention",
            heads=settings.heads,
            concat=settings.concat,
            dimensions=settings.dimensions,
            epochs=settings.epochs,
            patience=settings.patience,
            seed=settings.seed,
            rank=torch.from_numpy(settings.rank),
        )
        network, estimates = learn_network(
            table, sample, rules, is_input, plan, lambda done: progress(0.5 + 0.4 * done)
        )
        progress(0.9)
        startup = _startup_variance(network, history, avoid)
        variance = _variance(network, startup, {}, history)
        errors = _errors(history, estimates)
        deviations, score, top = fit_deviations(errors, variance, faulty=lasting(suspect) | clear)
        calibration = Calibration.fit(score[~clear], top[~clear])
        return cls(network, deviations, startup), estimates[PEER].cpu().numpy(), calibration

    @classmethod
    def restore(cls, arrays: Arrays, device: torch.device) -> "TwoViewScorer":
        weights = {name: torch.tensor(array) for name, array in under("network", arrays).items()}
        deviations = rebuild("deviations", Deviations, arrays)
        return cls(TwoViewNetwork.restore(weights).to(device), deviations, arrays["startup"])

    def arrays(self) -> Arrays:
        own = {"startup": self.startup}
        return own | weights_of(self.network) | flatten("deviations", self.deviations)

    @cached_property
    def device(self) -> torch.device:
        return self.network.sources.device

    @cached_property
    def wiring(self) -> Wiring:
        network = {name: value.cpu().numpy() for name, value in self.network.named_buffers()}
        return Wiring(
            sources=self._sources(PEER),
            weight=network["share"][PEER],
            gains=network["weight"][PEER].sum(axis=-1),
            embedding=network["embedding"],
            baseline=network["bias"][PEER] + self.deviations.centre[PEER, :, 0],
            band=self.deviations.scale[PEER, :, 0],
            dynamic=network["dynamic"][PEER],
        )

    def step(self, state: State, block: Conditioned) -> tuple[np.ndarray, np.ndarray]:
        estimates = self.network(
            _table(state, "readings", block.readings, block.restart, self.device)
        )
        variance = _variance(self.network, self.startup, state, block)
        expected = estimates[PEER].cpu().numpy() + self.deviations.centre_in(state)[PEER]
        errors = _errors(block, estimates)
        return expected, self.deviations.step(state, errors, variance, block.restart)

    def total(self, sensor_scores: np.ndarray) -> np.ndarray:
        return sensor_scores.sum(axis=0, dtype=np.float64)

    def edges(
        self, state: State, block: Conditioned, view: str, targets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = _table(state, "readings", block.readings, block.restart, self.device)
        chosen, at = (torch.from_numpy(places).to(self.device) for places in (targets, rows))
        alpha, parts = self.network.edges(table.index_select(1, at), VIEWS.index(view), chosen)
        return self._sources(VIEWS.index(view))[targets], alpha.cpu().numpy(), parts.cpu().numpy()

    def accept(self, state: State) -> None:
        self.deviations.accept(state)

    def _sources(self, view: int) -> np.ndarray:
        sources = self.network.sources.cpu().numpy().copy()
        if view == PEER:
            sources[:, 0] = -1
        return sources


def _table(
    state: State, key: str, series: np.ndarray, restart: np.ndarray, device: torch.device
) -> torch.Tensor:
    padded, positions = windowed(state, key, series, restart, device)
    return feature_table(padded)[:, positions]


def _errors(block: Conditioned, estimates: torch.Tensor) -> np.ndarray:
    """Reading minus estimate in each of VIEWS; the level's estimate is the mean, 0."""
    errors = np.empty((len(VIEWS), *block.readings.shape), np.float32)
    np.subtract(block.readings, estimates.cpu().numpy(), out=errors[:2])
    errors[2] = block.readings
    if block.unknown is not None:
        np.copyto(errors, np.nan, where=block.unknown)
    return errors


def _variance(
    network: TwoViewNetwork, startup: np.ndarray, state: State, block: Conditioned
) -> np.ndarray | None:
    """What fills, rounding and a short history add to each error's variance, if anything."""
    shape, variance = (len(VIEWS), *block.readings.shape), None
    if block.doubt is not None or "doubt" in state:
        doubt = np.zeros(shape[1:], np.float32) if block.doubt is None else block.doubt
        state.setdefault("doubt", np.zeros((shape[1], MEMORY), np.float32))
        table = _table(state, "doubt", doubt, block.restart, network.sources.device)
        variance = np.multiply(doubt, 2, out=np.empty(shape, np.float32))
        variance[:2] += network.variance(table).cpu().numpy()
        if not state["doubt"].any():
            del state["doubt"]
    if block.restart.any() or state.get("window_age", 0) < MEMORY:
        age = run_lengths(~block.restart, state.get("window_age", 0))
        state["window_age"], young = np.array(age[-1]), np.flatnonzero(age < MEMORY)
        variance = np.zeros(shape, np.float32) if variance is None else variance
        variance[:2, :, young] += startup[..., age[young]]
    return variance


def _startup_variance(
    network: TwoViewNetwork, history: Conditioned, avoid: np.ndarray
) -> np.ndarray:
    """How much the estimates change when the history is cut off, by the age of the window."""
    starts = np.flatnonzero(~avoid[MEMORY:]) if not avoid[MEMORY:].all() else np.array([0])
    starts = starts[np.linspace(0, len(starts) - 1, TRIAL_STARTS).astype(int)]
    rows = (starts[:, None] + np.arange(2 * MEMORY)).clip(max=len(avoid) - 1).ravel()
    series, age = history.readings[:, rows], np.arange(len(rows)) % (2 * MEMORY)
    whole, cut = (
        network(_table({}, "trial", series, age % period == 0, network.sources.device))
        for period in (2 * MEMORY, MEMORY)
    )
    change = (whole - cut).unflatten(2, (-1, 2 * MEMORY))[..., MEMORY:]
    return change.square().mean(dim=2).cpu().numpy()


def _prolonged(flags: np.ndarray, rows: int) -> np.ndarray:
    """True at each flag and for `rows` after it."""
    return run_lengths(~flags, rows + 1) <= rows
