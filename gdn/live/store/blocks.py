"""Rows in the store: runs of them packed into blocks, which keeps long ranges fast to read."""

import json
import sqlite3
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from gdn.live.store.axis import Axis
from gdn.live.store.schema import ARRAYS, ROW, STATUSES, read_fact, write_facts
from gdn.tables.aligning.coding import Sensors
from gdn.tables.ordering import stack

BLOCK_ROWS = 1024  # shorter blocks at the end are merged once they hold this many
FIRST, LAST = -(2**63), 2**63 - 1
_STATUS = pd.CategoricalDtype(STATUSES)

Bounds = tuple[int, int]  # labels, inclusive


def append(
    db: sqlite3.Connection, model: int, first_row: int, rows: np.ndarray, **arrays: np.ndarray
) -> None:
    """Add `rows` (of type ROW), with a [rows, sensors] array for each name in ARRAYS."""
    sealed, end = read_fact(db, "sealed_rows", 0), first_row + len(rows)
    if end - sealed >= BLOCK_ROWS:
        if sealed < first_row:
            rows, arrays = _with_tail(db, sealed, rows, arrays)
            first_row = end - len(rows)
        write_facts(db, sealed_rows=end)
    edges = np.linspace(0, len(rows), max(1, len(rows) // BLOCK_ROWS) + 1).astype(int).tolist()
    for start, stop in pairwise(edges):
        part, row = rows[start:stop], first_row + start
        first, last = part["label"][[0, -1]].tolist()
        db.execute(
            "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)",
            (row, len(part), model, first, last, part.tobytes()),
        )
        for name, kind in ARRAYS.items():
            data = np.ascontiguousarray(arrays[name][start:stop], kind).data
            db.execute("INSERT INTO arrays VALUES (?, ?, ?)", (row, name, data))


def truncate(db: sqlite3.Connection, after: int) -> None:
    """Delete the rows with later labels."""
    db.execute("DELETE FROM blocks WHERE first_label > ?", [after])
    found = db.execute("SELECT first_row, data FROM blocks WHERE last_label > ?", [after])
    for first_row, data in found.fetchall():
        rows = np.frombuffer(data, ROW)
        kept = rows[rows["label"] <= after]
        db.execute(
            "UPDATE blocks SET rows = ?, last_label = ?, data = ? WHERE first_row = ?",
            (len(kept), int(kept["label"][-1]), kept.tobytes(), first_row),
        )
        db.execute(
            "UPDATE arrays SET data = substr(data, 1, length(data) / ? * ?) WHERE first_row = ?",
            (len(rows), len(kept), first_row),
        )


def _with_tail(
    db: sqlite3.Connection, sealed: int, rows: np.ndarray, arrays: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Take the short blocks from row `sealed` on out of the store, and put them before these."""
    found = db.execute("SELECT data FROM blocks WHERE first_row >= ? ORDER BY first_row", [sealed])
    rows = np.concatenate([_joined(found, ROW), rows])
    merged = {}
    for name, kind in ARRAYS.items():
        found = db.execute(
            "SELECT data FROM arrays WHERE first_row >= ? AND name = ? ORDER BY first_row",
            [sealed, name],
        )
        merged[name] = np.vstack(
            [_joined(found, kind).reshape(-1, arrays[name].shape[1]), arrays[name]]
        )
    db.execute("DELETE FROM blocks WHERE first_row >= ?", [sealed])
    return rows, merged


def _joined(found: Iterator[tuple[bytes]], kind: np.dtype) -> np.ndarray:
    return np.frombuffer(b"".join(data for (data,) in found), kind)


class Range:
    """The stored rows between two labels, under the names of the latest model's sensors."""

    def __init__(self, db: sqlite3.Connection, bounds: Bounds = (FIRST, LAST)) -> None:
        self._db = db
        self.axis = Axis(**read_fact(db, "axis", {}))
        self._sensors = {
            model: Sensors(**json.loads(text))
            for model, text in db.execute("SELECT id, sensors FROM models ORDER BY id")
        }
        self._latest = self._sensors[max(self._sensors)]
        found = db.execute(
            "SELECT model, first_row, data FROM blocks WHERE last_label >= ? AND first_label <= ? "
            "ORDER BY last_label",
            bounds,
        )
        # For each model: its rows, its first and last block, and how many rows the first skips.
        self._runs: list[tuple[int, np.ndarray, Bounds, int]] = []
        for model, group in groupby(found, lambda block: block[0]):
            blocks = list(group)
            rows = _joined((block[2:] for block in blocks), ROW)
            labels = rows["label"].copy()
            start, stop = labels.searchsorted(bounds[0]), labels.searchsorted(bounds[1], "right")
            self._runs.append((model, rows[start:stop], (blocks[0][1], blocks[-1][1]), int(start)))
        self._rows = np.concatenate([np.empty(0, ROW), *(run[1] for run in self._runs)])
        self.labels = self._rows["label"].copy()

    def scores(self) -> pd.DataFrame:
        """score, threshold, status and top_sensor."""
        newest_first = reversed(self._sensors.values())
        names = pd.Index(list(dict.fromkeys(n for sensors in newest_first for n in sensors.names)))
        tops = [
            np.append(names.get_indexer(self._sensors[model].names), -1)[rows["top"]]
            for model, rows, _, _ in self._runs
        ]
        columns = {
            "score": self._rows["score"],
            "threshold": self._rows["threshold"],
            "status": pd.Categorical.from_codes(self._rows["status"], dtype=_STATUS),
            "top_sensor": pd.Categorical.from_codes(
                np.concatenate([np.empty(0, int), *tops]), names
            ),
        }
        return pd.DataFrame(columns, self.axis.index(self.labels))

    def by_sensor(self, name: str, wanted: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """One of ARRAYS, for all sensors or the `wanted` ones."""
        names = self._latest.names if wanted is None else list(wanted)
        frames = [self._frame(name, names, *run) for run in self._runs]
        if not frames:
            return pd.DataFrame(np.empty((0, len(names)), ARRAYS[name]), self.axis.index([]), names)
        frame = frames[0] if len(frames) == 1 else stack(frames)
        if name == "readings":
            frame.attrs = {"units": dict(self._latest.units)}
        return frame

    def _frame(
        self,
        name: str,
        names: list[Hashable],
        model: int,
        rows: np.ndarray,
        blocks: Bounds,
        skipped: int,
    ) -> pd.DataFrame:
        stored = self._sensors[model]
        places = stored.keys.get_indexer([str(sensor) for sensor in names])
        places = places[places >= 0]
        pick = slice(None) if names == stored.names else places
        blank = False if name == "frozen" else np.nan  # format 1 lacks some arrays
        values = np.full((len(rows), len(places)), blank, ARRAYS[name])
        for first_row, data in self._db.execute(
            "SELECT first_row, data FROM arrays WHERE first_row BETWEEN ? AND ? AND name = ? "
            "ORDER BY first_row",
            (*blocks, name),
        ):
            block = np.frombuffer(data, ARRAYS[name]).reshape(-1, len(stored.names))
            at = first_row - blocks[0] - skipped
            values[max(at, 0) : at + len(block)] = block[max(-at, 0) : len(rows) - at, pick]
        sensors = stored.only(places)
        coded = sensors if name == "readings" else Sensors(sensors.names)
        frame = coded.decode(values, self.axis.index(rows["label"]))
        return frame.reindex(columns=names, fill_value=blank)
