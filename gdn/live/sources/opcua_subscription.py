"""A subscription to OPC UA variables, which knows when it has missed something."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from asyncua import ua

from gdn.errors import InputError
from gdn.tables.servers import opcua_session
from gdn.tables.servers.opcua_history import Reading
from gdn.tables.servers.opcua_nodes import Variable
from gdn.tables.servers.opcua_session import Session

PUBLISH_SECONDS, SAMPLE_SECONDS, KEEP_ALIVE_SECONDS = 0.2, 0.1, 2.0
QUEUE_SIZE = 1000  # for each variable, on the server
MOST_WAITING = 500_000  # here, while the monitor is busy
_OVERFLOW = 0x480


class Subscription:
    """`first` has each variable's value at the start, and `refused` the reason if it has none."""

    def __init__(self, session: Session, variables: Sequence[Variable]) -> None:
        self._session, self._variables = session, variables
        self.first: dict[int, Reading] = {}
        self.refused: dict[int, str] = {}
        self._lock = threading.Lock()
        self._waiting: list[Reading] = []
        self._missed: set[int] = set()
        self._depths: dict[int, int] = {}
        self._number, self._heard_at, self._ended = 1, time.monotonic(), False
        request = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * PUBLISH_SECONDS,
            RequestedLifetimeCount=round(opcua_session.SESSION_SECONDS / PUBLISH_SECONDS),
            RequestedMaxKeepAliveCount=round(KEEP_ALIVE_SECONDS / PUBLISH_SECONDS),
            MaxNotificationsPerPublish=0,
            PublishingEnabled=True,
        )
        granted = session.call(session.services.create_subscription(request, self._hear))
        self._id, self.interval = granted.SubscriptionId, granted.RevisedPublishingInterval / 1000
        quiet = self.interval * granted.RevisedMaxKeepAliveCount
        self._patience = quiet + opcua_session.TIMEOUT_SECONDS
        # A value that is measured anew is a reading too, but not every server can report it.
        each_sample = ua.DataChangeFilter(ua.DataChangeTrigger.StatusValueTimestamp)
        self._monitor(range(len(variables)), each_sample)
        self._monitor(list(self.refused), None)

    @property
    def has_begun(self) -> bool:
        return len(self.first) + len(self.refused) >= len(self._variables)

    def take(self) -> tuple[list[Reading], set[int]]:
        """The changes since the last call, and the variables of which some may be lacking."""
        if self._ended:
            raise InputError("closed the connection")
        if time.monotonic() - self._heard_at > self._patience:
            raise InputError(f"gave no sign of life in {self._patience:g} s")
        with self._lock:
            taken, self._waiting, self._missed = (self._waiting, self._missed), [], set()
        return taken

    def _monitor(self, sensors: Sequence[int], when: ua.DataChangeFilter | None) -> None:
        def ask(some: Sequence[int]) -> Any:
            items = [
                ua.MonitoredItemCreateRequest(
                    ua.ReadValueId(self._variables[sensor].id, ua.AttributeIds.Value),
                    ua.MonitoringMode.Reporting,
                    ua.MonitoringParameters(sensor, 1000 * SAMPLE_SECONDS, when, QUEUE_SIZE, True),
                )
                for sensor in some
            ]
            request = ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Both, items)
            return self._session.services.create_monitored_items(request)

        results = self._session.in_batches(self._session.limits["monitor"], ask, sensors)
        for sensor, result in zip(sensors, results, strict=True):
            self.refused.pop(sensor, None)
            self._depths[sensor] = result.RevisedQueueSize
            if result.StatusCode.is_bad():
                self.refused[sensor] = result.StatusCode.name

    def _hear(self, result: ua.PublishResult) -> None:
        message, counts = result.NotificationMessage, Counter[int]()
        notices = message.NotificationData or []
        with self._lock:
            self._heard_at = time.monotonic()
            if message.SequenceNumber > self._number or len(self._waiting) > MOST_WAITING:
                self._missed.update(range(len(self._variables)))
                del self._waiting[MOST_WAITING // 2 :]
            self._number = message.SequenceNumber + bool(notices)  # a keep-alive names the next
            for notice in notices:
                self._ended |= isinstance(notice, ua.StatusChangeNotification)
                for item in getattr(notice, "MonitoredItems", None) or []:
                    sensor, status = item.ClientHandle, item.Value.StatusCode
                    reading = Reading.of(sensor, item.Value)
                    if self.first.setdefault(sensor, reading) is not reading:
                        self._waiting.append(
                            reading._replace(time=reading.time or self._session.now())
                        )
                    counts[sensor] += 1
                    # Not every server marks an overflow, and none does for a queue of one.
                    is_full = counts[sensor] >= self._depths.get(sensor, QUEUE_SIZE)
                    if is_full or (status and status.value & _OVERFLOW == _OVERFLOW):
                        self._missed.add(sensor)
