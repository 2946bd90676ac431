"""Departures that a person has accepted as the new normal."""

from dataclasses import dataclass, field

import numpy as np

from gdn.model.estimates import Estimates
from gdn.windows import Tail, quantiles

RECENT_ROWS = 128  # what `accept` takes as the new normal
APART = np.array([2, 2, 9])[:, None, None]  # in each view, the mean square that stands out


@dataclass
class Accepted:
    """How far each estimate is moved and widened, as [views, sensors, 1], once anything is."""

    shift: np.ndarray | None = None
    widening: np.ndarray | None = None
    errors: Tail = field(default_factory=Tail)  # the latest, standardised
    deviations: Tail = field(default_factory=Tail)

    def adjust(self, estimates: Estimates) -> Estimates:
        if self.shift is None or self.widening is None:
            return estimates
        return Estimates(estimates.mean + self.shift, estimates.deviation * self.widening)

    def note(self, z: np.ndarray, estimates: Estimates) -> None:
        self.errors.keep(z, RECENT_ROWS)
        self.deviations.keep(estimates.deviation, RECENT_ROWS // 8)

    def accept(self) -> None:
        """Take the recent errors of the sensors that stand out as their new normal."""
        recent, deviations = self.errors.rows, self.deviations.rows
        if recent is None or deviations is None:
            return
        # All the recent rows describe the departure, unless it began among them.
        whole, whole_noise = _middle_and_noise(recent)
        latest, latest_noise = _middle_and_noise(recent[..., -RECENT_ROWS // 4 :])
        earliest, _ = _middle_and_noise(recent[..., : RECENT_ROWS // 4])
        new = np.abs(earliest) < np.abs(latest) / 3
        shift, noise = np.where(new, latest, whole), np.where(new, latest_noise, whole_noise)
        apart = shift**2 + noise**2 > APART[: len(recent)]
        shift = apart * shift * quantiles(deviations, [0.5])[0]
        widening = np.where(apart, np.maximum(noise, 1), np.float32(1))
        self.shift = shift if self.shift is None else self.shift + shift
        self.widening = widening if self.widening is None else self.widening * widening
        self.errors = Tail()


def _middle_and_noise(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = quantiles(z, [0.5])[0]
    return middle, quantiles(np.abs(z - middle), [0.9])[0] / 1.64
