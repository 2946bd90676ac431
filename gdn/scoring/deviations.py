"""From errors to a score for each sensor. docs/method.md gives the equations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdn.scoring.windows import State, quantiles, remember, thin, with_history

VIEWS = ("peer", "forecast", "level")
PEER, FORECAST, LEVEL = range(len(VIEWS))
UNUSUAL_WEIGHTS = (0.2, 1.5, 0.4)  # of the term in which many small deviations add up
RECORD_WEIGHTS = (1.0, 1.0)  # of the term in which one large one counts; the level has none
SMOOTHING_ROWS, RELEASE_ROWS = 16, 4
DECAY = 0.85
RELEASE = 10  # the smoothed error never exceeds this many times its last RELEASE_ROWS
LARGEST = 40  # in scales: an error beyond this is no more telling
USUAL = 0.87  # the quantile of the smoothed squared error that counts as 1
RECORD_ROWS = 1000  # a record is the highest value that a stretch this long typically holds
FLOOR = 0.003  # no estimate is trusted to less than this share of the sensor's spread
WANDER_BLOCKS = 5
RECENT_ROWS = 128  # what `accept` takes as the new normal
STATISTIC_ROWS = 8000


@dataclass(frozen=True)
class Deviations:
    """The size of each sensor's errors in normal operation. Arrays are [views, sensors, 1]."""

    centre: np.ndarray
    scale: np.ndarray
    usual: np.ndarray
    record: np.ndarray
    used: np.ndarray

    @classmethod
    def fit(
        cls,
        errors: np.ndarray,
        variance: np.ndarray | None,
        restart: np.ndarray,
        *,
        grain: np.ndarray,
        switch: np.ndarray,
        used: np.ndarray,
        faulty: np.ndarray,
    ) -> "Deviations":
        """From held-out errors, [views, sensors, rows], and any variance known to be in them.

        The `faulty` rows set no records.
        """
        sample = thin(errors, STATISTIC_ROWS)
        centre = quantiles(sample, [0.5])[0]
        noise = quantiles(np.abs(sample - centre), [0.95])[0] / 1.96
        floor = np.where(grain > 0, FLOOR**2 + grain**2 / 12, 1).astype(np.float32)[:, None]
        scale = np.sqrt(noise**2 + floor)

        usual, record, wander = np.empty((3, *scale.shape), np.float32)
        stretches = max(4, len(restart) // RECORD_ROWS)
        starts = np.arange(stretches) * len(restart) // stretches
        for sensor in range(0, errors.shape[1], 8):  # a few at a time, to stay in the cache
            few = np.s_[:, sensor : sensor + 8]
            known = None if variance is None else variance[few]
            z = _standardise(errors[few] - centre[few], scale[few], known)
            energy = _smooth({}, z, restart)
            seen = np.where(np.isnan(sample[few]), np.nan, thin(energy, STATISTIC_ROWS))
            usual[few] = quantiles(seen, [USUAL])[0] + 0.4
            highest = np.sort(np.maximum.reduceat(energy * ~faulty, starts, axis=-1))
            record[few] = highest[..., (stretches - 1) // 2, None] + 0.3
            wander[few] = _wander(thin(z, STATISTIC_ROWS))
        # No forecast sees a switch coming, so its routine jump is its usual error.
        usual[FORECAST, switch] = np.maximum(usual, record)[FORECAST, switch]
        usual, record = usual * (1 + 1000 * wander**4), record * (1 + 100 * wander**4)
        return cls(centre, scale, usual, record, used[..., None])

    def step(
        self, state: State, errors: np.ndarray, variance: np.ndarray | None, restart: np.ndarray
    ) -> np.ndarray:
        """Sensor scores [sensors, rows]. `errors` has NaN where unknown, and is overwritten."""
        errors -= self.centre_in(state)
        z = _standardise(errors, state.get("error_scale", self.scale), variance)
        remember(state, "recent_errors", z, RECENT_ROWS)
        energy = _smooth(state, z, restart)
        slope, offset, weight = self._terms
        terms = np.empty((len(slope), *energy.shape[1:]), np.float32)
        np.multiply(energy, slope[: len(VIEWS)], out=terms[: len(VIEWS)])
        np.multiply(energy[:LEVEL], slope[len(VIEWS) :], out=terms[len(VIEWS) :])
        terms[: len(VIEWS)] += offset
        np.log(terms.clip(1, np.inf, out=terms), out=terms)
        terms *= weight
        return terms.sum(axis=0)

    def centre_in(self, state: State) -> np.ndarray:
        """The errors that count as none, which `accept` moves."""
        return state.get("error_centre", self.centre)

    def accept(self, state: State) -> None:
        """Take the recent errors of the sensors that stand out as their new normal."""
        recent = state.pop("recent_errors", None)
        if recent is None:
            return
        # All the recent rows describe the departure, unless it began among them.
        whole, whole_noise = _middle_and_noise(recent)
        latest, latest_noise = _middle_and_noise(recent[..., -RECENT_ROWS // 4 :])
        earliest, _ = _middle_and_noise(recent[..., : RECENT_ROWS // 4])
        new = np.abs(earliest) < np.abs(latest) / 3
        shift, noise = np.where(new, latest, whole), np.where(new, latest_noise, whole_noise)
        apart = shift**2 + noise**2 > self.usual
        scale = state.get("error_scale", self.scale)
        state["error_centre"] = self.centre_in(state) + apart * shift * scale
        state["error_scale"] = scale * np.where(apart, np.maximum(noise, 1), 1)
        state.pop("energy", None)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.float32, np.ndarray]:
        """Each term is weight × log max(1, slope × energy + offset), the records' with no offset."""
        slope = np.concatenate([0.25 / self.usual, 1 / self.record[:LEVEL]])
        weights = np.array([*UNUSUAL_WEIGHTS, *RECORD_WEIGHTS], np.float32)[:, None, None]
        return slope, np.float32(1 - 0.75 / 4), weights * np.r_[self.used, self.used[:LEVEL]]


def _standardise(errors: np.ndarray, scale: np.ndarray, variance: np.ndarray | None) -> np.ndarray:
    errors /= scale if variance is None else np.sqrt(variance + scale**2)
    unknown = np.isnan(errors)
    if unknown.any():
        errors[unknown] = 0
    return errors


def _smooth(state: State, z: np.ndarray, restart: np.ndarray) -> np.ndarray:
    """A decaying mean of z² that forgets all after SMOOTHING_ROWS, and lets go sooner on calm."""
    squares = z * z
    # The level is not capped, so that a wild reading outscores the neighbours that it misleads.
    squares[:LEVEL].clip(0, LARGEST**2, out=squares[:LEVEL])
    sums, positions = with_history(state, "energy", squares, restart, SMOOTHING_ROWS - 1, neutral=0)
    span = 1
    while span < SMOOTHING_ROWS:
        older = sums[..., :-span] * np.float32(DECAY**span)
        sums, span = np.add(older, sums[..., span:], out=older), span * 2
        if span == RELEASE_ROWS:
            ceiling = sums[..., SMOOTHING_ROWS - span :] * (RELEASE / _total_weight(span))
    sums *= 1 / _total_weight(span)
    return np.minimum(sums, ceiling, out=sums)[..., positions]


def _total_weight(rows: int) -> float:
    return (1 - DECAY**rows) / (1 - DECAY)


def _middle_and_noise(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = quantiles(z, [0.5])[0]
    return middle, quantiles(np.abs(z - middle), [0.9])[0] / 1.64


def _wander(z: np.ndarray) -> np.ndarray:
    """The share of the error that lies between long stretches of the history.

    Near 1, the history holds too few independent looks at this error to say how far it can go.
    """
    blocks = np.array_split(z.clip(-4, 4), WANDER_BLOCKS, axis=-1)
    between = np.var([block.mean(axis=-1) for block in blocks], axis=0)
    return (between / (np.minimum(z * z, 16).mean(axis=-1) + 1e-6))[..., None]
