"""One sensor's departure from its expected value through time, as its trend was fitted to it."""

import numpy as np
import pandas as pd

from gdn.explain.trends_course import ROW_NUMBERS, ZONED_TIMES, Course
from gdn.fitted import Model
from gdn.tables.time_axis import from_microseconds


def departures(model: Model, course: Course, sensor: int) -> pd.DataFrame:
    """The mean `departure` in the sensor's units, and the `readings`, of each block of rows.

    A block is labelled by its mean time. One without readings has the departure NaN.
    """
    counts, sums = np.empty((2, 0)) if course.sums is None else course.sums[:2, sensor]
    means = sums / np.where(counts > 0, counts, np.nan) * model.signals.spread[sensor]
    index = _labels(model, course, course.time_sums / course.sizes)
    return pd.DataFrame({"departure": means, "readings": counts}, index, dtype=float)


def span(model: Model, course: Course) -> pd.Index:
    """The first and the last row that a course has looked at; neither if there is none."""
    return _labels(model, course, np.r_[course.first_times[:1], [course.now] * bool(course.rows)])


def last_seen(model: Model, course: Course) -> pd.Index:
    """About when each sensor last had a usable reading; the first row if it never had."""
    counts = course.sums[0] if course.sums is not None else np.empty((0, 1))
    return _labels(model, course, course.first_times[(counts > 0).cumsum(axis=1).argmax(axis=1)])


def _labels(model: Model, course: Course, times: np.ndarray) -> pd.Index:
    whole = times.round().astype(np.int64)
    if course.axis == ROW_NUMBERS:
        return pd.Index(whole)
    zone = (model.timeline.zone or "UTC") if course.axis == ZONED_TIMES else None
    return from_microseconds(whole, zone)
