"""Following a server: fetching on a thread, and trying again when it fails."""

import queue
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import pandas as pd
import pyarrow as pa

from gdn.addresses import public
from gdn.errors import InputError
from gdn.live.sources.base import Context, Delivery, Source, log
from gdn.live.sources.lines import as_parts, is_wanted
from gdn.phrases import listing
from gdn.tables.errors import naming
from gdn.tables.growing import TableFormat
from gdn.tables.options import Options
from gdn.tables.servers import open_server, server_kind
from gdn.tables.servers.base import Server, Window

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 30.0
SHORTEST_REST_SECONDS, LONGEST_REST_SECONDS = 0.5, 10.0
CLOSING_SECONDS = 2.0  # a request that takes longer is abandoned
_MATCHED = "server matched"


@dataclass
class Fetched:
    """Raw readings, and the positions that are committed with their rows; None removes one."""

    table: pa.Table | None = None
    positions: dict[str, Any] = field(default_factory=dict)
    caught_up: bool = False
    final: bool = False  # the period that was asked for has ended


class ServerSource(Source):
    """A new store starts at `start`, or else at the oldest reading that the server has.

    With `patient`, a failure is the source's `trouble` until the server answers again.
    """

    def __init__(self, server: Server, *, patient: bool = True) -> None:
        self.server, self.name, self.patient = server, server.name, patient
        self.window = Window.of(server.options)
        self.closing = threading.Event()
        self._format = TableFormat(self.name, server.options)
        self._ready: queue.Queue[Fetched | Exception] = queue.Queue(1)
        self._stirred = threading.Event()
        self._worker: threading.Thread | None = None
        self._others: dict[str, None] = {}  # what came in place of the model's sensors
        self.busy = True

    def fetches(self, positions: dict[str, Any]) -> Generator[Fetched, None, None]:
        """Connect and go on from `positions` for ever, on a thread. Called anew after a failure."""
        raise NotImplementedError

    def rest(self) -> None:
        """Pause after a fetch that caught up."""
        step = self.server.options.model_step or self.server.options.step or pd.Timedelta(0)
        seconds = max(step.total_seconds() / 10, SHORTEST_REST_SECONDS)
        self.closing.wait(min(seconds, LONGEST_REST_SECONDS))

    def open(self, context: Context) -> None:
        self.context, self._matched = context, bool(context.positions.get(_MATCHED))
        self._worker = threading.Thread(target=self._fetch, name="gdn-fetch", daemon=True)
        self._worker.start()

    def poll(self) -> Delivery | None:
        self._stirred.clear()
        try:
            fetched = self._ready.get_nowait()
        except queue.Empty:
            return None
        if isinstance(fetched, InputError):
            self._fail(str(fetched))
            return None
        if isinstance(fetched, Exception):
            raise fetched
        delivery = self._delivery(fetched)
        if self._matched:
            if self.trouble:
                log.info("%s answers again", self.name)
            self.trouble = ""
        elif fetched.caught_up:
            others = f"has none of the model's sensors, only {listing(list(self._others))}"
            self._fail(others if self._others else "has no rows", fetched.final)
        self.busy = not fetched.caught_up
        self.ended = fetched.final
        return delivery if delivery.parts or delivery.malformed or delivery.positions else None

    def wait(self, seconds: float, stop: threading.Event) -> None:
        self._stirred.wait(seconds)

    def close(self) -> None:
        self.closing.set()
        if self._worker is not None:
            self._worker.join(CLOSING_SECONDS)

    def _delivery(self, fetched: Fetched) -> Delivery:
        delivery = Delivery(positions=dict(fetched.positions), drained=fetched.caught_up)
        if fetched.table is not None and len(fetched.table):
            frames, skipped = self._format.parse(fetched.table)
            delivery.skip(skipped, "a row has no time or no sensor")
            wide = self._format.is_wide
            parts = as_parts(((frame, wide) for frame in frames), self.context.sensors)
            delivery.parts = list(filter(is_wanted, parts))
            if not self._matched:
                self._others |= dict.fromkeys(name for frame in frames for name in frame)
        if not self._matched:  # nothing is passed over while the table or query may be mistaken
            self._matched = bool(delivery.parts)
            delivery.positions = delivery.positions | {_MATCHED: True} if self._matched else {}
        return delivery

    def _fail(self, trouble: str, final: bool = False) -> None:
        known, self.trouble = self.trouble, trouble
        if final or not self.patient:
            raise InputError(f"{self.name}: {trouble}")
        if trouble != known:
            log.warning("%s: %s; trying again", self.name, trouble)

    def _fetch(self) -> None:
        positions, pause = dict(self.context.positions), FIRST_RETRY_SECONDS
        while not self.closing.is_set():
            try:
                with closing(self.fetches(dict(positions))) as fetches:
                    for fetched in fetches:
                        self._hand_over(fetched)
                        positions |= fetched.positions
                        positions = {key: at for key, at in positions.items() if at is not None}
                        pause = FIRST_RETRY_SECONDS
                        if fetched.caught_up:
                            self.rest()
                        if fetched.final or self.closing.is_set():
                            return
            except Exception as error:  # the monitor's thread reports or raises it
                self._hand_over(error)
                self.closing.wait(pause)
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def _hand_over(self, item: Fetched | Exception) -> None:
        while not self.closing.is_set():
            with suppress(queue.Full):
                self._ready.put(item, timeout=0.1)
                return self._stirred.set()


def follow(address: str, *, patient: bool = True, **options: Any) -> ServerSource:
    """The source for a database, Prometheus or OPC UA address, with `read_table`'s options."""
    with naming(public(address)):
        server = open_server(address, Options.checked(options))
        source = import_module(f"{__package__}.{server_kind(address)}").SOURCE
        return source(server, patient=patient)
