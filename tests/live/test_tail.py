"""A growing file gives each row once, whatever is done to it."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from gdn.live import Store
from gdn.live.monitor import Monitor
from gdn.live.sources import tail
from gdn.live.sources.pipe import PipeSource
from gdn.live.sources.tail import FileSource
from tests.live.plants import append, assert_as_batch, detector, drain, faulty, lines, once, plant

FRAME = faulty(160)
HEADER, *ROWS = lines(FRAME)


@pytest.fixture
def feed(tmp_path):
    return tmp_path / "feed.csv"


def test_a_file_written_in_pieces_that_end_anywhere(feed, path):
    content = b"".join([HEADER, *ROWS])
    cuts = [0, 5, len(HEADER), *sorted(np.random.default_rng(0).integers(60, len(content), 25))]
    feed.touch()
    with Monitor(detector(), FileSource(feed), path) as monitor:
        for start, end in zip(cuts, [*cuts[1:], None], strict=True):
            append(feed, content[start:end])
            drain(monitor)
    assert_as_batch(path, FRAME)
    assert not monitor.skipped


def test_a_half_written_line_waits_for_the_next_run(feed, path):
    append(feed, HEADER, *ROWS[:50], ROWS[50][:-12])
    assert once(FileSource(feed), path).scored == 50
    append(feed, ROWS[50][-12:], *ROWS[51:])
    assert once(FileSource(feed), path).scored == 110
    assert once(FileSource(feed), path).scored == 0
    assert_as_batch(path, FRAME)


def renamed(feed):
    feed.rename(feed.with_name("feed.csv.1"))
    append(feed, HEADER, *ROWS[80:])


def renamed_twice(feed):
    for age, name, rows in ((20, "feed-0320.csv", ROWS[80:120]), (10, "feed-0321.csv", ROWS[120:])):
        os.utime(feed, (1000 - age, 1000 - age))
        feed.rename(feed.with_name(name))
        append(feed, HEADER, *rows)
    append(feed.with_name("feed-scores.csv"), *lines(plant(5, start="2024-04-01")))


def copied_and_truncated(feed):
    shutil.copy(feed, feed.with_name("feed.csv.1"))
    feed.write_bytes(b"".join(ROWS[80:]))


def saved_anew(feed):
    append(feed.with_name("scratch"), HEADER, *ROWS)
    feed.with_name("scratch").replace(feed)


def reordered(feed):
    feed.rename(feed.with_name("feed.old.csv"))
    FRAME.iloc[80:, ::-1].to_csv(feed, sep=";", decimal=",")


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize(
    "rotate", [renamed, renamed_twice, copied_and_truncated, saved_anew, reordered]
)
def test_rotation(feed, path, rotate, stopped):
    append(feed, HEADER, *ROWS[:40])
    with Monitor(detector(), FileSource(feed), path) as monitor:
        drain(monitor)
        append(feed, *ROWS[40:80])
        rotate(feed)
        if not stopped:
            drain(monitor)
    assert once(FileSource(feed), path).scored == 120 * stopped
    assert_as_batch(path, FRAME)
    assert not Store(path).status().skipped


def test_a_writer_may_finish_the_old_file_after_the_new_one_is_made(feed, path):
    append(feed, HEADER, *ROWS[:40])
    with Monitor(detector(), FileSource(feed), path) as monitor:
        drain(monitor)
        old = feed.rename(feed.with_name("elsewhere"))
        drain(monitor)
        append(feed, HEADER)
        drain(monitor)
        append(old, *ROWS[40:80])
        append(feed, *ROWS[80:])
        drain(monitor)
    assert_as_batch(path, FRAME)


def test_bad_lines_are_counted_and_passed_over(feed, path, monkeypatch, caplog):
    monkeypatch.setattr(tail, "READ_BYTES", 2000)
    append(feed, HEADER, *ROWS[:20], *ROWS[21:40])
    once(FileSource(feed), path)
    junk = [b"\xff\x00 nonsense\n", b"2024-13-45 00:00,1,2,3,4,5,ON\n", b"x" * 2000 + b"\n"]
    append(feed, ROWS[20], ROWS[39], ROWS[3], *junk, *ROWS[40:])
    assert once(FileSource(feed), path).skipped == {"late": 1, "repeated": 2, "malformed": 3}
    assert "malformed reading" in caplog.text
    assert_as_batch(path, FRAME.drop(FRAME.index[20]))


def test_long_lines_cut_within_a_time(feed, path):
    header, *rows = lines(FRAME.astype(object).stack().rename_axis(["time", "tag"]).rename("value"))
    for part in ([header, *rows[:303]], rows[303:500], rows[500:]):
        append(feed, *part)
        once(FileSource(feed), path)
    assert_as_batch(path, FRAME)


def test_finer_rows_wait_until_their_step_is_over(feed, path):
    fine = plant(81, step="15s")
    header, *rows = lines(fine)
    for part in ([header, *rows[:43]], rows[43:]):
        append(feed, *part)
        once(FileSource(feed), path)
    assert_as_batch(path, fine.iloc[::4])


def test_rows_without_times_are_numbered(feed, path):
    header, *rows = FRAME.to_csv(index=False).encode().splitlines(keepends=True)
    for part in ([header, *rows[:110]], rows[110:]):
        append(feed, *part)
        once(FileSource(feed), path)
    assert_as_batch(path, FRAME.set_axis(pd.Index(np.arange(160))))


def test_a_restart_in_the_repeated_hour(feed, path):
    frame = plant(160, start="2024-10-26 23:30").tz_localize("UTC").tz_convert("Europe/Berlin")
    header, *rows = lines(frame.tz_localize(None))
    for part in ([header, *rows[:100]], rows[100:]):
        append(feed, *part)
        once(FileSource(feed, timezone="Europe/Berlin"), path)
    assert_as_batch(path, frame)


def test_json_lines_with_nulls_and_junk(feed, path):
    frame = FRAME.copy()
    frame.iloc[50:53, 0] = np.nan
    text = frame.reset_index().to_json(orient="records", lines=True, date_format="iso")
    rows = text.encode().splitlines(keepends=True)
    junk = [b"{not json\n", b"[1, 2]\n", b'{"time": "soon", "flow": 1}\n', b'{"flow": 1}\n']
    append(feed, b'{"hello": "logger 2.1"}\n', junk[3], *rows[:51], *junk, *rows[51:])
    assert once(FileSource(feed), path).skipped == {"malformed": 6}
    assert_as_batch(path, frame)


def test_a_pipe_is_read_to_its_end(path):
    text = FRAME[:20].reset_index().to_json(orient="records", lines=True, date_format="iso")
    reading, writing = os.pipe()
    os.write(writing, text.rstrip().encode())
    os.close(writing)
    once(PipeSource(reading), path)
    os.close(reading)
    assert_as_batch(path, FRAME[:20])
