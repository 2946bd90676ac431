"""Which sensors look like the weather: they move the plant, and nothing in it moves them."""

import re

import numpy as np

from gdn.fitted import Model
from gdn.tables.labels import name_words

_OUTDOORS = {"outdoor", "outside", "ambient", "weather", "oat", "irradiance", "irradiation"}
_OUTDOORS |= {"rain", "rainfall", "precipitation", "wind", "atmospheric", "barometric", "aussen"}
_MOVED_BY_THE_PLANT = {"damper", "valve", "fan", "flow", "setpoint", "power", "turbine"}
_TEMPERATURE = re.compile(r"t|tp|at|temp|temperatur\w*|hum\w*|rh")
EXPLAINED, SLOW = 0.5, 0.25  # the most R², and the most variance of a step in that of the readings


def like_weather(model: Model) -> np.ndarray:
    """Named as outdoors, or a temperature or humidity that moves slowly and by itself."""
    alone = (model.quality < EXPLAINED) & (model.signals.imputer.step_variance < SLOW)
    found = []
    for name, unit, is_alone in zip(model.columns.names, model.columns.units, alone, strict=True):
        words = set(name_words(name))
        is_warmth = unit in ("°C", "°F") or any(map(_TEMPERATURE.fullmatch, words))
        outdoors = bool(words & _OUTDOORS) and not words & _MOVED_BY_THE_PLANT
        found.append(outdoors or (is_warmth and is_alone))
    return np.array(found, bool)
