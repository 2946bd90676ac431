"""JSON lines on standard input."""

import os
import queue
import threading
from typing import Any

from gdn.live.sources.base import Context, Delivery, Source
from gdn.live.sources.records import Records
from gdn.tables.options import MAX_LINE_BYTES

READ_BYTES = 2**16
MOST_READS = 64  # held at once; the writer waits beyond that


class PipeSource(Source):
    """Lines from a file descriptor, until it closes."""

    name = "standard input"
    rereadable = False
    busy = True

    def __init__(self, descriptor: int = 0, **options: Any) -> None:
        self._descriptor, self._options = descriptor, options
        self._reads: queue.Queue[bytes] = queue.Queue(MOST_READS)
        self._rest = b""

    def open(self, context: Context) -> None:
        self._records = Records(self.name, context.sensors, self._options)
        threading.Thread(target=self._read, name="gdn-stdin", daemon=True).start()

    def poll(self) -> Delivery | None:
        reads = [self._reads.get() for _ in range(self._reads.qsize())]
        if not reads:
            return None
        lines = b"".join([self._rest, *reads]).split(b"\n")
        if reads[-1]:
            self._rest = lines.pop()[:MAX_LINE_BYTES]
        else:
            self.ended, self.busy = True, False
        delivery = Delivery()
        self._records.read_lines(lines, delivery)
        return delivery

    def _read(self) -> None:
        try:
            while data := os.read(self._descriptor, READ_BYTES):
                self._reads.put(data)
        finally:
            self._reads.put(b"")
