"""A store's files are opened by SQLite alone, by old versions too, and with the right to read."""

import ast
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import gdn.live
from gdn import InputError
from gdn.live import Store
from gdn.live.monitor import Monitor
from gdn.live.sources import folder
from gdn.live.sources.base import FrameSource
from gdn.live.sources.folder import FolderSource
from gdn.live.sources.tail import FileSource
from gdn.live.store.schema import transaction
from tests.live.plants import append, assert_as_batch, detector, drain, lines, once, plant

FRAME = plant(60)
HEADER, *ROWS = lines(FRAME)
NOBODY = 65534
NEWER_THAN_3_34 = re.compile(
    r"\bRETURNING\b|ON CONFLICT\s+DO|ON CONFLICT.*ON CONFLICT|DROP COLUMN|MATERIALIZED|\bSTRICT\b"
    r"|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|->>? *'\$|\b(unixepoch|octet_length|concat(_ws)?"
    r"|unhex|timediff|string_agg|jsonb\w*|format|floor|ceil|ln|log|exp|pow|sqrt|mod|sign|if)\("
)


def is_locked(store):
    """Whether another process finds the store in use, and so leaves its log alone."""
    probe = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM facts')"
    subprocess.run([sys.executable, "-c", f"{probe}.connection.close()", store], check=True)
    return Path(f"{store}-wal").exists()


@pytest.mark.parametrize("name", ["feed.csv.db", "feed.csv.2", "feed-store.csv"])
def test_a_store_named_like_a_rotated_feed(tmp_path, name):
    feed, store = tmp_path / "feed.csv", tmp_path / name
    append(feed, HEADER, *ROWS[:20])
    with Monitor(detector(), FileSource(feed), store) as monitor:
        drain(monitor)
        (tmp_path / "feed.csv.link").hardlink_to(store)
        feed.write_bytes(b"".join([HEADER, *ROWS[20:40]]))
        drain(monitor)
        feed.rename(tmp_path / "feed.csv.1")
        (tmp_path / "feed.csv.3").write_bytes(b"\x1f\x8b\0\0" + b"packed\n" * 50)
        append(feed, HEADER, *ROWS[40:])
        drain(monitor)
        assert is_locked(store)
        assert Store(store).status().running
    assert_as_batch(store, FRAME)
    assert not monitor.skipped


def test_a_store_in_the_watched_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0.0)
    FRAME.to_csv(tmp_path / "a.csv")
    with Monitor(detector(), FolderSource(tmp_path), tmp_path / "store.dat") as monitor:
        (tmp_path / "link.csv").symlink_to(tmp_path / "store.dat-shm")
        drain(monitor)
        assert is_locked(tmp_path / "store.dat")
    assert monitor.scored == 60
    assert not monitor.skipped


@pytest.mark.parametrize("suffix", ["", "-wal", "-lock"])
def test_the_store_as_the_feed_is_refused(path, suffix):
    with pytest.raises(InputError, match="is the store"):
        once(FileSource(Path(f"{path}{suffix}")), path)


def test_no_statement_needs_more_than_sqlite_3_34():
    texts = [
        node.value
        for file in Path(gdn.live.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert any("ON CONFLICT" in text for text in texts)
    assert [text for text in texts if NEWER_THAN_3_34.search(text)] == []


@pytest.fixture
def shared():
    """A store's path in a folder that others can enter."""
    if not hasattr(os, "geteuid") or os.geteuid():
        pytest.skip("only root can act as another user")
    place = Path(tempfile.mkdtemp())
    place.chmod(0o755)
    yield place / "monitor.db"
    shutil.rmtree(place)


@contextmanager
def as_user(number):
    before = os.getuid()
    os.setresuid(0, 0, 0)
    os.setresuid(number, number, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresuid(before, before, 0)


@contextmanager
def other_reader(store):
    """A function that gives the rows as another user's process finds them, or its error."""
    script = f"""
import os, sys
from gdn.live import Store
os.setgid({NOBODY}), os.setuid({NOBODY})
for _ in sys.stdin:
    status = Store(sys.argv[1]).status()
    print(status.rows, status.running, flush=True)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, store], **pipes) as child:

        def look():
            print(file=child.stdin, flush=True)
            return child.stdout.readline().strip()

        yield look


def test_another_user_reads_during_and_after_a_run(shared):
    with other_reader(shared) as look:
        for start in (0, 20, 40):
            source = FrameSource([FRAME[start : start + 20]])
            with Monitor(detector(), source, shared) as monitor:
                assert look() == f"{start} True"
                drain(monitor)
                assert look() == f"{start + 20} True"
            assert look() == f"{start + 20} False"


@pytest.mark.parametrize("rights", [0o755, 0o777])
def test_a_reader_leaves_no_files_and_cannot_write(shared, rights):
    once(FrameSource([FRAME]), shared)
    shared.parent.chmod(rights)
    want = Store(shared).table(sensors=True)
    with as_user(NOBODY):
        assert Store(shared).table(sensors=True).equals(want)
        with pytest.raises(InputError, match="right to write"), transaction(shared, write=True):
            pass
    assert sorted(os.listdir(shared.parent)) == ["monitor.db", "monitor.db-lock"]  # noqa: PTH208


def test_a_change_under_a_reader_without_locks_is_reported(shared):
    once(FrameSource([FRAME]), shared)
    with as_user(NOBODY), pytest.raises(InputError, match="try again"), transaction(shared):  # noqa: SIM117
        with as_user(0), closing(sqlite3.connect(shared)) as db, db:
            db.execute("INSERT INTO facts VALUES ('new', 1)")
