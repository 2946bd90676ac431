"""Reading a monitor's store, and giving feedback on its incidents."""

import json
import sqlite3
import time
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gdn.errors import InputError
from gdn.files import PathLike
from gdn.live.store import undelivered
from gdn.live.store.axis import Axis
from gdn.live.store.blocks import FIRST, LAST, Bounds, Range
from gdn.live.store.feedback import ACTIONS, LONGEST_NOTE, acceptances, reviewed, reviews
from gdn.live.store.precedents import Precedent, precedent
from gdn.live.store.schema import read_fact, transaction
from gdn.live.store.status import Status, read_status

if TYPE_CHECKING:
    from gdn.detector import Detector

PIECE_ROWS = 32_768

Names = Sequence[Hashable] | None


class Store:
    """A monitor's history. It can be read, from any thread, while the monitor writes.

    `start` and `end` are times, or row numbers for a feed without times; both are inclusive,
    and None leaves an end open. Tables have the form of a `Result`'s.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._detectors: dict[int, tuple[float, Detector]] = {}
        with transaction(self.path) as db:
            self._model(db)

    def detector(self, version: int | None = None) -> "Detector":
        """The model in use, or that `version` among `models`."""
        from gdn.detector import Detector

        with transaction(self.path) as db:
            version, added = self._model(db, version)
            known = self._detectors.get(version)
            if known is None or known[0] != added:  # another store may have taken this one's place
                (file,) = db.execute("SELECT file FROM models WHERE id = ?", [version]).fetchone()
                known = added, Detector.from_bytes(file, name=str(self.path))
                self._detectors[version] = known
        return known[1]

    def models(self) -> pd.DataFrame:
        """version, fingerprint, first_row and added, for each model that has been used."""
        with transaction(self.path) as db:
            table = _query(db, "SELECT id AS version, fingerprint, first_row, added FROM models")
        return table.assign(added=_wall_times(table["added"]))

    def status(self) -> Status:
        """Whether the monitor runs, and how its feed and its alerts are doing."""
        with transaction(self.path) as db:
            return read_status(db, self.path)

    def span(self) -> tuple[Any, Any] | None:
        """The labels of the first and last rows, or None before there are any."""
        with transaction(self.path) as db:
            ends = db.execute(
                "SELECT (SELECT first_label FROM blocks ORDER BY first_row),"
                " (SELECT max(last_label) FROM blocks)"
            ).fetchone()
            return None if ends[0] is None else tuple(_axis(db).index(ends).tolist())

    def labels(self) -> pd.Series:
        """Each stored row's time, by the row's number since the store began."""
        with transaction(self.path) as db:
            rows, end = Range(db), read_fact(db, "rows", 0)
        return pd.Series(rows.axis.index(rows.labels), pd.RangeIndex(end - len(rows.labels), end))

    def scores(self, start: Any = None, end: Any = None) -> pd.DataFrame:
        """score, threshold, status and top_sensor for each row."""
        with transaction(self.path) as db:
            return Range(db, _bounds(db, start, end)).scores()

    def readings(self, start: Any = None, end: Any = None, sensors: Names = None) -> pd.DataFrame:
        """The rows that were scored, with states as words; a detector takes them as they are."""
        return self._by_sensor("readings", start, end, sensors)

    def sensor_scores(
        self, start: Any = None, end: Any = None, sensors: Names = None
    ) -> pd.DataFrame:
        """Each sensor's part of the score."""
        return self._by_sensor("sensor_scores", start, end, sensors)

    def expected(self, start: Any = None, end: Any = None, sensors: Names = None) -> pd.DataFrame:
        """What each sensor should have read."""
        return self._by_sensor("expected", start, end, sensors)

    def expected_low(
        self, start: Any = None, end: Any = None, sensors: Names = None
    ) -> pd.DataFrame:
        """The low end of the expected range; NaN for rows stored in format 1."""
        return self._edge(-1, start, end, sensors)

    def expected_high(
        self, start: Any = None, end: Any = None, sensors: Names = None
    ) -> pd.DataFrame:
        """The high end of the expected range."""
        return self._edge(1, start, end, sensors)

    def frozen(self, start: Any = None, end: Any = None, sensors: Names = None) -> pd.DataFrame:
        """True where a sensor was taken as frozen."""
        return self._by_sensor("frozen", start, end, sensors)

    def late(self, start: Any = None, end: Any = None) -> pd.DataFrame:
        """sensor and value of the readings that came too late to score, or with a mistaken time."""
        with transaction(self.path) as db:
            found = "SELECT * FROM late WHERE label BETWEEN ? AND ?"
            table = _query(db, found, _bounds(db, start, end))
            return table.set_axis(_axis(db).index(table.pop("label")))

    def rank_sensors(self, start: Any = None, end: Any = None) -> pd.Series:
        """As `Result.rank_sensors`, for a period of any length."""
        from gdn.live.store.ranking import rank_stored

        pieces = list(self.pieces(start, end))
        with transaction(self.path) as db:
            return rank_stored(db, self.detector(), [_bounds(db, *piece) for piece in pieces])

    def trends(self) -> pd.DataFrame:
        """As `Result.trends`, for the rows that the present model has scored."""
        from gdn.live.trends import store_trends

        return store_trends(self)

    def table(self, start: Any = None, end: Any = None, *, sensors: bool = False) -> pd.DataFrame:
        """As `Result.table`."""
        with transaction(self.path) as db:
            rows = Range(db, _bounds(db, start, end))
            parts = [rows.scores()]
            if sensors:
                parts.append(rows.by_sensor("sensor_scores").add_prefix("score:"))
                parts.append(rows.by_sensor("expected").add_prefix("expected:"))
        return pd.concat(parts, axis=1)

    def pieces(self, start: Any = None, end: Any = None) -> Iterator[tuple[Any, Any]]:
        """A range as (start, end) pieces that are small enough to hold in memory."""
        with transaction(self.path) as db:
            first, last = _bounds(db, start, end)
            axis = _axis(db)
            blocks = _query(
                db,
                "SELECT first_row, first_label, last_label FROM blocks"
                " WHERE last_label >= ? AND first_label <= ? ORDER BY last_label",
                (first, last),
            )
        for _, piece in blocks.groupby(blocks["first_row"] // PIECE_ROWS):
            ends = max(first, piece["first_label"].min()), min(last, piece["last_label"].max())
            yield tuple(axis.index(ends).tolist())

    def incidents(self, start: Any = None, end: Any = None) -> pd.DataFrame:
        """The incidents that overlap a range, with the operator's feedback.

        After the columns of `Result.incidents` come `acknowledged`, `verdict` (the latest of
        "confirmed", "false_alarm" and "accepted", or ""), `notes` (a list) and `acceptance` ("",
        "waiting", "refused", "in force", "lapsed" or "undone"). An acceptance is a verdict once
        applied, unless undone. A silent feed is an incident of kind ``missing`` with no sensors.
        Last comes `similar`, the id of the most similar earlier incident, if any.
        """
        with transaction(self.path) as db:
            table = _query(
                db,
                'SELECT id, start, "end", open, peak_time, peak_score, status, kind, sensors,'
                " summary, severity, worsened, similar FROM incidents"
                " LEFT JOIN patterns ON incident = id"
                ' WHERE "end" >= ? AND start <= ? ORDER BY id',
                _bounds(db, start, end),
            )
            axis, given = _axis(db), reviews(db)
        for name in ("start", "end", "peak_time"):
            table[name] = axis.index(table[name])
        table = table.astype({"id": int, "open": bool, "peak_score": float, "worsened": int})
        table = table.astype(dict.fromkeys(("status", "kind", "summary", "severity"), "str"))
        sensors = pd.Series([json.loads(text) for text in table["sensors"]], dtype=object)
        similar = table.pop("similar").astype("Int64")
        return reviewed(table.assign(sensors=sensors), given).assign(similar=similar)

    def similar(self, incident: int) -> Precedent | None:
        """The earlier incident most like this one, with its verdict and note; None if none is."""
        with transaction(self.path) as db:
            self._incident(db, incident)
            return precedent(db, int(incident))

    def similarities(self, incident: int) -> dict[int, float]:
        """How alike, up to 1, all the earlier incidents like this one are; the best first."""
        from gdn.live.store.recall import matches

        with transaction(self.path) as db:
            self._incident(db, incident)
            return matches(db, int(incident))

    def preview_accept(self, incident: int) -> pd.DataFrame:
        """What accepting an incident now would change. One that would be refused raises why.

        A row for each sensor: its `old` and `new` normal in the last rows, and if it is `frozen`.
        """
        from gdn.live.store.accepting import changes

        detector = self.detector()
        with transaction(self.path) as db:
            self._check_acceptable(db, incident)
            return changes(db, detector, int(incident))

    def feedback(self) -> pd.DataFrame:
        """incident, action, text, given, row and reason.

        An accept or undo has the `row` before which it took effect, or -1 and the `reason`.
        """
        with transaction(self.path) as db:
            return _feedback(db)

    def add_feedback(self, incident: int, action: str, text: str = "") -> None:
        """Record one of ACTIONS. The monitor applies an accept or undo before its next row."""
        incident, text = int(incident), text.strip()
        if action not in ACTIONS:
            raise InputError(f"the action {action!r} must be one of {', '.join(ACTIONS)}")
        if len(text) > LONGEST_NOTE or (action == "note" and not text):
            raise InputError(f"a note must have from 1 to {LONGEST_NOTE:,} characters")
        with transaction(self.path, write=True) as db:
            (self._check_acceptable if action == "accept" else self._incident)(db, incident)
            if action == "undo_accept" and acceptances(db).get(incident) != "in force":
                raise InputError(f"incident {incident} has no acceptance in force")
            db.execute(
                "INSERT INTO main.feedback (incident, action, text, given) VALUES (?, ?, ?, ?)",
                (incident, action, text, time.time()),
            )

    def alerts(self) -> pd.DataFrame:
        """Undelivered alerts: id, incident, event, receiver, state (waiting or rejected), reply."""
        with transaction(self.path) as db:
            return undelivered.listed(db)

    def alert_replies(self) -> pd.Series:
        """How many `alerts` have each (receiver, state, reply), of those that have been tried."""
        tried = self.alerts().query("reply != '' or state == 'rejected'")
        return tried.value_counts(["receiver", "state", "reply"])

    def resend_alerts(self) -> int:
        """Queue the rejected alerts again, and say how many. A running monitor sends them."""
        with transaction(self.path, write=True) as db:
            return undelivered.resend(db)

    def _model(self, db: sqlite3.Connection, version: int | None = None) -> tuple[int, float]:
        """The version of that model or the latest, and when it was added."""
        found = db.execute(
            "SELECT id, added FROM models WHERE id = coalesce(?, (SELECT max(id) FROM models))",
            [version and int(version)],
        ).fetchone()
        if found is None:
            lack = (
                f"has no model {version}" if version else "no monitor has started on this store yet"
            )
            raise InputError(f"{self.path}: {lack}")
        return found

    def _incident(self, db: sqlite3.Connection, number: int) -> tuple[bool, str]:
        """Whether it is open, and its kind."""
        found = db.execute("SELECT open, kind FROM incidents WHERE id = ?", [int(number)])
        if (incident := found.fetchone()) is None:
            raise InputError(f"{self.path}: there is no incident {number}")
        return incident

    def _check_acceptable(self, db: sqlite3.Connection, number: int) -> None:
        is_open, kind = self._incident(db, number)
        if not is_open or kind == "missing":
            raise InputError(f"incident {number} is not an open alarm or drift")

    def _edge(self, side: int, start: Any, end: Any, sensors: Names) -> pd.DataFrame:
        from gdn.result import RANGE

        with transaction(self.path) as db:
            rows = Range(db, _bounds(db, start, end))
            reach = RANGE * rows.by_sensor("deviation", sensors)
            return rows.by_sensor("expected", sensors) + side * reach

    def _by_sensor(self, name: str, start: Any, end: Any, sensors: Names) -> pd.DataFrame:
        with transaction(self.path) as db:
            return Range(db, _bounds(db, start, end)).by_sensor(name, sensors)


def _axis(db: sqlite3.Connection) -> Axis:
    return Axis(**read_fact(db, "axis", {}))


def _bounds(db: sqlite3.Connection, start: Any, end: Any) -> Bounds:
    axis = _axis(db)
    first = FIRST if start is None else axis.label(start)
    return first, LAST if end is None else axis.label(end, last=True)


def _query(db: sqlite3.Connection, sql: str, values: Sequence[Any] = ()) -> pd.DataFrame:
    return pd.read_sql_query(sql, db, params=values)


def _feedback(db: sqlite3.Connection) -> pd.DataFrame:
    table = _query(
        db, "SELECT incident, action, text, given, row, reason FROM feedback ORDER BY id"
    )
    return table.assign(given=_wall_times(table["given"])).astype({"incident": int, "row": "Int64"})


def _wall_times(seconds: pd.Series) -> pd.Series:
    return pd.to_datetime(seconds.astype(float), unit="s", utc=True)
