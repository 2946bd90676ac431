"""Any JSON payload to readings, by one walk.

Lists are passed through. An object hands its time, and the names that it gives itself, down to
all that it holds. Every other value is a reading.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from gdn.live.sources.marks import Marks
from gdn.tables.dates import is_date
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.roles import QUALITY, VALUE

DEEPEST = 12
_LEAST_EPOCH = 3e8
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_NAMING = re.compile(
    r"(tag|sensor|entity|metric|var|variable|signal|point|datapoint|channel|parameter|item|series"
    r"|field|topic|statistic|messstelle|messpunkt|capteur|host|device|asset|machine|instance|server"
    r"|node|equipment|station|site)(name|id|path|key)?|name|measurement|key(name|id|path)"
)
_ENVELOPES = frozenset({"values", "fields", "metrics", "data", "payload", "readings", "telemetry"})

Stamp = tuple[tuple[str, Any], ...]  # the keys that hold a time, with their values


class Place(NamedTuple):
    """Where in a feed a reading stands, which is all that says whose it is."""

    topic: str
    names: tuple[str, ...] = ()  # of the devices, tags and measurements around it
    keys: tuple[str, ...] = ()  # that lead to it
    tags: tuple[str, ...] | None = None  # for a bare value: what may name it, before the topic

    def bare_keys(self) -> tuple[str, ...]:
        """`keys` without those that only wrap the readings."""
        keys = self.keys if self.tags is None else self.keys[:-1]
        return tuple(key for key in keys if key not in _ENVELOPES)


@dataclass(slots=True)
class Reading:
    place: Place
    stamp: Stamp
    value: Any  # None for a blank


class Payloads:
    """Knows the model's sensors, since a key that names one has no other meaning."""

    def __init__(self, sensors: pd.Index, options: dict[str, Any], marks: Marks) -> None:
        self._sensors, self._options, self._marks = frozenset(sensors), options, marks
        self._ends = {re.split("[/._]", name)[-1] for name in sensors}
        self._role = lru_cache(16_384)(self._find_role)

    def readings(
        self, value: Any, place: Place, stamp: Stamp = (), depth: int = 0
    ) -> Iterator[Reading]:
        """The readings in `value`, in their order."""
        if depth > DEEPEST:
            return
        if isinstance(value, dict):
            yield from self._in_object(value, place, stamp, depth)
        elif isinstance(value, list):
            # The key of a list of objects is the name of their device, or a mere wrapping.
            inner = Place(place.topic, place.names + place.bare_keys())
            for item in value:
                if isinstance(item, dict):
                    yield from self._in_object(item, inner, stamp, depth + 1)
        else:
            yield Reading(place if place.keys else place._replace(tags=()), stamp, value)

    def _in_object(
        self, record: dict[str, Any], place: Place, stamp: Stamp, depth: int
    ) -> Iterator[Reading]:
        cells = {key: cell for key, cell in record.items() if not isinstance(cell, dict | list)}
        roles: dict[str, list[str]] = {}
        for key in cells:
            roles.setdefault(self._role(key), []).append(key)
        own = self._stamp(cells) or (() if depth else self._stamp(_nested(record)))
        names = [cells[key] for key in roles.get("name", ())]
        if is_tagged := isinstance(record.get("tags"), dict) and "fields" in record:
            names += record["tags"].values()
        topic, known = place.topic, place.names + _texts(names)
        taken = {*dict(own), *roles.get("name", ()), *["tags"] * is_tagged}
        value_key, marks = next(iter(roles.get("value", ())), None), roles.get("quality", [])
        if value_key is None:  # a quality goes with a lone reading; a status may be the machine's
            lone = len(cells.keys() - taken) == 2
            marks = [key for key in marks if lone and re.search("(?i)qualit|^q$", key)]
        bad = any(self._marks.is_bad(topic, str(cells[k])) for k in marks if cells[k] is not None)
        for key, cell in record.items():
            if key in taken:
                continue
            inner = Place(topic, known, (*place.keys, key))
            if key == value_key:
                ids = _texts([cells[name] for name in roles.get("id", ())])
                inner = inner._replace(tags=ids + known[::-1])
            if key not in cells:
                yield from self.readings(cell, inner, own or stamp, depth + 1)
            else:
                yield Reading(inner, own or stamp, None if bad and key not in marks else cell)

    def _find_role(self, key: str) -> str:
        if key in self._sensors:
            return "sensor"
        plain = plain_name(key)
        usual = {
            "time": is_time_name(key) or plain == "lastseen",
            "value": key == "v" or VALUE.fullmatch(plain),
            "quality": QUALITY.fullmatch(plain),
            "tag": plain in ("id", "key"),  # or a serial number, so it tells no devices apart
        }
        chosen = {role: self._options.get(f"{role}_column") for role in usual}
        found = [role for role in usual if key == chosen[role]]
        found += [role for role in usual if usual[role] and chosen[role] is None]
        if found:
            return "id" if found[0] == "tag" else found[0]
        return "name" if _NAMING.fullmatch(plain) and key not in self._ends else ""

    def _stamp(self, cells: dict[str, Any]) -> Stamp:
        """The cells that are named as a time or, failing that, written as one."""
        keys = [
            key
            for key, cell in cells.items()
            if self._role(key) == "time"
            and not (key in self._ends and isinstance(cell, int | float) and cell < _LEAST_EPOCH)
        ]
        if not keys and self._options.get("time_column") is None:
            free = {key: cell for key, cell in cells.items() if not self._role(key)}
            keys = [key for key, cell in free.items() if isinstance(cell, str) and is_date(cell)]
            if not keys and len(parts := [key for key in free if key.lower() in _CALENDAR]) >= 3:
                keys = parts
        return tuple((key, cells[key]) for key in keys)


def _nested(record: dict[str, Any]) -> dict[str, Any]:
    """The cells one level down, where a header may hold the time."""
    return {
        f"{key}.{name}": cell
        for key, inner in record.items()
        if isinstance(inner, dict) and key not in ("tags", *_ENVELOPES)
        for name, cell in inner.items()
        if not isinstance(cell, dict | list)
    }


def _texts(cells: list[Any]) -> tuple[str, ...]:
    return tuple(str(cell) for cell in cells if isinstance(cell, str | int) and cell != "")
