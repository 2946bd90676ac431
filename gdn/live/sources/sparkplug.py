"""Sparkplug B messages to readings. What the births say is kept with the source's positions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from gdn.errors import InputError
from gdn.live.sources.base import Delivery
from gdn.live.sources.payloads import Place, Reading

BIRTH, CLOCK = "birth of ", "clock of "  # in the positions, before group/node[/device]
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type
_GOOD = range(192, 256)
# The fields that are read, by their numbers in the specification. A star marks a repeated one.
_SCHEMA = {
    "Payload": {1: "uint64 timestamp", 2: "*Metric metrics"},
    "Metric": {
        1: "string name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "Properties properties",
        10: "uint32 int_value",
        11: "uint64 long_value",
        12: "float float_value",
        13: "double double_value",
        14: "bool boolean_value",
        15: "string string_value",
        18: "Template template",
    },
    "Template": {2: "*Metric metrics", 5: "bool is_definition"},
    "Properties": {1: "*string keys", 2: "*Property values"},
    "Property": {3: "uint32 int_value"},
}


def _payload_class() -> Any:
    file, kinds = descriptor_pb2.FileDescriptorProto(name="b"), descriptor_pb2.FieldDescriptorProto
    for title, fields in _SCHEMA.items():
        message = file.message_type.add(name=title)
        for number, text in fields.items():
            kind, name = text.lstrip("*").split()
            label = kinds.LABEL_REPEATED if text[0] == "*" else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


_Payload = _payload_class()


class Sparkplug:
    """Listens only: it sends no command, not even the request for a new birth."""

    def __init__(self, positions: dict[str, Any]) -> None:
        self._known = {k: v for k, v in positions.items() if k.startswith((BIRTH, CLOCK))}
        self._heard: dict[str, int] = {}  # when each node's clock was read, in this run

    def readings(self, topic: str, data: bytes, arrived: int, delivery: Delivery) -> list[Reading]:
        """The readings of a message that `arrived` so many microseconds after 1970."""
        levels = topic.split("/")
        if len(levels) not in (4, 5) or levels[2][1:] not in ("BIRTH", "DATA", "DEATH"):
            return []
        event, sender = levels[2][1:], "/".join([levels[1], *levels[3:]])
        node, now = f"{levels[1]}/{levels[3]}", arrived // 1000
        try:
            payload = _Payload.FromString(data)
        except DecodeError:
            raise InputError("it is not Sparkplug B") from None
        session = next((_value(m, 0) for m in payload.metrics if m.name == "bdSeq"), None)
        if event == "DEATH":
            return self._blanks(sender, node, session, now)
        if event == "BIRTH":
            self._learn(sender, payload, session, delivery)
        birth = self._known.get(BIRTH + sender, {"aliases": {}, "types": {}})
        found, unknown = [], False
        for metric in payload.metrics:
            name = metric.name or birth["aliases"].get(_alias(metric))
            unknown |= name is None
            # A birth gives the present value, with the time when it last changed.
            is_present = event == "BIRTH" and not metric.is_historical
            times = payload.timestamp, metric.timestamp
            time = next(filter(None, times if is_present else times[::-1]), now)
            for path, leaf in _leaves(name, metric) if isinstance(name, str) else ():
                value = _value(leaf, leaf.datatype or birth["types"].get(path, 0))
                found.append((time, path, value))
        if unknown:
            advice = "restart the node, or have its host ask for a rebirth"
            delivery.skip(1, f"no birth of {sender!r} has named its aliases; {advice}")
        self._keep(CLOCK + node, payload.timestamp or now, delivery)
        self._heard[node] = now
        return [_reading(sender, *each) for each in sorted(found, key=lambda each: each[0])]

    def _learn(self, sender: str, payload: Any, session: Any, delivery: Delivery) -> None:
        for key in self._births(sender):  # a node's birth ends those of its devices
            self._keep(key, None, delivery)
        named = [metric for metric in payload.metrics if isinstance(metric.name, str)]
        birth = {
            "session": session,
            "aliases": {_alias(m): m.name for m in named if m.HasField("alias")},
            "types": {path: leaf.datatype for m in named for path, leaf in _leaves(m.name, m)},
        }
        self._keep(BIRTH + sender, birth, delivery)

    def _blanks(self, sender: str, node: str, session: Any, now: int) -> list[Reading]:
        """A blank for each metric of the dead, by the node's clock: its will has no true time."""
        living = self._known.get(BIRTH + sender, {}).get("session")
        if None not in (session, living) and session != living:
            return []  # the will of an earlier connection
        time = self._known.get(CLOCK + node, now) + max(1, now - self._heard.get(node, now))
        return [
            _reading(key.removeprefix(BIRTH), time, path, None)
            for key in self._births(sender)
            for path in self._known[key]["types"]
        ]

    def _births(self, sender: str) -> list[str]:
        return [key for key in self._known if f"{key}/".startswith(f"{BIRTH}{sender}/")]

    def _keep(self, key: str, value: Any, delivery: Delivery) -> None:
        self._known[key] = delivery.positions[key] = value
        if value is None:
            del self._known[key]


def _reading(sender: str, time: int, name: str, value: Any) -> Reading:
    return Reading(Place(sender, tags=(name,)), (("timestamp", time),), value)


def _alias(metric: Any) -> str:
    return str(metric.alias) if metric.HasField("alias") else ""


def _leaves(name: str, metric: Any) -> Iterator[tuple[str, Any]]:
    """A metric, or the members of its template."""
    if not metric.HasField("template"):
        yield name, metric
    elif not metric.template.is_definition:
        for member in metric.template.metrics:
            yield from _leaves(f"{name}/{member.name}", member)


def _value(metric: Any, datatype: int) -> Any:
    marks = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    if metric.is_null or ("Quality" in marks and marks["Quality"].int_value not in _GOOD):
        return None
    for field, value in metric.ListFields():
        if field.name == "float_value":
            return float(str(np.float32(value)))  # 0.1, and not 0.10000000149
        if field.name in ("int_value", "long_value") and datatype in _SIGNED_BITS:
            half = 2 ** (_SIGNED_BITS[datatype] - 1)
            return (value + half) % (2 * half) - half
        if field.name.endswith("_value"):
            return None if isinstance(value, bytes) else value  # text that is not UTF-8
    return None
