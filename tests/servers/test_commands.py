"""Every command takes a server's address, gives what a file would, and shows no password."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

from gdn import InputError, read_table
from gdn.addresses import public
from gdn.app.sources import open_site
from gdn.cli.main import main
from gdn.fleet import Fleet
from gdn.live import Store
from tests.fleet.plants import FAULTY, PUMPS, table
from tests.live.plants import detector, faulty, plant
from tests.servers.postgres import INITDB, PASSWORD, postgres

needs_postgres = pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")
READINGS = pd.concat([plant(1440, 2, "2024-03-19"), faulty()])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def url():
    with postgres() as server:
        engine = sqlalchemy.create_engine(server.url.replace("://", "+psycopg://"))
        READINGS.to_sql("readings", engine)
        pd.concat([table(), table(recent=True)]).to_sql("pumps", engine)
        engine.dispose()
        yield server.url


def assert_no_password(capsys):
    assert PASSWORD not in "".join(capsys.readouterr())
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


@needs_postgres
def test_the_batch_commands_give_what_a_file_does(url, capsys):
    READINGS.to_csv("readings.csv")
    assert main(["inspect", url, "--table", "readings", "--write-config", "plant.toml"]) == 0
    for name, data in ("file", "readings.csv"), ("server", url):
        common = ["--config", "plant.toml"]
        fit = ["fit", data, "--to", "2024-03-19", "--epochs", "1", "--out", f"{name}.gdn"]
        assert main([*fit, *common]) == 0
        later = [f"{name}.gdn", data, "--from", "2024-03-20", *common]
        assert main(["score", *later, "--out", f"{name}.csv", "--report", f"{name}.html"]) == 0
    assert len(pd.read_csv("server.csv")) == 300
    pd.testing.assert_frame_equal(pd.read_csv("server.csv"), pd.read_csv("file.csv"))
    Path("faults.csv").write_text("start,end\n2024-03-20 01:40,2024-03-20 02:10\n")
    assert main(["evaluate", *later, "--labels", "faults.csv", "--train", url]) == 0
    assert main(["watch", *later, "--store", "monitor.db", "--once"]) == 0
    assert Store("monitor.db").status().rows == 300
    assert open_site("server.gdn", [url], table="readings").name == public(url)
    assert_no_password(capsys)


@needs_postgres
def test_a_fleet_goes_by_a_column(url, capsys):
    common = [url, "--table", "pumps", "--by", "pump", "--workers", "1"]
    assert main(["fleet", "fit", *common, "--to", "2024-01-31", "--epochs", "1", "--out", "m"]) == 0
    assert main(["fleet", "score", "m", *common, "--from", "2024-02-01", "--out", "results"]) == 0
    summary = Fleet("results").summary
    assert sorted(summary.index) == list(PUMPS) and summary.index[0] == FAULTY
    assert set(summary["rows"]) == {200}
    assert main(["fleet", "fit", url, "--table", "pumps", "--out", "other"]) == 2
    assert_no_password(capsys)


def test_cron_runs_score_each_row_once_even_past_a_mistaken_time():
    detector().save("plant.gdn")
    rows, parts = plant(9000), []
    stray = rows[:1].set_axis(pd.DatetimeIndex(["2124-03-20"], name="time"))
    for new in rows[:4000], stray, rows[4000:8000], rows[8000:]:
        with closing(sqlite3.connect("plant.db")) as db:
            new.to_sql("readings", db, if_exists="append")
        command = ["score", "plant.gdn", "sqlite:///plant.db", "--table", "readings"]
        assert main([*command, "--state", "plant.state", "--out", "new.csv"]) == 0
        parts += pd.read_csv("new.csv", parse_dates=["time"])["time"].tolist()
    assert [time for time in parts if time.year == 2024] == list(rows.index)


@pytest.mark.parametrize("password", ["s3cret", "s3/cret@x y", "s3cret?x", "s3cret'\\"])
@pytest.mark.parametrize(
    "words",
    [
        "score {} plant.gdn --out s.csv",
        "inspect a.csv {}",
        "fit a.csv --out={}",
        "dashboard {}",
        "graph {} --out g.csv",
    ],
)
def test_an_address_in_the_wrong_place_shows_no_password(words, password, capsys):
    address = f"postgresql://me:{password}@127.0.0.1/plant"
    assert main([word.format(address) for word in words.split()]) == 2
    assert "cret" not in "".join(capsys.readouterr())


def test_a_secret_among_the_parameters_is_not_shown():
    assert public("postgresql://db/plant?password=s3cret") == "postgresql://db/plant"
    assert "cret" not in public("postgresql://db/plant?password=s3@cret")


@pytest.mark.parametrize(
    "address, library, extra",
    [("sqlite:///plant.db", "sqlalchemy", "sql"), ("opc.tcp://127.0.0.1:1", "asyncua", "opcua")],
)
def test_a_missing_extra_is_named(address, library, extra, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(f"gdn.tables.servers.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"needs {library}: install gdn with its \[{extra}\]"):
        read_table(address)


def test_a_database_file_is_pointed_to_its_address():
    with closing(sqlite3.connect("plant.db")) as db:
        plant(5).to_sql("readings", db)
    with pytest.raises(InputError, match=r"give it as sqlite:///plant\.db, with --table"):
        read_table("plant.db")
