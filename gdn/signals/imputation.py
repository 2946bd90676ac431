"""Stand-ins for readings that are missing or wrong, so that they mislead no neighbour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gdn.windows import quantiles, run_lengths

HELPERS = 8
CONTRADICTED = 2.0  # times the 98th percentile of a regression's error
TWINS = 0.85  # with a squared partial correlation above this, either of two may be the wrong one


@dataclass
class Held:
    """Each sensor's last known reading, and how many rows ago that was."""

    reading: np.ndarray | None = None
    age: np.ndarray | None = None


@dataclass(frozen=True)
class Imputer:
    """A regression of each sensor on a few others in the same row. All is standardised."""

    sources: np.ndarray  # [sensors, helpers]
    weights: np.ndarray  # [sensors, helpers]
    variance: np.ndarray  # of the regression's error
    step_variance: np.ndarray  # of the change from one row to the next
    scale: np.ndarray  # the error that a right reading rarely passes
    limit: np.ndarray  # in scales: beyond it the sensor is at fault, and not one of its helpers
    rival: np.ndarray  # an error under this share of a helper's waits for the next round
    reach: float = 10.0  # readings further out neither fit nor steer a regression
    hold_rows: int = 64  # the last reading is never carried further than this
    rounds: int = 8  # of looking for wrong readings

    @classmethod
    def fit(
        cls,
        readings: np.ndarray,
        changes: np.ndarray,
        floor: np.ndarray,
        doubted: np.ndarray,
        muted: np.ndarray,
    ) -> "Imputer":
        """From readings and their changes, [sensors, rows] with NaN for gaps.

        No error is trusted to less than `floor`, only `doubted` sensors are ever replaced, and
        `muted` ones are no helpers.
        """
        moved = ~np.isnan(changes)
        squares = np.nan_to_num(changes).clip(-cls.reach, cls.reach) ** 2
        steps = np.where(moved.any(axis=1), squares.sum(axis=1) / (moved.sum(1) + 1), np.inf)
        known = np.abs(readings) <= cls.reach
        series = np.where(known, readings, 0)
        # The second fit has stand-ins for the gaps and wrong readings that bent the first.
        for present in (np.maximum(known.mean(axis=1), 0.01), np.ones(len(series))):
            sources, weights = _regressions(series, present, muted)
            matrix = _matrix(sources, weights)
            guess = matrix @ series
            error = np.where(known, series - guess, np.nan)
            variance = np.nan_to_num(error**2).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
            scale = np.hypot(quantiles(np.abs(error), [0.98])[0, :, 0], floor)
            twin = (matrix * matrix.T).max(axis=1).toarray().clip(0, TWINS)
            limit = np.where(doubted & (twin < TWINS), CONTRADICTED / np.sqrt(1 - twin), np.inf)
            rival = np.clip(np.sqrt(twin) + 0.3, 0.8, 1)
            imputer = cls(sources, weights, variance, steps, scale, limit, rival)
            series = imputer.screen(np.where(known, readings, guess), None)[0]
        return imputer

    def fill(
        self, held: Held, readings: np.ndarray, unknown: np.ndarray | None, restart: np.ndarray
    ) -> np.ndarray | None:
        """Fill the `unknown` cells of `readings` in place, and return the variance of each fill.

        A fill is the last reading or the regression, whichever is surer.
        """
        last, age = held.reading, held.age
        if unknown is None:
            held.reading, held.age = readings[:, -1].copy(), np.zeros(len(readings), int)
            return None
        if last is None or age is None:
            last, age = np.zeros_like(readings[:, 0]), np.full(len(readings), self.hold_rows)

        gappy = np.flatnonzero(unknown.any(axis=1))
        ages = run_lengths(unknown[gappy], age[gappy])
        position = np.arange(readings.shape[1])
        known_at = np.maximum(position - ages, -1)
        carried = np.take_along_axis(np.c_[last[gappy], readings[gappy]], known_at + 1, axis=1)
        window_start = np.maximum.accumulate(np.where(restart, position, -1))
        stale = (ages > self.hold_rows) | (known_at < window_start)
        hold_variance = np.where(
            stale, np.inf, self.step_variance[gappy, None] * (ages + 1e-9) ** 2
        )

        readings[unknown] = 0
        guess = self._guess(readings)[gappy]
        unsure = (self._sizes @ unknown.astype(np.float32))[gappy]
        guess_variance = self.variance[gappy, None] + unsure**2

        chosen = np.where(hold_variance < guess_variance, carried, guess)
        readings[gappy] = np.where(unknown[gappy], chosen, readings[gappy])
        variance = np.zeros_like(readings)
        variance[gappy] = np.minimum(hold_variance, guess_variance) * unknown[gappy]
        held.reading, held.age = readings[:, -1].copy(), np.zeros(len(readings), int)
        held.reading[gappy] = carried[:, -1]
        held.age[gappy] = np.where(stale[:, -1], self.hold_rows, ages[:, -1])
        return variance

    def screen(
        self, readings: np.ndarray, variance: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`readings` with stand-ins for those that the others contradict, and their `variance`.

        A wrong reading also upsets the regressions that it helps, though less than its own. So
        each round replaces only the worst of a neighbourhood, and then looks again.
        """
        scale, limit = (part.astype(np.float32)[:, None] for part in (self.scale, self.limit))
        if variance is not None:
            scale = np.sqrt(scale**2 + 5 * (variance + self._squares @ variance))
        guess = self._guess(readings)
        rows = np.flatnonzero((np.abs(readings - guess) > scale * limit).any(axis=0))
        if not len(rows):
            return readings, variance
        given, guess = readings.take(rows, axis=1), guess.take(rows, axis=1)
        scale = scale if variance is None else scale.take(rows, axis=1)
        wrong = np.zeros(given.shape, bool)
        for _ in range(self.rounds):
            size = np.abs(given - guess) / scale
            over = size > limit
            wrong &= over
            size *= ~wrong
            sensor, row = np.nonzero(over & ~wrong)
            rivals = size[self.sources[sensor], row[:, None]].max(axis=1)
            wrong[sensor, row] = size[sensor, row] >= self.rival[sensor] * rivals
            mended = np.where(wrong, guess, given)
            guess = self._guess(mended)
        trusted = readings.copy()
        trusted[:, rows] = mended
        widened = np.zeros_like(readings) if variance is None else variance.copy()
        widened[:, rows] += wrong * self.variance[:, None]
        return trusted, widened

    def _guess(self, readings: np.ndarray) -> np.ndarray:
        return self._weights @ readings.clip(-self.reach, self.reach)

    @cached_property
    def _weights(self) -> sparse.csr_array:
        return _matrix(self.sources, self.weights)

    @cached_property
    def _sizes(self) -> sparse.csr_array:
        return abs(self._weights)

    @cached_property
    def _squares(self) -> sparse.csr_array:
        return self._weights**2


def _regressions(
    series: np.ndarray, present: np.ndarray, muted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sensor's helpers and their weights. A sensor that is not all `present` has zeros."""
    sensors, rows = series.shape
    moments = (series @ series.T).astype(float) / rows + 0.002 * np.eye(sensors)
    precision = np.linalg.inv(moments)
    strength = np.abs(precision) / np.sqrt(np.diag(precision))
    strength[:, muted] = -0.5
    np.fill_diagonal(strength, -1)
    sources = np.argsort(-strength, axis=1, kind="stable")[:, : min(HELPERS, sensors - 1)]
    cross = np.take_along_axis(moments, sources, axis=1) / present[:, None] * ~muted[sources]
    among = moments[sources[:, :, None], sources[:, None, :]]
    apart = muted[sources][:, :, None] | muted[sources][:, None, :]
    among = np.where(apart, np.eye(sources.shape[1]), among)
    return sources, np.linalg.solve(among, cross[..., None])[..., 0]


def _matrix(sources: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    starts = np.arange(len(sources) + 1) * sources.shape[1]
    entries = weights.astype(np.float32).ravel(), sources.ravel().copy(), starts
    return sparse.csr_array(entries, shape=(len(sources),) * 2)
