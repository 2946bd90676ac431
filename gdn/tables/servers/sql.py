"""A table or a query of any database that SQLAlchemy has a driver for."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from gdn.errors import InputError
from gdn.tables.dates import SECOND
from gdn.tables.formats.raw import RawFile
from gdn.tables.options import Options
from gdn.tables.parsing.cells import Cells
from gdn.tables.parsing.layout import Layout
from gdn.tables.parsing.time_columns import find_times
from gdn.tables.servers.base import Server, Window
from gdn.tables.servers.sql_engines import parse_url, secrets_of
from gdn.tables.servers.sql_session import Session
from gdn.tables.servers.sql_times import Timeline

CLOCK_CHANGE = 2 * 3600 * SECOND  # the most by which local times are out of order


class Database(Server):
    def __init__(self, address: str, options: Options) -> None:
        super().__init__(address, options)
        self._address = address

    @contextmanager
    def session(self) -> Iterator[Session]:
        if self.options.node:
            raise InputError("--node is for OPC UA; give --table or --query")
        url = parse_url(self._address)
        self.secrets = secrets_of(url)
        with closing(Session(self, url)) as session:
            session.choose()
            yield session

    def read(self, window: Window, by: str | None = None) -> Generator[pa.Table, None, None]:
        with self.session() as session:
            sample = session.sample(session.select())
            if sample is None:
                return
            times = find_times(sample, self.options)
            lines = [Timeline.of(time, sample, session) for time in times]
            statement = session.select()
            if lines:  # the reader sees other rows than these, and may prefer any of the times
                statement = statement.where(sa.or_(*(self._within(line, window) for line in lines)))
            keys: list[str] = []
            with suppress(InputError):  # it is for the reader to say, from all the rows
                long = self.layout(sample).long
                keys = long.keys if long else []
            order = row_order(session, lines[0] if lines else None, keys)
            yield from session.blocks(statement.order_by(*order))

    def layout(self, sample: pa.Table) -> Layout:
        return Layout(sample, RawFile(self.name), self.options, Cells(), strict=False)

    def _within(self, line: Timeline, window: Window) -> Any:
        zone = self.options.timezone
        first, last = line.tick(window.start, zone), line.tick(window.end, zone)
        if last is not None and zone and not line.zoned:
            last += CLOCK_CHANGE
        return line.within(first, last)


def row_order(session: Session, line: Timeline | None, keys: list[str]) -> list[Any]:
    """By time if the database can tell it, and then by what tells rows apart."""
    key: list[Any] = [sa.column(name) for name in session.primary_key]
    if line is None or line.form is None:
        return key
    ties = [column for column in key if column.name != line.columns[0].name]
    return [*line.columns, *(ties or [session.column(name) for name in keys])]


ADAPTER = Database
