"""What a sensor read against what was expected, as an incident's sentence would put it."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gdn.app.visit import Visit
from gdn.explain.sentences import _amount
from gdn.signals.columns import UNSEEN_STATE

SEARCHED_ROWS = 500


def in_words(visit: Visit, sensor: Hashable, actual: float, expected: float) -> tuple[str, str]:
    """Both values with their unit, in enough digits to tell them apart."""
    model, place = visit.detector.model_, visit.info.index.get_loc(sensor)
    size = abs(actual - expected)
    size = size if 0 < size < np.inf else model.signals.spread[place] / 100
    first, second = (
        _amount(model, place, value, size) if np.isfinite(value) else "nothing"
        for value in (actual, expected)
    )
    unseen = actual == UNSEEN_STATE and visit.info.at[sensor, "states"]
    return "an unseen state" if unseen else first, second


def largest(visit: Visit, incident: pd.Series, sensors: Sequence[Hashable]) -> dict[Hashable, str]:
    """Each sensor's largest departure in an incident; the first one's is that of its sentence."""
    period, model = (incident["start"], incident["end"]), visit.detector.model_
    actual, expected = (visit.table(part, *period, sensors) for part in ("readings", "expected"))
    flagged = visit.source.scores(*period)["status"].isin(["alarm", "drift"]).to_numpy()
    texts, summary = {}, incident["summary"]
    for name in sensors:
        place = visit.info.index.get_loc(name)
        readings, estimates = actual[name].to_numpy(), expected[name].to_numpy()
        sizes = np.nan_to_num(np.abs(readings - estimates), nan=-1)
        rows = np.argsort(-np.where(flagged, sizes, -0.5), kind="stable")[:SEARCHED_ROWS]
        row = rows[0]
        if name == sensors[0]:  # a larger one may belong to an incident that overlaps this one
            pairs = ((at, in_words(visit, name, readings[at], estimates[at])) for at in rows)
            told = (at for at, pair in pairs if " against an expected ".join(pair) in summary)
            row = next(told, row)
        read, estimate = in_words(visit, name, readings[row], estimates[row])
        low, high = model.causes.plausible[:, place]
        if sizes[row] < 0 or (incident["kind"] == "missing" and name in incident["sensors"]):
            texts[name] = "no reading"
        elif incident["kind"] == "frozen" and name == incident["sensors"][0]:
            stuck = actual[name].mode().iloc[0]
            texts[name] = f"frozen at {_amount(model, place, stuck, model.causes.band[place])}"
        elif not low <= estimates[row] <= high:  # such an estimate means nothing
            read = _amount(model, place, readings[row], model.causes.band[place])
            texts[name] = f"{read}, which does not fit the others"
        else:
            texts[name] = f"{read}, expected {estimate}"
    return texts
