"""Grading the sensors of a table."""

import numpy as np


def is_counter(values: np.ndarray) -> bool:
    """Whether a sensor is a running total: it keeps rising, and falls only by a reset."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values)]
    change = np.diff(values)
    rises, falls = np.count_nonzero(change > 0), np.flatnonzero(change < 0)
    if rises < 20 or values.min() < 0 or len(falls) > rises / 20:
        return False
    # A reset lands near zero. A tank that fills slowly and drains fast does not.
    return bool(np.all(values[falls + 1] <= 0.1 * values[falls]))
