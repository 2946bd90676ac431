"""From errors to a score for each sensor. docs/method.md gives the equations."""

from dataclasses import dataclass, replace

import numpy as np

from gdn.scoring.windows import State, quantiles, remember, thin, with_history

VIEWS = ("peer", "forecast", "level")
VIEW_WEIGHTS = (1.0, 1.5, 0.4)
SMOOTHING_ROWS, RELEASE_ROWS = 16, 4
DECAY = 0.85
RELEASE = 10  # the smoothed error never exceeds this many times its last RELEASE_ROWS
USUAL = 0.93  # the quantile of the smoothed squared error that counts as 1
FLOOR = 0.003  # no estimate is trusted to less than this share of the sensor's spread
WANDER_BLOCKS = 5
RECENT_ROWS = 128  # what `accept` takes as the new normal
STATISTIC_ROWS = 8000


@dataclass(frozen=True)
class Deviations:
    """The usual size of each sensor's errors. Arrays are [views, sensors, 1]."""

    centre: np.ndarray
    scale: np.ndarray
    usual: np.ndarray
    weight: np.ndarray

    @classmethod
    def fit(
        cls,
        errors: np.ndarray,
        variance: np.ndarray | None,
        restart: np.ndarray,
        grain: np.ndarray,
        weight: np.ndarray,
    ) -> "Deviations":
        """From held-out errors, [views, sensors, rows], and any variance known to be in them."""
        sample = thin(errors, STATISTIC_ROWS)
        centre = quantiles(sample, [0.5])[0]
        noise = quantiles(np.abs(sample - centre), [0.95])[0] / 1.96
        floor = np.where(grain > 0, FLOOR**2 + grain**2 / 12, 1).astype(np.float32)[:, None]
        scale = np.sqrt(noise**2 + floor)
        draft = cls(centre, scale, np.ones_like(scale), weight.astype(np.float32)[..., None])

        usual = np.empty_like(scale)
        for view in range(len(VIEWS)):  # one at a time, to bound memory
            one = slice(view, view + 1)
            known = None if variance is None else variance[one]
            z = _standardise(errors[one] - centre[one], scale[one], known)
            energy = thin(_smooth({}, z, restart), STATISTIC_ROWS)
            energy[np.isnan(sample[one])] = np.nan
            typical = quantiles(energy, [USUAL])[0] + 0.15
            usual[one] = typical * (1 + 100 * _wander(thin(z, STATISTIC_ROWS)) ** 4)
        return replace(draft, usual=usual)

    def step(
        self, state: State, errors: np.ndarray, variance: np.ndarray | None, restart: np.ndarray
    ) -> np.ndarray:
        """Sensor scores [sensors, rows]. `errors` has NaN where unknown, and is overwritten."""
        errors -= self.centre_in(state)
        z = _standardise(errors, state.get("error_scale", self.scale), variance)
        remember(state, "recent_errors", z, RECENT_ROWS)
        energy = _smooth(state, z, restart)
        # log(1 + max(energy / usual - 1/2, 0) / 4), in place
        energy *= 0.25 / self.usual
        energy += 0.875
        np.log(energy.clip(1, np.inf, out=energy), out=energy)
        energy *= self.weight
        return energy.sum(axis=0)

    def centre_in(self, state: State) -> np.ndarray:
        """The errors that count as none, which `accept` moves."""
        return state.get("error_centre", self.centre)

    def accept(self, state: State) -> None:
        """Take the recent errors of the sensors that stand out as their new normal."""
        z = state.pop("recent_errors", None)
        if z is None:
            return
        # A lasting shift shows in the latest rows, however lately it began.
        shift = np.median(z[..., -RECENT_ROWS // 4 :], axis=-1, keepdims=True)
        whole = np.median(z, axis=-1, keepdims=True)
        noise = quantiles(np.abs(z - whole), [0.9])[0] / 1.64
        settled = np.abs(shift - whole) <= 3 * quantiles(np.abs(z - whole), [0.5])[0] + 1
        settled &= np.abs(
            np.median(z[..., : RECENT_ROWS // 4], axis=-1, keepdims=True) - whole
        ) <= (3 * quantiles(np.abs(z - whole), [0.5])[0] + 1)
        latest = quantiles(np.abs(z[..., -RECENT_ROWS // 4 :] - shift), [0.9])[0] / 1.64
        shift, noise = np.where(settled, whole, shift), np.where(settled, noise, latest)
        apart = shift**2 + noise**2 > 1.5 * self.usual
        scale = state.get("error_scale", self.scale)
        state["error_centre"] = self.centre_in(state) + apart * shift * scale
        state["error_scale"] = scale * np.where(apart, np.maximum(noise, 1), 1)
        state.pop("energy", None)


def _standardise(errors: np.ndarray, scale: np.ndarray, variance: np.ndarray | None) -> np.ndarray:
    errors /= scale if variance is None else np.sqrt(variance + scale**2)
    unknown = np.isnan(errors)
    if unknown.any():
        errors[unknown] = 0
    return errors


def _smooth(state: State, z: np.ndarray, restart: np.ndarray) -> np.ndarray:
    """A decaying mean of z² that forgets all after SMOOTHING_ROWS, and lets go sooner on calm."""
    sums, positions = with_history(state, "energy", z * z, restart, SMOOTHING_ROWS - 1, neutral=0)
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


def _wander(z: np.ndarray) -> np.ndarray:
    """The share of the error that lies between long stretches of the history.

    Near 1, the history holds too few independent looks at this error to say how far it can go.
    """
    blocks = np.array_split(z.clip(-4, 4), WANDER_BLOCKS, axis=-1)
    between = np.var([block.mean(axis=-1) for block in blocks], axis=0)
    return (between / (np.minimum(z * z, 16).mean(axis=-1) + 1e-6))[..., None]
