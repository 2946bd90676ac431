"""Against a real Mosquitto broker on loopback."""

import getpass
import json
import logging
import os
import shutil
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing

import pandas as pd
import pytest
from paho.mqtt.publish import multiple

from gdn import InputError
from gdn.live import Store
from gdn.live.monitor import Monitor
from gdn.live.sources import broker as link
from gdn.live.sources import mqtt
from gdn.live.sources.base import Context
from gdn.live.sources.mqtt import MqttSource
from tests.live.plants import assert_as_batch, detector, faulty, once, running, wait_for
from tests.live.test_sparkplug import metric, payload
from tests.ports import free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
pytestmark = pytest.mark.skipif(MOSQUITTO is None, reason="mosquitto is not installed")
FRAME = faulty(160).tz_localize("UTC")


class Broker:
    def __init__(self, folder):
        self.port = free_port()
        self.folder, self.process = folder, None
        self.address = f"mqtt://127.0.0.1:{self.port}/plant/#"

    def start(self, extra="allow_anonymous true"):
        config, log = self.folder / "mosquitto.conf", self.folder / "mosquitto.log"
        config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\n{extra}\n"
        )
        with log.open("w") as output:
            self.process = subprocess.Popen([MOSQUITTO, "-c", config], stderr=output)
        wait_for(lambda: "running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        if self.process is not None:
            self.process.terminate()
            self.process.wait()

    def publish(self, messages, retain=False, **options):
        sent = [(topic, payload, 1, retain) for topic, payload in messages]
        multiple(sent, "127.0.0.1", self.port, **options)


@pytest.fixture
def broker(tmp_path, caplog):
    caplog.set_level(logging.INFO, "gdn.live")
    broker = Broker(tmp_path)
    yield broker
    broker.stop()


def objects(frame):
    rows = frame.to_dict("index").items()
    return [("plant/all", json.dumps({"ts": time.timestamp(), **row})) for time, row in rows]


def received(source):
    """The next delivery that holds messages, not yet committed."""
    return wait_for(lambda: (found := source.poll()) and (found.parts or found.malformed) and found)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_nothing_is_lost_while_the_broker_or_the_monitor_is_down(broker, path, caplog, version):
    source = MqttSource(broker.address, version=version)
    with running(source, path) as found:
        wait_for(lambda: caplog.text.count("cannot connect") >= 2)
        assert source.trouble == "cannot connect: Connection refused"
        broker.start()
        wait_for(lambda: "subscribed" in caplog.text)
        broker.publish([("plant/all", b"\xff{"), ("plant/x", "[]"), *objects(FRAME[:50])])
        wait_for(lambda: found.status().rows == 50)
        assert found.status().skipped["malformed"] == 2
        assert source.trouble == ""
        assert ("(p5," in (broker.folder / "mosquitto.log").read_text()) == (version == "5")
        broker.stop()
        broker.start()
        broker.publish(objects(FRAME[50:100]))
        wait_for(lambda: found.status().rows == 100)
    broker.publish(objects(FRAME[100:]))

    source = MqttSource(broker.address)
    with Monitor(detector(), source, path):
        received(source)  # received, but gone before it is stored
    with running(MqttSource(broker.address), path):
        wait_for(lambda: found.status().rows == 160)
    assert_as_batch(path, FRAME)


def test_a_burst_longer_than_the_brokers_queue(broker, path, caplog):
    broker.start("allow_anonymous true\nmax_queued_messages 50")
    with Monitor(detector(), MqttSource(broker.address), path) as monitor:
        wait_for(lambda: "subscribed" in caplog.text)
        broker.publish(objects(FRAME))
        wait_for(lambda: monitor.poll() and monitor.scored == 160)
    assert_as_batch(path, FRAME)


def test_a_broker_without_mqtt_5(path):
    versions = []

    def serve(server):
        for answer in (b"\x20\x02\x00\x01", b"\x20\x02\x00\x05"):  # wrong version, then no entry
            with server.accept()[0] as connection:
                versions.append(connection.recv(1024).partition(b"MQTT")[2][0])
                connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        address = f"mqtt://127.0.0.1:{server.getsockname()[1]}/plant"
        with pytest.raises(InputError, match="refused the login"):
            once(MqttSource(address, patient=False), path)
    assert versions == [5, 4]


def test_a_topic_a_sensor_with_times(broker, path, monkeypatch):
    broker.start()
    assert once(MqttSource(broker.address, patient=False), path).scored == 0
    frame = FRAME[:25]
    broker.publish(
        (f"plant/line 1/{name}", json.dumps({"value": value, "timestamp": time.isoformat()}))
        for time, row in frame.to_dict("index").items()
        for name, value in row.items()
    )
    monkeypatch.setattr(mqtt, "BACKLOG_SECONDS", 0)  # as on a topic that is never quiet
    monkeypatch.setattr(mqtt, "QUIET_SECONDS", 1000)
    once(MqttSource(broker.address, patient=False), path)
    with running(MqttSource(broker.address), path) as found:
        wait_for(lambda: found.status().rows == 25)
    assert_as_batch(path, frame)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_login_and_a_client_certificate(broker, path, tmp_path, monkeypatch, caplog):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "ca.pem", "passwords"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "gdn", "s3cret"], check=True)
    broker.start(
        f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}\n"
        f"cafile {certificate}\nrequire_certificate true"
    )
    login = {
        "auth": {"username": "gdn", "password": "s3cret"},
        "tls": {"ca_certs": str(certificate), "certfile": certificate, "keyfile": key},
    }
    address = broker.address.replace("mqtt:", "mqtts:")

    monkeypatch.setenv(link.USERNAME, "gdn")
    monkeypatch.setenv(link.PASSWORD, "wr0ng")
    with pytest.raises(InputError, match=link.CA_FILE):
        once(MqttSource(address), path)
    monkeypatch.setenv(link.CA_FILE, str(certificate))
    with pytest.raises(InputError, match=f"{link.CERT_FILE}|certificate required"):
        once(MqttSource(address, patient=False), path)
    monkeypatch.setenv(link.CERT_FILE, str(certificate))
    with pytest.raises(InputError, match=link.KEY_FILE):
        once(MqttSource(address), path)
    monkeypatch.setenv(link.KEY_FILE, str(key))
    with pytest.raises(InputError, match="refused the login"):
        once(MqttSource(address), path)
    monkeypatch.setenv(link.PASSWORD, "s3cret")
    with running(MqttSource(address), path) as found:
        wait_for(lambda: "subscribed" in caplog.text)
        broker.publish(objects(FRAME[:2]), **login)
        wait_for(lambda: found.status().rows)
    assert Store(path).span()[0] == pd.Timestamp("2024-03-20", tz="UTC")
    for secret in ("s3cret", "wr0ng"):
        assert secret not in caplog.text
        assert secret.encode() not in path.read_bytes()


def test_one_run_does_not_wait_for_a_broker(broker, path):
    with pytest.raises(InputError, match="cannot connect"):
        once(MqttSource(broker.address, patient=False), path)


def test_mqtt_3_does_not_wait_for_the_monitor(broker, path, caplog):
    broker.start("allow_anonymous true\nmax_queued_messages 50")
    source = MqttSource(broker.address, version="3.1.1")
    with Monitor(detector(), source, path):
        wait_for(lambda: "subscribed" in caplog.text)
        for end in range(40, 161, 40):  # nothing is committed meanwhile
            broker.publish(objects(FRAME[end - 40 : end]))
            wait_for(lambda end=end: sum(len(p.frame) for p in received(source).parts) == end)
    once(MqttSource(broker.address, version="3.1.1"), path)
    assert_as_batch(path, FRAME)


def test_a_message_sent_again_counts_once(broker, path, caplog, monkeypatch):
    broker.start()
    with monkeypatch.context() as patch:
        patch.setattr(link.Broker, "acknowledge", lambda *_: None)
        with running(MqttSource(broker.address), path) as found:
            wait_for(lambda: "subscribed" in caplog.text)
            broker.publish([("plant/all", "{"), *objects(FRAME[:5])])
            wait_for(lambda: found.status().rows == 5)
    broker.publish([("plant/all", "{"), *objects(FRAME[5:10])])
    again = once(MqttSource(broker.address), path)
    assert (again.scored, +again.skipped) == (5, {"malformed": 1})


def test_retained_messages_do_not_end_a_silence(broker, path, caplog):
    broker.start()
    broker.publish([*objects(FRAME[:1]), ("plant/flow", "3")], retain=True)
    once(MqttSource(broker.address), path, silence=pd.Timedelta("1ms"))
    assert Store(path).status().open == 1
    assert not once(MqttSource(broker.address), path).skipped
    status = Store(path).status()
    assert (status.rows, status.open, len(Store(path).incidents())) == (0, 1, 1)
    assert "retained" in caplog.text


@pytest.mark.parametrize("from_0_1", [False, True])
def test_a_copied_store_gets_its_own_session(broker, path, tmp_path, from_0_1):
    broker.start()
    once(MqttSource(broker.address), path)
    if from_0_1:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("DELETE FROM positions WHERE name != 'topic'")
    broker.publish(objects(FRAME[:5]))
    assert once(MqttSource(broker.address), path).scored == 5
    copy = shutil.copy(path, tmp_path / "copy.db")
    broker.publish(objects(FRAME[5:10]))
    assert once(MqttSource(broker.address), copy).scored == 0
    broker.publish(objects(FRAME[10:15]))
    assert once(MqttSource(broker.address), path.rename(tmp_path / "moved.db")).scored == 10
    assert once(MqttSource(broker.address), copy).scored == 5


def test_a_store_from_0_1_keeps_its_name_at_the_broker(broker, path):
    broker.start()
    path.touch()
    with closing(MqttSource(broker.address)) as source:
        source.open(Context(FRAME.columns, {"topic": "plant/#"}, "0123abcd", True, path))
        wait_for(lambda: " as gdn0123abcd " in (broker.folder / "mosquitto.log").read_text())


def test_a_grant_of_qos_0_is_named(broker, path, caplog):
    broker.start("allow_anonymous true\nmax_qos 0")
    once(MqttSource(broker.address), path)
    assert "only QoS 0" in caplog.text


def test_sparkplug_aliases_outlast_a_restart(broker, path):
    broker.start()
    address = broker.address.replace("plant", "spBv1.0")
    once(MqttSource(address), path)
    for at, (time, row) in enumerate(FRAME[:6].to_dict("index").items()):
        metrics = [
            metric(None if at else name, alias, value)
            for alias, (name, value) in enumerate(row.items())
        ]
        topic = f"spBv1.0/plant/{'NDATA' if at else 'NBIRTH'}/line"
        broker.publish([(topic, payload(time.value // 10**6, *metrics))])
        if at in (2, 5):
            assert once(MqttSource(address), path).scored == 3
    assert_as_batch(path, FRAME[:6])
