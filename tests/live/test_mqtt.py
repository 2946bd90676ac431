"""Against a real Mosquitto broker on loopback."""

import getpass
import json
import logging
import os
import shutil
import socket
import subprocess
import threading

import pandas as pd
import pytest
from paho.mqtt.publish import multiple

from gdn import InputError
from gdn.live import Store
from gdn.live.monitor import Monitor
from gdn.live.sources import mqtt
from gdn.live.sources.mqtt import MqttSource
from tests.live.plants import assert_as_batch, detector, faulty, once, running, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
pytestmark = pytest.mark.skipif(MOSQUITTO is None, reason="mosquitto is not installed")
FRAME = faulty(160).tz_localize("UTC")


class Broker:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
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


def test_nothing_is_lost_while_the_broker_or_the_monitor_is_down(broker, path, caplog):
    with running(MqttSource(broker.address), path) as found:
        assert "cannot connect" in caplog.text
        broker.start()
        wait_for(lambda: "subscribed" in caplog.text)
        broker.publish([("plant/all", b"\xff{"), ("plant/x", "[]"), *objects(FRAME[:50])])
        wait_for(lambda: found.status().rows == 50)
        assert found.status().skipped["malformed"] == 2
        broker.stop()
        broker.start()
        broker.publish(objects(FRAME[50:100]))
        wait_for(lambda: found.status().rows == 100)
    broker.publish(objects(FRAME[100:]))

    source = MqttSource(broker.address)
    with Monitor(detector(), source, path):
        wait_for(source.poll)  # received, but gone before it is stored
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
def test_a_login_over_tls(broker, path, tmp_path, monkeypatch, caplog):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "ca.pem", "passwords"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "gdn", "s3cret"], check=True)
    broker.start(f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}")
    login = {
        "auth": {"username": "gdn", "password": "s3cret"},
        "tls": {"ca_certs": str(certificate)},
    }
    broker.publish(objects(FRAME[:1]), retain=True, **login)
    address = broker.address.replace("mqtt:", "mqtts:")

    monkeypatch.setenv(mqtt.USERNAME, "gdn")
    monkeypatch.setenv(mqtt.PASSWORD, "wr0ng")
    with pytest.raises(InputError, match=mqtt.CA_FILE):
        once(MqttSource(address), path)
    monkeypatch.setenv(mqtt.CA_FILE, str(certificate))
    with pytest.raises(InputError, match="refused the login"):
        once(MqttSource(address), path)
    monkeypatch.setenv(mqtt.PASSWORD, "s3cret")
    with running(MqttSource(address), path) as found:
        wait_for(lambda: found.status().rows)
    assert Store(path).span()[0] == pd.Timestamp("2024-03-20", tz="UTC")
    for secret in ("s3cret", "wr0ng"):
        assert secret not in caplog.text
        assert secret.encode() not in path.read_bytes()


def test_one_run_does_not_wait_for_a_broker(broker, path):
    with pytest.raises(InputError, match="cannot connect"):
        once(MqttSource(broker.address, patient=False), path)
