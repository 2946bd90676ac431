"""MQTT messages to readings: a JSON object of sensors, or one sensor to a topic."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import pandas as pd

from gdn.live.sources.base import Context, Delivery
from gdn.live.sources.records import Record, Records, load
from gdn.tables.growing import RecordFormat
from gdn.tables.labels import is_time_name, plain_name
from gdn.tables.parsing.long import VALUE

LONGEST_WORD = 100  # bytes in a payload that is not JSON
ARRIVAL = "time"


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    arrived: int  # microseconds since 1970


class Messages:
    """A message without a time of its own takes the time of its arrival."""

    def __init__(self, name: str, context: Context, options: dict[str, Any]) -> None:
        self._name, self._context, self._options = name, context, options
        self._timed = context.timed and options.get("time_column") != "none"
        self._records = lru_cache(64)(self._new_records)
        self._sensor = lru_cache(16_384)(self._find_sensor)
        self._time_keys: dict[tuple[str, ...], tuple[str, ...]] = {}

    def read(self, messages: list[Message], delivery: Delivery) -> None:
        """Add `messages` to `delivery`."""
        found = [self._record(message, delivery) for message in messages]
        for keys, run in groupby(filter(None, found), lambda pair: pair[0]):
            self._records(keys).read([record for _, record in run], delivery)

    def _new_records(self, time_keys: tuple[str, ...] | None) -> Records:
        options = self._options
        if time_keys is None:
            options = options | {"time_column": ARRIVAL, "time_format": "us"}
        return Records(self._name, self._context.sensors, options, self._timed)

    def _record(
        self, message: Message, delivery: Delivery
    ) -> tuple[tuple[str, ...] | None, Record] | None:
        """The keys that hold the message's time (None for its arrival), and its record."""
        value, sensor = load(message.payload), self._sensor(message.topic)
        if isinstance(value, dict):
            record = value
            if sensor is not None and sensor not in value:
                keys = [key for key in value if key == "v" or VALUE.fullmatch(plain_name(key))]
                record = {sensor if [key] == keys[:1] else key: v for key, v in value.items()}
        elif sensor is None or isinstance(value, list) or len(message.payload) > LONGEST_WORD:
            problem = "is not a JSON object or one of the model's sensors"
            delivery.skip(1, f"a message on {message.topic!r} {problem}")
            return None
        else:
            text = message.payload.decode(errors="replace")
            record = {sensor: text if value is None and text.strip() != "null" else value}
        times = self._times_in(record)
        if sensor in record and not (times or self._timed):
            delivery.skip(1, "a topic for each sensor needs times in the messages, or --step")
            return None
        if times or not self._timed:
            return times, record
        return None, {**record, ARRIVAL: message.arrived}

    def _find_sensor(self, topic: str) -> str | None:
        """The sensor named by the longest end of the topic: a/b/c, b/c or c."""
        levels = topic.split("/")
        names = (sep.join(levels[at:]) for at in range(len(levels)) for sep in "/._")
        return next((name for name in names if name in self._context.sensors), None)

    def _times_in(self, record: Record) -> tuple[str, ...]:
        """The keys besides sensors, if a time is among them."""
        chosen = self._options.get("time_column")
        others = tuple(key for key in record if key not in self._context.sensors)
        if chosen == "none" or not others:
            return ()
        if chosen in others or any(map(is_time_name, others)):
            return others
        if others not in self._time_keys and len(self._time_keys) < 1000:
            try:
                index = RecordFormat(self._name, **self._options).parse([record]).index
            except (ValueError, OverflowError):
                return ()
            self._time_keys[others] = others if isinstance(index, pd.DatetimeIndex) else ()
        return self._time_keys.get(others, ())
