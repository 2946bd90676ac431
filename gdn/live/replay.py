"""Scoring a store's readings again."""

from collections.abc import Iterator
from itertools import pairwise

from gdn.detector import Detector
from gdn.live.store import PIECE_ROWS, Store
from gdn.result import Result


def replay(store: Store, detector: Detector | None = None) -> Iterator[Result]:
    """The results for all stored rows, in pieces.

    By default each row is scored by the model that scored it then, with drifts accepted at the
    same rows, which gives the stored scores unless older rows have been deleted. A `detector`
    scores all rows instead, and gets only the acceptances from when it was in use itself.
    """
    labels, models = store.labels(), store.models().drop_duplicates("first_row", keep="last")
    if labels.empty:
        return
    first, end = labels.index.start, labels.index.stop
    accepted = set(store.feedback()["row"].dropna().tolist())
    breaks = {*range(first, end, PIECE_ROWS), end, *models["first_row"], *accepted}
    stream, current, before = None, None, None
    still_open: set[int] = set()
    for start, stop in pairwise(sorted(row for row in breaks if first <= row <= end)):
        used = models[models["first_row"] <= start].iloc[-1]
        model = detector or store.detector(int(used["version"]))
        is_own = used["fingerprint"] == model.fingerprint_
        if stream is None or (is_own and used["fingerprint"] != before):
            stream, still_open = model.stream(), set()
        elif model is not current:  # the same model with other alarm settings
            stream = model.stream(stream.state())
        current, before = model, used["fingerprint"]
        if is_own and start in accepted and still_open:
            stream.accept(min(still_open))
        result = stream.update(store.readings(labels[start], labels[stop - 1], model.sensors_))
        touched = result.incidents[result.incidents["kind"] != "missing"]
        still_open = (still_open - set(touched["id"])) | set(touched["id"][touched["open"]])
        yield result
