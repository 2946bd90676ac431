"""What the page says of a monitor that is not watching, with real monitors, files and brokers."""

import shutil
import signal
import subprocess
import threading

import pandas as pd
import pytest

from gdn import InputError
from gdn.app.sources import StoreSource
from gdn.live import Store
from gdn.live.metrics import StoreCollector
from gdn.live.monitor import Monitor, record
from gdn.live.sources import broker as link
from gdn.live.sources.base import FrameSource, Source
from gdn.live.sources.folder import FolderSource
from gdn.live.sources.mqtt import MqttSource
from gdn.live.sources.tail import FileSource
from gdn.live.store import heartbeat
from gdn.live.store.schema import transaction, write_facts
from tests.app.pages import open_page, run, texts, tiles
from tests.live import plants
from tests.live.plants import append, lines, running, wait_for
from tests.live.servers import Http, listening
from tests.live.test_mqtt import MOSQUITTO, Broker, objects

QUIET = plants.plant(60).tz_localize("UTC")
needs_mosquitto = pytest.mark.skipif(MOSQUITTO is None, reason="mosquitto is not installed")


@pytest.fixture
def path(tmp_path):
    """A store whose rows are all normal."""
    record(plants.detector(), QUIET[:40], tmp_path / "monitor.db")
    return tmp_path / "monitor.db"


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    yield broker
    broker.stop()


def shown(path):
    """The Overview's status and its notices. Only a normal one is green, live and all clear."""
    app = open_page(StoreSource(path))
    word = tiles(app)["Status"]
    signs = "all clear" in texts(app, "remark"), "● Live" in texts(app, "gdn-pill")
    assert {*signs, bool(texts(app, "gdn-tile normal"))} == {word == "Normal"}
    return word, " ".join(texts(app, "gdn-notice (?:error|warning)"))


def metrics(path):
    return {m.name: m.samples[0].value for m in StoreCollector(Store(path)).collect() if m.samples}


def test_a_stopped_monitor_is_not_all_clear(path):
    with Monitor(plants.detector(), FrameSource([]), path):
        assert shown(path) == ("Normal", "")
    word, text = shown(path)
    assert word == "Stopped" and text.startswith("The monitor has stopped.")


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="processes cannot be suspended")
def test_a_suspended_monitor_is_not_live_until_it_resumes(path, monkeypatch):
    model, feed, store = path.with_name("model.gdn"), path.with_name("feed.csv"), Store(path)
    plants.detector().save(model)
    append(feed, *lines(QUIET))
    with plants.process("watch", model, feed, "--store", path) as child:
        wait_for(lambda: store.status().rows == 60)
        before = store.status()
        wait_for(lambda: store.status().heartbeat > before.heartbeat)
        assert store.status().revision == before.revision
        child.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patched:
            patched.setattr(heartbeat, "STALLED_SECONDS", 1.0)
            suspended = wait_for(lambda: (status := store.status()).stalled and status)
            assert shown(path)[0] == "Not responding"
            assert (suspended.running, metrics(path)["gdn_monitor_stalled"]) == (True, 1)
        child.send_signal(signal.SIGCONT)
        wait_for(lambda: store.status().heartbeat > suspended.heartbeat)
        assert shown(path) == ("Normal", "")
        assert metrics(path)["gdn_heartbeat_timestamp_seconds"] > suspended.heartbeat.timestamp()


def test_a_long_round_keeps_the_heartbeat_and_an_endless_one_loses_it(path, monkeypatch):
    class Stuck(Source):
        entered, freed = threading.Event(), threading.Event()

        def poll(self):
            self.entered.set()
            self.freed.wait(plants.PATIENCE)

    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.02)
    with running(Stuck(), path) as store:
        Stuck.entered.wait(plants.PATIENCE)
        beat = store.status().heartbeat
        wait_for(lambda: store.status().heartbeat > beat)
        monkeypatch.setattr(heartbeat, "LONGEST_ROUND_SECONDS", 0.5)
        monkeypatch.setattr(heartbeat, "STALLED_SECONDS", 1.0)
        wait_for(lambda: store.status().stalled)
        Stuck.freed.set()
        wait_for(lambda: not store.status().stalled)


def test_a_monitor_that_knows_no_heartbeat_is_not_taken_for_stalled(path, monkeypatch):
    monkeypatch.setattr(heartbeat, "STALLED_SECONDS", -1)
    with Monitor(plants.detector(), FrameSource([]), path):
        assert Store(path).status().stalled
        with transaction(path, write=True) as db:  # as such a monitor commits
            write_facts(db, commits=1000)
        assert Store(path).status().heartbeat is None
        assert shown(path) == ("Normal", "")


def test_a_restart_does_not_make_old_readings_live(path):
    with transaction(path, write=True) as db:
        write_facts(db, last_data=pd.Timestamp("2024-03-20").timestamp())
    with Monitor(plants.detector(), FrameSource([]), path):
        assert shown(path)[0] == "No data"


@pytest.mark.parametrize(
    ("junk", "reason"),
    [(b"yesterday,1,2,3,4,5,ON\n", "time"), (lines(QUIET.shift(-1, "D"))[1], "already scored")],
    ids=["malformed", "late"],
)
def test_a_feed_of_unusable_readings_says_why_until_one_is_usable(path, junk, reason):
    feed, (header, *rows) = path.with_name("feed.csv"), lines(QUIET)
    append(feed, header, *rows[40:50])
    plants.once(FileSource(feed), path)
    append(feed, junk)
    plants.once(FileSource(feed), path)
    assert not Store(path).status().unreadable  # no reading has been missed yet
    plants.once(FileSource(feed), path, silence=pd.Timedelta("1us"))
    with running(FileSource(feed), path) as store:
        word, text = shown(path)
        assert word == "Unreadable" and reason in text and "silent" not in text
        assert reason in store.incidents()["summary"].iloc[-1]
        assert metrics(path)["gdn_feed_unreadable"] == 1
        append(feed, *rows[50:])
        wait_for(lambda: store.status().rows == 60)
        assert shown(path) == ("Normal", "")


def test_a_dropped_file_that_cannot_be_read_is_named_before_any_row(tmp_path):
    (drop := tmp_path / "drop").mkdir()
    (drop / "monday.parquet").write_bytes(QUIET.to_parquet()[:-20])
    with running(FolderSource(drop), tmp_path / "new.db") as store:
        wait_for(lambda: store.status().unreadable)
        (text,) = texts(open_page(StoreSource(store.path)), "gdn-notice error")
    assert text.startswith("The feed cannot be read.") and "monday.parquet" in text


def test_a_watched_file_that_goes_is_missed_until_it_is_back(path):
    append(feed := path.with_name("feed.csv"), *lines(QUIET[40:50]))
    with running(FileSource(feed), path) as store:
        wait_for(lambda: store.status().rows == 50)
        feed.unlink()
        wait_for(lambda: store.status().trouble)
        word, text = shown(path)
        assert word == "Unreadable" and "feed.csv: the file is not there" in text
        append(feed, *lines(QUIET[50:]))
        wait_for(lambda: store.status().rows == 60 and not store.status().trouble)


def test_the_error_that_ended_a_monitor_is_shown(path):
    append(feed := path.with_name("feed.csv"), *lines(QUIET.tz_localize(None)))
    with pytest.raises(InputError):
        plants.once(FileSource(feed), path)
    word, text = shown(path)
    assert word == "Stopped" and "see --timezone" in text


@needs_mosquitto
def test_a_broker_that_is_down_and_comes_back(path, broker):
    with running(MqttSource(broker.address), path) as store:
        wait_for(lambda: store.status().trouble)
        word, text = shown(path)
        assert word == "Unreadable" and "cannot connect: Connection refused" in text
        broker.start()
        wait_for(lambda: not store.status().trouble)
        broker.publish(objects(QUIET[40:]))
        wait_for(lambda: store.status().rows == 60)
        assert shown(path) == ("Normal", "")


@needs_mosquitto
def test_a_broker_that_refuses_the_login_later_or_at_the_start(path, broker, monkeypatch):
    passwords = path.with_name("passwords")
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "gdn", "s3cret"], check=True)
    monkeypatch.setenv(link.USERNAME, "gdn")
    monkeypatch.setenv(link.PASSWORD, "wr0ng")
    broker.start()
    source = MqttSource(broker.address)
    with running(source, path) as store:
        wait_for(lambda: source._broker.heard)
        broker.stop()
        broker.start(f"password_file {passwords}")
        wait_for(lambda: "login" in store.status().trouble)
        later = shown(path)
    with pytest.raises(InputError, match="refused the login"):
        plants.once(MqttSource(broker.address), path)
    for (word, text), expected in ((later, "Unreadable"), (shown(path), "Stopped")):
        assert word == expected and "the broker refused the login" in text and "wr0ng" not in text


def test_waiting_alerts_show_until_they_arrive(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    feed, path = tmp_path / "feed.csv", tmp_path / "alerts.db"
    append(feed, *lines(plants.faulty()))
    with listening(Http) as receiver:
        receiver.usual = 503
        plants.once(FileSource(feed), path, webhook=receiver.url)
        app = open_page(StoreSource(path))
        (text,) = texts(app, "gdn-notice warning")
        assert text.startswith("2 alerts waiting. They are not reaching webhook: HTTP 503")
        assert text.endswith("when the monitor runs again.") and "s3cret" not in text
        receiver.usual = 200
        with running(FileSource(feed), path, webhook=receiver.url) as store:
            wait_for(lambda: not store.status().alerts_waiting)
            assert not texts(run(app), "gdn-notice")


@pytest.mark.parametrize("replace", [shutil.move, shutil.copyfile])
def test_a_replaced_store_is_read_with_its_own_model(path, replace):
    source, other = StoreSource(path), path.with_name("other.db")
    app, before = open_page(source), source.revision
    record(plants.detector(1), plants.faulty(), other)
    replace(other, path)
    assert source.detector.fingerprint_ == plants.detector(1).fingerprint_
    assert source.revision[0] != before[0]
    assert tiles(run(app)) == tiles(open_page(StoreSource(path)))
