"""Departures that the user has said are too small to matter."""

import numpy as np

from gdn.model.estimates import Outline
from gdn.model.features import LEVEL, PEER
from gdn.signals.rows import Conditioned

NOTABLE = 2  # standard deviations; a smaller error misleads no neighbour


def tolerate(
    z: np.ndarray,
    deviation: np.ndarray,
    tolerance: np.ndarray,
    outline: Outline,
    block: Conditioned,
) -> None:
    """Leave in `z` only what lies beyond each sensor's standardised `tolerance`.

    A tolerated error that its neighbours have read is taken off theirs too.
    """
    error = np.abs(z[PEER]) * deviation[PEER]
    felt = (error < 1.5 * tolerance[:, None]) & (np.abs(z[PEER]) > NOTABLE)
    slack = np.broadcast_to(tolerance[:, None], z.shape).astype(np.float32)
    if felt.any():
        error *= felt & (block.trusted == block.readings)
        others = (outline.sources >= 0) & (outline.sources != np.arange(len(error))[:, None])
        for slot, gains in enumerate(np.abs(outline.slope * others).T):
            slack[:LEVEL] += gains[:, None] * error[outline.sources[:, slot]]
    slack /= deviation
    z -= z.clip(-slack, slack)
