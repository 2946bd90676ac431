"""Reading a live feed a few rows at a time, by the same cell and time rules as a file.

Frames keep the order of arrival, so the caller sees late and repeated rows. Malformed rows are
skipped and counted. Nothing is put on a grid, and a time in a repeated hour is of its first pass.
"""

import codecs
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.dates import DAY_FIRST, MONTH_FIRST
from gdn.tables.errors import NoRows, naming
from gdn.tables.formats.documents import records_table
from gdn.tables.formats.names import table_names
from gdn.tables.formats.raw import RawFile
from gdn.tables.formats.text import Dialect, detect_encoding
from gdn.tables.options import Options
from gdn.tables.ordering import stack
from gdn.tables.parsing.cells import Cells
from gdn.tables.parsing.layout import Layout

TooEarly = NoRows


class _Feed:
    def __init__(self, name: str, options: Options) -> None:
        self._file = RawFile(name)
        self._options = options
        self._cells = Cells()
        self._layout: Layout | None = None

    def _work_out(self, sample: pa.Table) -> Layout:
        self._layout = Layout(sample, self._file, self._options, self._cells, strict=False)
        return self._layout

    def _frames(self, layout: Layout, raw: pa.Table) -> tuple[list[pd.DataFrame], int]:
        """The readings, and how many rows were skipped."""
        layout.skipped = 0
        self._cells.invalid.clear()
        layout.learn_decimals(raw)
        frames = layout.frames(raw)
        if not (self._options.timezone and layout.time):
            return frames, layout.skipped
        zoned = [_zoned(frame, self._options.timezone) for frame in frames]
        return zoned, layout.skipped + sum(map(len, frames)) - sum(map(len, zoned))


def _zoned(frame: pd.DataFrame, zone: str) -> pd.DataFrame:
    """Without the rows whose time the zone skips."""
    if frame.index.tz is not None:
        return frame.tz_convert(zone)
    first, second = (
        frame.index.tz_localize(zone, ambiguous=np.full(len(frame), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    return frame.set_axis(first.where(first <= second, second))[first.notna()]


class LineFormat(_Feed):
    """The format of a growing text file, from its first bytes. Its data starts at `offset`.

    Raises `TooEarly` until `head` holds a complete line of data.
    """

    def __init__(self, head: bytes, name: str = "feed", **options: Any) -> None:
        super().__init__(name, Options.checked(options))
        with naming(name):
            head = head[: head.rfind(b"\n") + 1]
            if not head.strip():
                raise TooEarly("is empty")
            self.encoding = codecs.lookup(detect_encoding(head, self._options)).name
            if self.encoding.startswith(("utf-16", "utf-32")):
                raise InputError("cannot be followed in UTF-16; have it written in UTF-8")
            self.encoding = self.encoding.removesuffix("-sig")
            self._dialect = Dialect(head.decode(self.encoding, "surrogateescape"), self._options)
            self.offset = len(self._dialect.start.encode(self.encoding, "surrogateescape"))
            self._file.sep, self._file.units = self._dialect.sep, self._dialect.header.units
            sample = self._raw(head[self.offset :])
            self._lines = self._work_out(sample)
            self._lines.frames(sample)  # settles the order of day and month

    @property
    def is_wide(self) -> bool:
        """Whether a line holds every sensor, so that a blank in it is a missing reading."""
        return self._lines.is_wide

    @property
    def names(self) -> list[str]:
        """The columns, as the header has them."""
        return self._dialect.header.names

    def settled(self) -> dict[str, Any]:
        """The options that these lines have shown, and a few further ones might not."""
        order = self._lines.time and self._lines.time.order
        return {"dayfirst": order == DAY_FIRST} if order in (DAY_FIRST, MONTH_FIRST) else {}

    def parse(self, lines: bytes) -> tuple[list[pd.DataFrame], int]:
        """The readings in complete lines at or after `offset`, and how many lines were skipped.

        Wide lines give one frame, and long ones a frame for each sensor.
        """
        with naming(self._file.name):
            self._dialect.skipped = 0
            frames, skipped = self._frames(self._lines, self._raw(lines))
            return frames, skipped + self._dialect.skipped

    def _raw(self, lines: bytes) -> pa.Table:
        return self._dialect.parse(lines.decode(self.encoding, "replace").encode())


class TableFormat(_Feed):
    """The format of a server's raw tables, from the first."""

    is_wide = True

    def parse(self, raw: pa.Table) -> tuple[list[pd.DataFrame], int]:
        """As `LineFormat.parse`."""
        raw = raw.rename_columns(table_names(raw.column_names))
        with naming(self._file.name):
            layout = self._layout or self._work_out(raw)
            self.is_wide = layout.is_wide
            return self._frames(layout, raw)


class RecordFormat(_Feed):
    """The format of JSON records, from the first that hold a time."""

    def __init__(self, name: str = "feed", **options: Any) -> None:
        super().__init__(name, Options.checked(options))
        self.is_wide = True
        # Each sensor's own readings in the last records: their join does not tell blank from gap.
        self.pieces: list[pd.DataFrame] = []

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
            frames, skipped = self._frames(layout, raw)
        self.pieces, self.is_wide = frames, layout.is_wide
        frames = frames or [pd.DataFrame(index=pd.DatetimeIndex([]))]
        frame = frames[0] if layout.is_wide else stack(frames).groupby(level=0).last()
        frame.attrs = {
            "units": dict(self._cells.units),
            "invalid": dict(self._cells.invalid),
            "skipped": skipped + len(records) - len(usable),
        }
        return frame


def mentioned(records: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """A row for each record, filled where it names the column, even as null."""
    return records_table(map(_mentions, records)).to_pandas()


def _mentions(record: dict[str, Any], depth: int = 8) -> dict[str, Any]:
    """`record` with 1 for every value, nulls included."""
    return {
        key: _mentions(value, depth - 1) if depth and isinstance(value, dict) else 1
        for key, value in record.items()
    }
