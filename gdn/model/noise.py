"""How large each view's error usually is, and how that depends on the operating point."""

from dataclasses import dataclass, replace

import numpy as np

from gdn.model.estimates import Estimates
from gdn.windows import Tail, quantiles, thin

DEGREE = 4
STATISTIC_ROWS = 4000


@dataclass(frozen=True)
class Noise:
    """σ² = (scale × shape)² + floor² + what the inputs add. Arrays are [views, sensors, 1].

    For the peer and forecast views, log shape is a polynomial in the estimate. For the peer view
    it also grows with the estimate's last change, since a plant in motion is known less well.
    """

    centre: np.ndarray  # the median error
    scale: np.ndarray
    floor: np.ndarray  # [sensors, 1]
    low: np.ndarray  # [2, sensors, 1]: the polynomial is flat outside `low` to `high`
    high: np.ndarray
    curve: np.ndarray  # [DEGREE + 1, 2, sensors, 1], highest power first
    motion: np.ndarray  # [sensors, 1]: the power of 1 + |change| / `change_scale`
    change_scale: np.ndarray

    @classmethod
    def fit(
        cls, errors: np.ndarray, mean: np.ndarray, change: np.ndarray, floor: np.ndarray
    ) -> "Noise":
        """From held-out estimates, their errors (NaN where unknown) and the peer view's changes."""
        errors, mean, change = (thin(part, STATISTIC_ROWS) for part in (errors, mean[:2], change))
        centre = quantiles(errors, [0.5])[0]
        size = np.abs(errors - centre)
        rough = np.hypot(quantiles(size, [0.8])[0] / 1.28, floor)
        low, high = quantiles(mean, [0.005, 0.995])
        blank = np.zeros((DEGREE + 1, *low.shape), np.float32)
        noise = cls(centre, rough, floor, low, high, blank, blank[0, 0], rough[0])

        place, moved = noise._place(mean), noise._moved(change)
        terms = [*(place**power for power in range(DEGREE, 0, -1)), np.stack([moved, 0 * moved])]
        design = np.stack(terms, axis=-2)
        usual = design.mean(axis=-1, keepdims=True)
        design -= usual
        # In logs, so that a fault in the history counts for little.
        target = np.log(np.hypot(np.nan_to_num(size[:2]), np.maximum(0.3 * rough[:2], floor)))
        ridge = (0.003 * design.shape[-1] + 5) * np.eye(len(terms), dtype=np.float32)
        weights = np.linalg.solve(design @ design.mT + ridge, design @ target[..., None])
        constant = -(weights * usual).sum(axis=-2)
        curve = np.concatenate([np.moveaxis(weights[:, :, :-1], 2, 0), constant[None]])
        noise = replace(noise, curve=curve, motion=weights[0, :, -1])
        size[:2] /= noise.shape(mean, change)
        return replace(noise, scale=quantiles(size, [0.8])[0] / 1.28)

    def rescaled(self, errors: np.ndarray, mean: np.ndarray, change: np.ndarray) -> "Noise":
        """With the scale that 95% of these errors imply, which must hold no faults."""
        errors, mean, change = (
            thin(part, 2 * STATISTIC_ROWS) for part in (errors, mean[:2], change)
        )
        size = np.abs(errors - self.centre)
        size[:2] /= self.shape(mean, change)
        return replace(self, scale=quantiles(size, [0.95])[0] / 1.96)

    def around(self, mean: np.ndarray, change: np.ndarray, added: np.ndarray | None) -> Estimates:
        """The estimates that `mean` stands for, given the variance that its inputs have `added`."""
        variance = np.empty_like(mean)
        np.multiply(self.shape(mean[:2], change), self.scale[:2], out=variance[:2])
        variance[2] = self.scale[2]
        variance *= variance
        variance += self.floor**2
        if added is not None:
            variance += added
        return Estimates(mean + self.centre, np.sqrt(variance, out=variance))

    def shape(self, mean: np.ndarray, change: np.ndarray) -> np.ndarray:
        place = self._place(mean)
        shape = place * self.curve[0]
        for coefficient in self.curve[1:-1]:
            shape += coefficient
            shape *= place
        shape += self.curve[-1]
        shape[0] += self.motion * self._moved(change)
        return np.exp(shape, out=shape)

    def _place(self, mean: np.ndarray) -> np.ndarray:
        """Where each estimate lies in its range, from -1 to 1."""
        place = mean - (self.low + self.high) / 2
        place *= 2 / (self.high - self.low + 1e-6)
        return place.clip(-1, 1, out=place)

    def _moved(self, change: np.ndarray) -> np.ndarray:
        moved = np.abs(change) / self.change_scale
        moved += 1
        return np.log(moved, out=moved)


def changes(last: Tail, estimates: np.ndarray, restart: np.ndarray) -> np.ndarray:
    """How far each estimate moved since the row before, up to five spreads."""
    series, positions = last.before(estimates, restart, 1)
    return (series[:, 1:] - series[:, :-1])[:, positions].clip(-5, 5)
