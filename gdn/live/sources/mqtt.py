"""Readings from an MQTT broker. A message is acknowledged only once it is on disk."""

import hashlib
import queue
import socket
import sqlite3
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from paho.mqtt.client import MQTTMessage

from gdn.errors import InputError
from gdn.live.sources import claims
from gdn.live.sources.base import Context, Delivery, Source, log
from gdn.live.sources.broker import Broker
from gdn.live.sources.messages import Message, Messages
from gdn.live.sources.spool import MOST_IN_FLIGHT, Packet, Spool

MOST_SPOOLED = 1_000_000  # messages; beyond that the broker has to hold them
REST_SECONDS = 0.05  # between deliveries, since scoring leaves the network's thread little time
QUIET_SECONDS = 1.0  # after which the broker has sent all that it had kept
BACKLOG_SECONDS = 20.0  # on a topic that is never quiet, what it had kept is through by then


class MqttSource(Source):
    """Subscribes to ``mqtt://HOST[:PORT]/TOPIC`` in a lasting session, and reconnects.

    With `patient`, a broker that is down at the start is waited for. `version` is "5" or "3.1.1";
    without it, the newest that the broker takes.
    """

    rereadable = False

    def __init__(
        self, address: str, *, patient: bool = True, version: str | None = None, **options: Any
    ) -> None:
        self._broker = Broker(address, patient, version)
        self.name, self._options = address, options
        self._inbox: queue.Queue[tuple[int, Packet]] = queue.Queue(MOST_IN_FLIGHT)
        self._closing = threading.Event()
        self._saver = threading.Thread(target=self._save, name="gdn-spool", daemon=True)
        self._failure: sqlite3.Error | None = None
        self._rested = 0.0

    @property
    def trouble(self) -> str:  # type: ignore[override]
        return self._broker.trouble

    def open(self, context: Context) -> None:
        positions, topic, session = context.positions, self._broker.topic, _session(context)
        old_topic = positions.get("topic", topic)
        self._news: dict[str, Any] = {"topic": topic, "session": session}
        if old_topic != topic:
            self._news |= {key: None for key in positions if key.startswith(claims.KEY)}
        kept = {key: value for key, value in positions.items() if key not in self._news}
        self._messages = Messages(self.name, replace(context, positions=kept), self._options)
        self._path = context.store_path and Path(f"{context.store_path}-inbox")
        self._opened, self._taken = time.monotonic(), positions.get("spooled", 0)
        try:
            self._spool = Spool(self._path, context.store_id, self._taken)
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from None
        self._saver.start()
        self._broker.open(session["id"], old_topic, self._receive)

    def poll(self) -> Delivery | None:
        self._broker.check()
        if self._failure is not None:
            raise OSError(f"{self._path}: {self._failure}")
        now, heard = time.monotonic(), self._broker.heard
        quiet = heard is not None and now - heard >= QUIET_SECONDS
        self.busy = bool(not quiet or self._inbox.unfinished_tasks or self._spool.waiting)
        if not (self._news or (self._spool.waiting and now >= self._rested)):
            return None
        due = self._spool.stored + self._spool.waiting
        messages, self._taken = self._spool.take()
        drained = bool(messages) and self._taken >= due and now - self._opened >= BACKLOG_SECONDS
        delivery = Delivery(positions=self._news | {"spooled": self._taken}, drained=drained)
        self._messages.read(messages, delivery)
        return delivery

    def wait(self, seconds: float, stop: threading.Event) -> None:
        stop.wait(min(seconds, REST_SECONDS) if self._spool.waiting else seconds)

    def committed(self) -> None:
        self._news, self._spool.stored = {}, self._taken
        self._rested = time.monotonic() + REST_SECONDS

    def close(self) -> None:
        self._closing.set()
        if self._saver.ident is not None:
            self._saver.join()
            self._spool.close()
        self._broker.close()

    def _receive(self, sent: MQTTMessage) -> None:
        message = Message(sent.topic, bytes(sent.payload), time.time_ns() // 1000, sent.retain)
        entry = self._broker.connection, Packet(message, sent.mid if sent.qos else 0, sent.dup)
        while not self._closing.is_set():
            try:
                return self._inbox.put(entry, timeout=0.2)
            except queue.Full:
                continue

    def _save(self) -> None:
        """Move what has come to the spool, many messages to a write, and acknowledge it."""
        while not (self._closing.is_set() and self._inbox.empty()):
            if self._spool.waiting >= MOST_SPOOLED and not self._closing.wait(0.1):
                continue
            try:
                entries = [self._inbox.get(timeout=0.1)]
            except queue.Empty:
                continue
            entries += [self._inbox.get() for _ in range(self._inbox.qsize())]
            try:
                self._spool.add([packet for _, packet in entries])
            except sqlite3.Error as error:
                self._failure = error
                return
            for connection, packet in entries:
                if packet.id:
                    self._broker.acknowledge(connection, packet.id)
                self._inbox.task_done()


def _session(context: Context) -> dict[str, Any]:
    """The store's name at the broker, and the marks by which it knows itself from a copy.

    A move, a restored backup or a new container changes one of the marks, and a copy two.
    """
    path = context.store_path
    marks = [socket.gethostname(), str(path), path and path.stat().st_ino]
    saved = context.positions.get("session", {"id": f"gdn{context.store_id}", "marks": marks})
    if sum(old == new for old, new in zip(saved["marks"], marks, strict=True)) >= 2:
        return {"id": saved["id"], "marks": marks}
    log.info("this store is a copy, so it gets its own session at the broker")
    digest = hashlib.sha256(repr([saved["id"], marks]).encode()).hexdigest()
    return {"id": f"gdn{digest[:20]}", "marks": marks}
