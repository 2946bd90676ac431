"""A published network behind the interface that the default one has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gdn.model.estimates import Estimates, Outline
from gdn.model.published.module import GDN, train_gdn
from gdn.model.training import Schedule
from gdn.signals.rows import Conditioned
from gdn.windows import Tail, quantiles, thin

HELD_OUT = 0.2  # the last part of the history
BATCH = 128


@dataclass(frozen=True)
class Scaling:
    """Readings to the range 0 to 1, and what the held-out rows showed. Most are [sensors, 1]."""

    low: np.ndarray
    span: np.ndarray
    median: np.ndarray  # of the absolute errors on that scale
    quartile_range: np.ndarray
    share: np.ndarray  # [sensors, slots]: the mean attention
    limit: float = 100.0  # a wild reading misleads no further

    @property
    def unit(self) -> np.ndarray:
        """The standard deviation of an error on that scale."""
        return (self.median + 1e-4) / 0.674


@dataclass(frozen=True)
class PublishedNetwork:
    """One view: a forecast of each reading from the rows before it."""

    module: GDN
    scaling: Scaling

    @classmethod
    def fit(
        cls,
        history: Conditioned,
        module: GDN,
        schedule: Schedule,
        seed: int,
        progress: Callable[[float], None],
    ) -> tuple["PublishedNetwork", int]:
        """The trained network, and the first row that it was not trained on."""
        low, span = (
            history.readings.min(1, keepdims=True),
            np.ptp(history.readings, 1, keepdims=True),
        )
        span[span == 0] = 1
        network = cls(module, Scaling(low, span, low, low, low))
        series, positions = network._series(Tail(), history)
        rows = torch.arange(module.window, series.shape[1], device=series.device)[positions]
        split, epochs_done = round(len(rows) * (1 - HELD_OUT)), iter(range(1, schedule.epochs + 1))
        train_gdn(
            module,
            series,
            rows[:split],
            rows[split:],
            epochs=schedule.epochs,
            patience=schedule.patience,
            generator=torch.Generator().manual_seed(seed),
            on_epoch=lambda _: progress(next(epochs_done) / schedule.epochs),
        )
        module.requires_grad_(False)
        windows = network._windows(Tail(), history)
        errors = (history.readings[:, split:] - low) / span - network._forecast(windows[split:])
        first, median, third = quantiles(np.abs(errors), [0.25, 0.5, 0.75])
        some = torch.from_numpy(thin(np.arange(len(rows)), BATCH)).to(series.device)
        share = module.attention(windows[some]).mean(dim=(0, 3)).cpu().numpy()
        return cls(module, Scaling(low, span, median, third - first, share)), split

    @property
    def device(self) -> torch.device:
        return self.module.embedding.device

    @property
    def memory(self) -> int:
        return self.module.window

    @cached_property
    def outline(self) -> Outline:
        sources = self.module.graph().cpu().numpy()
        return Outline(
            sources=sources,
            weight=self.scaling.share,
            slope=np.zeros(sources.shape),
            embedding=self.module.embedding.cpu().numpy(),
            baseline=np.full(len(sources), np.nan),
            typical_errors=((self.scaling.unit * self.scaling.span)[:, 0])[None],
            dynamic=np.full(len(sources), self.module.layer != "gcn"),
        )

    def start(self) -> Tail:
        return Tail()

    def step(self, state: Tail, block: Conditioned) -> Estimates:
        mean = (self._forecast(self._windows(state, block)) * self.scaling.span + self.scaling.low)[
            None
        ]
        return Estimates(mean, np.broadcast_to(self.scaling.unit * self.scaling.span, mean.shape))

    def edges(
        self, state: Tail, block: Conditioned, view: int, targets: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The one view is a forecast. Its output is not a sum, so contributions are NaN."""
        windows = self._windows(state, block)[torch.from_numpy(rows).to(self.device)]
        parts = [self.module.attention(part).cpu().numpy() for part in windows.split(BATCH)]
        alpha = np.concatenate(parts)[:, targets].transpose(1, 2, 3, 0)
        return self.outline.sources[targets], alpha, np.full_like(alpha, np.nan)

    def _series(self, past: Tail, block: Conditioned) -> tuple[Tensor, slice | Tensor]:
        scaled = ((block.readings - self.scaling.low) / self.scaling.span).clip(
            -self.scaling.limit, self.scaling.limit
        )
        series, at = past.before(scaled, block.restart, self.module.window)
        positions = at if isinstance(at, slice) else torch.from_numpy(at).to(self.device)
        return torch.from_numpy(series).to(self.device), positions

    def _windows(self, past: Tail, block: Conditioned) -> Tensor:
        """The readings before each row, as [rows, sensors, window]."""
        series, positions = self._series(past, block)
        return series[:, :-1].unfold(1, self.module.window, 1).transpose(0, 1)[positions]

    def _forecast(self, windows: Tensor) -> np.ndarray:
        return torch.cat([self.module(part) for part in windows.split(BATCH)]).T.cpu().numpy()
