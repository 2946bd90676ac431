"""JSON records to readings, where no record can spoil another."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Delivery, Part
from gdn.tables.formats.documents import records_table
from gdn.tables.growing import RecordFormat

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
        part = Part.sparse(frame, self._sensors)
        self._proven |= bool(np.any(part.named))
        if len(frame) != len(records):
            return part
        is_whole = bool(np.all(part.named))
        mentions = records_table(map(_mentions, records[:1] if is_whole else records))
        if not frame.columns.isin(mentions.column_names).any():  # long: its values name the sensors
            return part
        if is_whole:
            return Part(frame, part.named, wide=True)
        named = np.zeros((len(frame), len(self._sensors)), bool)
        for name, at in zip(
            mentions.column_names, self._sensors.get_indexer(mentions.column_names), strict=True
        ):
            if at >= 0:
                named[:, at] = mentions[name].is_valid().to_numpy()
        return Part(frame, named | part.named, wide=True)


def load(text: bytes) -> Any:
    """The value of some JSON, or None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _mentions(record: Record, depth: int = 8) -> Record:
    """`record` with 1 for every value, nulls included."""
    return {
        key: _mentions(value, depth - 1) if depth and isinstance(value, dict) else 1
        for key, value in record.items()
    }
