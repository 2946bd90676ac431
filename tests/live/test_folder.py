"""Files that drop into a folder are each taken once, oldest data first."""

import os
import time

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.live import Store
from gdn.live.sources import folder
from gdn.live.sources.base import Context
from gdn.live.sources.folder import FolderSource
from gdn.live.sources.tail import mark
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


def delivered(drop, positions, most=None, **options):
    """The parts of one run, which moves `positions` on."""
    for file in drop.iterdir():
        os.utime(file, (1000, 1000))
    source, parts = FolderSource(drop, **options), []
    source.open(Context(FRAME.columns, dict(positions), "", True))
    while len(parts) != most and (delivery := source.poll()):
        parts += delivery.parts
        positions |= delivery.positions
    return parts


def times(parts):
    return [time for part in parts for time in part.frame.index]


def test_late_files_and_late_rows_are_delivered(drop):
    positions = {}
    append(drop / "b.csv", HEADER, *ROWS[50:60], *ROWS[61:70])
    delivered(drop, positions)
    append(drop / "a.csv", HEADER, *ROWS[:50])
    assert times(delivered(drop, positions)) == list(FRAME.index[:50])
    append(drop / "b.csv", ROWS[60], ROWS[70])
    assert set(times(delivered(drop, positions))) >= set(FRAME.index[[60, 70]])
    append(drop / "b.csv", ROWS[71])
    assert times(delivered(drop, positions)) == [FRAME.index[71]]


def test_a_large_file_is_resumed_within(drop, monkeypatch):
    monkeypatch.setattr("gdn.tables.assembly.STREAM_BYTES", 0)
    monkeypatch.setattr("gdn.tables.formats.raw.BLOCK_BYTES", 2000)
    monkeypatch.setattr("gdn.tables.assembly.PROBE_ROWS", 50)
    frame, positions = plant(600, step="1h"), {}
    frame.to_csv(drop / "a.csv")
    first = times(delivered(drop, positions, most=1))
    assert len(first) < 600
    assert first + times(delivered(drop, positions)) == list(frame.index)


def test_a_growing_long_file_names_its_blanks(drop):
    long = FRAME.iloc[:9, :3].stack().rename_axis(["time", "tag"]).to_frame("value")
    header, *rows = lines(long.assign(quality=["Good"] * 24 + ["Bad", "Good", "Good"]))
    positions = {}
    append(drop / "a.csv", header, *rows[:13])
    parts = delivered(drop, positions)
    append(drop / "a.csv", *rows[13:])
    parts += delivered(drop, positions)
    assert len(times(parts)) == 27
    flow = [part for part in parts if "flow" in part.frame]
    want = [*FRAME["flow"][:8], np.nan]
    np.testing.assert_array_equal(pd.concat(part.frame for part in flow)["flow"], want)
    assert all((part.named == (FRAME.columns == "flow")).all() for part in flow)


def test_a_position_of_0_1_counts_rows_at_the_models_step(drop):
    fine = plant(80, step="15s")
    header, *rows = lines(fine)
    append(drop / "a.csv", header, *rows[:41])
    with (drop / "a.csv").open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        place = {"size": size, "mark": mark(file, size), "rows": 11, "done": [size, 0]}
    append(drop / "a.csv", *rows[41:])
    parts = delivered(drop, {"folder:a.csv": place}, model_step="1min")
    assert times(parts) == list(fine.index[41:])
