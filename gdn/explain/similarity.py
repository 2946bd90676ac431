"""How alike two incidents are: by which sensors read high, low or frozen, and in what shares.

A fault looks different as it spreads, so an incident has a pattern for each of `AGES`, and one
that has just begun is compared with how another began.
"""

import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from gdn.explain.causes import Causes, Trace

AGES = (1, 4, 16, 64, 256)  # rows
ALIKE = 0.7  # the least similarity of two incidents of one kind
FROZEN_BANDS = 10.0  # what a frozen reading counts as, however close to expected

Pattern = dict[str, float]  # such as {"high flow": 0.8, "low level": 0.2}; the shares sum to 1


def patterns(causes: Causes, trace: Trace, suspects: Mapping[int, Hashable]) -> list[Pattern]:
    """For each age that an incident's rows reach into. `suspects` are its sensors, by place."""
    places = list(suspects)
    errors, frozen = causes.errors(trace)[places], trace.frozen[places]
    scores = np.nan_to_num(trace.sensor_scores[places]).clip(0).astype(float)
    sizes = {
        "high": errors.clip(0) * ~frozen,
        "low": (-errors).clip(0) * ~frozen,
        "frozen": np.maximum(np.abs(errors), FROZEN_BANDS) * frozen,
    }
    marks = [f"{way} {name}" for way in sizes for name in suspects.values()]
    weights = np.vstack([size * scores for size in sizes.values()])
    ages = AGES[: np.searchsorted(AGES, errors.shape[1]) + 1]
    return [_shares(marks, weights[:, :age].sum(axis=1)) for age in ages]


def absence(sensors: Iterable[Hashable]) -> list[Pattern]:
    """The patterns of sensors that stopped reporting; with none, of the whole feed."""
    marks = [f"missing {name}" for name in sensors] or ["missing"]
    return [_shares(marks, np.ones(len(marks)))]


def similarity(new: list[Pattern], earlier: list[Pattern]) -> float:
    """From 0 to 1: the Bhattacharyya coefficient, at the age of the `new` incident."""
    if not new or not earlier:
        return 0.0
    own, other = new[-1], earlier[: len(new)][-1]
    return min(sum(math.sqrt(share * other.get(mark, 0)) for mark, share in own.items()), 1.0)


def _shares(marks: list[str], weights: np.ndarray) -> Pattern:
    shares = (weights / (weights.sum() or 1)).round(4).tolist()
    return {mark: share for mark, share in zip(marks, shares, strict=True) if share > 0}
