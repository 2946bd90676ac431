"""Finding the unlabelled faults in a history, so that they are not learned as normal."""

import numpy as np

from gdn.windows import runs

FAULT = 5  # standard deviations, for most rows of a stretch
STRETCH_ROWS = 13
BEFORE_ROWS, AFTER_ROWS = 8, 32  # that lead up to a fault, and that still feel it
HABIT = 2  # a sensor that leaves its range this often, such as a rain gauge, does so by nature
MOST = 0.3  # a larger share of the history is how the sensor behaves


def find_faults(peer: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Each sensor's own faulty rows, from its standardised errors in two views, [sensors, rows]."""
    faulty = np.zeros(peer.shape, bool)
    for mask, *errors in zip(faulty, peer, level, strict=True):
        contradicted, outside = (_mostly(np.abs(error) > FAULT) for error in errors)
        if len(runs(outside)) < HABIT:
            spans = runs(contradicted | outside).tolist()
        else:
            spans = [(a, b) for a, b in runs(contradicted).tolist() if not outside[a:b].any()]
        for start, end in spans:
            mask[max(0, start - BEFORE_ROWS) : end + AFTER_ROWS] = True
        mask &= mask.mean() <= MOST
    return faulty


def _mostly(flags: np.ndarray) -> np.ndarray:
    """True where most of the STRETCH_ROWS around a row are."""
    half = STRETCH_ROWS // 2
    counts = np.pad(flags, (half + 1, half)).cumsum()
    return counts[STRETCH_ROWS:] - counts[:-STRETCH_ROWS] > half
