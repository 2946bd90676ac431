"""The payloads of real gateways, and whose readings they are."""

import json

import pandas as pd
import pytest

from gdn.live.sources.base import Context, Delivery
from gdn.live.sources.messages import Message, Messages
from gdn.live.sources.records import Records

T = 1_710_921_600
MS, ARRIVAL = T * 1000, 7


class Feed:
    """Each `send` is a new run, which knows only the positions that the last one left."""

    def __init__(self, *sensors, timed=True, **options):
        self.sensors, self.timed, self.options = pd.Index(sensors), timed, options
        self.positions = {}

    def send(self, *messages, retained=False):
        """The named cells as (seconds after T, sensor, value)."""
        sent = [
            Message(
                topic,
                body if isinstance(body, bytes) else json.dumps(body).encode(),
                (T + (at or [ARRIVAL])[0]) * 10**6,
                retained,
            )
            for topic, body, *at in messages
        ]
        self.delivery = Delivery()
        context = Context(self.sensors, self.positions, "", self.timed)
        Messages("broker", context, self.options).read(sent, self.delivery)
        saved = json.loads(json.dumps(self.positions | self.delivery.positions))
        self.positions = {key: value for key, value in saved.items() if value is not None}
        cells = []
        for part in self.delivery.parts:
            for row, column in zip(*part.named.nonzero(), strict=True):
                time, sensor = part.frame.index[row], self.sensors[column]
                value = part.frame[sensor].iloc[row]
                seconds = round(time.timestamp() - T, 3) if self.timed else time
                cells.append((seconds, sensor, None if pd.isna(value) else value))
        return cells


def telegraf(host, value):
    tags = {"cpu": "cpu0", "host": host}
    return {"fields": {"usage_idle": value}, "name": "cpu", "tags": tags, "timestamp": T}


CASES = {
    "array": ([{"ts": T, "a": 1}, {"ts": T + 1, "a": 2}], [(0, "a", 1), (1, "a", 2)]),
    "array without times": ([{"a": 1}, {"a": 2}], [(ARRIVAL, "a", 1), (ARRIVAL, "a", 2)]),
    "long array": (
        [{"tagname": name, "timestamp": MS, "value": 1} for name in ("a", "b")],
        [(0, "a", 1), (0, "b", 1)],
    ),
    "kepware": (
        {
            "timestamp": MS + 5000,
            "values": [
                {"id": "Channel1.Device1.a", "v": 1.5, "q": True, "t": MS},
                {"id": "Channel1.Device1.b", "v": 0, "q": False, "t": MS + 1000},
            ],
        },
        [(0, "Channel1.Device1.a", 1.5), (1, "b", None)],
    ),
    "telegraf": (telegraf("web1", 9), [(0, "usage_idle", 9)]),
    "telegraf batch": (
        {"metrics": [telegraf("web1", 9), telegraf("web2", 8)]},
        [(0, "web1.cpu0.usage_idle", 9), (0, "cpu_web2_usage_idle", 8)],
    ),
    "telegraf value": ({"name": "a", "tags": {}, "fields": {"value": 1}, "ts": T}, [(0, "a", 1)]),
    "thingsboard": ({"ts": MS, "values": {"a": 1, "b": "ON"}}, [(0, "a", 1), (0, "b", "ON")]),
    "thingsboard gateway": (
        {"Pump A": [{"ts": MS, "values": {"t": 1}}], "Pump B": [{"ts": MS, "values": {"t": 2}}]},
        [(0, "Pump A.t", 1), (0, "Pump B.t", 2)],
    ),
    "zigbee2mqtt": (
        {"temperature": 21, "linkquality": 12, "last_seen": MS, "update": {"state": "idle"}},
        [(0, "kitchen/temperature", 21)],
    ),
    "a nested key is another sensor": ({"a": 1, "limits": {"a": 5}}, [(ARRIVAL, "a", 1)]),
    "values in objects": (
        {"a": {"value": 1, "quality": "Bad"}, "b": {"value": 2, "quality": "Good"}, "ts": T},
        [(0, "a", None), (0, "b", 2)],
    ),
    "a header": ({"meta": {"ts": "2024-03-20T08:00:00Z"}, "a": 1}, [(0, "a", 1)]),
    "a machine's status": ({"a": 1, "status": "error"}, [(ARRIVAL, "a", 1)]),
}


@pytest.mark.parametrize(("body", "cells"), CASES.values(), ids=CASES)
def test_gateways(body, cells):
    feed = Feed(*dict.fromkeys(sensor for _, sensor, _ in cells))
    assert feed.send(("site/kitchen", body)) == cells
    assert feed.delivery.malformed == 0


def test_devices_write_their_times_in_their_own_ways():
    stamps = {"a": T, "b": MS + 1000, "c": "2024-03-20T09:00:02+01:00"}
    sent = [(name, {"value": 1, "ts": stamp}) for name, stamp in stamps.items()]
    assert Feed(*stamps).send(*sent) == [(0, "a", 1), (1, "b", 1), (2, "c", 1)]


def test_a_model_without_times_takes_each_object_as_a_row():
    feed = Feed("a", timed=False)
    sent = ("x", {"a": 1, "id": "f3"}), ("x", {"a": 2, "id": "c9"}), ("x/a", b"3")
    assert feed.send(*sent) == [(0, "a", 1), (1, "a", 2)]
    assert "--step" in feed.delivery.problem


def test_zigbee_commands_are_no_readings():
    feed = Feed("lamp.state")
    topics = ("lamp/set", "lamp/get", "lamp/availability", "bridge/state")
    assert feed.send(*((f"zigbee2mqtt/{topic}", {"state": "ON"}) for topic in topics)) == []
    assert feed.delivery.malformed == 0


@pytest.mark.parametrize("mark", ["BAD", False, 24, "0x80310000"])
@pytest.mark.parametrize("key", ["value", "flow"])
def test_a_bad_reading_is_a_named_blank(key, mark):
    assert Feed("flow").send(("p/flow", {key: 1, "quality": mark})) == [(ARRIVAL, "flow", None)]


def test_a_quality_of_0_goes_by_the_topics_other_codes():
    feed = Feed("da", "ua")
    feed.send(("da", {"v": 1, "q": 192}), ("ua", {"v": 1, "q": 0x80310000}))
    cells = feed.send(("da", {"v": 2, "q": 0}), ("ua", {"v": 2, "q": 0}))
    assert [value for _, _, value in cells] == [None, 2]


def rooms(start, lag=0, timed=True):
    return [
        (f"home/{room}", {"temperature": value, **({"ts": T + at} if timed else {})}, at)
        for minute in range(start, start + 3)
        for room, value, at in (("kitchen", 21, 60 * minute), ("freezer", -18, 60 * minute + lag))
    ]


def test_topics_qualify_names():
    cells = Feed("kitchen.temperature", "freezer_temperature").send(*rooms(0))
    assert {cell[1:] for cell in cells} == {
        ("kitchen.temperature", 21),
        ("freezer_temperature", -18),
    }


@pytest.mark.parametrize(("lag", "timed"), [(0, True), (0, False), (7, False), (30, False)])
def test_two_topics_do_not_feed_one_sensor(lag, timed, caplog):
    feed = Feed("temperature")
    assert [value for _, _, value in feed.send(*rooms(0, lag, timed))] == [21] * 3
    assert "'home/kitchen' and 'home/freezer'" in caplog.text
    assert feed.send(*rooms(1000, lag, timed)[1::2]) == []  # not even when the first has gone
    assert feed.delivery.malformed == 3


@pytest.mark.parametrize("topic", [lambda n: n, lambda n: n % 3, lambda n: n // 4])
def test_one_feed_may_change_its_topic(topic):
    feed = Feed("a")
    sent = [(f"plant/{topic(n)}", {"ts": T + 60 * n, "a": n}) for n in range(12)]
    assert feed.send(*sent[:8]) + feed.send(*sent[8:]) == [(60 * n, "a", n) for n in range(12)]


@pytest.mark.parametrize(
    ("records", "wide"),
    [
        ([{"ts": T, "a": 1, "b": 2}], True),
        ([{"ts": T, "a": 1}, {"ts": T + 1, "b": None}], True),
        ([{"ts": T, "tag": "a", "value": 1}], False),
        ([{"ts": T, "tag": tag, "value": 1} for tag in "ab"], False),
        ([{"ts": T + n, "tag": tag, "value": 1} for n, tag in enumerate("ab")], False),
    ],
)
def test_json_lines_are_wide_unless_long(records, wide):
    delivery = Delivery()
    lines = [json.dumps(record).encode() for record in records]
    Records("feed", pd.Index(["a", "b"]), {}).read_lines(lines, delivery)
    assert [part.wide for part in delivery.parts] == [wide]


def test_the_reading_options_name_the_keys():
    feed = Feed("a", time_column="at", tag_column="what", value_column="x", quality_column="ok")
    body = {"at": T, "ts": T + 9, "what": "a", "x": 1, "ok": False}
    assert feed.send(("p", body), ("p", body | {"ok": True})) == [(0, "a", None), (0, "a", 1)]
