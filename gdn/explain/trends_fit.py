"""Whether one sensor's error has a lasting departure, and the line that it is on now.

Every way to draw the errors as one or two steps and ramps is weighed against noise alone, for noise
of several memories. The answer is a sample from all of them by their weights, so that it holds the
doubt about the onset and the noise too. Errors are in the sensor's typical errors.
"""

from dataclasses import dataclass

import numpy as np

LASTING_ROWS = 48
LEAST = 1.0  # a smaller departure is none
BEYOND_NOISE = 3.0
ODDS = 1000  # against noise alone
# Kinds of noise: the share of its variance that has a memory, and that memory in rows.
NOISES = [(0.0, 1), *((share, 4**power) for share in (0.2, 0.9) for power in range(1, 6))]
TRUST = 30  # the blocks' worth of belief that the noise is as large as in the history
ONSETS, DRAWS = 40, 1000


@dataclass(frozen=True)
class Errors:
    """The blocks in which a sensor has readings."""

    means: np.ndarray
    counts: np.ndarray  # of readings
    starts: np.ndarray  # in rows
    sizes: np.ndarray
    first_times: np.ndarray
    times: np.ndarray  # the mean of each block

    def __getitem__(self, blocks: np.ndarray) -> "Errors":
        return Errors(*(part[blocks] for part in vars(self).values()))

    def latest(self, series: np.ndarray) -> float:
        """The median of a figure over the blocks that hold the last LASTING_ROWS readings."""
        blocks = np.searchsorted(self.counts[::-1].cumsum(), LASTING_ROWS) + 1
        return float(np.median(series[-blocks:]))


@dataclass(frozen=True)
class Line:
    """Draws of the departure at the last block's time, and of its change in a unit of time."""

    levels: np.ndarray
    slopes: np.ndarray
    since: float


def fit_line(errors: Errors) -> Line | None:
    """None if there is no lasting departure."""
    latest = errors.latest(errors.means)
    if abs(latest) < LEAST or len(errors.means) < 6:
        return None
    side, means = np.sign(latest), _without_spikes(errors.means)
    left = _last_left(side * means, errors.counts)
    # What came and went says nothing of this departure.
    kept = (np.arange(len(means)) >= left) | (np.abs(means) < BEYOND_NOISE)
    errors, means, left = errors[kept], means[kept], int(kept[:left].sum())
    behind = errors.counts[::-1].cumsum()[::-1]
    if behind[left] < LASTING_ROWS:
        return None
    onsets = np.flatnonzero((behind >= LASTING_ROWS / 2) & (behind <= 4 * behind[left]))
    onsets = onsets[onsets >= np.flatnonzero(~kept).max(initial=-1) + 1 - np.count_nonzero(~kept)]
    if len(onsets) > ONSETS:
        even = behind[onsets[0]] * np.linspace(1, 0, ONSETS, endpoint=False)
        near = np.searchsorted(-behind, -even).clip(max=onsets[-1])
        onsets = np.unique([*near, *onsets[::-8], left])

    began, span = errors.first_times[onsets], errors.times[-1] - errors.first_times[onsets[0]]
    if span <= 0:
        return None
    steps = np.arange(len(means))[:, None] >= onsets
    shapes = np.hstack([steps, steps * (errors.times[:, None] - began) / span])
    drawn = _draw(errors, means, shapes)
    if drawn is None:
        return None
    chosen, amounts = drawn
    levels = (amounts * shapes[-1, chosen]).sum(axis=0)
    slopes = (amounts * (chosen >= len(onsets))).sum(axis=0) / span
    onset = np.sort(onsets[chosen % len(onsets)].min(axis=0))[DRAWS // 2]

    # Two shapes cannot draw every course. Where the readings are plainly elsewhere, they count.
    missed = np.median(means[-3:] - (amounts * shapes[-3:, chosen]).sum(axis=1).mean(axis=-1))
    levels += missed * (abs(missed) > BEYOND_NOISE)
    plain = left + np.flatnonzero(side * means[left:onset] > BEYOND_NOISE)
    since = errors.first_times[plain[0] if len(plain) > 2 else onset]
    return Line(levels, slopes, float(since)) if side * np.median(levels) >= LEAST else None


def _last_left(means: np.ndarray, counts: np.ndarray) -> int:
    """The block from which the means have been high, with no long return to zero."""
    gathered = (counts * (means.clip(-2, 2) - LEAST / 2))[::-1].cumsum()
    most = np.maximum.accumulate(gathered)
    lasts = np.logical_and.accumulate(most - gathered <= LASTING_ROWS + most / 10)
    return len(means) - 1 - int(np.where(lasts, gathered, -np.inf).argmax())


def _without_spikes(means: np.ndarray) -> np.ndarray:
    around = np.lib.stride_tricks.sliding_window_view(np.pad(means, 3, "reflect"), 7)
    middle = np.median(around, axis=1)
    reach = 4 + 4 * np.median(np.abs(around - middle[:, None]), axis=1)
    return np.where(np.abs(means - middle) > reach, middle, means)


def _draw(
    errors: Errors, means: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Pairs of `shapes` and their amounts, each as [2, DRAWS]; None if noise will do."""
    lower = np.linalg.cholesky([_covariance(errors, *noise) for noise in NOISES])
    white = np.linalg.solve(lower, np.c_[shapes, means][None])
    products = white.mT @ white
    a, b = np.triu_indices(shapes.shape[1])  # a shape paired with itself stands alone
    pair, total = a != b, products[:, -1, -1:]

    # Least squares for each noise and pair: the first shape, then what the second adds to it.
    first, lean = products[:, a, a], products[:, a, b] / products[:, a, a]
    second = np.maximum(products[:, b, b] - lean**2 * first, 1e-9 * products[:, b, b])
    alone = products[:, a, -1] / first
    added = pair * (products[:, b, -1] - lean * products[:, a, -1]) / second
    rest = np.maximum(total - alone**2 * first - added**2 * second, 0) + TRUST

    freedom = len(means) + TRUST
    width = np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    cost = np.log(shapes.shape[1] * np.sqrt(freedom))  # of each shape
    weights = -width - freedom / 2 * np.log(rest) - cost * (1 + pair)
    noise_alone = -width - freedom / 2 * np.log(total + TRUST)
    top = weights.max()
    weights = np.exp(weights - top)
    if top + np.log(weights.sum()) - np.logaddexp.reduce(noise_alone[:, 0]) < np.log(ODDS):
        return None

    random = np.random.default_rng(0)
    places = np.searchsorted(weights.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS * weights.sum())
    at = np.unravel_index(places, weights.shape)
    noise = random.normal(size=(2, DRAWS)) * np.sqrt(rest[at] / random.chisquare(freedom, DRAWS))
    later = added[at] + pair[at[1]] * noise[1] / np.sqrt(second[at])
    earlier = alone[at] + noise[0] / np.sqrt(first[at]) - lean[at] * later
    return np.stack([a[at[1]], b[at[1]]]), np.stack([earlier, later])


def _covariance(errors: Errors, share: float, memory: float) -> np.ndarray:
    """Of the block means of noise with variance 1, whose `share` fades over `memory` rows."""
    starts, lengths = errors.starts / memory, errors.sizes / memory
    reach = -np.expm1(-lengths) / lengths
    gaps = starts - (starts + lengths)[:, None]
    lasting = np.outer(reach, reach) * np.exp(-np.maximum(gaps, gaps.T).clip(0, 50))
    np.fill_diagonal(lasting, 2 * (1 - reach) / lengths)
    return share * lasting + np.diag((1 - share) / errors.counts)
