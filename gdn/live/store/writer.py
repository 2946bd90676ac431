"""The monitor's side of the store. All that one round changes is one transaction."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.files import PathLike, check_outputs
from gdn.live.alerts.wording import with_precedent
from gdn.live.store import blocks, lock
from gdn.live.store.accepting import stored_stream
from gdn.live.store.axis import Axis
from gdn.live.store.feedback import REFUSED, REQUESTS, acceptances
from gdn.live.store.heartbeat import Heartbeat
from gdn.live.store.precedents import precedent
from gdn.live.store.recall import Recall
from gdn.live.store.schema import (
    ROW,
    connect,
    explaining,
    read_fact,
    upgrade,
    write_facts,
)
from gdn.result import Result
from gdn.stream import Stream
from gdn.tables.aligning.coding import Sensors
from gdn.tables.aligning.readings import Readings

Incident = dict[str, Any]  # a row of the table `incidents`, with `sensors` as a list


class Writer:
    """Holds a store's lock until closed. Change the store only within `commit`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._recall: Recall | None = None
        check_outputs([path], [])
        with explaining(self.path), ExitStack() as opened:
            if self.path.exists() and self.path.stat().st_size and not lock.is_held(self.path):
                connect(self.path, create=True).close()  # leave no lock beside a foreign file
            opened.enter_context(closing(lock.acquire(self.path)))
            self.heartbeat = opened.enter_context(closing(Heartbeat(self.path)))
            self._db = opened.enter_context(closing(connect(self.path, create=True)))
            self.close = opened.pop_all().close

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Keep all the changes of the block, or none."""
        with explaining(self.path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            upgrade(self._db)
            yield
            commits = self.get("commits", 0) + 1
            self.set(commits=commits, beating=commits, last_active=time.time())

    def get(self, name: str, default: Any = None) -> Any:
        return read_fact(self._db, name, default)

    def set(self, **facts: Any) -> None:
        write_facts(self._db, **facts)

    def positions(self) -> dict[str, Any]:
        """How far the source has been read."""
        found = self._db.execute("SELECT name, value FROM positions")
        return {name: json.loads(value) for name, value in found}

    def move(self, changes: dict[str, Any]) -> None:
        """Change some `positions`; None removes one."""
        self._db.executemany("DELETE FROM positions WHERE name = ?", [[name] for name in changes])
        self._db.executemany(
            "INSERT INTO positions VALUES (?, ?)",
            [(name, json.dumps(value)) for name, value in changes.items() if value is not None],
        )

    def model(self) -> tuple[Detector, Sensors] | None:
        """The model in use, and how its readings are coded."""
        found = self._db.execute("SELECT file, sensors FROM models ORDER BY id DESC").fetchone()
        if found is None:
            return None
        detector = Detector.from_bytes(found[0], device="cpu", name=str(self.path))
        return detector, Sensors(**json.loads(found[1]))

    def add_model(self, detector: Detector, sensors: Sensors) -> None:
        """Use this model from the next row on."""
        rows = self.get("rows", 0)
        self._db.execute(
            "INSERT INTO models VALUES (NULL, ?, ?, ?, ?, ?)",
            (detector.fingerprint_, rows, time.time(), _text(sensors), detector.to_bytes()),
        )
        self.set(sealed_rows=rows)

    def save_sensors(self, sensors: Sensors) -> None:
        """Keep the state words that the feed has added."""
        self._db.execute(
            "UPDATE models SET sensors = ? WHERE id = (SELECT max(id) FROM models)",
            [_text(sensors)],
        )

    def add_rows(self, labels: np.ndarray, readings: np.ndarray, result: Result) -> None:
        arrays, rows = result.arrays() | {"label": labels}, np.empty(len(labels), ROW)
        for name in ROW.names or ():
            rows[name] = arrays.pop(name)
        first = self.get("rows", 0)
        (model,) = self._db.execute("SELECT max(id) FROM models").fetchone()
        blocks.append(self._db, model, first, rows, readings=readings, **arrays)
        self.set(rows=first + len(rows))

    def keep_late(self, readings: Readings, sensors: Sensors) -> None:
        """Keep readings that were not scored, with states as words."""
        readings = readings.singly()
        readings = readings[~np.isnan(readings.values)]
        names, words = sensors.keys.take(readings.sensors).tolist(), sensors.words
        cells = zip(readings.times.tolist(), names, readings.values.tolist(), strict=True)
        self._db.executemany(
            "REPLACE INTO late VALUES (?, ?, ?)",
            ((at, name, words[name][int(v)] if name in words else v) for at, name, v in cells),
        )

    def oldest_row(self) -> int:
        return self._db.execute("SELECT min(first_row) FROM blocks").fetchone()[0]

    def stream(self, detector: Detector) -> Stream:
        """That of the model in use, as it was after the last row."""
        return stored_stream(self._db, detector)

    def revoke(self, after: int, sensors: Sensors) -> Readings:
        """Delete the rows after this label, and give their readings."""
        found = blocks.Range(self._db, (after + 1, blocks.LAST))
        readings = Readings(found.labels, sensors.encode(found.by_sensor("readings")))
        blocks.truncate(self._db, after)
        rows = self.get("rows", 0) - len(readings)
        self.set(rows=rows, sealed_rows=rows)
        self._db.execute("UPDATE models SET first_row = min(first_row, ?)", [rows])
        return readings

    def open_incidents(self) -> dict[int | None, Incident]:
        """By their id in the stream; a silence has none."""
        found = self._db.execute("SELECT * FROM incidents WHERE open")
        names = [column[0] for column in found.description]
        incidents = (dict(zip(names, row, strict=True)) for row in found)
        return {i["stream_id"]: {**i, "sensors": json.loads(i["sensors"])} for i in incidents}

    def recall_with(self, detector: Detector) -> None:
        """From now on, compare incidents with earlier ones. Their rows must be added first."""
        self._recall = Recall(self._db, detector)
        self._recall.catch_up()

    def save_incident(self, incident: Incident) -> Incident:
        """Update an incident, or add it if its id is None. Returns it with its id."""
        values = {**incident, "sensors": json.dumps(incident["sensors"])}
        cursor = self._db.execute(
            "INSERT INTO incidents VALUES (:id, :stream_id, :start, :end, :open, :peak_time,"
            " :peak_score, :status, :kind, :sensors, :summary, :severity, :worsened, 0)"
            " ON CONFLICT (id) DO UPDATE SET"
            ' start = :start, "end" = :end, open = :open, peak_time = :peak_time,'
            " peak_score = :peak_score, status = :status, kind = :kind, sensors = :sensors,"
            " summary = :summary, severity = :severity, worsened = :worsened",
            values,
        )
        incident = {**incident, "id": incident["id"] or cursor.lastrowid}
        if self._recall:
            self._recall.follow(incident)
        return incident

    def requests(self) -> list[tuple[int, str, int, int | None]]:
        """The waiting accepts and undos: id, action, incident, and the incident's id in the stream.

        That id is None once the stream is done with the incident, for the next model reuses it.
        """
        return self._db.execute(
            "SELECT feedback.id, action, incident,"
            " CASE WHEN iif(action = 'accept', open, NOT lapsed) THEN stream_id END"
            " FROM feedback JOIN incidents ON incidents.id = incident"
            f" WHERE action IN {REQUESTS} AND row IS NULL ORDER BY feedback.id"
        ).fetchall()

    def settle(self, request: int, refusal: str = "") -> None:
        """Record that one of `requests` takes effect before the next row, or why it does not."""
        self._db.execute(
            "UPDATE feedback SET row = ?, reason = ? WHERE id = ?",
            (REFUSED if refusal else self.get("rows"), refusal, request),
        )

    def lapse(self, stream_ids: Iterable[int] | None = None) -> None:
        """Record that the acceptances of these incidents, or of all, have ended by themselves."""
        if stream_ids is None:
            self._db.execute("UPDATE incidents SET lapsed = 1")
            return
        self._db.executemany(
            "UPDATE incidents SET lapsed = 1 WHERE stream_id = ?", [[int(n)] for n in stream_ids]
        )

    def queue_alert(self, payload: dict[str, Any], slots: Iterable[str]) -> None:
        """Queue it for each receiver, with the incident's precedent."""
        payload = with_precedent(payload, precedent(self._db, payload["incident"]["id"]))
        (number,) = self._db.execute("SELECT coalesce(max(id), 0) + 1 FROM alerts").fetchone()
        self._db.executemany(
            "INSERT INTO alerts (id, receiver, payload) VALUES (?, ?, ?)",
            [(number, slot, json.dumps(payload)) for slot in slots],
        )

    def keep_only(self, span: pd.Timedelta | int, latest: int) -> None:
        """Delete whole blocks, and their closed incidents, more than `span` before `latest`."""
        if isinstance(span, int):
            old, limit = "first_row < ?1 AND first_row + rows <= ?1", self.get("rows") - span
        elif self.get("axis")["timed"]:
            old, limit = "last_label < ?", latest - span // pd.Timedelta(1, "us")
        else:
            raise InputError("the feed has no times, so give --keep as a number of rows")
        if self._db.execute(f"DELETE FROM blocks WHERE {old}", [limit]).rowcount:
            self._db.execute("DELETE FROM late WHERE label < (SELECT min(first_label) FROM blocks)")
            in_force = [n for n, state in acceptances(self._db).items() if state == "in force"]
            self._db.execute(  # an acceptance can be undone only through its incident
                "DELETE FROM incidents WHERE NOT open"
                ' AND "end" < (SELECT first_label FROM blocks ORDER BY first_row)'
                " AND id NOT IN (SELECT value FROM json_each(?))",
                [json.dumps(in_force)],
            )

    def axis(self) -> Axis | None:
        """What the feed's index is like, once a reading has come."""
        known = self.get("axis")
        return known and Axis(**known)


def _text(sensors: Sensors) -> str:
    return json.dumps(asdict(sensors))
