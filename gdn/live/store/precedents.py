"""The earlier incident that another is most like, with what the operator made of it."""

import sqlite3
from dataclasses import dataclass
from typing import Any

from gdn.live.store.axis import Axis
from gdn.live.store.feedback import Review, reviews
from gdn.live.store.schema import read_fact


@dataclass(frozen=True)
class Precedent:
    """An earlier incident. `note` is its latest; that and `verdict` may be empty."""

    id: int
    similarity: float  # at most 1
    start: Any
    summary: str
    verdict: str
    note: str


def precedent(db: sqlite3.Connection, incident: int) -> Precedent | None:
    found = db.execute(
        "SELECT id, similarity, start, summary FROM patterns JOIN incidents ON id = similar"
        " WHERE incident = ?",
        [incident],
    ).fetchone()
    if found is None:
        return None
    number, alike, start, summary = found
    (start,) = Axis(**read_fact(db, "axis", {})).index([start]).tolist()
    review = reviews(db, number).get(number, Review())
    note = review.notes[-1] if review.notes else ""
    return Precedent(number, round(alike, 2), start, summary, review.verdict, note)
