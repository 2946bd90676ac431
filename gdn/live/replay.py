"""Scoring a store's readings again."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.live.store.reader import PIECE_ROWS, Store
from gdn.result import Result


def replay(store: Store, detector: Detector | None = None) -> Iterator[Result]:
    """The results for all stored rows, in pieces.

    By default each row is scored by the model that scored it then, with incidents accepted and
    undone at the same rows, which gives the stored scores unless older rows have been deleted. A
    `detector` scores all rows instead, and gets only the acceptances from when it was in use.
    """
    labels, models = store.labels(), store.models().drop_duplicates("first_row", keep="last")
    if labels.empty:
        return
    first, end = labels.index.start, labels.index.stop
    requests, stored = store.feedback().dropna(subset="row"), store.incidents().set_index("id")
    breaks = {*range(first, end, PIECE_ROWS), end, *models["first_row"], *requests["row"]}
    stream, current, before = None, None, None
    still_open: dict[int, Any] = {}
    accepted: dict[int, int] = {}  # the stream's id by the store's
    for start, stop in pairwise(sorted(row for row in breaks if first <= row <= end)):
        used = models[models["first_row"] <= start].iloc[-1]
        model = detector or store.detector(int(used["version"]))
        is_own = used["fingerprint"] == model.fingerprint_
        if stream is None or (is_own and used["fingerprint"] != before):
            stream, still_open, accepted = model.stream(), {}, {}
        elif model is not current:  # the same model with other alarm settings
            stream = model.stream(stream.state())
        current, before = model, used["fingerprint"]
        for request in requests[(requests["row"] == start) & is_own].itertuples():
            with suppress(InputError):  # with other rows or settings, the stream may refuse
                if request.action == "undo_accept":
                    if request.incident in accepted:
                        stream.undo_accept(accepted.pop(request.incident))
                elif number := _counterpart(stored.loc[request.incident], still_open):
                    stream.accept(number)
                    accepted[request.incident] = still_open.pop(number).id
        readings = store.readings(labels[start], labels[stop - 1], model.sensors_)
        result = stream.update(readings, check_rate=False)
        still_open.update({incident.id: incident for incident in result.incidents.itertuples()})
        still_open = {n: i for n, i in still_open.items() if i.open and i.kind != "missing"}
        yield result


def _counterpart(stored: pd.Series, still_open: dict[int, Any]) -> int | None:
    """The open incident that a stored one stands for. Their ids need not agree."""
    sensors = stored["sensors"]
    likeness = {
        number: (found.sensors[0] == sensors[0], found.start == stored["start"], len(shared))
        for number, found in still_open.items()
        if (shared := set(found.sensors) & set(sensors))
    }
    return max(likeness, key=likeness.__getitem__, default=None)
