"""What a model keeps of its history to draw curves: a few means and counts for each edge.

Each source's range is cut into bins. No row, and no link between two edges' counts, is kept.
"""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdn.model.estimates import Estimates
from gdn.signals.conditioning import Signals
from gdn.signals.rows import Conditioned
from gdn.windows import thin

ROWS = 4000  # of the history, at most
MOST_BINS, FEWEST_BINS, BIN_ROWS = 24, 6, 40
FEWEST_ROWS = 3  # a bin with fewer is empty
# Where errors are cut for counting, in standard deviations: finely near zero, and out to 30.
LEVELS = 1.5 * np.sinh(np.linspace(-3.7, 3.7, 16))
OCTAVE, UNIT = 16, 160  # a standard deviation is kept as UNIT + OCTAVE × its log to base 2


@dataclass(frozen=True)
class Along:
    """One target along one source, in the bins that have rows. All is standardised."""

    middle: np.ndarray  # of the source's readings
    width: np.ndarray  # they reach about this far to each side
    expected: np.ndarray
    deviation: np.ndarray
    counts: np.ndarray  # [bins, LEVELS - 1], roughly


@dataclass(frozen=True)
class Curves:
    """An axis is a sensor, or last the hour of the day."""

    middle: np.ndarray  # [axes, bins]
    width: np.ndarray
    expected: np.ndarray  # [targets, slots, bins]; NaN in an empty bin
    deviation: np.ndarray
    counts: np.ndarray  # the square roots of [targets, slots, bins, LEVELS - 1], deflated

    @classmethod
    def of_history(
        cls,
        history: Conditioned,
        weekday: np.ndarray,
        signals: Signals,
        sources: np.ndarray,
        estimates: Estimates,
        faulty: np.ndarray,
    ) -> "Curves":
        """From the rows that were learned as normal, and the estimates that users see."""
        rows = thin(np.arange(len(weekday)), ROWS)
        block, expected = history[rows], estimates.mean[0][:, rows]
        unused = faulty[:, rows] if block.unknown is None else faulty[:, rows] | block.unknown
        readings = np.where(unused, np.nan, block.readings)
        places = np.vstack([readings, weekday[rows] % 1 * 24])
        for sensor in np.flatnonzero(signals.angles.turn).tolist():  # the whole turn, unfolded
            (factor, term), centre = block.undo[sensor], signals.centre[sensor]
            places[sensor] *= factor
            places[sensor] += ((factor - 1) * centre + term) / signals.spread[sensor]
        deviation = estimates.deviation[0][:, rows]
        return cls.fit(places, axes(sources, signals), expected, readings - expected, deviation)

    @classmethod
    def fit(
        cls,
        places: np.ndarray,
        slots: np.ndarray,
        expected: np.ndarray,
        errors: np.ndarray,
        deviation: np.ndarray,
    ) -> "Curves":
        """`places` is [axes, rows], and `slots` gives each target's axes, padded with -1.

        The others are [targets, rows]. A row does not count where its place or error is NaN.
        """
        size = int(np.clip(places.shape[1] // BIN_ROWS, FEWEST_BINS, MOST_BINS))
        bins = np.array([_bins(row, size) for row in places])
        middle = _means(bins, places, size)
        away = places - np.take_along_axis(middle, bins.clip(max=size - 1), axis=1)
        width = np.sqrt(3 * _means(bins, away**2, size))

        shape, levels = (*slots.shape, size), len(LEVELS) - 1
        means, logs = np.empty(shape, np.float16), np.empty(shape, np.uint8)
        counts = np.empty((*shape, levels), np.uint8)
        for target, own in enumerate(slots):
            at = np.where((own >= 0)[:, None] & np.isfinite(errors[target]), bins[own], size)
            means[target] = _means(at, expected[target], size).clip(-6e4, 6e4)
            log = np.nan_to_num(_means(at, np.log2(deviation[target]), size))
            logs[target] = np.rint(UNIT + OCTAVE * log).clip(0, 255)
            z = errors[target] / np.take_along_axis(2**log, at.clip(max=size - 1), axis=1)
            level = LEVELS.searchsorted(z) - 1
            cell = np.where((level >= 0) & (level < levels), at * levels + level, size * levels)
            found = _sums(cell, None, size * levels).reshape(-1, size, levels)
            counts[target] = np.rint(np.sqrt(found)) * np.isfinite(means[target])[..., None]
        deflated = np.frombuffer(zlib.compress(counts.tobytes()), np.uint8)
        return cls(middle.astype(np.float32), width.astype(np.float16), means, logs, deflated)

    def along(self, target: int, slot: int, axis: int) -> Along:
        kept = np.isfinite(self.expected[target, slot])
        parts = (
            self.middle[axis],
            self.width[axis],
            self.expected[target, slot],
            2 ** ((self.deviation[target, slot].astype(float) - UNIT) / OCTAVE),
            self._roots[target, slot].astype(float) ** 2,
        )
        return Along(*(part[kept].astype(float) for part in parts))

    @cached_property
    def _roots(self) -> np.ndarray:
        shape = *self.expected.shape, len(LEVELS) - 1
        data = zlib.decompressobj().decompress(self.counts.tobytes(), int(np.prod(shape)))
        return np.frombuffer(data, np.uint8).reshape(shape)


def axes(sources: np.ndarray, signals: Signals) -> np.ndarray:
    """The axis of each slot. A sensor's own slot reads the calendar, or has no curve."""
    itself = sources == np.arange(len(sources))[:, None]
    return np.where(itself, np.where(signals.calendar.used, len(sources), -1)[:, None], sources)


def _bins(places: np.ndarray, size: int) -> np.ndarray:
    """Each row's bin, or `size`. Bins are halfway between even widths and even shares."""
    known = places[np.isfinite(places)]
    if not len(known):
        return np.full(len(places), size)
    by_rank = np.quantile(known, np.linspace(0.001, 0.999, size + 1), method="nearest")
    edges = (by_rank + np.linspace(by_rank[0], by_rank[-1], size + 1)) / 2
    inside = (places >= edges[0]) & (places <= edges[-1])
    return np.where(inside, edges[1:-1].searchsorted(places), size)


def _sums(bins: np.ndarray, values: np.ndarray | None, size: int) -> np.ndarray:
    """[series, size] from [series, rows]. Rows in a bin from `size` on are left out."""
    flat = bins.clip(max=size) + (size + 1) * np.arange(len(bins))[:, None]
    weights = None if values is None else np.broadcast_to(values, bins.shape).ravel()
    return np.bincount(flat.ravel(), weights, (size + 1) * len(bins)).reshape(-1, size + 1)[:, :-1]


def _means(bins: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    counts = _sums(bins, None, size)
    return _sums(bins, values, size) / np.where(counts >= FEWEST_ROWS, counts, np.nan)
