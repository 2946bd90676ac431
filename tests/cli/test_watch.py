"""`gdn watch` as a real process: killed, out of disk, on a pipe and told to stop."""

import re
import resource
import signal
import subprocess
import threading

import psutil
import pytest

from gdn import InputError
from gdn.cli.main import main
from gdn.live import Store
from tests.live.plants import (
    PATIENCE,
    append,
    assert_as_batch,
    detector,
    faulty,
    lines,
    process,
    wait_for,
)


@pytest.fixture
def files(tmp_path):
    detector().save(tmp_path / "plant.gdn")
    return tmp_path / "plant.gdn", tmp_path / "feed.csv", tmp_path / "monitor.db"


def watch(model, feed, store, *more):
    return ["watch", str(model), str(feed), "--store", str(store), *more]


def rows_in(store):
    try:
        return Store(store).status().rows
    except InputError:
        return 0


def test_kills_while_rows_pour_in_lose_and_repeat_nothing(files):
    _, feed, store = files
    frame = faulty(20_000, slice(30, 400))
    rows = iter(lines(frame))
    append(feed, next(rows))

    def pour(stop):
        while not stop.wait(0.005):
            append(feed, next(rows, b""))

    for _ in range(3):
        stop, before = threading.Event(), rows_in(store)
        append(feed, next(rows))
        with process(*watch(*files), stderr=subprocess.DEVNULL) as child:
            wait_for(lambda before=before: rows_in(store) > before)
            writer = threading.Thread(target=pour, args=[stop])
            writer.start()
            try:
                wait_for(lambda before=before: rows_in(store) > before + 60)
                assert Store(store).status().running
                child.kill()
            finally:
                stop.set()
                writer.join()
        assert not Store(store).status().running
    append(feed, *rows)
    assert main(watch(*files, "--once")) == 0
    assert_as_batch(store, frame)
    assert not Store(store).status().skipped


def test_a_full_disk_stops_it_with_a_message_and_loses_nothing(files):
    _, feed, store = files
    frame = faulty(20_000)
    rows = lines(frame)
    append(feed, *rows[:111])
    with process(*watch(*files), stderr=subprocess.PIPE, text=True) as child:
        wait_for(lambda: rows_in(store) == 110)
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (1_500_000,) * 2)
        append(feed, *rows[111:])
        errors = child.communicate(timeout=PATIENCE)[1]
    assert child.returncode == 2
    assert "free space" in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert main(watch(*files, "--once")) == 0
    assert_as_batch(store, frame)


def test_standard_input_metrics_on_loopback_and_a_clean_stop(files, capsys):
    model, feed, store = files
    frame = faulty(160)
    text = frame.reset_index().to_json(orient="records", lines=True, date_format="iso")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with process(*watch(model, "-", store, "--metrics-port", "0"), text=True, **pipes) as child:
        child.stdin.write("junk\n" + text)
        child.stdin.flush()
        wait_for(lambda: rows_in(store) == 160)
        assert {c.laddr.ip for c in psutil.Process(child.pid).net_connections()} == {"127.0.0.1"}
        assert main(watch(model, feed, store, "--once")) == 2
        assert "another monitor is writing" in capsys.readouterr().err
        child.send_signal(signal.SIGTERM)
        assert child.wait(PATIENCE) == 0
        assert child.stdout.read().startswith(f"Scored 160 rows into {store}; skipped 1 malformed")
        assert re.search(r"Incident 1 opened .*pressure", child.stderr.read())
    assert_as_batch(store, frame)


def test_another_model_needs_the_option(files, capsys):
    model, feed, store = files
    append(feed, *lines(faulty(50)))
    assert main(watch(*files, "--once")) == 0
    detector(1).save(model)
    assert main(watch(*files, "--once")) == 2
    assert "--switch-model" in capsys.readouterr().err
    assert main(watch(*files, "--once", "--switch-model")) == 0
    assert Store(store).status().model == detector(1).fingerprint_


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        ("absent.csv", [], "no such file or folder"),
        ("http://127.0.0.1/feed", [], "is no database"),
        ("-", ["--keep", "0"], "is not a duration"),
        ("-", ["--step", "5min"], "the model's step is 1 min"),
        ("-", ["--webhook", "hooks"], "the webhook must be"),
    ],
)
def test_bad_arguments_leave_no_store(files, capsys, source, more, message):
    model, _, store = files
    assert main(watch(model, source, store, *more)) == 2
    assert message in capsys.readouterr().err
    assert list(store.parent.iterdir()) == [model]
