"""The trends in a monitor's store."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gdn.explain.trends import trends
from gdn.explain.trends_course import Course

if TYPE_CHECKING:
    from gdn.live.store.reader import Store


def store_trends(store: "Store") -> pd.DataFrame:
    """As `Result.trends`, for all stored rows, which are read a piece at a time."""
    detector = store.detector()
    model, course = detector._chosen, Course()
    for piece in store.pieces():
        status = store.scores(*piece)["status"]
        values, expected, frozen = (
            read(*piece).iloc[: len(status)]
            for read in (store.readings, store.expected, store.frozen)
        )
        course = course.extended(
            model,
            status.index,
            (status == "off").to_numpy(),
            model.columns.select(values)[0],
            expected.to_numpy(np.float64).T,
            frozen.to_numpy(bool).T,
        )
    return trends(model, course, model.columns.mask(detector.mute, "mute"))
