"""A fitted model, and the one step that all scoring goes through."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gdn.explain.causes import Causes, Trace
from gdn.model.device import block_rows, one_ahead
from gdn.model.estimates import Estimates, Network
from gdn.scoring.accepting import Accepted
from gdn.scoring.alarms import AlarmRule
from gdn.scoring.published import MaximumScorer
from gdn.scoring.scorer import Scorer
from gdn.signals.columns import Columns
from gdn.signals.conditioning import Signals, SignalState
from gdn.signals.rows import Conditioned, Rows
from gdn.signals.timeline import Clock, Timeline, budget_rows
from gdn.windows import Tail


@dataclass
class ScoringState:
    """What a stream remembers of its rows, stage by stage."""

    network: Any
    scorer: Any
    clock: Clock = field(default_factory=Clock)
    signals: SignalState = field(default_factory=SignalState)
    accepted: Accepted = field(default_factory=Accepted)
    last_rows: Tail = field(default_factory=Tail)  # by which rows without times are known again


@dataclass(frozen=True)
class Scores:
    """What `Model.score` gives for each row. Nothing here depends on the sensitivity."""

    trace: Trace
    deviation: np.ndarray  # [sensors, rows]: the standard deviation around `trace.expected`
    score: np.ndarray
    settled: np.ndarray
    lasting: np.ndarray
    top_sensor: np.ndarray  # -1 where there is no score
    off: np.ndarray


@dataclass(frozen=True)
class Model:
    kind: str  # the keyword `network`
    columns: Columns
    timeline: Timeline
    signals: Signals
    network: Network
    scorer: Scorer
    watched: np.ndarray  # neither an input nor muted in training
    quality: np.ndarray  # the share of each sensor's variance that its held-out estimate explains
    fingerprint: str = ""  # the same for its saved copies, whatever their sensitivity or format

    def start(self) -> ScoringState:
        return ScoringState(self.network.start(), self.scorer.start())

    def score(
        self,
        state: ScoringState,
        values: np.ndarray,
        off: np.ndarray,
        running: Rows,
        muted: np.ndarray,
    ) -> Scores:
        """Advance `state` over the `running` rows of `values`, a cache-sized block at a time."""
        shape, count = running.values.shape, len(running.restart)
        expected, frozen = np.empty(shape), np.zeros(shape, bool)
        by_sensor, deviation = np.empty((2, *shape), np.float32)
        totals, top = np.empty((3, count)), np.empty(count, np.int32)
        watched, silenced = (self.watched & ~muted)[:, None], muted if muted.any() else None
        size = block_rows(self.network.device, len(muted))

        def estimate(start: int) -> tuple[slice, Conditioned, Estimates]:
            rows = slice(start, start + size)
            block = self.signals.condition(state.signals, running[rows], silenced)
            return rows, block, state.accepted.adjust(self.network.step(state.network, block))

        for rows, block, estimates in one_ahead(estimate, range(0, count, size)):
            z = estimates.errors(block)
            state.accepted.note(z, estimates)
            scored = self.scorer.step(state.scorer, z, block)

            self.signals.in_units(estimates.mean[0], block, out=expected[:, rows])
            np.multiply(estimates.deviation[0], self._spread, out=deviation[:, rows])
            totals[:, rows], parts = (
                (scored.score, scored.settled, scored.lasting),
                scored.by_sensor,
            )
            top[rows] = (parts if watched.all() else np.where(watched, parts, -np.inf)).argmax(0)
            if block.frozen is not None:
                frozen[:, rows] = block.frozen & watched
            if block.unknown is not None:
                absent = block.unknown & ~frozen[:, rows]
                parts[absent & watched] = np.nan
                blank = rows.start + np.flatnonzero((absent | ~watched).all(axis=0))
                totals[0, blank], top[blank] = np.nan, -1
            by_sensor[:, rows] = parts
        if count < len(off):
            expected, by_sensor, deviation, totals = (
                _with_off(part, off, np.nan) for part in (expected, by_sensor, deviation, totals)
            )
            top, frozen = _with_off(top, off, -1), _with_off(frozen, off, False)
        if (muted & self.watched).any():  # muted since training, so it is no evidence either
            values = np.where(muted[:, None], np.nan, values)
        trace = Trace(values, expected, by_sensor, frozen)
        return Scores(trace, deviation, totals[0], totals[1], totals[2], top, off)

    def accept(self, state: ScoringState) -> None:
        """Take what the sensors do now as normal."""
        state.accepted.accept()
        state.scorer = self.scorer.start()
        self.signals.freezing.accept(state.signals.stillness)

    def alarm_rule(self, false_alarm_every: Any) -> AlarmRule:
        """The published networks default to their own threshold, the highest held-out score."""
        calibration = self.scorer.calibration
        if false_alarm_every is not None:
            threshold = calibration.threshold(budget_rows(false_alarm_every, self.timeline.step))
        elif isinstance(self.scorer, MaximumScorer):
            threshold = self.scorer.highest
        else:
            threshold = calibration.threshold(calibration.budget)
        return AlarmRule(threshold, calibration)

    @cached_property
    def causes(self) -> Causes:
        return Causes.of(self.network.outline, self.signals.spread, self.watched)

    @cached_property
    def _spread(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.signals.spread.astype(np.float32)[:, None]


def _with_off(running: np.ndarray, off: np.ndarray, blank: float) -> np.ndarray:
    """Results for the running rows, with `blank` for the others."""
    whole = np.full((*running.shape[:-1], len(off)), blank, running.dtype)
    whole[..., ~off] = running
    return whole
