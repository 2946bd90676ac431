"""A table named `readings`, in PostgreSQL and in SQLite."""

import sqlite3
from contextlib import closing

import pytest

from tests.servers.postgres import INITDB, postgres

_TYPES = {"f": "float8", "b": "boolean", "i": "bigint"}


class Database:
    def __init__(self, url, connection, schema, mark):
        self.url, self.connection, self.schema, self._mark = url, connection, schema, mark

    def run(self, statement):
        return self.connection.execute(statement)

    def create(self, frame, **types):
        columns = (
            f"{name} {types.get(name, _TYPES.get(frame[name].dtype.kind, 'text'))}"
            for name in frame
        )
        self.run("DROP TABLE IF EXISTS readings")
        self.run(f"CREATE TABLE readings ({', '.join(columns)})")

    def insert(self, frame, connection=None):
        """In one statement, and so in one transaction."""
        row = f"({', '.join([self._mark] * frame.shape[1])})"
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().ravel().tolist()
        statement = f"INSERT INTO readings VALUES {', '.join([row] * len(frame))}"
        (connection or self.connection).execute(statement, cells)

    def fill(self, frame, **types):
        self.create(frame, **types)
        self.insert(frame)


def long(frame):
    return frame.stack().rename_axis(["time", "tag"]).rename("value").reset_index()


@pytest.fixture(scope="module")
def pg():
    if INITDB is None:
        pytest.skip("PostgreSQL is not installed")
    with postgres(tls=True) as server:
        yield server


@pytest.fixture
def pg_database(pg):
    database = Database(pg.url, pg.connect(), "public", "%s")
    database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    yield database
    database.connection.close()


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "plant.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        yield Database(f"sqlite:///{path}", connection, "main", "?")


@pytest.fixture(params=["sqlite", "pg_database"])
def database(request):
    return request.getfixturevalue(request.param)
