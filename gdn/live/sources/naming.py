"""Which of the model's sensors a place in a feed stands for."""

import re
from collections.abc import Iterator
from functools import lru_cache

import pandas as pd

from gdn.live.sources.payloads import Place

MOST_LEVELS = 16  # of a topic or a tag, from its end; and as many names around a reading


class Naming:
    """A sensor's name ends in the reading's own, after any parts of the topic and device names.

    The longest such name wins. `/`, `.` and `_` count as the same.
    """

    def __init__(self, sensors: pd.Index) -> None:
        self._by_end: dict[str, list[tuple[str, str]]] = {}
        for sensor in sorted(sensors, key=len, reverse=True):
            plain = _plain(sensor)
            self._by_end.setdefault(plain.rpartition(".")[2], []).append((sensor, plain))
        self.find = lru_cache(65_536)(self._find)

    def _find(self, place: Place) -> tuple[str, str] | None:
        """The sensor, and its origin: all that is known of who sent the reading."""
        levels = place.topic.split("/")[-MOST_LEVELS:]
        runs = {_plain(".".join(levels[a:b])) for b in range(len(levels) + 1) for a in range(b)} - {
            ""
        }
        names = [{_plain(name)} for name in dict.fromkeys(place.names[-MOST_LEVELS:])]
        for own, is_path in _own_names(place):
            parts = re.split("[/.]", own)[-MOST_LEVELS:] if is_path else [own]
            whole, ends = _plain(own), {_plain(".".join(parts[at:])) for at in range(len(parts))}
            before = names if own == place.topic and is_path else [runs, *names]
            found = [
                sensor
                for sensor, plain in self._by_end.get(whole.rpartition(".")[2], ())
                if plain in ends
                or (plain.endswith(f".{whole}") and _is_made_of(plain[: -len(whole)], before))
            ]
            if found:
                longest = [sensor for sensor in found if len(sensor) == len(found[0])]
                sensor = max(longest, key=lambda name: own.endswith(name) or name.endswith(own))
                origin = dict.fromkeys([place.topic, *place.names, *[own] * is_path])
                return sensor, " ".join(origin)
        return None


def _own_names(place: Place) -> Iterator[tuple[str, bool]]:
    """What the reading may be called, likeliest first, and whether an end of that will do."""
    bare = place.bare_keys()
    for keys in (place.keys, place.keys[:-1] if place.tags is not None else (), bare):
        if keys:
            yield ".".join(keys), False
    if place.tags is not None and not bare:
        for name in (*place.tags, place.topic):
            yield name, True


def _is_made_of(text: str, choices: list[set[str]]) -> bool:
    """Whether `text` is pieces with a dot after each, no two from the same choice."""
    return not text or any(
        _is_made_of(text[len(piece) + 1 :], choices[:at] + choices[at + 1 :])
        for at, pieces in enumerate(choices)
        for piece in pieces
        if text.startswith(f"{piece}.")
    )


def _plain(name: str) -> str:
    return re.sub("[/_]", ".", name)
