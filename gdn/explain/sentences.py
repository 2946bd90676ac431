"""An incident in plain words."""

import math

import numpy as np

from gdn.explain.causes import ACTUAL, EXPECTED, STRAY, STRAY_VALUE, WORST
from gdn.explain.incidents import Incident
from gdn.fitted import Model
from gdn.signals.columns import UNSEEN_STATE

FOLLOWS = 0.2  # a sensor whose neighbours explain less than this does not "follow" them
NOTABLE = 3  # bands; a smaller error does not break a relationship


def describe(model: Model, incident: Incident) -> tuple[str, list[int], str]:
    """An incident's kind, its sensors with the most suspect first, and a sentence."""
    names = list(map(model.title, range(len(model.watched))))
    if len(names) in incident.missing:
        return "missing", [], "All sensors stopped reporting."
    if incident.missing:
        sensors = sorted(incident.missing, key=lambda sensor: str(names[sensor]))
        who = _joined([names[sensor] for sensor in sensors])
        return "missing", sensors, f"{who} stopped reporting; the other sensors are still watched."

    kind, sensors = model.causes.diagnose(incident.evidence)
    top, name = sensors[0], names[sensors[0]]
    worst, actual, expected, stray, value = incident.evidence[
        [WORST, ACTUAL, EXPECTED, STRAY, STRAY_VALUE], top
    ]
    partners = _joined([names[sensor] for sensor in _partners(model, top)])
    follows = f"; it normally follows {partners}" if partners else ""
    if not math.isfinite(actual):
        return kind, sensors, f"{name} departed from its normal behaviour."
    if actual == UNSEEN_STATE and str(model.columns.names[top]) in model.columns.states:
        return kind, sensors, f"{name} showed a state not seen in training."
    band, (low, high) = model.causes.band[top], model.causes.plausible[:, top]
    if kind == "frozen":
        return kind, sensors, f"{name} is frozen at {amount(model, top, actual, band)}{follows}."
    if stray >= 0 and not model.watched[source := int(stray)] and low <= actual <= high:
        far = amount(model, source, value, model.signals.spread[source])
        sentence = f"{names[source]}, an input, read {far}, far outside its history"
        return kind, [source, *sensors], f"{sentence}, so {name} cannot be judged by it."
    if not low <= expected <= high:  # no reading is so far out, so the estimate means nothing
        reading = amount(model, top, actual, band)
        return kind, sensors, f"{name} read {reading}, which does not fit the others{follows}."
    size = abs(actual - expected) or band
    reading = f"{amount(model, top, actual, size)} against an expected "
    reading += amount(model, top, expected, size)
    sentence = {
        "spike": f"{name} spiked to {reading}",
        "offset": f"{name} reads too {'high' if actual > expected else 'low'}: {reading}",
        "process": f"{name} read {reading}",
    }[kind]
    if kind == "process" and worst < NOTABLE:
        follows = ", moving further or faster than in normal operation"
    sentence += follows
    if kind == "process" and sensors[1:]:
        sentence += f". Also affected: {_joined([names[sensor] for sensor in sensors[1:]])}"
    return kind, sensors, sentence + "."


def _partners(model: Model, sensor: int) -> list[int]:
    """The one or two neighbours that count most in a sensor's estimate."""
    outline = model.network.outline
    sources = outline.sources[sensor]
    weight = outline.weight[sensor] * (sources >= 0) * (sources != sensor)
    if not model.quality[sensor] >= FOLLOWS:
        return []
    strongest = np.argsort(-weight, kind="stable")[:2]
    return [int(sources[slot]) for slot in strongest if weight[slot] > 0.4 * weight.max()]


def amount(model: Model, sensor: int, value: float, difference: float) -> str:
    """A value with its unit, in just enough digits to show `difference`."""
    columns = model.columns
    if states := columns.states.get(str(columns.names[sensor])):
        return states[min(max(round(value), 0), len(states) - 1)]
    if (turn := model.signals.angles.turn[sensor]) and not -turn / 2 < value <= turn:
        value %= turn
    detail = min(difference, abs(value) or difference)
    places = max(0, 1 - math.floor(math.log10(detail)))
    if abs(value) < min(difference, model.causes.band[sensor] * 10) / 200:
        value, places = 0, 0
    number = f"{value:.3g}" if abs(value) >= 1e12 or places > 9 else f"{value:,.{places}f}"
    return f"{number} {columns.units[sensor]}".strip()


def _joined(names: list[str], most: int = 4) -> str:
    words = names
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
