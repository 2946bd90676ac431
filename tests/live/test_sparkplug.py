"""Sparkplug B, from bytes that are put together here without the reader's schema."""

import struct

import pytest

from tests.live.test_payloads import MS, Feed

NODE, DEVICE = "spBv1.0/site/N{}/edge", "spBv1.0/site/D{}/edge/pump"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def metric(name, alias, value, *more):
    number = {int: 10, float: 13, bool: 14, str: 15, bytes: 18}.get(type(value))
    return b"".join([field(1, name), field(2, alias), field(number, value), *more])


def payload(time, *metrics):
    return field(1, time) + b"".join(field(2, each) for each in metrics)


@pytest.fixture
def feed():
    feed = Feed("edge.Supply", "pump/Inputs/Level")
    node = payload(MS, metric("bdSeq", None, 4), metric("Supply", 0, 12.5, field(3, MS - 9000)))
    device = payload(MS, metric("Inputs/Level", 1, 3, field(4, 2)))  # Int16
    cells = feed.send((NODE.format("BIRTH"), node), (DEVICE.format("BIRTH"), device))
    assert cells == [(0, "edge.Supply", 12.5), (0, "pump/Inputs/Level", 3)]
    return feed


def quality(code):
    return field(9, field(1, "Quality") + field(2, field(1, 3) + field(3, code)))


@pytest.mark.parametrize(
    ("sent", "time", "value"),
    [
        (metric(None, 1, 2**32 - 2), 5, -2),
        (metric(None, 1, 2**16 - 2), 5, -2),
        (metric(None, 1, None, field(7, True)), 5, None),
        (metric(None, 1, 4, quality(500)), 5, None),
        (metric(None, 1, 4, quality(192)), 5, 4),
        (metric(None, 1, 4, field(3, MS + 2000), field(5, True)), 2, 4),
        (metric(None, 1, None, varint(12 << 3 | 5), struct.pack("<f", 0.1)), 5, 0.1),
        (metric("Inputs", None, field(2, metric("Level", None, 6))), 5, 6),
    ],
    ids=["signed", "short", "null", "stale", "good", "historical", "float", "template"],
)
def test_data(feed, sent, time, value):
    cells = feed.send((DEVICE.format("DATA"), payload(MS + 5000, sent)))
    assert cells == [(time, "pump/Inputs/Level", value)]


def test_deaths_blank_what_was_born(feed):
    def will(session):
        return NODE.format("DEATH"), payload(MS - 10**6, metric("bdSeq", None, session))

    assert feed.send(will(3)) == []
    assert feed.send((DEVICE.format("DEATH"), payload(MS))) == [(0.001, "pump/Inputs/Level", None)]
    assert [cell[1:] for cell in feed.send(will(4))] == [(name, None) for name in feed.sensors]


def test_a_new_birth_ends_the_old_aliases(feed):
    birth = NODE.format("BIRTH"), payload(MS, metric("Supply", 1, 1.0))
    assert feed.send(birth, retained=True) == []
    data = payload(MS, metric(None, 1, 2.0))
    cells = feed.send((NODE.format("DATA"), data), (DEVICE.format("DATA"), data))
    assert cells == [(0, "edge.Supply", 2)]
    assert "rebirth" in feed.delivery.problem


def test_commands_are_passed_over_and_damage_is_counted(feed):
    command = NODE.format("CMD"), payload(MS, metric("Supply", 0, 1.0))
    assert feed.send(command, ("spBv1.0/STATE/host", {}), (NODE.format("DATA"), b"\xff")) == []
    assert feed.delivery.malformed == 1
