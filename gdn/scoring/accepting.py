"""Departures that a person has accepted as the new normal."""

from dataclasses import dataclass, field

import numpy as np

from gdn.model.estimates import Estimates
from gdn.model.features import LEVEL, PEER
from gdn.signals.rows import Conditioned
from gdn.windows import Tail, quantiles

RECENT_ROWS = 128  # what `accept` can measure
APART = np.array([2, 2, 9])  # in each view, the mean square that stands out
ALIKE_ROWS = 8  # errors this close together count as one
LAPSE, MOST_A_ROW = 64, 2  # the log likelihood ratio for the old normal that ends an acceptance
SHIFT, SLOPE, DOUBT, WIDENING = range(4)


@dataclass
class Accepted:
    """An entry for each accepted sensor of each incident. A sensor's last entry is in force.

    It moves each view by a line in the sensor's peer estimate, and widens its range.
    """

    incident: np.ndarray | None = None  # [entries]
    sensor: np.ndarray | None = None
    lines: np.ndarray | None = None  # [4, views, entries]
    pivot: np.ndarray | None = None  # [entries]: the estimate at which the shift was measured
    relapse: np.ndarray | None = None  # [entries]: the evidence that the old normal is back
    misses: Tail = field(default_factory=Tail)  # the latest errors, as if nothing were accepted
    estimates: Tail = field(default_factory=Tail)
    deviations: Tail = field(default_factory=Tail)

    def step(self, estimates: Estimates, block: Conditioned) -> np.ndarray:
        """Adjust `estimates` in place, and give the standardised errors."""
        z, (mean, deviation) = estimates.errors(block), vars(estimates).values()
        latest = slice(-RECENT_ROWS, None)
        misses = block.readings[:, latest] - mean[..., latest]
        if block.unknown is not None:
            misses[:, block.unknown[:, latest]] = np.nan
        self.misses.keep(misses, RECENT_ROWS)
        self.estimates.keep(mean[PEER], RECENT_ROWS)
        self.deviations.keep(deviation, RECENT_ROWS // 8)
        if self.sensor is None or self.lines is None or self.pivot is None or self.relapse is None:
            return z

        at = np.array(list({sensor: n for n, sensor in enumerate(self.sensor.tolist())}.values()))
        sensors, (shift, slope, doubt, widening) = self.sensor[at], self.lines[:, :, at, None]
        away, old, usual = (
            mean[PEER, sensors] - self.pivot[at, None],
            z[:, sensors],
            deviation[:, sensors],
        )
        move, wider = shift + slope * away, np.hypot(usual * widening, doubt * away)
        known = True if block.unknown is None else ~block.unknown[sensors]
        new = (old * usual - move) / wider * known
        ratio = ((new**2 - old**2) / 2 + np.log(wider / usual)).clip(-MOST_A_ROW, MOST_A_ROW)
        ratio = ratio.sum(axis=0, dtype=float) + 2 * ratio.min(axis=0).clip(max=0)  # all must agree
        total = self.relapse[at, None] + (ratio.clip(-MOST_A_ROW, MOST_A_ROW) * known).cumsum(1)
        total -= np.minimum.accumulate(total, axis=1).clip(max=0)
        holds = np.logical_and.accumulate(total < LAPSE - 1e-6, axis=1)
        # Of the two errors, the smaller: a repair is not a new fault.
        z[:, sensors] = np.where(holds & (np.abs(new) < np.abs(old)), new, old)
        mean[:, sensors] += move * holds
        deviation[:, sensors] = np.where(holds, wider, usual)
        self.relapse = self.relapse.copy()
        self.relapse[at] = total[:, -1]
        self.remove(np.isin(self.sensor, sensors[~holds[:, -1]]))
        return z

    def departs(self, sensor: int, rows: int) -> bool:
        """Whether a sensor stands out in its last `rows`."""
        misses, _, usual = self._recent(sensor, rows)
        return bool(misses.size and _apart(*_middle_and_noise(misses / usual)).any())

    def add(self, incident: int, sensor: int, rows: int, zero: float) -> None:
        """Take a sensor's last `rows` as its normal. `zero` is its reading of 0, standardised."""
        misses, estimate, usual = self._recent(sensor, rows)
        pivot, shift = estimate.mean(), quantiles(misses, [0.5])[0]
        away, centred = estimate - pivot, misses - shift
        # A few rows cannot tell an offset from a gain, so the slope starts between the two.
        gain = (shift / (pivot - zero or np.inf)).clip(-1, 1)
        prior = 1 / ((gain / 2) ** 2 + 0.05**2)
        weight = 1 / (ALIKE_ROWS * usual**2)
        slope = gain / 2
        for _ in range(2):
            noise = np.maximum(_middle_and_noise((centred - slope * away) / usual)[1], 1)
            precision = prior + weight / noise**2 * (away @ away)
            slope = (prior * gain / 2 + weight / noise**2 * (centred @ away)[:, None]) / precision
        lines = np.hstack([shift, slope, 2 / np.sqrt(precision), noise]).T
        if len(misses) > LEVEL:  # the level wanders, so its shift is better known from the peers
            lines[:, LEVEL] = lines[:, PEER]
            rest = (misses - shift[PEER] - slope[PEER] * away) / usual
            middle, spread = (part[LEVEL, 0] for part in _middle_and_noise(rest))
            lines[WIDENING, LEVEL] = max(spread, 1)
            if middle**2 > APART[LEVEL] / 2:
                lines[SHIFT, LEVEL] += middle * usual[LEVEL, 0]
        self.append(incident, sensor, lines, pivot)

    def append(self, incident: int, sensor: int, lines: np.ndarray, pivot: float) -> None:
        entry = {"incident": incident, "sensor": sensor, "lines": lines, "pivot": pivot}
        for name, value in (entry | {"relapse": 0.0}).items():
            known, value = getattr(self, name), np.asarray(value)[..., None]
            setattr(self, name, value if known is None else np.concatenate([known, value], -1))

    def remove(self, entries: np.ndarray) -> None:
        for name in ("incident", "sensor", "lines", "pivot", "relapse") if entries.any() else ():
            setattr(self, name, None if entries.all() else getattr(self, name)[..., ~entries])

    def _recent(self, sensor: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A sensor's known misses [views, rows], its estimates, and its deviations [views, 1]."""
        misses, estimates, deviations = self.misses.rows, self.estimates.rows, self.deviations.rows
        if misses is None or estimates is None or deviations is None:
            return np.empty((1, 0)), np.empty(0), np.ones((1, 1))
        misses, estimate = misses[:, sensor, -rows:].astype(float), estimates[sensor, -rows:]
        known = ~np.isnan(misses[PEER])
        return misses[:, known], estimate[known], quantiles(deviations[:, sensor], [0.5])[0]


def _apart(middle: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return (middle**2 + noise**2)[:, 0] > APART[: len(middle)]


def _middle_and_noise(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = quantiles(z, [0.5])[0]
    return middle, quantiles(np.abs(z - middle), [0.9])[0] / 1.64
