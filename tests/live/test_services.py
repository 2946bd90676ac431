"""Slack, Teams, Discord, PagerDuty and e-mail, each pointed at a receiver on loopback."""

import json
import logging

import pytest
import requests
from apprise import NotifyBase

from gdn import InputError
from gdn.live import Store
from gdn.live.alerts.receivers import receivers
from gdn.live.sources.base import FrameSource
from tests.live.plants import faulty, once, running, wait_for
from tests.live.servers import Smtp, listening

DISCORD = "https://discord.com/api/webhooks/1234567890/s3cret-s3cret"
TEAMS = (
    "https://prod-1.westus.logic.azure.com:443/workflows/abc123/triggers/manual/paths/invoke"
    "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s3cret"
)
SLACK, PAGERDUTY = "slack://T1JJ3T3L2/A1BRTD4JD/s3cret7xS9pQ", "pagerduty://s3cret@s3cretkey"
SERVICES = {"discord": DISCORD, "workflow": TEAMS, "slack": SLACK, "pagerduty": PAGERDUTY}


@pytest.fixture(autouse=True)
def on_loopback(receiver, monkeypatch):
    prepare = requests.PreparedRequest.prepare_url

    def moved(self, url, params):
        prepare(self, f"http://{receiver.host}/{url.split('/', 3)[3]}", params)

    monkeypatch.setattr(requests.PreparedRequest, "prepare_url", moved)
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)


def alert(text="Incident 1 opened", event="opened", severity="high", suffix=""):
    incident = {"id": 1, "severity": severity}
    name = f"abc-1-{event}{suffix}"
    return {"id": name, "event": event, "text": text, "source": "feed", "incident": incident}


@pytest.mark.parametrize(("slot", "url"), SERVICES.items())
def test_a_rejection_is_kept_with_its_reply_and_no_secret(receiver, path, caplog, slot, url):
    caplog.set_level(logging.DEBUG, "apprise")
    receiver.answers = [400]
    once(FrameSource([faulty()]), path, notify=[url])
    (rejected,) = Store(path).alerts().itertuples()
    assert (rejected.receiver, rejected.state, rejected.event) == (slot, "rejected", "opened")
    assert rejected.reply.startswith("HTTP 400 Cannot POST")
    assert rejected.reply in caplog.text
    assert "pressure" in json.dumps(receiver.got[-1][1]) or slot == "pagerduty"
    assert "s3cret" not in caplog.text
    assert b"s3cret" not in path.read_bytes()


@pytest.mark.parametrize("url", SERVICES.values())
def test_retry_after_and_redirects(receiver, url):
    (service,) = receivers(None, [url]).values()
    receiver.answers, receiver.retry_after = [429, 302], "120"
    failure = service.send(alert())
    assert (failure.rejected, failure.wait, len(receiver.got)) == (False, 120, 1)
    assert service.send(alert()).reply.startswith("HTTP 302")
    assert service.send(alert()) is None


@pytest.mark.parametrize("url", [DISCORD, TEAMS, SLACK])
def test_a_name_is_no_mention_and_no_markup(receiver, url):
    (service,) = receivers(None, [url]).values()
    name = "@everyone &lt;!channel&gt; &lt;@12&gt; &lt;at&gt;a&lt;/at&gt; [a](b) **bold**"
    assert service.send(alert(name)) is None
    body = receiver.got[0][1]
    sent = json.dumps(body, ensure_ascii=False)
    assert "everyone" in sent
    assert not [part for part in ("@everyone", "<!channel", "<@12", "<at>") if part in sent]
    assert body["mrkdwn"] is False if url == SLACK else "[a](b)" not in sent and "**" not in sent


def test_pagerduty_resolves_what_it_triggered(receiver):
    (service,) = receivers(None, [PAGERDUTY]).values()
    for sent in (
        alert(severity="low"),
        alert(event="worsened", suffix="-1"),
        alert(event="closed"),
    ):
        assert service.send(sent) is None
    bodies = [body for _, body, _ in receiver.got]
    assert [body["event_action"] for body in bodies] == ["trigger", "trigger", "resolve"]
    assert {body["dedup_key"] for body in bodies} == {"abc-1"}
    assert [body["payload"]["severity"] for body in bodies[:2]] == ["info", "critical"]


def test_mail_is_retried_rejected_and_sent_again(path):
    with listening(Smtp) as server:
        server.answers = [451, 554]
        url = f"mailto://{server.host}?from=gdn@example.com&to=shift@example.com"
        with running(FrameSource([faulty(120)]), path, notify=[url]):
            wait_for(lambda: len(server.got) == 2)
        store = Store(path)
        assert store.alerts()["reply"].tolist() == ["SMTP 554 as you see"]
        assert store.resend_alerts() == 1
        once(FrameSource([]), path, notify=[url])
    answer, mail = server.got[-1]
    assert (answer, mail["Subject"]) == (250, "gdn: incident 1 opened")
    assert mail.get_content_type() == "text/plain"
    assert store.incidents()["summary"][0] in mail.get_content()
    assert store.alerts().empty


def test_slots():
    newer = DISCORD.replace("discord.com/api", "ptb.discord.com/api/v10")
    for url, slot in [(DISCORD, "discord"), (newer, "discord"), (TEAMS, "workflow")]:
        assert list(receivers(url, [])) == [slot]
    for url in (f"{DISCORD}/slack", "https://hooks.slack.com/services/T1/B1/s3cret"):
        assert list(receivers(url, [])) == ["webhook"]
    assert list(receivers(DISCORD, [SLACK, SLACK, f"{DISCORD}2"])) == [
        "discord",
        "slack",
        "discord-2",
    ]


@pytest.mark.parametrize("url", ["", "s3cret", "https://127.0.0.1/s3cret", "discord://s3cret"])
def test_a_bad_address_is_refused_unshown(url, caplog):
    with pytest.raises(InputError, match=r"^address 2 to notify") as refusal:
        receivers(None, [SLACK, url])
    assert "s3cret" not in f"{refusal.value}{caplog.text}"
