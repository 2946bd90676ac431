"""The published GDN's scoring, around its network or one of PyG's layers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from gdn.model.features import MEMORY
from gdn.model.published.network import ReferenceNetwork, train_reference
from gdn.scoring.calibration import Calibration
from gdn.scoring.deviations import RECENT_ROWS
from gdn.scoring.scorer import Progress, Wiring, weights_of, windowed
from gdn.settings import Settings
from gdn.signals.conditioning import Conditioned
from gdn.storage.archive import Arrays, flatten, rebuild, under
from gdn.windows import State, quantiles, remember, thin, with_history

WINDOW = 5
SMOOTHING_ROWS = 4
HELD_OUT = 0.2  # the last part of the history
BATCH = 128


@dataclass(frozen=True)
class Scaling:
    """Readings to 0..1, and errors by their validation median and range; [sensors, 1] each."""

    low: np.ndarray
    span: np.ndarray
    median: np.ndarray
    quartile_range: np.ndarray
    watched: np.ndarray
    attention: np.ndarray  # the mean of each edge, [sensors, slots]
    shape: np.ndarray  # dimensions, neighbours, heads, concat


@dataclass(frozen=True)
class PublishedScorer:
    """|error| less its median, over its interquartile range; a 4-row mean; the worst sensor."""

    network: ReferenceNetwork
    scaling: Scaling

    @classmethod
    def fit(
        cls, history: Conditioned, settings: Settings, device: torch.device, progress: Progress
    ) -> tuple["PublishedScorer", np.ndarray, Calibration]:
        """The scorer, its estimates of the history, and how high the held-out rows score."""
        readings, rules = history.readings, settings.rules
        low = readings.min(axis=1, keepdims=True)
        span = np.ptp(readings, axis=1, keepdims=True)
        span[span == 0] = 1
        shape = np.array([settings.dimensions, rules.neighbours, settings.heads, settings.concat])
        network = _build(len(low), settings.network, shape, rules.allowed, rules.required).to(
            device
        )

        series, positions = windowed(
            {}, "readings", (readings - low) / span, history.restart, device
        )
        rows = torch.arange(MEMORY, series.shape[1], device=device)[positions]
        split = round(len(rows) * (1 - HELD_OUT))
        epochs_done = iter(range(1, settings.epochs + 1))
        train_reference(
            network,
            series,
            rows[:split],
            rows[split:],
            epochs=settings.epochs,
            patience=settings.patience,
            generator=torch.Generator().manual_seed(settings.seed),
            on_epoch=lambda _: progress(0.95 * next(epochs_done) / settings.epochs),
        )
        network.requires_grad_(False)

        windows = _windows(series, positions)
        forecast = _forecast(network, windows)
        errors = np.abs((readings - low) / span - forecast)[:, split:]
        first, median, third = quantiles(errors, [0.25, 0.5, 0.75])
        some = torch.from_numpy(thin(np.arange(len(rows)), BATCH)).to(device)
        attention = network.attention(windows[some]).mean(dim=(0, 3)).cpu().numpy()
        watched = settings.watched[:, None]
        scorer = cls(network, Scaling(low, span, median, third - first, watched, attention, shape))
        scores = scorer.step({}, history)[1][:, split:]
        return scorer, forecast * span + low, Calibration.fit(scores.max(0), scores.argmax(0))

    @classmethod
    def restore(cls, arrays: Arrays, layer: str, device: torch.device) -> "PublishedScorer":
        scaling = rebuild("scaling", Scaling, arrays)
        network = _build(len(scaling.low), layer, scaling.shape, None, None)
        network.load_state_dict({k: torch.tensor(v) for k, v in under("network", arrays).items()})
        return cls(network.to(device).eval().requires_grad_(False), scaling)

    def arrays(self) -> Arrays:
        return weights_of(self.network) | flatten("scaling", self.scaling)

    @cached_property
    def device(self) -> torch.device:
        return self.network.embedding.device

    @cached_property
    def wiring(self) -> Wiring:
        scaling, sensors = self.scaling, len(self.scaling.low)
        sources = self.network.graph().cpu().numpy()
        return Wiring(
            sources=sources,
            weight=scaling.attention,
            gains=np.zeros(sources.shape),
            embedding=self.network.embedding.cpu().numpy(),
            baseline=np.full(sensors, np.nan),
            band=((scaling.median + 1e-4) * scaling.span / 0.674)[:, 0],
            dynamic=np.full(sensors, not type(self.network.conv).__name__.startswith("GCN")),
        )

    def step(self, state: State, block: Conditioned) -> tuple[np.ndarray, np.ndarray]:
        scaling = self.scaling
        expected = _forecast(self.network, self._windows(state, block)) * scaling.span + scaling.low
        errors = np.abs(block.readings - expected) / scaling.span
        remember(state, "recent_errors", errors, RECENT_ROWS)
        median = state.get("error_centre", scaling.median)
        scaled = (errors - median) / (scaling.quartile_range + 0.01) * scaling.watched
        if block.unknown is not None:
            scaled[block.unknown] = 0
        series, at = with_history(state, "energy", scaled, block.restart, SMOOTHING_ROWS - 1, 0)
        rows = series.shape[1] - SMOOTHING_ROWS + 1
        mean = np.mean([series[:, lag : lag + rows] for lag in range(SMOOTHING_ROWS)], axis=0)
        return expected, mean[:, at]

    def total(self, sensor_scores: np.ndarray) -> np.ndarray:
        return sensor_scores.max(axis=0).astype(np.float64)

    def edges(
        self, state: State, block: Conditioned, view: str, targets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The one view is a forecast. Its output is not a sum, so contributions are NaN."""
        windows = self._windows(state, block)[torch.from_numpy(rows).to(self.device)]
        parts = [self.network.attention(part).cpu().numpy() for part in windows.split(BATCH)]
        alpha = np.concatenate(parts)[:, targets].transpose(1, 3, 2, 0)
        return self.wiring.sources[targets], alpha, np.full_like(alpha, np.nan)

    def accept(self, state: State) -> None:
        if (errors := state.pop("recent_errors", None)) is not None:
            state["error_centre"] = np.maximum(quantiles(errors, [0.5])[0], self.scaling.median)
        state.pop("energy", None)

    def _windows(self, state: State, block: Conditioned) -> torch.Tensor:
        scaled = (block.readings - self.scaling.low) / self.scaling.span
        return _windows(*windowed(state, "readings", scaled, block.restart, self.device))


def _build(
    sensors: int,
    layer: str,
    shape: np.ndarray,
    allowed: torch.Tensor | None,
    required: torch.Tensor | None,
) -> ReferenceNetwork:
    dimensions, neighbours, heads, concat = shape.tolist()
    return ReferenceNetwork(
        sensors,
        layer=layer,  # type: ignore[arg-type]
        window=WINDOW,
        dimensions=dimensions,
        neighbours=neighbours,
        heads=heads,
        concat=bool(concat),
        allowed=allowed,
        required=required,
    )


def _windows(series: torch.Tensor, positions: slice | torch.Tensor) -> torch.Tensor:
    """The WINDOW readings before each row, as [rows, sensors, WINDOW]."""
    return series[:, MEMORY - WINDOW : -1].unfold(1, WINDOW, 1).transpose(0, 1)[positions]


def _forecast(network: ReferenceNetwork, windows: torch.Tensor) -> np.ndarray:
    return torch.cat([network(part) for part in windows.split(BATCH)]).T.cpu().numpy()
