"""A session with an OPC UA server, on an event loop and a thread of its own."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from asyncua import Client, ua

from gdn.errors import InputError
from gdn.tables.servers.opcua_access import CERT, Access

T = TypeVar("T")
Refusal = Callable[[str, Any], InputError]

TIMEOUT_SECONDS, PARTING_SECONDS = 20.0, 1.0
SESSION_SECONDS = 60  # a killed process takes up one of the server's few sessions for so long
MOST_AT_ONCE = 500  # operations in a request
EPOCH, TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LIMITS = {
    "read": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    "browse": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    "monitor": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
    "browse points": ua.ObjectIds.Server_ServerCapabilities_MaxBrowseContinuationPoints,
    "history points": ua.ObjectIds.Server_ServerCapabilities_MaxHistoryContinuationPoints,
}

# asyncua logs each failure with a traceback and, for debugging, each request with its password.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class Session:
    """Blocking calls, which fail with `InputError`. Setting `closing` abandons one."""

    def __init__(self, access: Access, refusal: Refusal, closing: threading.Event) -> None:
        self._access, self._refusal, self._closing = access, refusal, closing
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # the next call meets the same failure
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="gdn-opcua", daemon=True
        )
        # By default asyncua drops a connection whose server is busy for a second.
        self._client = Client(access.url, TIMEOUT_SECONDS, watchdog_intervall=TIMEOUT_SECONDS)
        self._client.name = self._client.description = "gdn"
        self._client.session_timeout = 1000 * SESSION_SECONDS
        self.services = self._client.uaclient
        self.limits = dict.fromkeys(_LIMITS, MOST_AT_ONCE)
        self._ahead = 0.0  # seconds by which the server's clock leads this machine's

    def open(self) -> None:
        self._thread.start()
        self.call(self._access.prepare(self._client))
        self.call(self._client.connect())
        for name, number in _LIMITS.items():  # 0 or nothing is no limit
            self.limits[name] = min(self.value(number) or MOST_AT_ONCE, MOST_AT_ONCE)
        if clock := self.value(ua.ObjectIds.Server_ServerStatus_CurrentTime):
            self._ahead = max(clock.timestamp() - time.time(), 0)

    def close(self) -> None:
        wait([asyncio.run_coroutine_threadsafe(self._part(), self._loop)])
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def now(self) -> int:
        """In microseconds, by the later of the two clocks."""
        return int((time.time() + self._ahead) * 1e6)

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        while not wait([future], 0.1).done:
            if self._closing.is_set():
                raise InputError("the connection is closing")
        error = future.exception()
        if isinstance(error, OSError | ua.UaError):
            raise self._refusal(*self._explained(error))
        return future.result()

    def in_batches(
        self,
        most: int,
        ask: Callable[[Sequence[Any]], Coroutine[Any, Any, Any]],
        items: Sequence[Any],
    ) -> list[Any]:
        """The result for each item, asked for `most` at a time."""
        batches = (items[at : at + most] for at in range(0, len(items), most))
        return [result for batch in batches for result in self.call(ask(batch))]

    def each(self, most: int, ask: Callable[[Any], Awaitable[T]], items: Sequence[Any]) -> list[T]:
        """The same for a request an item, with `most` of them under way."""

        async def together(batch: Sequence[Any]) -> list[T]:
            return await asyncio.gather(*map(ask, batch))

        return self.in_batches(most, together, items)

    def attributes(self, nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds) -> list[Any]:
        """None for each node that does not give it."""
        found = self.in_batches(
            self.limits["read"],
            lambda some: self.services.read_attributes(list(some), attribute),
            nodes,
        )
        return [one.Value.Value if one.Value else None for one in found]

    def value(self, number: int) -> Any:
        """That of one of the standard's own nodes."""
        return self.attributes([ua.NodeId(ua.Int32(number))], ua.AttributeIds.Value)[0]

    async def _part(self) -> None:
        parting = asyncio.create_task(self._client.disconnect())
        await asyncio.wait([parting], timeout=PARTING_SECONDS)
        with suppress(OSError):
            self._client.disconnect_socket()
        # asyncua swallows a cancellation here and there.
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=0.1)

    def _explained(self, error: BaseException) -> tuple[str, Any]:
        if isinstance(error, TimeoutError):
            return f"gave no answer in {TIMEOUT_SECONDS:g} s", ""
        if isinstance(error, OSError):
            if error.errno is None:
                return "closed the connection", ""
            return "cannot be reached", os.strerror(
                error.errno
            ) if error.errno > 0 else error.strerror
        if not isinstance(error, ua.UaStatusCodeError):
            return "does not answer as an OPC UA server should", error
        name = ua.StatusCode(error.code).name
        if name.startswith(("BadIdentity", "BadUser")):
            if self._access.username:
                return "refused the login", name
            return "needs a login in GDN_OPCUA_USERNAME and GDN_OPCUA_PASSWORD", name
        if self._access.security and name.startswith(("BadCertificate", "BadSecurity")):
            return f"does not trust the certificate in {CERT}", name
        return "refused a request", name


@contextmanager
def connected(access: Access, refusal: Refusal, closing: threading.Event) -> Iterator[Session]:
    session = Session(access, refusal, closing)
    try:
        session.open()
        yield session
    finally:
        session.close()
