"""The forms that MQTT messages take."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.live import Store, monitor
from gdn.live.sources.base import Context, Delivery, Source
from gdn.live.sources.messages import Message, Messages
from gdn.live.sources.mqtt import MqttSource
from tests.live.plants import plant, running, wait_for

ARRIVAL, SENT = pd.Timestamp("2024-03-20 08:00:01Z"), pd.Timestamp("2024-03-20 08:00Z")


def read(topic, payload):
    delivery, context = Delivery(), Context(pd.Index(["flow", "fan", "pump.speed"]), {}, "", True)
    Messages("broker", context, {}).read([Message(topic, payload, ARRIVAL.value // 1000)], delivery)
    return delivery


@pytest.mark.parametrize(
    ("topic", "payload", "time", "sensor", "value"),
    [
        ("plant/flow", b"3.5", ARRIVAL, "flow", 3.5),
        ("plant/flow", b"3.5 m3/h", ARRIVAL, "flow", 3.5),
        ("plant/fan", b"ON", ARRIVAL, "fan", "ON"),
        ("plant/pump/speed", b"true", ARRIVAL, "pump.speed", 1),
        ("plant/flow", b'{"value": 2}', ARRIVAL, "flow", 2),
        ("plant/flow", b'{"v": 2, "t": 1710921600000}', SENT, "flow", 2),
        ("plant", b'{"flow": 2, "device": "a"}', ARRIVAL, "flow", 2),
        ("plant", b'{"pump": {"speed": 2}, "seen": "2024-03-20T08:00:00Z"}', SENT, "pump.speed", 2),
        ("plant", b'{"ts": 1710921600, "tag": "flow", "value": 2}', SENT, "flow", 2),
    ],
)
def test_forms(topic, payload, time, sensor, value):
    (part,) = read(topic, payload).parts
    assert part.frame[sensor].to_dict() == {time: value}
    assert part.named.sum() == 1


@pytest.mark.parametrize(
    "payload",
    [b"", b"[" * 100_000, b'{"ts": "never", "flow": 1}', b'{"ts": 1e400, "flow": 1}', b"{}"],
    ids=range(5),
)
def test_malformed(payload):
    delivery = read("plant/status", payload)
    assert (delivery.malformed, delivery.parts) == (1, [])


class Arrivals(Source):
    rereadable = False

    def __init__(self, messages):
        self.waiting = messages

    def open(self, context):
        self.messages = Messages("broker", context, {})

    def poll(self):
        if not self.waiting:
            return None
        delivery, messages, self.waiting = Delivery(), self.waiting[:5], self.waiting[5:]
        self.messages.read(messages, delivery)
        return delivery


def test_bare_values_go_onto_the_grid_and_the_last_row_ends_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "SETTLE_SECONDS", 0.5)
    frame = plant(10).tz_localize("UTC")
    messages = [
        Message(f"plant/{name}", str(value).encode(), time.value // 1000 - 600 + at)
        for time, row in frame.to_dict("index").items()
        for at, (name, value) in enumerate(row.items())
        if (time, name) != (frame.index[-1], "flow")
    ]
    with running(Arrivals(messages), tmp_path / "monitor.db", wait=pd.Timedelta("1s")) as store:
        wait_for(lambda: store.status().rows == 10)
    frame.iloc[-1, 0] = np.nan
    got = Store(tmp_path / "monitor.db").readings()
    pd.testing.assert_frame_equal(got, frame.ffill(), check_freq=False)


@pytest.mark.parametrize(
    "address",
    [
        "mqtt://me:s3cret@127.0.0.1/a",
        "mqtt://me:s3cret/x@127.0.0.1/a",
        "mqtt://127.0.0.1",
        "mqtt://127.0.0.1:x/a",
        "mqtt://127.0.0.1/a#/b",
    ],
)
def test_bad_addresses_are_refused_without_showing_a_password(address):
    with pytest.raises(InputError, match=r"GDN_MQTT_PASSWORD|write it like") as refusal:
        MqttSource(address)
    assert "s3cret" not in str(refusal.value)
