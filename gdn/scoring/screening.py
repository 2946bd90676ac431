"""Finding the unlabelled faults in a history, so that they are not learned as normal."""

import numpy as np

from gdn.scoring.smoothing import SMOOTHING_ROWS
from gdn.windows import quantiles, runs, thin

SUSPECT = 2  # times as far from the median score as its 90th percentile is
ROUTINE = 10  # a sensor with this many excursions in the history has a habit, not faults
HELD_ROWS = 3  # a shorter excursion may be noise with heavy tails
STRETCH_ROWS = 100
# A plant is quiet if a typical stretch's worst error is under QUIET scales, and under EVEN times
# that of a calm stretch.
QUIET, EVEN = 2.1, 1.5
CLEAR = 1.7  # a fault is this many times the typical stretch's worst error


def suspects(score: np.ndarray) -> np.ndarray:
    """The rows that score too high to fit weights on."""
    middle, upper = np.quantile(score, [0.5, 0.9])
    return score > middle + SUSPECT * (upper - middle) + 1


def lasting(suspect: np.ndarray) -> np.ndarray:
    """The suspect stretches that are too long for a routine jump, with their edges."""
    spans = runs(suspect)
    return _with_edges(spans[np.diff(spans)[:, 0] > SMOOTHING_ROWS], len(suspect))


def clear_faults(errors: np.ndarray, lively: np.ndarray) -> np.ndarray:
    """Even brief excursions of the errors [sensors, rows], if the plant is otherwise quiet.

    Where excursions of all sizes are common, as on servers, none stands out as a fault. Nor
    does one of a sensor that is not `lively`, such as a count of errors that is mostly 0.
    """
    rows = errors.shape[1]
    size = np.nan_to_num(np.abs(errors - quantiles(thin(errors, 4000), [0.5])[0]))
    size /= quantiles(thin(size, 4000), [0.9])[0] / 1.64 + 0.003
    held = np.minimum.reduce(
        [size[:, lag : rows - HELD_ROWS + 1 + lag] for lag in range(HELD_ROWS)]
    )
    worst = held.max(axis=0)
    stretches = np.maximum.reduceat(worst, np.arange(0, len(worst), STRETCH_ROWS))
    calm, typical = np.quantile(stretches, [0.1, 0.5])
    spans = runs(worst > CLEAR * max(typical, 1.5))
    if typical > min(EVEN * calm, QUIET) or len(stretches) < 10 or not len(spans):
        return np.zeros(rows, bool)
    culprits = np.array([held[:, start:end].max(axis=1).argmax() for start, end in spans])
    return _with_edges(spans[(np.bincount(culprits)[culprits] < ROUTINE) & lively[culprits]], rows)


def _with_edges(spans: np.ndarray, rows: int) -> np.ndarray:
    """A mask of these spans and the rows that still feel them; empty if that is most rows."""
    mask = np.zeros(rows, bool)
    for start, end in spans:
        mask[max(0, start - SMOOTHING_ROWS) : end + SMOOTHING_ROWS] = True
    return mask if mask.mean() < 0.5 else np.zeros_like(mask)
