"""The webhook against a real receiver that fails and stalls, and the Prometheus metrics."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gdn import Detector, InputError
from gdn.live import Store, webhook
from gdn.live.metrics import serving
from gdn.live.monitor import record
from gdn.live.sources import FrameSource
from gdn.live.tail import FileSource
from tests.live.plants import (
    PATIENCE,
    append,
    detector,
    faulty,
    lines,
    once,
    plant,
    running,
    wait_for,
)

STALL = "stall"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        answer = server.answers.pop(0) if server.answers else server.usual
        server.got.append((answer, json.loads(body), self.headers))
        if answer == STALL:
            server.release.wait(PATIENCE)
            return
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.answers, server.usual, server.got, server.release = [], 200, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.release.set()
        server.shutdown()


def events(receiver):
    return [(answer, payload["event"]) for answer, payload, _ in receiver.got]


def test_a_stalled_receiver_does_not_hold_up_scoring(receiver, path, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", PATIENCE)
    receiver.answers = [STALL, 500, 302]
    feed, rows = tmp_path / "feed.csv", lines(faulty())
    append(feed, *rows[:120])
    with running(FileSource(feed), path, webhook=receiver.url) as found:
        wait_for(lambda: receiver.got)
        append(feed, *rows[120:])
        wait_for(lambda: found.status().rows == 300)
        assert (len(receiver.got), found.status().alerts_waiting) == (1, 2)
        receiver.release.set()
        wait_for(lambda: not found.status().alerts_waiting)
    assert events(receiver) == [(a, "opened") for a in (STALL, 500, 302, 200)] + [(200, "closed")]
    assert len({payload["id"] for _, payload, _ in receiver.got}) == 2
    _, closed, headers = receiver.got[-1]
    incident = found.incidents().iloc[0]
    assert headers["Idempotency-Key"] == closed["id"]
    assert incident["summary"] in closed["text"]
    assert closed["incident"]["sensors"] == incident["sensors"]
    assert closed["incident"]["end"] == incident["end"].isoformat()
    assert [f"in {delay} s" in caplog.text for delay in (0.01, 0.02, 0.04)] == [True] * 3
    assert "s3cret" not in caplog.text
    assert b"s3cret" not in path.read_bytes()


def test_a_receiver_that_never_answers_is_given_up_on(receiver, path, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    receiver.answers = [STALL]
    with running(FrameSource([faulty(120)]), path, webhook=receiver.url):
        wait_for(lambda: (200, "opened") in events(receiver))
    assert not receiver.release.is_set()


def test_the_queue_outlasts_a_restart_and_a_rejection_blocks_nothing(receiver, path):
    receiver.usual = 503
    once(FrameSource([faulty()]), path, webhook=receiver.url)
    assert Store(path).status().alerts_waiting == 2
    receiver.answers, receiver.usual = [400], 204
    once(FrameSource([]), path, webhook=receiver.url)
    assert events(receiver)[-2:] == [(400, "opened"), (204, "closed")]
    assert Store(path).status().alerts_waiting == 0


def test_a_sensors_name_cannot_mention_a_channel(receiver, path):
    names = {"pressure": "<!channel>"}
    model = Detector(epochs=1, false_alarm_every=1e6).fit(plant(600, 7).rename(columns=names))
    once(FrameSource([faulty(120).rename(columns=names)]), path, model, webhook=receiver.url)
    payload = receiver.got[0][1]
    assert "&lt;!channel&gt;" in payload["text"]
    assert payload["incident"]["sensors"][0] == "<!channel>"


@pytest.mark.parametrize("url", ["s3cret", "ftp://127.0.0.1/s3cret", "http://a:s3cret@127.0.0.1/"])
def test_bad_addresses_are_refused_unshown(url):
    with pytest.raises(InputError, match=r"^the webhook must be an http") as refusal:
        webhook.check_address(url)
    assert "s3cret" not in str(refusal.value)


def test_metrics(path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    record(detector(), faulty(120).iloc[[*range(120), 5]], path)
    with serving(Store(path), 0) as port:
        with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        with pytest.raises(InputError, match="cannot serve metrics"), serving(Store(path), port):
            pass
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["gdn_rows_total",] == 120
    assert found["gdn_skipped_total", "repeated"] == 1
    assert found["gdn_open_incidents",] == found["gdn_status", "alarm"] == 1
    assert found["gdn_score",] > found["gdn_threshold",]
    assert found["gdn_sensor_score", "pressure"] > found["gdn_sensor_score", "temperature"]
