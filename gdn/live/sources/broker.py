"""A lasting connection to an MQTT broker, which says what is wrong with it."""

import os
import re
import ssl
import sys
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gdn.errors import InputError
from gdn.live.sources.base import log
from gdn.live.sources.spool import MOST_IN_FLIGHT

PORTS = {"mqtt": 1883, "mqtts": 8883}
VERSIONS = {"5": MQTTv5, "3.1.1": MQTTv311}
USERNAME, PASSWORD, CA_FILE = "GDN_MQTT_USERNAME", "GDN_MQTT_PASSWORD", "GDN_MQTT_CA_FILE"
CERT_FILE, KEY_FILE = "GDN_MQTT_CERT_FILE", "GDN_MQTT_KEY_FILE"
KEY_PASSWORD = "GDN_MQTT_KEY_PASSWORD"
LONGEST_RETRY_SECONDS = 30
SESSION_SECONDS = 7 * 86_400  # how long the broker keeps messages for a monitor that is down
_FILTER = re.compile(r"((\+|[^/+#\0]*)/)*(\+|#|[^/+#\0]*)")


class Broker:
    """With `patient`, a broker that is down at the start is waited for."""

    def __init__(self, address: str, patient: bool, version: str | None) -> None:
        scheme, _, rest = address.partition("://")
        place, _, topic = rest.partition("/")  # urlsplit would take the wildcard # for a fragment
        if "@" in place or re.search(r":.*@", rest):
            raise InputError(f"leave the login out of the address; set {USERNAME} and {PASSWORD}")
        self._secure, self.topic = scheme.lower() == "mqtts", unquote(topic)
        try:
            parts = urlsplit(f"//{place}")
            self._host, self._port = parts.hostname or "", parts.port or PORTS[scheme.lower()]
        except ValueError:
            self._host = ""
        if not (self._host and self.topic and _FILTER.fullmatch(self.topic)):
            raise InputError(f"{address}: write it like mqtt://broker:1883/plant/#")
        self._name, self._patient = address, patient
        self._protocol, self._may_step_down = VERSIONS[version or "5"], version is None
        self._client: Client | None = None
        self.connection = 0  # counts those that were accepted
        self.heard: float | None = None  # when the broker last sent anything, once subscribed
        self.trouble = self._refusal = ""
        self._is_up = self._has_answered = self._is_closing = False

    def open(self, client_id: str, old_topic: str, receive: Callable[[MQTTMessage], None]) -> None:
        self._client_id, self._old_topic, self._receive = client_id, old_topic, receive
        self._connect()

    def check(self) -> None:
        """Raise what waiting cannot mend, and go down to MQTT 3.1.1 if the broker asked to."""
        if self._refusal:
            raise InputError(f"{self._name}: {self._refusal}")
        if self._client is not None and self._client.protocol != self._protocol:
            self._client.loop_stop()
            self._connect()

    def acknowledge(self, connection: int, packet: int) -> None:
        if self._client is not None and self._is_up and connection == self.connection:
            self._client.ack(packet, 1)
            self.heard = time.monotonic()  # the broker sends more once these are through

    def close(self) -> None:
        self._is_closing = True
        if self._client is not None:
            self._client.disconnect()
            self._client.loop_stop()

    def _connect(self) -> None:
        session: dict[str, Any] = {}
        if self._protocol == MQTTv5:
            properties = Properties(PacketTypes.CONNECT)
            properties.SessionExpiryInterval = SESSION_SECONDS
            properties.ReceiveMaximum = MOST_IN_FLIGHT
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
            client.tls_set_context(_tls())
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.on_connect_fail = lambda *_: self._fail(_cannot_connect(), fatal=False)
        try:
            client.connect(self._host, self._port, **session)
        except OSError as error:
            problem = f"{self._name}: {_cannot_connect()}"
            if isinstance(error, ssl.SSLCertVerificationError):
                raise InputError(f"{problem}; name its authority's file in {CA_FILE}") from None
            if isinstance(error, ssl.SSLError) or not self._patient:
                raise InputError(problem) from None
            self._fail(_cannot_connect(), fatal=False)
            client.connect_async(self._host, self._port, **session)
        client.loop_start()

    def _fail(self, problem: str, fatal: bool) -> None:
        self.trouble = problem
        if fatal:
            self._refusal = self._refusal or problem
        else:
            log.warning("%s: %s; trying again", self._name, problem)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        self._has_answered = True
        if reason == "Not authorized" or reason == "Bad user name or password":
            advice = f"check {USERNAME} and {PASSWORD}"
            self._fail(f"the broker refused the login; {advice}", not self.connection)
        elif reason == "Unsupported protocol version" and self._may_step_down:
            self._protocol, self._may_step_down = MQTTv311, False
        elif reason.is_failure:
            self._fail(f"the broker answered: {reason}", not self._patient)
        else:
            self.connection += 1
            self._is_up = True
            if self._old_topic != self.topic:  # the session remembers it
                client.unsubscribe(self._old_topic)
            client.subscribe(self.topic, qos=1)

    def _on_subscribe(self, _client: Client, _data: Any, _id: int, reasons: Any, _: Any) -> None:
        if reasons[0].is_failure:
            return self._fail("the broker refused the subscription", fatal=True)
        self.heard, self.trouble = time.monotonic(), ""
        if reasons[0].value == 0:
            loss = "messages are lost while the monitor is down or behind"
            log.warning("%s: the broker grants only QoS 0, so %s", self._name, loss)
        log.info("subscribed to %s", self._name)

    def _on_disconnect(self, client: Client, *_: Any) -> None:
        was_up, has_answered = self._is_up, self._has_answered
        self._is_up = self._has_answered = False
        if self._is_closing or self._refusal or client.protocol != self._protocol:
            return
        if was_up:
            self._fail("the connection was lost", not self._patient)
        elif not has_answered:
            wish = f"a certificate in {CERT_FILE}" if self._secure else "mqtts://"
            problem = f"the broker hung up; it may want {wish}, or --mqtt-version 3.1.1"
            self._fail(problem, not self._patient)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self.heard = time.monotonic()
        self._receive(message)


def _cannot_connect() -> str:
    """Describes the exception in hand, which paho does not pass to its callback."""
    error = sys.exc_info()[1]
    return f"cannot connect: {getattr(error, 'strerror', None) or error}"


def _tls() -> ssl.SSLContext:
    variables = CA_FILE
    try:
        context = ssl.create_default_context(cafile=os.environ.get(CA_FILE))
        if certificate := os.environ.get(CERT_FILE):
            variables = f"{CERT_FILE}, {KEY_FILE} or {KEY_PASSWORD}"
            key, password = os.environ.get(KEY_FILE), os.environ.get(KEY_PASSWORD, "")
            context.load_cert_chain(certificate, key, password)
    except OSError as error:
        raise InputError(f"{variables}: {error.strerror}") from None
    return context
