"""Stand-ins for missing readings, so that one dead sensor does not blind its neighbours."""

from dataclasses import dataclass

import numpy as np

from gdn.windows import State, run_lengths

HELPERS = 6
TAME = 10  # spreads; readings further out neither fit nor steer a regression
HOLD_ROWS = 64  # the last reading is never carried further than this


@dataclass(frozen=True)
class Filler:
    """Fills a gap with the last reading or a regression on other sensors, whichever is surer."""

    sources: np.ndarray  # [sensors, helpers]
    weights: np.ndarray  # [sensors, helpers]
    variance: np.ndarray  # of the regression's error
    step_variance: np.ndarray  # of the change from one row to the next

    @classmethod
    def fit(cls, readings: np.ndarray, changes: np.ndarray) -> "Filler":
        """From standardised readings and their changes, [sensors, rows] with NaN for gaps."""
        sensors = len(readings)
        known = np.abs(readings) <= TAME
        zeroed = np.where(known, readings, 0)
        moments = (zeroed @ zeroed.T).astype(float) / readings.shape[1] + 0.002 * np.eye(sensors)
        # Filling with zeros weakens a sensor's own moments by the share of it that is missing.
        present = np.maximum(known.mean(axis=1), 0.01)
        precision = np.linalg.inv(moments)
        strength = np.abs(precision) / np.sqrt(np.diag(precision))
        np.fill_diagonal(strength, -1)
        sources = np.argsort(-strength, axis=1, kind="stable")[:, : min(HELPERS, sensors - 1)]
        cross = np.take_along_axis(moments, sources, axis=1) / present[:, None]
        among = moments[sources[:, :, None], sources[:, None, :]]
        weights = np.linalg.solve(among, cross[..., None])[..., 0]
        error = zeroed - _regression(sources, weights, zeroed)
        variance = (error**2 * known).mean(axis=1) / present
        moved = ~np.isnan(changes)
        step_variance = (np.nan_to_num(changes).clip(-TAME, TAME) ** 2).sum(axis=1) / (
            moved.sum(1) + 1
        )
        return cls(sources, weights, variance, np.where(moved.any(axis=1), step_variance, np.inf))

    def guess(self, readings: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        """These sensors' readings, going by the others."""
        return _regression(self.sources[sensors], self.weights[sensors], readings.clip(-TAME, TAME))

    def fill(
        self, state: State, readings: np.ndarray, unknown: np.ndarray | None, restart: np.ndarray
    ) -> np.ndarray | None:
        """Fill the `unknown` cells of `readings` in place, and return the variance of each fill."""
        last, age = state.get("held"), state.get("held_age")
        if unknown is None:
            state["held"], state["held_age"] = readings[:, -1].copy(), np.zeros(len(readings), int)
            return None
        if last is None or age is None:
            last, age = np.zeros_like(readings[:, 0]), np.full(len(readings), HOLD_ROWS)

        gappy = np.flatnonzero(unknown.any(axis=1))
        ages = run_lengths(unknown[gappy], age[gappy])
        position = np.arange(readings.shape[1])
        known_at = np.maximum(position - ages, -1)
        held = np.take_along_axis(np.c_[last[gappy], readings[gappy]], known_at + 1, axis=1)
        window_start = np.maximum.accumulate(np.where(restart, position, -1))
        stale = (ages > HOLD_ROWS) | (known_at < window_start)
        hold_variance = np.where(
            stale, np.inf, self.step_variance[gappy, None] * (ages + 1e-9) ** 2
        )

        readings[unknown] = 0
        guess = self.guess(readings, gappy)
        doubt = _regression(self.sources[gappy], np.abs(self.weights[gappy]), unknown)
        guess_variance = self.variance[gappy, None] + doubt**2

        chosen = np.where(hold_variance < guess_variance, held, guess)
        readings[gappy] = np.where(unknown[gappy], chosen, readings[gappy])
        variance = np.zeros_like(readings)
        variance[gappy] = np.minimum(hold_variance, guess_variance) * unknown[gappy]
        state["held"], state["held_age"] = readings[:, -1].copy(), np.zeros(len(readings), int)
        state["held"][gappy] = held[:, -1]
        state["held_age"][gappy] = np.where(stale[:, -1], HOLD_ROWS, ages[:, -1])
        return variance


def _regression(sources: np.ndarray, weights: np.ndarray, series: np.ndarray) -> np.ndarray:
    total = np.zeros((len(sources), series.shape[1]), np.float32)
    for helpers, weight in zip(sources.T, weights.T.astype(np.float32), strict=True):
        total += weight[:, None] * series[helpers]
    return total
