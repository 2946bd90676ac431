"""Conditions on a column of times, which may let more rows through but never fewer.

Ticks are microseconds since 1970: in UTC for times with a zone, and else as they are written.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from gdn.tables.dates import DAY, SECOND
from gdn.tables.formats.raw import column_of
from gdn.tables.parsing.time_columns import TimeColumns
from gdn.tables.parsing.time_formats import EPOCH_TICKS, LAST_SECOND
from gdn.tables.servers.sql_session import Session

_JULIAN_1970 = 2_440_587.5


@dataclass
class Timeline:
    """A time as the reader found it, and how the database can compare it."""

    time: TimeColumns
    columns: list[Any]
    zoned: bool
    form: str | None  # None if it cannot
    in_sqlite: bool

    @classmethod
    def of(cls, time: TimeColumns, sample: pa.Table, session: Session) -> "Timeline":
        columns = [session.column(name) for name in time.names]
        cells, in_sqlite = column_of(sample, time.names[0]), session.dialect.name == "sqlite"
        form = None if session.is_ambiguous(time.names[0]) else _form(time, cells)
        if form == "text" or (form and in_sqlite):
            # Such a column may hold anything, and what is written otherwise sorts to an end.
            ends = (
                session.sample(session.select(end(columns[0])))
                for end in (sa.func.min, sa.func.max)
            )
            if any(end is None or _form(time, end[0]) != form for end in ends):
                form = None
        # The order of day and month is left for all the rows to settle.
        zoned = form is not None and time.parse(sample).tz is not None
        return cls(time, columns, zoned, form, in_sqlite)

    def tick(self, moment: pd.Timestamp | None, zone: str | None) -> int | None:
        """An end of a `Window` in this column's terms."""
        if moment is None:
            return None
        if moment.tz is not None:
            moment = moment.tz_convert("UTC" if self.zoned else zone or moment.tz).tz_localize(None)
        return int(moment.to_datetime64().astype("M8[us]").astype(int))

    def within(self, first: int | None, last: int | None) -> Any:
        """True of all rows from `first` to `last`. None is an open end."""
        conditions = []  # a bare value would be bound under the column's name, unquoted
        if self.form and first is not None:
            conditions += [cell >= sa.literal(bound) for cell, bound in self._bounds(first, -1)]
        if self.form and last is not None:
            conditions += [cell <= sa.literal(bound) for cell, bound in self._bounds(last, 1)]
        return sa.and_(sa.true(), *conditions)

    def _bounds(self, tick: int, side: int) -> list[tuple[Any, Any]]:
        column, tick = self.columns[0], tick + side * SECOND  # for what is rounded on the way
        if self.form == "epoch":
            count = tick // SECOND * EPOCH_TICKS[self.time.format or ""]
            return [(column, min(max(count, -(2**63) + 1), 2**63 - 1))]
        if self.form == "stamp":
            return [(column, _moment(tick).replace(tzinfo=UTC if self.zoned else None))]
        # Whole days compare alike whatever follows them, and no offset is as long as a day.
        day = _moment(tick + side * self.zoned * DAY + (side > 0) * DAY).date()
        bounds: list[tuple[Any, Any]] = [(column, day.isoformat() if self.form == "text" else day)]
        if self.in_sqlite and not self.time.split:  # it spares sending the rest of those days
            julian = _JULIAN_1970 + tick / DAY
            bounds.append((sa.func.coalesce(sa.func.julianday(column), julian), julian))
        return bounds


def _form(time: TimeColumns, cells: pa.Array) -> str | None:
    if pa.types.is_timestamp(cells.type):
        return "stamp" if len(time.names) == 1 else None
    if time.format in EPOCH_TICKS:
        return "epoch" if cells.type in (pa.int64(), pa.float64()) else None
    if time.format is not None:
        return None
    if pa.types.is_date(cells.type):
        return "date"
    texts = cells.drop_null().to_pylist() if cells.type == pa.string() else []
    return "text" if texts and all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts) else None


def _moment(tick: int) -> datetime:
    tick = min(max(tick, -62_135_000_000 * SECOND), LAST_SECOND * SECOND)
    return datetime(1970, 1, 1) + timedelta(microseconds=tick)
