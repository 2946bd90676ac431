"""A growing table, read a stretch of time at a time."""

import zlib
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.formats.replies import joined
from gdn.tables.parsing.long import group_rows
from gdn.tables.parsing.time_columns import find_times
from gdn.tables.servers.sql import Database, row_order
from gdn.tables.servers.sql_session import Session
from gdn.tables.servers.sql_times import Timeline
from gdn.tables.time_axis import microseconds

PAGE_CELLS, SHORTEST_PAGE = 300_000, 500


@dataclass
class Page:
    """Rows in time order, each with its time and a number for its sensor or asset."""

    table: pa.Table
    ticks: np.ndarray
    series: np.ndarray


class Pages:
    """`latest` is a sample that shows what the columns are for."""

    def __init__(self, database: Database, session: Session, latest: pa.Table) -> None:
        self._session, self.latest, self.unread = session, latest, 0
        layout = database.layout(latest)
        if layout.time is None or len(layout.times()) > 1:
            raise InputError("needs one column of times to be watched; give --time-column")
        line = Timeline.of(layout.time, latest, session)
        self.line = replace(line, zoned=layout.time.parse(latest).tz is not None)
        self.keys = layout.long.keys if layout.long else []
        self.rows = max(PAGE_CELLS // latest.num_columns, SHORTEST_PAGE)

    @classmethod
    def of(cls, database: Database, session: Session) -> "Pages | None":
        """None while there are no rows."""
        if (sample := session.sample(session.select())) is None:
            return None
        for time in find_times(sample, database.options)[:1]:
            line = Timeline.of(time, sample, session)
            if line.form is not None:  # the first rows on disk may all be of one sensor
                timed = session.select().where(line.columns[0].is_not(None))
                latest = session.sample(timed.order_by(line.columns[0].desc()))
                sample = sample if latest is None else latest[::-1]
        return cls(database, session, sample)

    def end(self, first: int | None) -> int | None:
        """Where a page from `first` ends, if about another page lies beyond it."""
        line, found = self.line, np.empty(0, np.int64)
        statement = self._session.select(*line.columns if line.form else ())
        statement = statement.where(line.within(first, None))
        if line.form is not None:
            statement = statement.order_by(*line.columns)
        with closing(self._session.blocks(statement, 2 * self.rows)) as blocks:
            for block in blocks:
                ticks = microseconds(line.time.parse(block).dropna())
                ticks = ticks if first is None else ticks[ticks >= first]
                found = np.sort(np.append(found, ticks))[: 2 * self.rows]
                if line.form is not None and len(found) == 2 * self.rows:
                    break
        return int(found[self.rows]) if len(found) == 2 * self.rows else None

    def read(self, first: int | None, last: int | None) -> Page:
        """The rows from `first` to `last`. Those without a time are only counted, as `unread`."""
        session, line = self._session, self.line
        statement = session.select().where(line.within(first, last))
        blocks, times, self.unread = [], [np.empty(0, np.int64)], 0
        for block in session.blocks(statement.order_by(*row_order(session, line, self.keys))):
            index = line.time.parse(block)
            ticks, wanted = microseconds(index), index.notna()
            self.unread += int(pd.isna(index).sum())
            if first is not None:
                wanted &= ticks >= first
            if last is not None:
                wanted &= ticks <= last
            blocks.append(block.filter(wanted))
            times.append(ticks[wanted])
        ticks = np.concatenate(times)
        order = np.argsort(ticks, kind="stable")
        table = joined(blocks or [self.latest[:0]]).take(order)
        series = np.zeros(len(table), np.int64)
        if self.keys and len(table):
            for key, rows in group_rows(table, self.keys).items():
                series[rows] = zlib.crc32(key.encode())
        return Page(table, ticks[order], series)
