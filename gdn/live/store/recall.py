"""Keeping each incident's pattern, and finding the earlier incident that is most like it."""

import json
import sqlite3
from collections import Counter
from typing import Any

from gdn.detector import Detector
from gdn.explain.causes import MOST_SUSPECTS
from gdn.explain.similarity import AGES, ALIKE, Pattern, absence, patterns, similarity
from gdn.live.store.blocks import Range
from gdn.live.store.ranking import trace_of

LATEST = 50  # so many incidents are compared for each suspect, of those that it led
LATEST_FEEDBACK = 1000  # and those that it led among the subjects of so many verdicts and notes
REVIEWED = 0.05  # a verdict or a note makes up for so much less similarity
CATCH_UP = 200  # incidents from format 1 that get a pattern

_REVIEWS = "FROM feedback WHERE (action IN ('confirm', 'false_alarm', 'accept') OR text != '')"
_CANDIDATES = f"""
SELECT incident, shares, EXISTS (SELECT 1 {_REVIEWS} AND incident = patterns.incident)
FROM patterns JOIN incidents ON id = incident WHERE incident IN (
    SELECT * FROM (SELECT incident FROM patterns WHERE lead = :lead AND incident < :id
        ORDER BY incident DESC LIMIT {LATEST})
    UNION SELECT * FROM (SELECT incident {_REVIEWS} ORDER BY id DESC LIMIT {LATEST_FEEDBACK}))
AND +lead = :lead AND incident < :id AND "end" <= :start
"""


class Recall:
    """Use it within a transaction, once the rows of the incidents are stored."""

    def __init__(self, db: sqlite3.Connection, detector: Detector) -> None:
        self._db, self._detector = db, detector
        self._places = {str(name): at for at, name in enumerate(detector.model_.columns.names)}
        self._updates = Counter[tuple[int, int]]()

    def catch_up(self) -> None:
        """Learn the incidents from before the store kept patterns, the reviewed ones first."""
        if self._db.execute("SELECT 1 FROM patterns").fetchone():
            return
        names = "id", "start", "end", "kind", "sensors"
        found = self._db.execute(
            'SELECT id, start, "end", kind, sensors FROM incidents'
            f" ORDER BY id IN (SELECT incident {_REVIEWS}) DESC, id DESC LIMIT {CATCH_UP}"
        )
        for *facts, sensors in found.fetchall():
            self._learn(dict(zip(names, [*facts, json.loads(sensors)], strict=True)))

    def follow(self, incident: dict[str, Any]) -> None:
        """Compare an incident anew at each alert, and at ever longer intervals in between."""
        stage = incident["id"], incident["worsened"]
        self._updates[stage] += 1
        if self._updates[stage].bit_count() == 1 or not incident["open"]:
            self._compare(incident)
        if not incident["open"]:
            self._updates = Counter({k: n for k, n in self._updates.items() if k[0] != stage[0]})

    def _compare(self, incident: dict[str, Any]) -> None:
        if self._learn(incident):
            best = next(iter(matches(self._db, incident["id"]).items()), (None, None))
            self._db.execute(
                "UPDATE patterns SET similar = ?, similarity = ? WHERE incident = ?",
                (*best, incident["id"]),
            )

    def _learn(self, incident: dict[str, Any]) -> list[Pattern]:
        if own := self._patterns(incident):
            self._db.execute(
                "REPLACE INTO patterns VALUES (?, ?, ?, NULL, NULL)",
                (incident["id"], _leads(incident["sensors"])[0], json.dumps(own)),
            )
        return own

    def _patterns(self, incident: dict[str, Any]) -> list[Pattern]:
        """Empty if its first rows are gone, or its sensors are no longer in the model."""
        if incident["kind"] == "missing":
            return absence(incident["sensors"])
        start, end, counted = incident["start"], incident["end"], 0
        for last, count in self._db.execute(
            "SELECT last_label, iif(first_label < ?1, 1, rows) FROM blocks"
            " WHERE last_label BETWEEN ?1 AND ?2 ORDER BY last_label LIMIT ?3",
            (start, end, AGES[-1]),
        ).fetchall():
            if (counted := counted + count) >= AGES[-1]:
                end = min(end, last)
        rows, names = Range(self._db, (start, end)), map(str, incident["sensors"])
        suspects = {self._places[name]: name for name in names if name in self._places}
        if not suspects or rows.labels[:1].tolist() != [start]:
            return []
        return patterns(self._detector.model_.causes, trace_of(rows, self._detector), suspects)


def matches(db: sqlite3.Connection, incident: int) -> dict[int, float]:
    """The similarity of each earlier incident that is like this one, the best match first."""
    known = db.execute(
        "SELECT start, sensors, shares FROM incidents JOIN patterns ON incident = id WHERE id = ?",
        [incident],
    ).fetchone()
    if known is None:
        return {}
    start, sensors, own = known[0], json.loads(known[1]), json.loads(known[2])
    found = [
        (alike + REVIEWED * reviewed, number, alike)
        for lead in _leads(sensors)
        for number, shares, reviewed in db.execute(
            _CANDIDATES, {"id": incident, "start": start, "lead": lead}
        )
        if (alike := similarity(own, json.loads(shares))) >= ALIKE
    ]
    return {number: alike for _, number, alike in sorted(found, reverse=True)}


def _leads(sensors: list[Any]) -> list[str]:
    return [str(name) for name in sensors[:MOST_SUSPECTS]] or [""]
