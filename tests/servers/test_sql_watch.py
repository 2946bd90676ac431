import json
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.errors import InputError
from gdn.live import Store
from gdn.live.sources import server, sql
from gdn.live.sources.server import follow
from gdn.live.sources.sql_seen import MOST_BYTES, Seen
from gdn.tables import read_table
from gdn.tables.servers import sql_pages
from tests.live import plants
from tests.live.plants import assert_as_batch, faulty, plant, process, wait_for
from tests.servers import sql_tables
from tests.servers.postgres import PASSWORD
from tests.servers.sql_tables import long

pg, pg_database = sql_tables.pg, sql_tables.pg_database
sqlite, database = sql_tables.sqlite, sql_tables.database

FRAME = faulty(160)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monitor.db"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Quick polls, and a wall clock for holes that only a test moves."""
    monkeypatch.setattr(server, "SHORTEST_REST_SECONDS", 0.02)
    monkeypatch.setattr(server, "LONGEST_REST_SECONDS", 0.02)
    monkeypatch.setattr(server, "FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(sql, "LOOK_BACK_SECONDS", 0)
    clock = SimpleNamespace(now=1e9, monotonic=time.monotonic)
    clock.time = lambda: clock.now
    monkeypatch.setattr(sql, "time", clock)
    return clock


def rows(frame, layout="wide"):
    table = frame.reset_index() if layout == "wide" else long(frame.astype(object))
    table = table.assign(time=table["time"].astype(str))
    return table if layout == "wide" else table.astype({"value": str})


def source(database, **options):
    return follow(database.url, table="readings", model_step="1min", **options)


def once(database, path, **options):
    plants.once(source(database, patient=False, **options), path)
    return Store(path).status().rows


def running(database, path):
    return plants.running(source(database), path)


def assert_complete(path, frame=FRAME):
    assert_as_batch(path, frame)
    assert not any(Store(path).status().skipped.values())


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_catching_up_goes_in_pages_and_passes_old_holes(database, path, monkeypatch, layout):
    monkeypatch.setattr(sql_pages, "PAGE_CELLS", 0)
    monkeypatch.setattr(sql_pages, "SHORTEST_PAGE", 25 if layout == "wide" else 125)
    frame = FRAME.drop(FRAME.index[[20, 21, 90, 157]])
    database.fill(rows(frame, layout).sample(frac=1, random_state=0), time="timestamp")
    fetches = source(database).fetches({})
    assert len(next(fetches).table) < 2 * sql_pages.SHORTEST_PAGE
    fetches.close()
    once(database, path)
    once(database, path)
    assert_complete(path, read_table(database.url, table="readings"))


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_slow_transaction_is_scored_in_its_place(pg, pg_database, path, layout):
    table = rows(FRAME, layout)
    minute = table.index // (len(table) // len(FRAME))
    slow = (minute >= 60) & (minute < 110) & (layout == "wide" or table["tag"] == "flow")
    pg_database.fill(table[minute < 50], time="timestamp")
    with running(pg_database, path) as store, pg.connect(autocommit=False) as writer:
        wait_for(lambda: store.status().rows == 50)
        pg_database.insert(table[slow], writer)
        pg_database.insert(table[(minute >= 50) & ~slow])
        wait_for(lambda: store.status().rows == 60)
        writer.commit()
        wait_for(lambda: store.status().rows == len(FRAME))
    assert_complete(path)


def test_a_fresh_hole_waits_for_a_later_run_and_a_late_row_is_kept_once(database, path, clock):
    table = rows(FRAME)
    database.fill(table[:50], time="timestamp")
    assert once(database, path) == 50
    database.insert(table[50:].drop([60, 100]))
    clock.now += 10
    assert once(database, path) == 60
    database.insert(table[60:61])
    assert once(database, path) == 100
    clock.now += sql.HOLD_SECONDS
    assert once(database, path) == 159
    database.insert(table[100:101])
    once(database, path)
    once(database, path)
    assert sum(Store(path).status().skipped.values()) == Store(path).status().skipped["late"] == 1
    assert list(Store(path).late().index.unique()) == [FRAME.index[100]]


def test_a_hole_long_before_the_newest_row_does_not_delay_a_rare_run(sqlite, path, clock):
    table = rows(FRAME)
    sqlite.fill(table[:50])
    once(sqlite, path)
    sqlite.insert(table[50:].drop(60))
    clock.now += 110 * 60
    assert once(sqlite, path) == 159


def test_a_row_that_is_filled_in_after_its_insert(database, path):
    table = rows(FRAME)
    database.fill(table[:50], time="timestamp")
    once(database, path)
    database.insert(table[50:].assign(flow=table["flow"].drop(70)))
    assert once(database, path) == 70
    database.run(f"UPDATE readings SET flow = {table['flow'][70]} WHERE flow IS NULL")
    once(database, path)
    assert_complete(path)


@pytest.mark.parametrize(
    "ahead", [["2024-06-01"], ["2099-01-01", "2199-01-01"], ["2099-01-01"] * 5]
)
def test_times_far_ahead_do_not_move_the_position(database, path, clock, ahead):
    strays = plant(len(ahead)).set_axis(pd.DatetimeIndex(ahead, name="time"))
    strays.index += pd.to_timedelta(np.arange(1, len(ahead) + 1), "min")
    database.fill(rows(pd.concat([FRAME[:50], strays.rename_axis("time")])), time="timestamp")
    for start in (50, 100):
        assert once(database, path) == start
        clock.now += 3600
        assert once(database, path) == start
        database.insert(rows(FRAME[start:][: 50 if start == 50 else None]))
    once(database, path)
    assert_complete(path)


def test_a_feed_goes_on_after_a_long_stop(sqlite, path, clock):
    sqlite.fill(rows(FRAME[:50]))
    once(sqlite, path)
    sqlite.insert(rows(plant(20, start="2024-05-01")))
    for _ in range(2):
        clock.now += sql.HOLD_SECONDS
        scored = once(sqlite, path)
    assert scored == 70


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%Y-%m-%d %H:%M+02:00", "%s"]
)
def test_a_period_ends_the_watch(sqlite, path, form):
    table = FRAME.reset_index()
    seconds = table["time"].astype("int64") // 10**6
    sqlite.fill(table.assign(time=seconds if form == "%s" else table["time"].dt.strftime(form)))
    offset = "+02:00" * form.endswith("+02:00")
    period = {"start": f"2024-03-20 00:10{offset}", "end": f"2024-03-20 00:49{offset}"}
    with plants.Monitor(plants.detector(), source(sqlite, **period), path) as monitor:
        monitor.run()
    assert list(Store(path).readings()["flow"].round(3)) == pytest.approx(
        list(FRAME["flow"][10:50])
    )


def test_every_row_is_handed_on_once_in_any_order_and_across_restarts(sqlite, clock):
    @settings(max_examples=12, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, 999), st.sampled_from(["wide", "long"]), st.sampled_from([0, 3, 300]))
    def check(seed, layout, disorder):
        random, table = np.random.default_rng(seed), rows(plant(40, seed), layout)
        sqlite.fill(table[:12])
        rest = table[12:].iloc[
            np.argsort(np.arange(len(table) - 12) + random.normal(0, disorder, len(table) - 12))
        ]
        batches = np.split(np.arange(len(rest)), np.sort(random.integers(0, len(rest), 6)))
        positions, got = {}, []
        fetches = source(sqlite).fetches({})
        for batch in [[], *batches, [], []]:
            if len(batch):
                sqlite.insert(rest.iloc[batch])
            clock.now += random.uniform(0, 20) if len(batch) else sql.HOLD_SECONDS
            if random.random() < 0.5 or not len(batch):
                fetches.close()
                fetches = source(sqlite).fetches(json.loads(json.dumps(positions)))
            fetched = next(fetches)
            positions |= fetched.positions
            got += [tuple(row.values()) for row in fetched.table.to_pylist()]
        fetches.close()
        assert sorted(got) == sorted(map(tuple, table.to_numpy()))

    check()


@pytest.mark.parametrize("jitter", [1, 10**5])
def test_the_position_stays_small(jitter):
    random, seen = np.random.default_rng(0), Seen()
    ticks = np.arange(200).repeat(1000) * 10**6 + random.integers(0, jitter, 200_000)
    series = np.tile(random.integers(0, 2**32, 1000), 200)
    seen.add(ticks, series)
    seen.forget(10**12, 100_000, 2**62)
    assert len(seen.packed) <= MOST_BYTES
    again = Seen.unpacked(seen.floor, seen.packed)
    assert len(again.ticks) >= (100_000 if jitter == 1 else 10_000)
    order = np.argsort(ticks)
    assert list(again.lacks(ticks[order], series[order])) == list(ticks[order] < seen.floor)


def test_a_poll_reads_by_the_index_and_leaves_nothing_open(pg_database):
    pg_database.run(
        """CREATE TABLE readings AS SELECT timestamp '2024-01-01' + n * interval '1 min' AS time,
        random() AS flow FROM generate_series(1, 50000) n;
        CREATE INDEX ON readings (time); ANALYZE readings"""
    )
    positions = {}
    fetches = source(pg_database).fetches({})
    positions |= next(fetches).positions
    assert not len(next(fetches).table)
    others = (
        "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    assert pg_database.run(f"SELECT DISTINCT state {others}").fetchall() == [("idle",)]
    fetches.close()

    def scanned():
        wait_for(lambda: not pg_database.run(f"SELECT 1 {others}").fetchall())
        pg_database.run("SELECT pg_stat_force_next_flush()")
        read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables"
        return pg_database.run(read).fetchone()[0]

    before, fetches = scanned(), source(pg_database).fetches(positions)
    assert not any(len(next(fetches).table) for _ in range(3))
    fetches.close()
    assert scanned() - before < 15_000


def test_trouble_shows_until_the_server_is_back(pg, pg_database, path, caplog):
    with running(pg_database, path) as store:
        wait_for(lambda: "has no table 'readings'" in store.status().trouble)
        pg_database.create(rows(FRAME), time="timestamp")
        wait_for(lambda: store.status().trouble == "has no rows")
        pg_database.insert(rows(FRAME[:50]))
        wait_for(lambda: store.status().rows == 50)
        pg.stop()
        try:
            wait_for(lambda: "cannot connect" in store.status().trouble)
        finally:
            pg.start()
        pg_database.connection = pg.connect()
        pg_database.insert(rows(FRAME[50:]))
        wait_for(lambda: store.status().rows == len(FRAME) and not store.status().trouble)
    assert_complete(path)
    assert PASSWORD not in caplog.text


def test_a_wrong_login_and_a_table_without_times(pg_database, path):
    pg_database.fill(FRAME.reset_index(drop=True))
    with pytest.raises(InputError, match="needs one column of times"):
        once(pg_database, path)
    pg_database.url = pg_database.url.replace(PASSWORD, PASSWORD + "x")
    with running(pg_database, path) as store:
        wait_for(lambda: "password authentication failed" in store.status().trouble)
    assert not any(PASSWORD.encode() in file.read_bytes() for file in path.parent.iterdir())


def test_a_killed_watch_loses_and_repeats_nothing(database, path, tmp_path):
    model, table = tmp_path / "plant.gdn", rows(FRAME, "long")
    plants.detector().save(model)
    database.fill(table[:303], time="timestamp")
    words = "watch", model, database.url, "--table", "readings", "--store", path
    once(database, path)
    database.insert(table[303:604])
    with process(*words):
        wait_for(lambda: Store(path).status().rows == 100)
    database.insert(table[604:])
    with process(*words, "--once", stdout=subprocess.PIPE) as child:
        assert b"Scored 60 rows" in child.communicate()[0]
    assert_complete(path)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_readings_that_come_after_the_wait_are_kept_and_undo_nothing(sqlite, path, clock, layout):
    table = rows(FRAME, layout)
    minute = table.index // (len(table) // len(FRAME))
    slow = (minute >= 150) & (minute < 155) & (layout == "wide" or table["tag"] == "flow")
    sqlite.fill(table[~slow])
    scored = once(sqlite, path)
    sqlite.insert(table[slow])
    assert once(sqlite, path) == scored
    assert {k: n for k, n in Store(path).status().skipped.items() if n} == {"late": 5}
    assert list(Store(path).late().index.unique()) == list(FRAME.index[150:155])
