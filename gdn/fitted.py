"""A fitted model, and the one step that all scoring goes through."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gdn.explain.causes import Causes, Trace
from gdn.explain.curves_history import Curves
from gdn.explain.sight import Sight
from gdn.model.device import block_rows, one_ahead
from gdn.model.estimates import Estimates, Network
from gdn.scoring.accepting import Accepted
from gdn.scoring.alarms import AlarmRule
from gdn.scoring.scorer import Scorer
from gdn.scoring.tolerance import tolerate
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

    def accepted_sensors(self) -> dict[int, list[int]]:
        """The sensors of each incident whose acceptance is in force."""
        moved, still, found = self.accepted, self.signals.stillness.accepted, defaultdict(list)
        if moved.incident is not None and moved.sensor is not None:
            for incident, sensor in zip(
                moved.incident.tolist(), moved.sensor.tolist(), strict=True
            ):
                found[incident].append(sensor)
        for sensor, incident in enumerate([] if still is None else still.tolist()):
            found[incident].append(sensor)
        return {incident: sensors for incident, sensors in found.items() if incident}

    def undo_accept(self, incident: int) -> None:
        still = self.signals.stillness
        self.accepted.remove(np.asarray(self.accepted.incident == incident))
        if still.accepted is not None:
            still.excuse(still.accepted == incident, 0)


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
    new_parts: np.ndarray  # [sensors, rows], as in `Scored`
    lasting_parts: np.ndarray
    screened: np.ndarray  # [sensors, rows]: its neighbours read a stand-in

    def __getitem__(self, rows: slice) -> "Scores":
        trace, *arrays = vars(self).values()
        return Scores(trace[rows], *(array[..., rows] for array in arrays))

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        if len(parts) == 1:
            return parts[0]
        traces, *arrays = zip(*(vars(part).values() for part in parts), strict=True)
        fields = zip(*(vars(trace).values() for trace in traces), strict=True)
        return cls(Trace(*map(np.hstack, fields)), *map(np.hstack, arrays))


@dataclass(frozen=True)
class Model:
    kind: str  # the keyword `network`
    columns: Columns
    timeline: Timeline
    signals: Signals
    network: Network
    scorer: Scorer
    watched: np.ndarray  # it has yardsticks, and may alarm unless it is muted
    is_input: np.ndarray
    quality: np.ndarray  # the share of each sensor's variance that its held-out estimate explains
    fingerprint: str = ""  # the same for its saved copies, whatever their sensitivity or format
    # The stretches of the history that were not learned, each as its start, end and sensors.
    faults: list[list[Any]] = field(default_factory=list)
    curves: Curves | None = None  # only for drawing; a model of format 1 has none
    # The user may change these after fitting.
    tolerance: np.ndarray | None = None  # each sensor's, in its own units; 0 if it has none
    titles: list[str] | None = None  # what sentences call the sensors

    def title(self, sensor: int) -> str:
        return str(self.columns.names[sensor]) if self.titles is None else self.titles[sensor]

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
        by_sensor, deviation, new = (np.empty(shape, np.float32) for _ in range(3))
        lasting, screened = np.zeros(shape, np.float32), np.zeros(shape, bool)
        totals, top = np.empty((3, count)), np.empty(count, np.int32)
        watched, silenced = (self.watched & ~muted)[:, None], muted if muted.any() else None
        size = block_rows(self.network.device, len(muted))

        def estimate(start: int) -> tuple[slice, Conditioned, Estimates]:
            rows = slice(start, start + size)
            block = self.signals.condition(state.signals, running[rows], silenced)
            return rows, block, self.network.step(state.network, block)

        for rows, block, estimates in one_ahead(estimate, range(0, count, size)):
            z = state.accepted.step(estimates, block)
            if self.tolerance is not None:
                slack = self.tolerance / self.signals.spread
                tolerate(z, estimates.deviation, slack, self.network.outline, block)
            scored = self.scorer.step(state.scorer, z, block)
            new[:, rows] = scored.new_parts
            if scored.lasting_parts is not None:
                lasting[:, rows] = scored.lasting_parts

            self.signals.in_units(estimates.mean[0], block, out=expected[:, rows])
            np.multiply(estimates.deviation[0], self._spread, out=deviation[:, rows])
            totals[:, rows], parts = (
                (scored.score, scored.settled, scored.lasting),
                scored.by_sensor,
            )
            top[rows] = (parts if watched.all() else np.where(watched, parts, -np.inf)).argmax(0)
            if block.trusted is not block.readings:
                screened[:, rows] = block.trusted != block.readings
            if block.frozen is not None:
                frozen[:, rows] = block.frozen & watched
            if block.unknown is not None:
                absent = block.unknown & ~frozen[:, rows]
                parts[absent & (watched if block.excused is None else watched & ~block.excused)] = (
                    np.nan
                )
                blank = rows.start + np.flatnonzero((absent | ~watched).all(axis=0))
                totals[0, blank], top[blank] = np.nan, -1
            by_sensor[:, rows] = parts
        if count < len(off):
            expected, by_sensor, deviation, totals = (
                _with_off(part, off, np.nan) for part in (expected, by_sensor, deviation, totals)
            )
            top, frozen = _with_off(top, off, -1), _with_off(frozen, off, False)
            new, lasting, screened = (_with_off(part, off, 0) for part in (new, lasting, screened))
        if muted.any():  # it is no evidence either
            values = np.where(muted[:, None], np.nan, values)
        trace = Trace(values, expected, by_sensor, frozen)
        return Scores(
            trace, deviation, totals[0], totals[1], totals[2], top, off, new, lasting, screened
        )

    def accept(
        self, state: ScoringState, incident: int, sensors: list[int], rows: int, alone: bool
    ) -> list[int]:
        """Take the last `rows` as normal for the `sensors` that depart in them, and give those.

        With no other incident open, the sensors are `alone`.
        """
        signals, still = self.signals, state.signals.stillness
        frozen = np.isin(np.arange(len(self.watched)), sensors)
        frozen &= False if still.frozen is None else still.frozen
        if frozen.any():
            still.excuse(frozen, incident)
        taken = frozen.copy()
        for sensor in sensors:
            if not frozen[sensor] and state.accepted.departs(sensor, rows):
                zero = -signals.centre[sensor] / signals.spread[sensor]
                state.accepted.add(incident, sensor, rows, zero)
                taken[sensor] = True
        self.scorer.forget(state.scorer, taken, alone)
        return [sensor for sensor in sensors if taken[sensor]]

    def alarm_rule(self, false_alarm_every: Any) -> AlarmRule:
        calibration = self.scorer.calibration
        if false_alarm_every is None:
            return AlarmRule(self.scorer.threshold, calibration, calibration.budget)
        budget = budget_rows(false_alarm_every, self.timeline.step)
        return AlarmRule(calibration.threshold(budget), calibration, budget)

    @cached_property
    def missing_after(self) -> np.ndarray:
        """The rows after which each sensor, and last the whole feed, counts as dead."""
        return np.append(self.signals.missing_after, self.signals.missing_after.min())

    @cached_property
    def sight(self) -> Sight:
        return Sight.of(self.scorer, self.network.outline)

    @cached_property
    def causes(self) -> Causes:
        return Causes.of(self.network.outline, self.signals, self.watched)

    @cached_property
    def _spread(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.signals.spread.astype(np.float32)[:, None]


def _with_off(running: np.ndarray, off: np.ndarray, blank: float) -> np.ndarray:
    """Results for the running rows, with `blank` for the others."""
    whole = np.full((*running.shape[:-1], len(off)), blank, running.dtype)
    whole[..., ~off] = running
    return whole
