"""A fitted model: the one scoring path, and the model file."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from gdn.explain.causes import Causes, Trace
from gdn.model.device import block_rows, choose_device
from gdn.scoring.alarms import AlarmRule
from gdn.scoring.calibration import DEFAULT_BUDGET, Calibration
from gdn.scoring.scorer import INPUT_LIMIT, Scorer
from gdn.scoring.two_views import TwoViewScorer
from gdn.signals.columns import Columns
from gdn.signals.conditioning import Rows, Signals
from gdn.signals.timeline import budget_rows
from gdn.storage.archive import Arrays, checksum, flatten, rebuild
from gdn.windows import State

LEAST_FROZEN_SCORE = 25.0


@dataclass(frozen=True)
class Scores:
    """What `Model.score` gives for each row. Nothing here depends on the sensitivity."""

    trace: Trace
    score: np.ndarray
    top_sensor: np.ndarray  # -1 where there is no score
    off: np.ndarray


@dataclass(frozen=True)
class Model:
    network: str
    columns: Columns
    step: pd.Timedelta | None
    signals: Signals
    scorer: Scorer
    calibration: Calibration
    watched: np.ndarray  # neither an input nor muted in training
    quality: np.ndarray  # the share of each sensor's variance that its held-out estimate explains

    def score(
        self, state: State, values: np.ndarray, off: np.ndarray, running: Rows, muted: np.ndarray
    ) -> Scores:
        """Advance `state` over the `running` rows of `values`. All scoring comes through here."""
        sensors, count = running.values.shape
        expected, sensor_scores = np.empty((sensors, count)), np.empty((sensors, count), np.float32)
        score, top = np.empty(count), np.empty(count, np.int32)
        watched = (self.watched & ~muted)[:, None]
        size, silenced = block_rows(self.scorer.device, sensors), muted if muted.any() else None
        for start in range(0, count, size):
            rows = slice(start, start + size)
            block = self.signals.condition(state, running[rows], silenced)
            estimate, scores = self.scorer.step(state, block)
            self.signals.in_units(estimate, block, out=expected[:, rows])
            if block.unknown is not None:
                absent = block.unknown if block.frozen is None else block.unknown & ~block.frozen
                scores[absent] = 0
                if block.frozen is not None:
                    scores[block.frozen & watched] = self.frozen_score
            score[rows] = self.scorer.total(scores)
            top[rows] = (scores if watched.all() else np.where(watched, scores, -np.inf)).argmax(0)
            if block.unknown is not None:
                scores[absent & watched] = np.nan
                blank = start + np.flatnonzero((absent | ~watched).all(axis=0))
                score[blank], top[blank] = np.nan, -1
            sensor_scores[:, rows] = scores
        if count < len(off):
            expected, sensor_scores, score = (
                _spread(part, off, np.nan) for part in (expected, sensor_scores, score)
            )
            top = _spread(top, off, -1)
        if (muted & self.watched).any():  # muted since training, so it is no evidence either
            values = np.where(muted[:, None], np.nan, values)
        return Scores(Trace(values, expected, sensor_scores), score, top, off)

    def accept(self, state: State) -> None:
        """Take what the sensors do now as normal."""
        self.scorer.accept(state)
        self.signals.accept(state)

    def alarm_rule(self, false_alarm_every: Any) -> AlarmRule:
        """The published networks default to their own threshold, the highest held-out score."""
        calibration = self.calibration
        if false_alarm_every is not None:
            threshold = calibration.threshold(budget_rows(false_alarm_every, self.step))
        elif self.network == "default":
            threshold = calibration.threshold(DEFAULT_BUDGET)
        else:
            threshold = max(calibration.highest, calibration.median + 1e-6)
        return AlarmRule(threshold, calibration.median)

    @cached_property
    def frozen_score(self) -> np.float32:
        """High enough to raise an alarm alone, at the default budget and far stricter ones."""
        strict = self.calibration.threshold(1000 * DEFAULT_BUDGET) - self.calibration.median
        return np.float32(max(LEAST_FROZEN_SCORE, 1.2 * strict))

    @cached_property
    def causes(self) -> Causes:
        wiring, spread = self.scorer.wiring, self.signals.spread
        gains = wiring.gains * spread[:, None] / spread[wiring.sources] * (wiring.sources >= 0)
        band = np.where(self.watched, wiring.band * spread, np.inf)
        return Causes(band, INPUT_LIMIT / wiring.band, wiring.sources, gains, self.frozen_score)

    @cached_property
    def fingerprint(self) -> str:
        """The same for a model and its saved copies, whatever their sensitivity."""
        return checksum(*self.contents())[:16]

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        """The facts and arrays of the model file."""
        facts = {
            "network": self.network,
            "columns": asdict(self.columns),
            "step_ns": None if self.step is None else self.step.value,
        }
        arrays = {"watched": self.watched, "quality": self.quality} | self.scorer.arrays()
        arrays |= flatten("signals", self.signals) | flatten("calibration", self.calibration)
        return facts, arrays

    @classmethod
    def restore(cls, facts: dict[str, Any], arrays: Arrays, device: str = "auto") -> "Model":
        """The inverse of `contents`."""
        return cls(
            network=facts["network"],
            columns=Columns(**facts["columns"]),
            step=facts["step_ns"] and pd.Timedelta(facts["step_ns"], "ns"),
            signals=rebuild("signals", Signals, arrays),
            scorer=_restore_scorer(facts["network"], arrays, choose_device(device)),
            calibration=rebuild("calibration", Calibration, arrays),
            watched=arrays["watched"],
            quality=arrays["quality"],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as plain arrays, so that a model from a GPU opens on a machine without one."""
        return Model.restore, (
            *self.contents(),
            "auto" if self.scorer.device.type == "cuda" else "cpu",
        )


def _restore_scorer(network: str, arrays: Arrays, device: torch.device) -> Scorer:
    if network == "default":
        return TwoViewScorer.restore(arrays, device)
    from gdn.scoring.published import PublishedScorer  # imports PyG, which takes seconds

    return PublishedScorer.restore(arrays, network, device)


def _spread(running: np.ndarray, off: np.ndarray, blank: float) -> np.ndarray:
    """Results for the running rows, with `blank` for the others."""
    whole = np.full((*running.shape[:-1], len(off)), blank, running.dtype)
    whole[..., ~off] = running
    return whole
