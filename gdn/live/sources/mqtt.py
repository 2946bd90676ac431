"""Readings from an MQTT broker. A message is acknowledged only once it is in the store."""

import os
import queue
import re
import ssl
import threading
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gdn.errors import InputError
from gdn.live.sources.base import Context, Delivery, Source, log
from gdn.live.sources.messages import Message, Messages

PORTS = {"mqtt": 1883, "mqtts": 8883}
USERNAME, PASSWORD, CA_FILE = "GDN_MQTT_USERNAME", "GDN_MQTT_PASSWORD", "GDN_MQTT_CA_FILE"
MOST_WAITING = 20_000  # messages; beyond that the broker has to hold them
LONGEST_RETRY_SECONDS = 30
SESSION_SECONDS = 7 * 86_400  # how long the broker keeps messages for a monitor that is down
QUIET_SECONDS = 1.0  # after which the broker has sent all that it had kept
BACKLOG_SECONDS = 20.0  # on a topic that is never quiet, what it had kept is through by then
_FILTER = re.compile(r"((\+|[^/+#\0]*)/)*(\+|#|[^/+#\0]*)")


class MqttSource(Source):
    """Subscribes to ``mqtt://HOST[:PORT]/TOPIC`` in a lasting session, and reconnects.

    With `patient`, a broker that is down at the start is waited for.
    """

    rereadable = False

    def __init__(self, address: str, *, patient: bool = True, **options: Any) -> None:
        scheme, _, rest = address.partition("://")
        place, _, topic = rest.partition("/")  # urlsplit would take the wildcard # for a fragment
        if "@" in place or re.search(r":.*@", rest):
            raise InputError(f"leave the login out of the address; set {USERNAME} and {PASSWORD}")
        self._secure, self._topic = scheme.lower() == "mqtts", unquote(topic)
        try:
            parts = urlsplit(f"//{place}")
            self._host, self._port = parts.hostname or "", parts.port or PORTS[scheme.lower()]
        except ValueError:
            self._host = ""
        if not (self._host and self._topic and _FILTER.fullmatch(self._topic)):
            raise InputError(f"{address}: write it like mqtt://broker:1883/plant/#")
        self.name, self._patient, self._options = address, patient, options
        self._client: Client | None = None
        self._inbox: queue.Queue[tuple[Message, int, MQTTMessage]] = queue.Queue(MOST_WAITING)
        self._delivered: list[tuple[Message, int, MQTTMessage]] = []
        self._closing = threading.Event()
        self._protocol, self._connection = MQTTv5, 0
        self._heard: float | None = None  # when the broker last sent anything, once subscribed
        self._refusal = self._said = ""

    def open(self, context: Context) -> None:
        self._messages = Messages(self.name, context, self._options)
        self._opened = time.monotonic()
        self._old_topic = context.positions.get("topic", self._topic)
        self._client_id = f"gdn{context.store_id}"
        self._connect()

    def _connect(self) -> None:
        """MQTT 5 lets many messages be unacknowledged, so a burst does not overflow the broker."""
        session: dict[str, Any] = {}
        if self._protocol == MQTTv5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = SESSION_SECONDS
            properties.ReceiveMaximum = MOST_WAITING
            session = {"clean_start": False, "properties": properties}
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if session else False,
            protocol=self._protocol,
            manual_ack=True,
        )
        if USERNAME in os.environ:
            client.username_pw_set(os.environ[USERNAME], os.environ.get(PASSWORD))
        if self._secure:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=os.environ.get(CA_FILE)))
            except OSError as error:
                raise InputError(f"{CA_FILE}: {error.strerror}") from None
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        try:
            client.connect(self._host, self._port, **session)
        except OSError as error:
            problem = f"{self.name}: cannot connect: {error.strerror or error}"
            if isinstance(error, ssl.SSLCertVerificationError):
                raise InputError(f"{problem}; name its authority's file in {CA_FILE}") from None
            if isinstance(error, ssl.SSLError) or not self._patient:
                raise InputError(problem) from None
            self._say(f"{problem}; trying again")
            client.connect_async(self._host, self._port, **session)
        client.loop_start()

    def poll(self) -> Delivery | None:
        if self._refusal:
            raise InputError(f"{self.name}: {self._refusal}")
        if self._client is not None and self._is_outdated(self._client):
            self._client.loop_stop()
            self._connect()
        quiet = self._heard is not None and time.monotonic() - self._heard >= QUIET_SECONDS
        self._delivered = [self._inbox.get() for _ in range(self._inbox.qsize())]
        self.busy = not quiet
        if not self._delivered:
            return None
        drained = time.monotonic() - self._opened >= BACKLOG_SECONDS
        delivery = Delivery(positions={"topic": self._topic}, drained=drained)
        self._messages.read([message for message, _, _ in self._delivered], delivery)
        return delivery

    def committed(self) -> None:
        for _, connection, message in self._delivered:
            if self._client is not None and connection == self._connection:
                self._client.ack(message.mid, message.qos)
                self._heard = time.monotonic()  # the broker sends more once these are through
        self._delivered = []

    def close(self) -> None:
        self._closing.set()
        if self._client is not None:
            self._client.disconnect()
            self._client.loop_stop()

    def _is_outdated(self, client: Client) -> bool:
        """Whether the broker has turned down the MQTT 5 that this client speaks."""
        return client.protocol == MQTTv5 != self._protocol

    def _say(self, news: str) -> None:
        if news != self._said:
            log.info("%s", news)
        self._said = news

    def _trouble(self, problem: str, fatal: bool) -> None:
        if fatal:
            self._refusal = self._refusal or problem
        else:
            self._say(f"{self.name}: {problem}; trying again")

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason == "Not authorized" or reason == "Bad user name or password":
            advice = f"check {USERNAME} and {PASSWORD}"
            self._trouble(f"the broker refused the login; {advice}", not self._connection)
        elif reason == "Unsupported protocol version" and client.protocol == MQTTv5:
            self._protocol = MQTTv311
        elif reason.is_failure:
            self._trouble(f"the broker answered: {reason}", not self._patient)
        else:
            self._connection += 1
            if self._old_topic != self._topic:  # the session remembers it
                client.unsubscribe(self._old_topic)
            client.subscribe(self._topic, qos=1)

    def _on_subscribe(self, _client: Client, _data: Any, _id: int, reasons: Any, _: Any) -> None:
        if reasons[0].is_failure:
            self._trouble("the broker refused the subscription", fatal=True)
        else:
            self._heard = time.monotonic()
            self._say(f"subscribed to {self.name}")

    def _on_disconnect(self, client: Client, *_: Any) -> None:
        if not (self._closing.is_set() or self._refusal or self._is_outdated(client)):
            self._trouble("the connection was lost", not self._patient)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._heard = time.monotonic()
        entry = Message(message.topic, bytes(message.payload), time.time_ns() // 1000)
        while not self._closing.is_set():
            try:
                return self._inbox.put((entry, self._connection, message), timeout=0.2)
            except queue.Full:
                continue
