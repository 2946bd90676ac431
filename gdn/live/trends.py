"""The trends in a store, without reading the rows that its monitor has summed."""

import numpy as np
import pandas as pd

from gdn.explain.trends import trends
from gdn.explain.trends_course import ROW_NUMBERS, ZONED_TIMES, Course
from gdn.live.store.reader import Store
from gdn.live.store.schema import read_fact, transaction
from gdn.storage.states import read_state


def store_trends(store: Store) -> pd.DataFrame:
    detector = store.detector()
    model = detector._chosen
    return trends(model, store_course(store), model.columns.mask(detector.mute, "mute"))


def store_course(store: Store) -> Course:
    """That of the monitor's saved stream, with the few rows since. It begins with the model."""
    with transaction(store.path) as db:
        saved = read_fact(db, "stream_state")
        versions = db.execute("SELECT id, fingerprint FROM models ORDER BY id").fetchall()
    model = store.detector(versions[-1][0]).model_
    course = Course() if saved is None else read_state(saved, model)[2]
    start: int | pd.Timestamp | None = None
    if np.isfinite(course.now):
        start, zone = int(course.now) + 1, "UTC" if course.axis == ZONED_TIMES else None
        start = start if course.axis == ROW_NUMBERS else pd.Timestamp(start, unit="us", tz=zone)
    elif len({fingerprint for _, fingerprint in versions}) > 1:  # the rows are an earlier model's
        return course
    for piece in store.pieces(start):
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
    return course
