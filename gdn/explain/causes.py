"""Which sensor to look at, and what kind of fault it shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gdn.model.estimates import Outline
from gdn.model.features import Features
from gdn.signals.conditioning import Signals

BASELINE_ROWS, LATEST_ROWS = 200, 32
DISCOUNT = 0.9  # of a sensor's score from before the incident
ISOLATED = 0.7  # the share of the broken relations that one faulty sensor must explain
ALONE = 0.88  # and the share at which the incident is that sensor's and not the process's
SIZE_POWER = 0.3  # of an error's size against its sensor's spread, in the blame
MOST_SUSPECTS = 5

# The rows of an evidence array, [EVIDENCE, sensors]. The first seven are sums over time.
ROWS, BLAME, SUM, SQUARES, FOURTHS, EXPLAINED, FROZEN = range(7)
WORST, ACTUAL, EXPECTED, BASELINE, SHIFT, STRAY, STRAY_VALUE, EVIDENCE = range(7, 15)
FROZEN_SIZE = np.finfo(np.float32).max


@dataclass(frozen=True)
class Trace:
    """What scoring gave for some rows, each as [sensors, rows]."""

    values: np.ndarray
    expected: np.ndarray
    sensor_scores: np.ndarray
    frozen: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "Trace":
        return Trace(*(part[:, rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Causes:
    """Gathers evidence over a stretch of rows, and reads it."""

    band: np.ndarray  # each sensor's usual error in its own units; infinite if it is not watched
    reach: np.ndarray  # the largest error that its neighbours feel, in bands
    sources: np.ndarray  # [sensors, slots]
    gains: np.ndarray  # how far an estimate follows a lasting shift of each source, in own units
    plausible: np.ndarray  # [2, sensors]: readings beyond this are far outside the history

    @classmethod
    def of(cls, outline: Outline, signals: Signals, watched: np.ndarray) -> "Causes":
        spread, (low, high) = signals.spread, signals.extent
        gains = outline.slope * spread[:, None] / spread[outline.sources]
        gains *= (outline.sources >= 0) & (outline.sources != np.arange(len(spread))[:, None])
        band, margin = outline.typical_error * spread, np.maximum((high - low) / 2, spread)
        return cls(
            np.where(watched, band, np.inf),
            Features.limit / outline.typical_error,
            outline.sources,
            gains,
            np.stack([low - margin, high + margin]),
        )

    def sizes(self, trace: Trace, sensors: Sequence[int], rows: Any) -> np.ndarray:
        """How far these sensors are from expected in these rows, in bands."""
        cells = np.array(sensors, int)[:, None], rows
        with np.errstate(invalid="ignore", over="ignore"):
            sizes = np.abs(trace.values[cells] - trace.expected[cells]) / self.band[cells[0]]
        return np.where(np.isfinite(sizes), sizes, 0)

    def misled(self, row: Trace, sensor: int, others: Sequence[int]) -> bool:
        """Whether the errors of these other sensors are enough to account for this one's."""
        z, slots = self.errors(row)[:, 0], np.isin(self.sources[sensor], others)
        sources = self.sources[sensor, slots]
        caused = np.abs(self.gains[sensor, slots] * z[sources] * self.band[sources]).sum()
        return bool(2 * caused > max(abs(z[sensor]), 3) * self.band[sensor])

    def took_over(self, errors: np.ndarray, sensor: int, source: int) -> bool:
        """Whether the sensor's worst error is one that a faulty source lost in that very row."""
        own, other = np.abs(errors[[sensor, source]])
        usual = np.median(other)
        return bool(usual > 3 * max(other[own.argmax()], 2))

    def errors(self, trace: Trace) -> np.ndarray:
        """Actual minus expected, in bands; 0 where either is unknown."""
        with np.errstate(invalid="ignore", over="ignore"):
            z = (trace.values - trace.expected) / self.band[:, None]
        z[~np.isfinite(z)] = 0
        return z.clip(-self.reach[:, None], self.reach[:, None], out=z)

    def begin(self, scores_before: np.ndarray, errors_before: np.ndarray | None) -> np.ndarray:
        """Empty evidence. What stood out already before it is blamed less."""
        evidence = np.zeros((EVIDENCE, len(self.band)))
        evidence[[WORST, STRAY]] = -1
        if scores_before.shape[1]:
            scores = np.nan_to_num(scores_before[:, -BASELINE_ROWS:])
            evidence[BASELINE] = np.minimum(_median(scores), _median(scores[:, -LATEST_ROWS:]))
        if errors_before is not None and errors_before.shape[1]:
            evidence[SHIFT] = _median(errors_before[:, -LATEST_ROWS:])
        return evidence

    def add(
        self,
        evidence: np.ndarray,
        trace: Trace,
        foreign: Sequence[int] = (),
        telling: int | None = None,
    ) -> np.ndarray:
        """`evidence` with these rows, of which those after the `telling` ones add only a worst.

        The `foreign` sensors have another cause.
        """
        evidence, early = evidence.copy(), trace[:telling]
        z = self.errors(early) - evidence[SHIFT, :, None]
        excess = np.fmax(early.sensor_scores - DISCOUNT * evidence[BASELINE, :, None], 0)
        z[list(foreign)] = excess[list(foreign)] = 0
        squares = z * z
        frozen = early.frozen & (excess > evidence[BASELINE, :, None])  # and was not before
        # A reading that was screened out leaves only its own error.
        explained = np.maximum((self._signatures @ z) ** 2, squares)
        terms = (excess**2, z, squares, squares**2, explained, frozen)
        evidence[ROWS] += z.shape[1]
        evidence[BLAME : FROZEN + 1] += [term.sum(axis=1) for term in terms]
        self._note_worst(evidence, trace)
        return evidence

    def _note_worst(self, evidence: np.ndarray, trace: Trace) -> None:
        """Keep each sensor's largest departure, and any source that was far out in that row."""
        with np.errstate(invalid="ignore", over="ignore"):
            size = np.abs(trace.values - trace.expected) / self.band[:, None]
        size = np.where(np.isnan(trace.sensor_scores + size), -1, size)
        size[trace.frozen] = FROZEN_SIZE  # a frozen sensor is described by a row in which it was
        sensors, rows = np.arange(len(size)), size.argmax(axis=1)
        read = trace.values[self.sources, rows[:, None]]
        far = (read < self.plausible[0, self.sources]) | (read > self.plausible[1, self.sources])
        pull = np.where(far & (self.gains != 0), np.abs(self.gains * np.where(far, read, 0)), -1)
        at, slot = (sensors, rows), (sensors, pull.argmax(axis=1))
        stray = np.where(pull[slot] >= 0, self.sources[slot], -1)
        latest = np.stack([size[at], trace.values[at], trace.expected[at], stray, read[slot]])
        worse = size[at] > evidence[WORST]
        evidence[np.ix_([WORST, ACTUAL, EXPECTED, STRAY, STRAY_VALUE], worse)] = latest[:, worse]

    def blame(self, evidence: np.ndarray) -> np.ndarray:
        """How suspect each sensor is. One that accounts for the others' errors comes first."""
        blame, size = np.sqrt(evidence[[BLAME, SQUARES]] / np.maximum(evidence[ROWS], 1))
        blame *= (size * Features.limit / self.reach + 1e-3) ** SIZE_POWER
        culprit = int(evidence[EXPLAINED].argmax())
        if evidence[FROZEN].any():
            blame += (evidence[FROZEN] > 0) * blame.max()
        elif (
            self._explained(evidence, culprit) > ISOLATED
            and evidence[EXPLAINED, culprit] > 1.5 * evidence[EXPLAINED, blame.argmax()]
            and blame[culprit] > 0.2 * blame.max()
        ):
            blame[culprit] = 1.05 * blame.max()
        return blame

    def diagnose(self, evidence: np.ndarray) -> tuple[str, list[int]]:
        """The kind of incident, and its suspects in order."""
        blame = self.blame(evidence)
        order = np.argsort(-blame, kind="stable")[:MOST_SUSPECTS]
        top = int(order[0])
        suspects = [int(sensor) for sensor in order if blame[sensor] > 0.1 * blame[top]] or [top]
        rows, _, total, squares, fourths, _, frozen = evidence[: FROZEN + 1, top]
        explained = self._explained(evidence, top)
        if frozen:
            return "frozen", suspects
        if explained > 0.3 and squares**2 < fourths * min(rows - 2, max(3.5, 0.2 * rows)):
            return "spike", suspects
        if explained > ALONE and total**2 > 0.3 * rows * squares:
            return "offset", suspects
        return "process", suspects

    @staticmethod
    def _explained(evidence: np.ndarray, sensor: int) -> float:
        """The share of all errors beyond noise that a fault of this sensor alone accounts for."""
        rows = evidence[ROWS, 0]
        if evidence[EXPLAINED, sensor] < 4 * rows:
            return 0.0
        noise = rows + 4 * np.sqrt(2 * rows)
        return evidence[EXPLAINED, sensor] / (np.fmax(evidence[SQUARES] - noise, 0).sum() + rows)

    @cached_property
    def _signatures(self) -> sparse.csr_array:
        """Row j: the errors that a wrong reading of sensor j alone would cause, at length 1."""
        sensors = len(self.band)
        targets, slots = np.nonzero(self.gains)
        edges = self.gains[targets, slots], (self.sources[targets, slots], targets)
        misled = sparse.coo_array(edges, shape=(sensors, sensors))
        signatures = (sparse.eye_array(sensors) - misled) * (1 / self.band)
        length = np.sqrt((signatures**2).sum(axis=1))
        return sparse.csr_array(signatures * (np.isfinite(self.band) / (length + 1e-300))[:, None])


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=1)[:, values.shape[1] // 2]
