"""From errors to a score for each sensor. docs/method.md gives the equations."""

from dataclasses import dataclass

import numpy as np

from gdn.scoring.screening import lasting
from gdn.scoring.shifts import forget_shift, lasting_shift
from gdn.scoring.smoothing import smooth
from gdn.windows import State, quantiles, remember, thin

VIEWS = ("peer", "forecast", "level")
PEER, FORECAST, LEVEL = range(len(VIEWS))
UNUSUAL_WEIGHTS = (0.4, 1.5, 1.0)  # of the term in which many small deviations add up
RECORD_WEIGHTS = (1.0, 0.4)  # of the term in which one large one counts; the level has none
LARGEST = 30  # in scales: an error beyond this is no more telling
USUAL = 0.83  # the quantile of the smoothed squared error that counts as 1
RECORD_ROWS = 1000  # a record is the highest value that a stretch this long typically holds
LEAST_BALANCE = 0.4  # of the second term against the first
RECORD_FAULT = 1.0  # a second term that stays this high in the history is a fault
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
    unusual_weight: np.ndarray
    record_weight: np.ndarray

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
    ) -> tuple["Deviations", np.ndarray, np.ndarray]:
        """From held-out errors, [views, sensors, rows], and any variance known to be in them.

        Also returns each row's score and top sensor. The `faulty` rows set no records.
        """
        sample = thin(errors, STATISTIC_ROWS)
        centre = quantiles(sample, [0.5])[0]
        noise = quantiles(np.abs(sample - centre), [0.95])[0] / 1.96
        floor = np.where(grain > 0, FLOOR**2 + grain**2 / 12, 1).astype(np.float32)[:, None]
        scale = np.sqrt(noise**2 + floor)
        weights = [
            (np.array(each)[:, None] * used[: len(each)])[..., None].astype(np.float32)
            for each in (UNUSUAL_WEIGHTS, RECORD_WEIGHTS)
        ]

        usual, record = np.empty((2, *scale.shape), np.float32)
        totals, highest = np.zeros((2, len(restart))), np.zeros(len(restart), np.float32)
        top = np.zeros(len(restart), int)
        for sensor in range(errors.shape[1]):  # one at a time, to stay in the cache
            one = np.s_[:, sensor]
            known = None if variance is None else variance[one]
            z = _standardise(errors[one] - centre[one], scale[one], known)
            energy = smooth({}, "energy", _squares(z), restart)
            usual[one], record[one] = _norms(
                z, energy, np.isnan(sample[one]), faulty, switch[sensor]
            )
            terms = _terms(energy, usual[one], record[one], weights[0][one], weights[1][one])
            totals += terms
            top[(both := terms[0] + terms[1]) > highest] = sensor
            np.maximum(highest, both, out=highest)

        # Where records are rare, one must be able to outweigh the noise of all the other sensors.
        unusual, records = totals[:, ~(faulty | lasting(totals[1] > RECORD_FAULT))]
        noise = np.quantile(unusual, 0.99) - np.median(unusual)
        balance = max(LEAST_BALANCE, float(noise / (records.max() + 0.3)))
        fitted = cls(centre, scale, usual, record, weights[0], weights[1] * balance)
        return fitted, totals[0] + balance * totals[1], top

    def step(
        self, state: State, errors: np.ndarray, variance: np.ndarray | None, restart: np.ndarray
    ) -> np.ndarray:
        """Sensor scores [sensors, rows]. `errors` has NaN where unknown, and is overwritten."""
        errors -= self.centre_in(state)
        z = _standardise(errors, state.get("error_scale", self.scale), variance)
        remember(state, "recent_errors", z, RECENT_ROWS)
        shift = lasting_shift(state, z)
        if shift is None and "shift_energy" not in state:
            return self._scores(state, "energy", z, restart)
        # Scored apart, a shift keeps the score up and a new fault still adds to it in full.
        shift = np.zeros_like(z) if shift is None else shift
        scores = self._scores(state, "energy", z - shift, restart)
        scores += self._scores(state, "shift_energy", shift, restart)
        if not state["shift_energy"].any():
            del state["shift_energy"]
        return scores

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
        forget_shift(state)

    def _scores(self, state: State, key: str, z: np.ndarray, restart: np.ndarray) -> np.ndarray:
        energy = smooth(state, key, _squares(z), restart)
        unusual, record = _terms(
            energy, self.usual, self.record, self.unusual_weight, self.record_weight
        )
        return np.add(unusual, record, out=unusual)


def _terms(
    energy: np.ndarray,
    usual: np.ndarray,
    record: np.ndarray,
    unusual_weight: np.ndarray,
    record_weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """log(1 + (energy / usual - 3/4)₊ / 4) and (log(energy / record))₊, summed over the views."""
    unusual = energy * (0.25 / usual)
    unusual += 1 - 0.75 / 4
    records = energy[:LEVEL] * (1 / record[:LEVEL])
    for term, weight in ((unusual, unusual_weight), (records, record_weight)):
        np.log(term.clip(1, np.inf, out=term), out=term)
        term *= weight
    return unusual.sum(axis=0), records.sum(axis=0)


def _norms(
    z: np.ndarray, energy: np.ndarray, unknown: np.ndarray, faulty: np.ndarray, switch: bool
) -> tuple[np.ndarray, np.ndarray]:
    """One sensor's usual and record energy in each view."""
    usual = quantiles(np.where(unknown, np.nan, thin(energy, STATISTIC_ROWS)), [USUAL])[0] + 0.4
    stretches = max(4, len(faulty) // RECORD_ROWS)
    starts = np.arange(stretches) * len(faulty) // stretches
    highest = np.sort(np.maximum.reduceat(energy * ~faulty, starts, axis=-1))
    record = highest[:, (stretches - 1) // 2, None] + 0.3
    if switch:  # no forecast sees a switch coming, so its routine jump is its usual error
        usual[FORECAST] = np.maximum(usual, record)[FORECAST]
    wander = _wander(thin(z, STATISTIC_ROWS)) ** 4
    return usual * (1 + 1000 * wander), record * (1 + 100 * wander)


def _standardise(errors: np.ndarray, scale: np.ndarray, variance: np.ndarray | None) -> np.ndarray:
    errors /= scale if variance is None else np.sqrt(variance + scale**2)
    unknown = np.isnan(errors)
    if unknown.any():
        errors[unknown] = 0
    return errors


def _squares(z: np.ndarray) -> np.ndarray:
    squares = z * z
    # The level is not capped, so that a wild reading outscores the neighbours that it misleads.
    squares[:LEVEL].clip(0, LARGEST**2, out=squares[:LEVEL])
    return squares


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
