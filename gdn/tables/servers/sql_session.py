"""One connection that only reads, and the table or query that it reads from."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any, TypeVar

import pyarrow as pa
import sqlalchemy as sa

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.formats.names import table_names
from gdn.tables.servers.base import Server
from gdn.tables.servers.sql_cells import STAMP_TYPES, raw_table
from gdn.tables.servers.sql_engines import PASSWORD, make_engine

T = TypeVar("T")

FETCH_CELLS, BLOCK_CELLS = 20_000, 1_000_000
SAMPLE_ROWS, MOST_LISTED = 2000, 8
_OPENINGS = {
    "postgresql": ("SET TRANSACTION READ ONLY", "SET LOCAL DateStyle TO ISO"),
    **dict.fromkeys(("mysql", "mariadb", "oracle"), ("SET TRANSACTION READ ONLY",)),
}
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|\b[eE]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|`[^`]*`"""
    r"|(?P<dollars>\$\w*\$).*?(?P=dollars)|\S",
    re.DOTALL,
)
_READS = ("select", "with", "values", "table", "from", "(")
_WAYS_OUT = {
    "(?i)certificate|support SSL": (
        "; add ?sslrootcert=FILE for a private authority, or ?sslmode=prefer to go unverified"
    ),
    "no password supplied": f"; set {PASSWORD}",
}


class Session:
    """Each statement has a transaction of its own, which is rolled back."""

    def __init__(self, server: Server, url: sa.URL) -> None:
        self._server, self._url = server, url
        self._connection = self._attempt("cannot connect", lambda: make_engine(url).connect())
        self.dialect = self._connection.dialect
        self._source: Any = None
        self.primary_key: list[str] = []
        self._spellings: dict[str, str] = {}  # the database's names, by the reader's

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self._connection.close()

    def choose(self) -> None:
        """Find what the user asked to read."""
        queries, name = self._server.options.query, self._server.options.table
        if len(queries) > 1 or (queries and name is not None):
            raise InputError("give either --table or one --query")
        if queries:  # as a subquery, where nothing but a SELECT can stand
            self._source = sa.text(f"({one_statement(queries[0])}) q".replace(":", r"\:"))
        else:
            self._source = self._attempt("cannot be read", lambda: self._table(name))
            self._end()

    def select(self, *columns: Any) -> sa.Select:
        return sa.select(*columns or [sa.text("*")]).select_from(self._source)

    def column(self, name: str) -> sa.ColumnClause:
        """The column that has this name in a block."""
        return sa.column(self._spellings[name])

    def is_ambiguous(self, name: str) -> bool:
        """Whether a join gave this column's name to several."""
        return list(self._spellings.values()).count(self._spellings[name]) > 1

    def blocks(
        self, statement: sa.Select, cells: int | None = None
    ) -> Generator[pa.Table, None, None]:
        """The result, through a cursor on the server."""
        problem = "the query failed" if self._server.options.query else "cannot be read"
        try:
            with closing(self._blocks(statement, cells or BLOCK_CELLS)) as blocks:
                while (block := self._attempt(problem, lambda: next(blocks, None))) is not None:
                    yield block
        finally:
            self._end()

    def sample(self, statement: sa.Select) -> pa.Table | None:
        """The first rows of a result, if it has any."""
        with closing(self.blocks(statement.limit(SAMPLE_ROWS))) as blocks:
            return next(blocks, None)

    def _blocks(self, statement: sa.Select, size: int) -> Generator[pa.Table, None, None]:
        for command in _OPENINGS.get(self.dialect.name, ()):
            self._connection.exec_driver_sql(command)
        result = self._connection.execute(statement, execution_options={"stream_results": True})
        try:
            if not (names := list(result.keys())):
                raise InputError("has no columns")
            self._spellings |= zip(table_names(names), names, strict=True)
            textual = self.dialect.driver == "psycopg"
            described: Any = result.cursor.description
            stamps = [STAMP_TYPES.get(column[1]) if textual else None for column in described]
            # Few rows at a time, as the garbage collector goes through all that are alive.
            fetches = result.partitions(max(FETCH_CELLS // len(names), 1))
            cells = chain.from_iterable(chain.from_iterable(fetches))
            while block := list(islice(cells, max(size // len(names), 1) * len(names))):
                yield raw_table(block, names, stamps)
        finally:
            with suppress(Exception):  # the connection may be lost, which has been said
                result.close()

    def _end(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self._connection.rollback()

    def _table(self, given: str | None) -> sa.TableClause:
        inspector = sa.inspect(self._connection)
        schemas = inspector.get_schema_names()
        places: list[tuple[str | None, str]] = []
        if given:
            places = [(None, given)]
            places += [(s, given[len(s) + 1 :]) for s in schemas if given.startswith(f"{s}.")]
        for schema, name in places:
            if inspector.has_table(name, schema):
                self.primary_key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
                return sa.table(name, schema=schema)
        there = list(islice(_tables(inspector, schemas), MOST_LISTED + 1))
        shown = listing(there[:MOST_LISTED], MOST_LISTED) + " and more" * (len(there) > MOST_LISTED)
        problem = f"has no table {given!r}" if given else "give --table or --query"
        raise InputError(f"{problem}; it has {shown or 'no tables'}")

    def _attempt(self, problem: str, work: Callable[[], T]) -> T:
        try:
            return work()
        except (InputError, MemoryError):
            raise
        except Exception as error:  # drivers raise all kinds
            words = str(getattr(error, "orig", None) or error)
        # Raised out here, so that the driver's error and its secrets are not chained to it.
        words = re.split(r"\n(?:LINE \d|Multiple connection|\tIs the server)", words)[0]
        refusal = self._server.refusal(problem, words.removeprefix("connection failed: "))
        ways = _WAYS_OUT if self._url.get_backend_name() == "postgresql" else {}
        raise InputError(
            f"{refusal}{''.join(ways[sign] for sign in ways if re.search(sign, words))}"
        )


def one_statement(query: str) -> str:
    """The query without the semicolons and comments at its end."""
    tokens = [token for token in _TOKEN.finditer(query) if not token["comment"]]
    while tokens and tokens[-1][0] == ";":
        tokens.pop()
    start = "".join(token[0] for token in tokens[:6]).lower()
    if not start.startswith(_READS) or any(token[0] == ";" for token in tokens):
        raise InputError("--query must be one SELECT statement")
    return query[: tokens[-1].end()]


def _tables(inspector: sa.Inspector, schemas: list[str]) -> Iterator[str]:
    own = ("information_schema", "_timescaledb", "timescaledb_")
    others = [s for s in schemas if s != inspector.default_schema_name and not s.startswith(own)]
    for schema in (None, *others):
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        yield from (f"{schema}.{name}" if schema else name for name in sorted(names))
