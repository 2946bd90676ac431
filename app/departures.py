"""What a sensor read against what was expected, as an incident's sentence would put it."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gdn.app.visit import Visit
from gdn.explain.sentences import amount
from gdn.signals.columns import UNSEEN_STATE

_READING = r" (?:spiked to|reads too \w+:|read|is(?= frozen)) (.+?)(?:; it |, moving |\. Also |\.$)"


def in_words(visit: Visit, sensor: Hashable, actual: float, expected: float) -> tuple[str, str]:
    """Both values with their unit, in enough digits to tell them apart."""
    model, place = visit.detector.model_, visit.info.index.get_loc(sensor)
    size = abs(actual - expected)
    size = size if 0 < size < np.inf else model.signals.spread[place] / 100
    first, second = (
        amount(model, place, value, size) if np.isfinite(value) else "nothing"
        for value in (actual, expected)
    )
    unseen = actual == UNSEEN_STATE and visit.info.at[sensor, "states"]
    return "an unseen state" if unseen else first, second


def largest(
    visit: Visit, incident: pd.Series, sensors: Sequence[Hashable], period: tuple[Any, Any]
) -> dict[Hashable, str]:
    """Each sensor's largest departure in a period of an incident."""
    actual, expected = (visit.table(part, *period, sensors) for part in ("readings", "expected"))
    texts = {}
    for name in sensors:
        sizes = (actual[name] - expected[name]).abs().to_numpy()
        if told := _told(incident["summary"], visit.info.at[name, "display_name"]):
            texts[name] = told
        elif np.isnan(sizes).all() or (
            incident["kind"] == "missing" and name in incident["sensors"]
        ):
            texts[name] = "no reading"
        else:
            row = np.nanargmax(sizes)
            read, estimate = in_words(visit, name, actual[name].iloc[row], expected[name].iloc[row])
            texts[name] = (
                f"{read}, as expected" if read == estimate else f"{read}, expected {estimate}"
            )
    return texts


def _told(sentence: str, title: str) -> str:
    """What the sentence says that this sensor read, if it is its subject.

    Only the sentence knows which rows were the incident's own, where several overlap.
    """
    found = re.match(re.escape(title) + _READING, sentence)
    return found[1].replace(" against an expected ", ", expected ") if found else ""
