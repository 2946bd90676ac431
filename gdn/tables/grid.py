"""Putting readings on one grid of times, using only the past."""

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.tables.time_axis import JITTER, describe_duration, infer_step, microseconds


def to_step(frame: pd.DataFrame, step: pd.Timedelta | None) -> pd.DataFrame:
    """`frame` at the given step: as it is, or each sensor's last reading up to each grid time."""
    found = infer_step(frame.index)
    if step is None or found is None or abs(found / step - 1) <= JITTER:
        return frame
    if found > step:
        raise InputError(
            f"the data has a row every {describe_duration(found)}, "
            f"but one every {describe_duration(step)} is needed"
        )
    size = step // pd.Timedelta(1, "us")
    ends = pd.DatetimeIndex(
        (-(-microseconds(frame.index) // size) * size).astype(np.dtype("M8[us]"))
    )
    if frame.index.tz is not None:
        ends = ends.tz_localize("UTC").tz_convert(frame.index.tz)
    return frame.groupby(ends.rename(frame.index.name)).last()
