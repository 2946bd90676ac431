"""Reading a live feed a few rows at a time, by the same cell and time rules as a file.

Frames keep the order of arrival, so the caller sees late and repeated rows. Malformed rows are
skipped and counted in `attrs["skipped"]`. Long readings give one row a time, with NaN for the
sensors that have none then. Nothing is put on a grid.
"""

import codecs
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.formats.documents import records_table
from gdn.tables.formats.header import NoRows
from gdn.tables.formats.raw import RawFile, naming
from gdn.tables.formats.text import Dialect, detect_encoding
from gdn.tables.options import Options
from gdn.tables.ordering import stack
from gdn.tables.parsing.cells import Cells
from gdn.tables.parsing.layout import Layout

TooEarly = NoRows


class _Feed:
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self._file = RawFile(name)
        self._options = Options.checked(options)
        self._cells = Cells()
        self._layout: Layout | None = None
        self._latest: pd.Timestamp | None = None

    def _work_out(self, sample: pa.Table) -> Layout:
        self._layout = Layout(sample, self._file, self._options, self._cells, strict=False)
        return self._layout

    def _frame(self, layout: Layout, raw: pa.Table, skipped: int) -> pd.DataFrame:
        layout.skipped = 0
        self._cells.invalid.clear()
        layout.learn_decimals(raw)
        frames = layout.frames(raw) or [pd.DataFrame(index=pd.DatetimeIndex([]))]
        frame = frames[0] if layout.is_wide else stack(frames).groupby(level=0).last()
        if self._options.timezone and layout.time:
            frame = frame.set_axis(self._zoned(frame.index, self._options.timezone))
            skipped += int(frame.index.isna().sum())
            frame = frame[frame.index.notna()]
        frame.attrs = {
            "units": dict(self._cells.units),
            "invalid": dict(self._cells.invalid),
            "skipped": skipped + layout.skipped,
        }
        return frame

    def _zoned(self, index: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
        """In a repeated hour, a time earlier than the latest belongs to the second pass."""
        if index.tz is not None:
            return index.tz_convert(zone)
        first, second = (
            index.tz_localize(zone, ambiguous=np.full(len(index), summer), nonexistent="NaT")
            for summer in (True, False)
        )
        again = np.zeros(len(index), bool)
        for at in np.flatnonzero(second > first):
            again[at] = self._latest is not None and first[at] < self._latest
            self._latest = second[at] if again[at] else first[at]
        return first.where(~again, second)


class LineFormat(_Feed):
    """The format of a growing text file, from its first bytes. Its data starts at `offset`.

    Raises `TooEarly` until `head` holds a complete line of data.
    """

    def __init__(self, head: bytes, name: str = "feed", **options: Any) -> None:
        super().__init__(name, options)
        with naming(name):
            head = head[: head.rfind(b"\n") + 1]
            if not head.strip():
                raise TooEarly("is empty")
            self._encoding = codecs.lookup(detect_encoding(head, self._options)).name
            if self._encoding.startswith(("utf-16", "utf-32")):
                raise InputError("cannot be followed in UTF-16; have it written in UTF-8")
            self._encoding = self._encoding.removesuffix("-sig")
            self._dialect = Dialect(head.decode(self._encoding, "surrogateescape"), self._options)
            self.offset = len(self._dialect.start.encode(self._encoding, "surrogateescape"))
            self._file.sep, self._file.units = self._dialect.sep, self._dialect.header.units
            sample = self._raw(head[self.offset :])
            self._lines = self._work_out(sample)
            self._lines.frames(sample)  # settles the order of day and month

    @property
    def is_wide(self) -> bool:
        """Whether a line holds every sensor, so that a blank in it is a missing reading."""
        return self._lines.is_wide

    def parse(self, lines: bytes) -> pd.DataFrame:
        """The rows of any run of complete lines at or after `offset`."""
        with naming(self._file.name):
            self._dialect.skipped = 0
            raw = self._raw(lines)
            return self._frame(self._lines, raw, self._dialect.skipped)

    def _raw(self, lines: bytes) -> pa.Table:
        return self._dialect.parse(lines.decode(self._encoding, "replace").encode())


class RecordFormat(_Feed):
    """The format of JSON records, from the first that hold a time."""

    def __init__(self, name: str = "feed", **options: Any) -> None:
        super().__init__(name, options)

    def parse(self, records: Iterable[Any]) -> pd.DataFrame:
        """The rows of these records. Each may hold any of the sensors."""
        records = list(records)
        usable = [record for record in records if isinstance(record, dict) and record]
        with naming(self._file.name):
            raw = records_table(usable)
            if not usable:
                frame = pd.DataFrame(index=pd.DatetimeIndex([]))
                frame.attrs = {"units": {}, "invalid": {}, "skipped": len(records)}
                return frame
            layout = self._layout if self._layout and self._layout.time else self._work_out(raw)
            return self._frame(layout, raw, len(records) - len(usable))
