"""The webhook against a real receiver that fails and stalls, and the Prometheus metrics."""

import time
from email.utils import formatdate
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gdn import Detector, InputError
from gdn.cli.main import main
from gdn.live import Store
from gdn.live.alerts import webhook
from gdn.live.alerts.replies import scrubbed, seconds_to_wait
from gdn.live.metrics import serving
from gdn.live.monitor import Monitor, Settings, record
from gdn.live.sources.base import FrameSource
from gdn.live.sources.tail import FileSource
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
from tests.live.servers import STALL, Http, listening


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
    assert (Store(path).status().alerts_waiting, Store(path).status().alerts_rejected) == (0, 1)


def test_a_rejected_alert_is_shown_and_a_running_monitor_sends_it_again(receiver, path, capsys):
    receiver.answers = [400]
    with Monitor(detector(), FrameSource([faulty()]), path, Settings(webhook=receiver.url)) as on:
        on.poll()
        store = Store(path)
        wait_for(lambda: not store.status().alerts_waiting)
        reply = "HTTP 400 Cannot POST /…/…"
        found = scrape(store)
        assert found["gdn_alerts_rejected",] == 1
        assert found["gdn_alert_replies", "webhook", reply, "rejected"] == 1
        assert main(["alerts", str(path)]) == 1
        assert f"rejected  webhook  incident 1 opened  {reply}" in capsys.readouterr().out
        assert main(["alerts", str(path), "--resend"]) == 0
        wait_for(lambda: store.alerts().empty)
    # The last word is still "closed".
    assert events(receiver)[2:] == [(200, "opened"), (200, "closed")]
    assert main(["alerts", str(path)]) == 0


def test_a_receiver_that_is_down_holds_up_no_other_and_its_alerts_move_on(receiver, path):
    receiver.usual = 503
    with listening(Http) as other:
        notify = [f"json://{other.host}"]
        once(FrameSource([faulty()]), path, webhook=receiver.url, notify=notify)
        assert len(other.got) == 2
        assert Store(path).alerts()["receiver"].tolist() == ["webhook"] * 2
        once(FrameSource([]), path, notify=notify)
    titles = [body["title"] for _, body, _ in other.got[2:]]
    assert titles == ["gdn: incident 1 opened", "gdn: incident 1 closed"]
    assert Store(path).alerts().empty


def test_retry_after_is_honoured_also_by_the_next_run(receiver, path):
    receiver.answers, receiver.retry_after = [429], "1"
    once(FrameSource([faulty(120)]), path, webhook=receiver.url)
    with Monitor(detector(), FrameSource([]), path, Settings(webhook=receiver.url)):
        wait_for(lambda: Store(path).alerts().empty)
    first, second = receiver.times
    assert second >= first + 1


def test_forms_of_retry_after():
    assert 3000 < seconds_to_wait(formatdate(time.time() + 3600, usegmt=True)) <= 3600
    texts = ["2.5", "9" * 400, "-1", "soon", "1.2.3", None, "Sun Nov  6 08:49:37 1994"]
    assert list(map(seconds_to_wait, texts)) == [2.5, 86_400, 0, 0, 0, 0, 0]


def test_a_reply_loses_every_part_of_the_address():
    url = "mailtos://me:p%40w@mail.example?key=Token-1"
    assert scrubbed("535 p@w\x1b\r\nor token-1 is wrong", url) == "535 … or … is wrong"


def test_an_incident_that_gets_much_worse_alerts_again(receiver, path):
    frame = faulty(300, slice(100, None))
    frame.iloc[200:, 1] += 200
    once(FrameSource([frame[:200], frame[200:250], frame[250:]]), path, webhook=receiver.url)
    told = [body for _, body, _ in receiver.got if body["incident"]["id"] == 1]
    assert [body["event"] for body in told[:2]] == ["opened", "worsened"]
    assert len({body["id"] for body in told}) == len(told)
    incident = Store(path).incidents().iloc[0]
    assert told[-1]["id"].endswith(f"-1-worsened-{incident['worsened']}")
    assert told[-1]["incident"]["severity"] == incident["severity"]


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


def scrape(store):
    with serving(store, 0) as port:
        with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        with pytest.raises(InputError, match="cannot serve metrics"), serving(store, port):
            pass
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics(path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    record(detector(), faulty(120).iloc[[*range(120), 5]], path)
    found = scrape(Store(path))
    assert found["gdn_rows_total",] == 120
    assert found["gdn_skipped_total", "repeated"] == 1
    assert found["gdn_open_incidents",] == found["gdn_status", "alarm"] == 1
    assert found["gdn_score",] > found["gdn_threshold",]
    assert found["gdn_sensor_score", "pressure"] > found["gdn_sensor_score", "temperature"]
