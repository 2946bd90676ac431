"""Quality marks in messages. What a 0 means depends on the other codes of its topic."""

from functools import lru_cache
from typing import Any

from gdn.tables.marks import Quality

KEY = "quality on "  # in a source's positions, before the topic
MOST_TOPICS = 16_384


class Marks:
    """Keeps the mark that showed each topic's scheme, so that a restart still knows it."""

    def __init__(self, positions: dict[str, Any], good: str | None) -> None:
        self._good = good
        self._proofs = {key: mark for key, mark in positions.items() if key.startswith(KEY)}
        self._changes: dict[str, Any] = {}
        self._quality = lru_cache(MOST_TOPICS)(self._new_quality)

    def is_bad(self, topic: str, mark: str) -> bool:
        key = KEY + topic
        if key not in self._proofs and len(self._proofs) < MOST_TOPICS and _shows_scheme(mark):
            self._proofs[key] = self._changes[key] = mark
        return self._quality(key).are_bad([mark])[0]

    def changes(self) -> dict[str, Any]:
        """The positions to save since the last call."""
        changes, self._changes = self._changes, {}
        return changes

    def _new_quality(self, key: str) -> Quality:
        quality = Quality(self._good, growing=True)
        quality.learn([self._proofs.get(key)])
        return quality


@lru_cache(256)
def _shows_scheme(mark: str) -> bool:
    quality = Quality()
    quality.learn([0, mark])
    return quality.is_settled
