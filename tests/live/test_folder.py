"""Files that drop into a folder are each taken once, oldest data first."""

import os
import time

import pytest

from gdn import InputError
from gdn.live import Store
from gdn.live.sources import folder
from gdn.live.sources.folder import FolderSource
from tests.live.plants import append, assert_as_batch, faulty, lines, once, plant, running, wait_for

FRAME = faulty(160)
HEADER, *ROWS = lines(FRAME)


@pytest.fixture
def drop(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(folder, "SCAN_SECONDS", 0.0)
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


def test_files_of_any_format_in_the_order_of_their_times(drop, path):
    FRAME[:40].to_csv(drop / "part9.csv")
    FRAME[40:80].to_parquet(drop / "part10.parquet")
    FRAME[150:].to_csv(drop / ".upload.csv")
    assert once(FolderSource(drop), path).scored == 80
    (drop / "part9.csv").unlink()
    (drop / "march").mkdir()
    FRAME[80:].iloc[::-1].to_csv(drop / "march" / "a.csv.gz")
    assert once(FolderSource(drop), path).scored == 80
    assert once(FolderSource(drop), path).scored == 0
    assert_as_batch(path, FRAME)
    assert not Store(path).status().skipped


def test_a_file_that_grows_or_is_replaced(drop, path):
    file = drop / "today.csv"
    with running(FolderSource(drop), path) as found:
        append(file, HEADER, *ROWS[:50], ROWS[50][:-12])
        wait_for(lambda: found.status().rows >= 50)
        append(file, ROWS[50][-12:], *ROWS[51:70])
        wait_for(lambda: found.status().rows >= 70)
    file.write_bytes(b"".join([HEADER, *ROWS[70:]]).rstrip())
    assert once(FolderSource(drop), path).scored == 89
    os.utime(file, (time.time() - 100,) * 2)  # so its last line is whole, though it has no end
    assert once(FolderSource(drop), path).scored == 1
    assert_as_batch(path, FRAME)
    assert not found.status().skipped


def test_a_bad_file_is_reported_and_passed_over(drop, path, caplog):
    FRAME.to_csv(drop / "good.csv")
    (drop / "broken.parquet").write_bytes(FRAME.to_parquet()[:500])
    (drop / "orders.csv").write_text("order,price\n1,2.5\n7,3\n")
    assert once(FolderSource(drop), path).skipped == {"malformed": 2}
    assert "a file is passed over" in caplog.text
    assert_as_batch(path, FRAME)


def test_dates_that_could_be_misread_stop_it_until_the_order_is_given(drop, path):
    frame = plant(30, start="2024-04-03")
    frame.to_csv(drop / "ambiguous.csv", date_format="%d/%m/%Y %H:%M")
    with pytest.raises(InputError, match="--day-first"):
        once(FolderSource(drop), path)
    once(FolderSource(drop, dayfirst=True), path)
    assert_as_batch(path, frame)
