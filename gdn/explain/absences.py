"""Incidents of sensors that have stopped reporting, and of a feed that is wholly blank."""

import numpy as np

from gdn.explain.incidents import Incident, TrackerState
from gdn.explain.severity import HIGH, MEDIUM
from gdn.scoring.alarms import ALARM, DRIFT, NO_DATA, OFF
from gdn.windows import runs


def track_absences(
    state: TrackerState,
    live: list[Incident],
    first_row: int,
    status: np.ndarray,
    sensor_scores: np.ndarray,
    missing_after: np.ndarray,
) -> list[Incident]:
    """Update the `live` incidents, and give the new: one for all that go from the same row on.

    A blank row counts against the feed, and against no sensor.
    """
    absent, feed = np.isnan(sensor_scores), len(sensor_scores)
    blank = status == NO_DATA
    if state.absent_rows is None and not absent.any() and not blank.any():
        return []
    length, since = state.absent_rows, state.absent_since
    if length is None or since is None:
        length = since = np.zeros(feed + 1, int)
    length, since = length.copy(), since.copy()
    owners = {sensor: incident for incident in live for sensor in incident.waiting}
    scored, running = np.flatnonzero(status <= DRIFT), np.flatnonzero(status != OFF)
    fresh: dict[int, Incident] = {}
    for sensor in np.flatnonzero(
        np.append(absent.any(axis=1), blank.any()) | (length > 0)
    ).tolist():
        rows, gone = (running, blank) if sensor == feed else (scored, absent[sensor])
        if not len(rows):
            continue
        patience, carried, length[sensor] = missing_after[sensor], length[sensor], 0
        if sensor in owners:
            owners[sensor].waiting = [other for other in owners[sensor].waiting if other != sensor]
        spans = runs(gone[rows])
        lengths = spans[:, 1] - spans[:, 0] + (spans[:, 0] == 0) * carried
        keep = (lengths >= patience) | (spans[:, 1] == len(rows))
        for (start, end), count in zip(spans[keep].tolist(), lengths[keep], strict=True):
            continued = start == 0 and carried > 0
            began = int(since[sensor]) if continued else first_row + int(rows[start])
            if end == len(rows):
                length[sensor], since[sensor] = count, began
            if count < patience:
                continue
            owner = owners.get(sensor) if continued else None
            if owner is None:
                row = first_row + int(rows[max(0, end - 1 - count + patience)])
                new = Incident(row, began, row, row, ALARM, ALARM)
                owner = fresh.setdefault(row, new)
                owner.missing.append(sensor)
                owner.start = min(owner.start, began)
                owner.first_severity = HIGH if sensor == feed else MEDIUM
            owner.end = max(owner.end, first_row + int(rows[end - 1]))
            if end == len(rows):
                owner.waiting = sorted([*owner.waiting, sensor])
    for incident in [*live, *fresh.values()]:
        incident.open = bool(incident.waiting)
    state.absent_rows, state.absent_since = (length, since) if length.any() else (None, None)
    return list(fresh.values())
