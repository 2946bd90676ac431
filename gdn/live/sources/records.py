"""JSON records to readings, where no record can spoil another."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Delivery, Part
from gdn.tables.growing import RecordFormat, mentioned

Record = dict[str, Any]
# Besides the reader's own refusals: numbers and text that Arrow cannot hold.
_UNREADABLE = (InputError, ValueError, OverflowError)


class Records:
    """A record names the sensors that it mentions, even as null. Wide ones are marked as such."""

    def __init__(
        self, name: str, sensors: pd.Index, options: dict[str, Any], timed: bool = False
    ) -> None:
        self._sensors = sensors
        self._timed = timed  # once some records have times, all must
        self._name, self._options = name, options
        self._format = RecordFormat(name, **options)
        self._proven = False

    def read_lines(self, lines: Iterable[bytes], delivery: Delivery) -> None:
        """Add JSON lines to `delivery`."""
        found = [load(line) for line in lines if line.strip()]
        records = [record for record in found if isinstance(record, dict)]
        delivery.skip(len(found) - len(records), "a line is not a JSON object")
        self.read(records, delivery)

    def read(self, records: list[Record], delivery: Delivery) -> None:
        """Add `records` to `delivery`, halving them until the failures stand apart."""
        if not records:
            return
        if not self._proven:  # a stray first record must not settle the format
            self._format = RecordFormat(self._name, **self._options)
        try:
            frame = self._format.parse(records)
        except _UNREADABLE as error:
            failed, problem = 1, str(error)
        else:
            has_times = isinstance(frame.index, pd.DatetimeIndex)
            self._timed |= has_times and len(frame) > 0
            failed = frame.attrs["skipped"] if has_times or not self._timed else len(records)
            problem = "a record has no time that can be read"
        if not failed:
            delivery.parts.append(self._part(frame, records))
        elif failed >= len(records):
            delivery.skip(len(records), problem)
        else:
            self.read(records[: len(records) // 2], delivery)
            self.read(records[len(records) // 2 :], delivery)

    def _part(self, frame: pd.DataFrame, records: list[Record]) -> Part:
        named = frame.reindex(columns=self._sensors).notna().to_numpy(copy=True)
        self._proven |= bool(named.any())
        if not self._format.is_wide:
            for piece in self._format.pieces:
                rows = frame.index.get_indexer(piece.index)
                named[np.ix_(rows, self._sensors.isin(piece.columns))] = True
        elif not named.all():
            mentions = mentioned(records)
            if len(mentions) == len(frame):
                named |= mentions.reindex(columns=self._sensors).notna().to_numpy()
        return Part(frame, named, self._format.is_wide)


def load(text: bytes) -> Any:
    """The value of some JSON, or None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
