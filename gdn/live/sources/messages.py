"""MQTT messages to rows of the model's sensors."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Context, Delivery, Part, log
from gdn.live.sources.claims import Claims
from gdn.live.sources.marks import Marks
from gdn.live.sources.naming import Naming
from gdn.live.sources.payloads import Payloads, Place, Reading, Stamp
from gdn.live.sources.records import Records, load
from gdn.live.sources.sparkplug import Sparkplug
from gdn.tables.time_axis import from_microseconds, microseconds

LONGEST_WORD = 100  # bytes in a payload that is not JSON
_SPARKPLUG = "spBv1.0/"
# Commands and news of the bridge, which use the same keys as readings.
_ASIDES = re.compile(r"zigbee2mqtt[^/]*/(bridge|.+/(set|get|availability))(/.*)?")
_ROW = "place in the delivery"
_TIME_OPTIONS = ("time_format", "dayfirst", "timezone")


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    arrived: int  # microseconds since 1970
    retained: bool = False


@dataclass
class _Row:
    """What one message says of one time."""

    stamp: Stamp
    time: int  # microseconds; the arrival, until the stamp is read
    clock: Any  # the dtype of its time, or None if it has none
    cells: list[tuple[str, str, Any]] = field(default_factory=list)  # sensor, origin, value


class Messages:
    """A message without a time of its own takes the time of its arrival."""

    def __init__(self, name: str, context: Context, options: dict[str, Any]) -> None:
        self._name = name
        self._timed = context.timed and options.get("time_column") != "none"
        self._time_options = {key: options.get(key) for key in _TIME_OPTIONS}
        self._arrival = pd.DatetimeTZDtype("us", options.get("timezone") or "UTC")
        self._marks = Marks(context.positions, options.get("good_quality"))
        self._payloads = Payloads(context.sensors, options, self._marks)
        self._naming = Naming(context.sensors)
        self._sparkplug, self._claims = Sparkplug(context.positions), Claims(context.positions)
        self._stamps = lru_cache(64)(self._new_stamps)
        numbered = {"time_column": _ROW, "time_format": "s", "layout": "wide"}
        self._values = Records(
            name, context.sensors, numbered | {"decimal": options.get("decimal")}
        )
        self._has_met_retained = False

    def read(self, messages: list[Message], delivery: Delivery) -> None:
        """Add `messages` to `delivery`."""
        rows: list[_Row] = []
        for message in messages:
            try:
                rows += self._rows(message, delivery)
            except InputError as error:
                delivery.skip(not message.retained, f"a message on {message.topic!r}: {error}")
        for clock, run in groupby(self._with_times(rows, delivery), lambda row: row.clock):
            self._deliver(list(run), clock, delivery)
        delivery.positions |= self._claims.changes() | self._marks.changes()

    def _rows(self, message: Message, delivery: Delivery) -> list[_Row]:
        if _ASIDES.fullmatch(message.topic):
            return []
        if message.retained and not self._has_met_retained:
            self._has_met_retained = True
            log.info("retained messages, as on %r, are old news and are not scored", message.topic)
        is_sparkplug = message.topic.startswith(_SPARKPLUG)
        if message.retained and not (is_sparkplug and "BIRTH/" in message.topic):
            return []
        if is_sparkplug:
            found = self._sparkplug.readings(
                message.topic, message.payload, message.arrived, delivery
            )
        else:
            found = self._readings(message)
        rows: list[_Row] = []
        open_rows: dict[Stamp, tuple[_Row, set[tuple[str, str]]]] = {}
        for reading in () if message.retained else found:
            if (match := self._naming.find(reading.place)) is None:
                continue
            stamp = reading.stamp
            if reading.place.tags is not None and not (stamp or self._timed):
                raise InputError(
                    "it holds one sensor, which needs times in the messages, or --step"
                )
            if stamp not in open_rows or match in open_rows[stamp][1]:
                rows.append(_Row(stamp, message.arrived, self._arrival if self._timed else None))
                open_rows[stamp] = rows[-1], set()
            open_rows[stamp][0].cells.append((*match, reading.value))
            open_rows[stamp][1].add(match)
        if not (rows or is_sparkplug):
            raise InputError("it names none of the model's sensors")
        return rows

    def _readings(self, message: Message) -> list[Reading]:
        value = load(message.payload)
        if not isinstance(value, dict | list):
            text = message.payload[: LONGEST_WORD + 1].decode(errors="replace").strip()
            if len(message.payload) > LONGEST_WORD or (value is None and text[:1] in ("{", "[")):
                raise InputError("it is not a JSON object, a list of them or one reading")
            value = text if value is None and text != "null" else value
        return list(self._payloads.readings(value, Place(message.topic)))

    def _new_stamps(self, _shape: tuple[Any, ...]) -> Records:
        options = self._time_options | {"layout": "wide"}
        return Records(self._name, pd.Index([_ROW]), options, self._timed)

    def _with_times(self, rows: list[_Row], delivery: Delivery) -> list[_Row]:
        """The rows whose stamps can be read. Each way of writing them is worked out apart."""
        shapes: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        for at, row in enumerate(rows):
            if row.stamp:
                shape = tuple((key, _shape(cell)) for key, cell in row.stamp)
                shapes.setdefault(shape, []).append({**_as_columns(row.stamp), _ROW: at})
        kept = [not row.stamp for row in rows]
        for shape, records in shapes.items():
            for part in _parts(self._stamps(shape), records, delivery):
                index, places = part.frame.index, part.frame[_ROW].astype(int).tolist()
                for at in places:
                    kept[at] = True
                if isinstance(index, pd.DatetimeIndex):
                    for at, time in zip(places, microseconds(index).tolist(), strict=True):
                        rows[at].time, rows[at].clock = time, index.dtype
        return [row for row, keep in zip(rows, kept, strict=True) if keep]

    def _deliver(self, rows: list[_Row], clock: Any, delivery: Delivery) -> None:
        records = []
        for at, row in enumerate(rows):
            record, problem = {}, ""
            for sensor, origin, value in row.cells:
                if refusal := self._claims.refusal(sensor, origin, row.time, bool(row.stamp)):
                    problem = refusal
                else:
                    record[sensor] = value
            delivery.skip(bool(problem), problem)
            if record:
                records.append({_ROW: at, **record})
        times = np.array([row.time for row in rows])
        for part in _parts(self._values, records, delivery):
            index: pd.Index = pd.RangeIndex(len(part.frame))
            if clock is not None:
                places = microseconds(part.frame.index) // 10**6
                index = from_microseconds(times[places], getattr(clock, "tz", None)).rename("time")
            delivery.parts.append(Part(part.frame.set_axis(index), part.named))


def _parts(reader: Records, records: list[dict[str, Any]], delivery: Delivery) -> list[Part]:
    read = Delivery()
    reader.read(records, read)
    delivery.skip(read.malformed, read.problem)
    return read.parts


def _as_columns(stamp: Stamp) -> dict[str, Any]:
    """A lone stamp is the time, whatever its key. Several are told apart by theirs."""
    return dict(stamp) if len(stamp) > 1 else {"timestamp": stamp[0][1]}


def _shape(cell: Any) -> Any:
    """What tells seconds from milliseconds, a number from a date, and a zone from none."""
    text = str(cell)
    if digits := re.fullmatch(r"(\d+)(\.\d*)?", text):
        return len(digits[1])
    return bool(re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$", text[-40:])), "/" in text
