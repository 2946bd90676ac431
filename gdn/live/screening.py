"""Which readings of a feed are news: not late, not repeated, and not from a broken clock."""

import time

import numpy as np

from gdn.tables.parsing.dates import DAY
from gdn.tables.time_axis import GAP_STEPS

NEVER = -(2**62)
LOOK_AHEAD = 3  # rows that must all go back for a leap in time to count as a mistake


def strays(times: np.ndarray, newest: int, step: int) -> np.ndarray:
    """True for mistaken times far ahead, which would make all that follows them late.

    Such a time leaps from the present to more than a day past the wall clock, or the rows after
    it go on from where the feed was before it.
    """
    stray = np.zeros(len(times), bool)
    future = time.time() * 1e6 + DAY
    if newest != NEVER and newest <= future:
        ahead = times > future
        before = np.maximum.accumulate(np.append(newest, times[:-1]))
        if ahead.any() and (times - before)[ahead.argmax()] > GAP_STEPS * step:
            stray = ahead
    previous = np.append(newest, times[:-1])
    for at in np.flatnonzero((times - previous > GAP_STEPS * step) & (previous != NEVER)):
        after = times[at + 1 : at + 1 + LOOK_AHEAD]
        if (
            len(after)
            and ((after > previous[at]) & (after < (previous[at] + times[at]) // 2)).all()
        ):
            stray[at] = True
    return stray


def fresh_cells(
    times: np.ndarray, named: np.ndarray, stamps: np.ndarray, slack: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `named` cells that are later than their sensor's last one, and the new `stamps`.

    Sensors on clocks of their own may lag the newest reading by `slack`.
    """
    if named.all() and times[0] > stamps.max() and (np.diff(times) > 0).all():
        return named, np.full_like(stamps, times[-1])
    latest = np.maximum.accumulate(np.vstack([stamps, np.where(named, times[:, None], NEVER)]))
    recent = times >= latest[:-1].max(axis=1) - slack
    return (latest[1:] > latest[:-1]) & recent[:, None], latest[-1]
