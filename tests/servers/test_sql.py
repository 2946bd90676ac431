import io
import socket
import sqlite3
import ssl
import subprocess
import sys
import traceback
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.errors import InputError
from gdn.tables import read_table
from gdn.tables.options import Options
from gdn.tables.servers import open_server, sql_engines, sql_session
from gdn.tables.servers.base import Window
from gdn.tables.servers.sql_engines import parse_url, tls_defaults
from tests.live.plants import plant
from tests.ports import free_port
from tests.servers import sql_tables
from tests.servers.postgres import PASSWORD, USER
from tests.servers.sql_tables import long

pg, pg_database = sql_tables.pg, sql_tables.pg_database
sqlite, database = sql_tables.sqlite, sql_tables.database

# Each way to write a time, with its type in PostgreSQL.
TIMES = {
    "naive": ("timestamp", lambda t: str(t)),
    "zoned": ("timestamptz", lambda t: f"{t}+00:00"),
    "iso": ("text", lambda t: t.isoformat()),
    "mixed separators": ("text", lambda t: t.isoformat(" T"[t.hour % 2])),
    "offsets": (
        "text",
        lambda t: (
            t.tz_localize("UTC").tz_convert(("Etc/GMT-14", "Etc/GMT+11")[t.hour % 2]).isoformat()
        ),
    ),
    "seconds": ("bigint", lambda t: t.value // 10**9),
    "milliseconds": ("numeric", lambda t: t.value // 10**6),
    "nanoseconds": ("bigint", lambda t: t.value),
    "german": ("text", lambda t: t.strftime("%d.%m.%Y %H:%M")),
}


def written(frame, form):
    return frame.assign(time=[TIMES[form][1](time) for time in frame["time"]])


def as_csv(frame, **options):
    return read_table(io.BytesIO(frame.to_csv(index=False).encode()), **options)


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected, check_like=True, check_freq=False)


def refusal(address, **options):
    with pytest.raises(InputError) as caught:
        read_table(address, **options)
    message, error = str(caught.value), caught.value
    assert "\n" not in message
    while error is not None:
        assert PASSWORD not in "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__
    return message


@pytest.mark.parametrize("form", TIMES)
def test_rows_are_those_of_a_file(database, form):
    @settings(max_examples=6, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, 999), st.booleans(), st.none() | st.integers(0, 50), st.integers(0, 40))
    def check(seed, is_long, first, length):
        random = np.random.default_rng(seed)
        frame = plant(100, seed, "2024-03-18", "1h")
        frame = frame.mask(random.random(frame.shape) < 0.05)
        period = {}
        if first is not None:
            period = {"start": str(frame.index[first]), "end": str(frame.index[first + length])}
        if is_long:
            frame = long(frame.drop(columns="fan"))
            frame["quality"] = np.where(random.random(len(frame)) < 0.05, "Bad", "Good")
        else:
            frame = frame.reset_index().assign(running=random.random(100) < 0.5)
        frame = written(frame, form)
        database.create(frame, time=TIMES[form][0], flow="numeric")
        database.insert(frame.sample(frac=1, random_state=seed))
        period |= {"step": "1h"}
        assert_same(read_table(database.url, table="readings", **period), as_csv(frame, **period))

    check()


@pytest.mark.parametrize("form", TIMES)
def test_a_window_is_left_to_the_database_where_it_can_compare(database, form):
    frame = written(plant(720, step="1h").reset_index(), form)
    database.fill(frame, time=TIMES[form][0])
    adapter = open_server(database.url, Options(table="readings"))
    window = Window(pd.Timestamp("2024-04-01 03:00"), pd.Timestamp("2024-04-01 09:00"))
    rows = sum(map(len, adapter.read(window)))
    assert rows == 720 if form == "german" else 6 <= rows <= 72


def test_times_written_otherwise_are_not_lost_to_the_window(sqlite, monkeypatch):
    monkeypatch.setattr(sql_session, "SAMPLE_ROWS", 10)
    frame = written(plant(60).reset_index(), "seconds").astype({"time": object})
    frame.loc[30:, "time"] = frame.loc[30:, "time"].map(str)
    sqlite.fill(frame, time="")
    assert len(read_table(sqlite.url, table="readings", end="2024-03-20 00:49")) == 50


def test_a_window_in_local_time_and_a_date_beside_a_clock(database):
    frame = plant(200, step="1h").reset_index()
    period = {"start": "2024-03-22 01:00", "end": "2024-03-23", "timezone": "Asia/Tokyo"}
    for form in ("naive", "zoned"):
        database.fill(written(frame, form), time=TIMES[form][0])
        got = read_table(database.url, table="readings", **period)
        assert_same(got, as_csv(written(frame, form), **period))
    frame.insert(0, "date", frame["time"].dt.strftime("%Y-%m-%d"))
    frame["time"] = frame["time"].dt.strftime("%H:%M:%S")
    database.fill(frame, date="date", time="time")
    assert_same(read_table(database.url, table="readings", **period), as_csv(frame, **period))


def test_blocks_are_bounded_and_their_order_is_not_that_on_disk(database, monkeypatch):
    frame, tables = written(long(plant(300).drop(columns="fan")), "naive"), []
    for seed in range(2):
        database.fill(frame.sample(frac=1, random_state=seed), time="timestamp")
        tables.append(read_table(database.url, table="readings"))
    pd.testing.assert_frame_equal(*tables)
    monkeypatch.setattr(sql_session, "BLOCK_CELLS", 300)
    blocks = open_server(database.url, Options(table="readings")).read(Window())
    assert list(map(len, blocks)) == [100] * 15


def test_rows_without_times_follow_the_primary_key(pg_database):
    pg_database.run("CREATE TABLE readings (id int PRIMARY KEY, flow float8)")
    pg_database.run("INSERT INTO readings SELECT n, 2.5 * n FROM generate_series(9, 1, -1) n")
    assert list(read_table(pg_database.url, table="readings")["flow"]) == [
        2.5 * n for n in range(1, 10)
    ]


def test_postgresql_types_that_are_no_readings(pg_database):
    pg_database.run(
        """CREATE TABLE readings AS
        SELECT timestamptz '2024-03-20 00:00Z' + n * interval '1 min' AS ts,
        (n + 0.125)::numeric AS exact, 'NaN'::numeric AS nothing, 1.1::real AS single,
        n % 2 = 0 AS on, gen_random_uuid() AS key,
        json_build_object('n', n) AS doc, '\\xff00'::bytea AS blob,
        ARRAY[n, NULL] AS list, n * interval '1 day' AS age, 'infinity'::timestamp AS valid_to
        FROM generate_series(0, 59) n"""
    )
    url = pg_database.url + "?options=-c%20DateStyle%3DGerman"
    table = read_table(url, table="readings", start="2024-03-20 00:10")
    assert list(table.index[[0, -1]].astype(str)) == [
        f"2024-03-20 00:{m}:00+00:00" for m in (10, 59)
    ]
    assert list(table.iloc[0][["exact", "single", "on"]]) == [10.125, 1.1, 1]


def test_words_among_the_numbers_of_a_sqlite_column(sqlite):
    frame = written(plant(50).reset_index(), "naive").astype({"flow": object})
    frame.loc[[3, 4, 5, 6], "flow"] = ["Bad Input", "12.5", 7, ""]
    sqlite.fill(frame, flow="")
    got = read_table(sqlite.url, table="readings")
    assert_same(got, as_csv(frame))
    assert got.attrs["invalid"] == {"flow": 1}


@pytest.mark.parametrize(
    "name", ['a "b"; DROP TABLE readings', "50% :of %(x)s ?", "a.b", "Größe's"]
)
def test_any_name_of_a_view_and_of_its_time(database, name):
    database.fill(written(plant(20).reset_index(), "naive"), time="timestamp")
    quoted = '"' + name.replace('"', '""') + '"'
    database.run(f"CREATE VIEW {quoted} AS SELECT time AS {quoted}, flow FROM readings")
    for table in (name, f"{database.schema}.{name}"):
        assert len(read_table(database.url, table=table, start="2024-03-20 00:05")) == 15


@pytest.mark.parametrize(
    "query",
    [
        "SELECT time, flow FROM readings;",
        "SELECT time, flow FROM readings -- it's all; of them",
        "-- first\nSELECT time, flow FROM readings ; /* done */ ;\n",
        "WITH r AS (SELECT * FROM readings) SELECT time, flow FROM r ORDER BY flow",
        r"SELECT time, flow FROM readings WHERE fan LIKE 'O%' AND fan NOT IN (':x;--', '%(y)s')",
        r"SELECT time, flow FROM readings WHERE length('\:x :y') = 6",
    ],
)
def test_queries_as_people_write_them(database, query):
    frame = written(plant(20).reset_index(), "naive")
    database.fill(frame, time="timestamp")
    got = read_table(database.url, query=query, start="2024-03-20 00:05")
    assert_same(got, as_csv(frame[["time", "flow"]][5:]))


def test_casts_and_dollar_quotes(pg_database):
    pg_database.fill(written(plant(20).reset_index(), "iso"))
    query = "SELECT time::timestamp, flow::int FROM readings WHERE fan NOT IN ($$;$$, E'\\';')"
    assert read_table(pg_database.url.replace("postgresql", "postgres"), query=query).shape == (
        20,
        1,
    )


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM readings RETURNING *",
        "WITH gone AS (DELETE FROM readings RETURNING *) SELECT * FROM gone",
        "SELECT * FROM readings; DELETE FROM readings",
        "SELECT 1) a; COMMIT; DELETE FROM readings; COMMIT; SELECT * FROM (SELECT 1",
        "SELECT empty()",
        ";",
    ],
)
def test_a_query_that_writes_changes_nothing(database, query):
    database.fill(written(plant(20).reset_index(), "naive"))
    if database.schema == "public":
        database.run("CREATE FUNCTION empty() RETURNS void LANGUAGE sql AS 'DELETE FROM readings'")
    assert "query" in refusal(database.url, query=query)
    assert len(read_table(database.url, table="readings")) == 20


def test_mistakes_in_what_to_read(database):
    database.create(plant(1).reset_index())
    url = database.url
    assert refusal(url).endswith("give --table or --query; it has readings")
    assert refusal(url, table="reading").endswith("has no table 'reading'; it has readings")
    assert refusal(url, table="readings").endswith("has no rows")
    assert "either" in refusal(url, table="readings", query="SELECT 1")
    assert "one --query" in refusal(url, query=["SELECT 1", "SELECT 2"])
    assert "one SELECT" in refusal(url, query="readings")
    assert "nope" in refusal(url, query="SELECT nope FROM readings")
    database.fill(written(plant(20).reset_index(), "naive"))
    assert "has no rows in the period" in refusal(url, table="readings", start="2025-01-01")
    assert "has no column 'when'" in refusal(url, table="readings", time_column="when")


def test_mistakes_in_the_address(tmp_path):
    (tmp_path / "text.db").write_text("time,flow\n" * 50)
    place = f"127.0.0.1:{free_port()}"
    for address, said in {
        f"sqlite:///{tmp_path}/typo.db": "no such file",
        f"sqlite:///{tmp_path}/text.db": "not a database",
        "sqlite://typo.db": "names no file",
        f"sqlite+aiosqlite:///{tmp_path}/text.db": "asyncio",
        f"postgre://u:{PASSWORD}@{place}/db": "no database or driver is known as 'postgre'",
        f"oracle+cx_oracle://u:{PASSWORD}@{place}/db": "needs the driver cx_Oracle",
        f"postgresql://u:{PASSWORD}@{place}/db": "cannot connect",
        f"postgresql://{place}/db?password={PASSWORD}&sslmode=nope": "sslmode",
        f"postgresql://u:a@{PASSWORD}@{place}/db": "%40",
        f"postgresql://u:{PASSWORD}@127.0.0.1:port/db": "is not like",
    }.items():
        assert said in refusal(address, table="readings")
    assert [path.name for path in tmp_path.iterdir()] == ["text.db"]


def test_a_server_that_never_answers(monkeypatch):
    monkeypatch.setitem(sql_engines._LIBPQ, "connect_timeout", "2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db"
        assert "timeout" in refusal(address, table="readings")


def test_sqlite_is_opened_read_only_under_any_name(tmp_path):
    path = tmp_path / "my #1 plant.db"
    with closing(sqlite3.connect(path)) as db:
        plant(20).to_sql("readings", db)
    adapter = open_server(f"sqlite:///{path}?mode=rw", Options(table="readings"))
    with adapter.session() as session, pytest.raises(Exception, match="readonly"):
        session._connection.exec_driver_sql("DELETE FROM readings")
    assert (
        len(
            read_table(
                f"sqlite:///file:{tmp_path}/my%20%25231%20plant.db?uri=true", table="readings"
            )
        )
        == 20
    )


def test_each_way_to_give_the_password(pg, pg_database, monkeypatch, tmp_path):
    pg_database.fill(written(plant(20).reset_index(), "naive"))
    bare, passwords = f"postgresql://{USER}@{pg.place}", tmp_path / "pgpass"
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    assert refusal(bare, table="readings").endswith("set GDN_SQL_PASSWORD")
    wrong = pg.url.replace(PASSWORD, PASSWORD + "x")
    assert "password authentication failed" in refusal(wrong, table="readings")
    for name in ("GDN_SQL_PASSWORD", "PGPASSWORD"):
        with monkeypatch.context() as patch:
            patch.setenv(name, PASSWORD)
            assert len(read_table(bare, table="readings")) == 20
    passwords.write_text(f"*:*:*:{USER}:{PASSWORD}\n")
    passwords.chmod(0o600)
    assert len(read_table(bare, table="readings")) == 20


SYSTEM = {
    "sslmode": "verify-full",
    "sslrootcert": ssl.get_default_verify_paths().cafile or "system",
}


@pytest.mark.parametrize(
    ("place", "environ", "own_roots", "expected"),
    [
        ("db.example/plant", {}, False, SYSTEM),
        ("192.0.2.1/plant", {}, False, SYSTEM),
        ("127.0.0.1.example/plant", {}, False, SYSTEM),
        ("/plant", {"PGHOST": "db.example"}, False, SYSTEM),
        ("/plant", {"PGSERVICE": "plant"}, False, SYSTEM),
        ("localhost/plant?hostaddr=192.0.2.1", {}, False, SYSTEM),
        ("/plant?host=localhost:5432&host=db.example:5432", {}, False, SYSTEM),
        ("db.example/plant", {}, True, {"sslmode": "verify-full"}),
        ("db.example/plant?sslrootcert=ca.pem", {}, False, {"sslmode": "verify-full"}),
        ("db.example/plant", {"PGSSLROOTCERT": "ca.pem"}, False, {"sslmode": "verify-full"}),
        ("db.example/plant?sslmode=disable", {}, False, {}),
        ("db.example/plant", {"PGSSLMODE": "require"}, False, {}),
        ("localhost/plant", {"PGHOST": "db.example"}, False, {}),
        ("127.0.0.2:5433/plant", {}, False, {}),
        ("[::1]/plant", {}, False, {}),
        ("/plant", {}, False, {}),
        ("/plant?host=/run/postgresql", {}, False, {}),
    ],
)
def test_another_machine_is_verified_unless_the_user_chose(place, environ, own_roots, expected):
    assert tls_defaults(parse_url(f"postgresql://{place}"), environ, own_roots) == expected


def test_a_certificate_is_verified(pg, pg_database):
    pg_database.fill(written(plant(20).reset_index(), "naive"))
    verified = f"{pg.url}?sslmode=verify-full&sslrootcert="
    assert len(read_table(f"{verified}{pg.certificate}", table="readings")) == 20
    message = refusal(verified + SYSTEM["sslrootcert"], table="readings")
    assert "certificate verify failed" in message
    assert "sslrootcert=FILE" in message


def test_a_command_says_one_line(pg_database):
    command = [sys.executable, "-m", "gdn", "inspect", pg_database.url, "--table", "nope"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and done.stderr.count("\n") == 1
    assert "has no table 'nope'" in done.stderr and PASSWORD not in done.stderr
