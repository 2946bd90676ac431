"""Work in the background gives way to visitors, since both need Python's one lock."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PAINT_SECONDS = 1.0  # after a page is sent, for a browser on the same machine to draw it
LONGEST_WAIT, OWN_TURN = 2.0, 0.2  # seconds; visitors who never pause must not stop the work


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pages, self._sent_at, self._own_until = 0, -PAINT_SECONDS, 0.0

    @contextmanager
    def page(self) -> Iterator[None]:
        """Around the drawing of a page."""
        with self._changed:
            self._pages += 1
        try:
            yield
        finally:
            with self._changed:
                self._pages, self._sent_at = self._pages - 1, time.monotonic()
                self._changed.notify_all()

    def give_way(self) -> None:
        """Between two steps of the work."""
        deadline = time.monotonic() + LONGEST_WAIT
        with self._changed:
            while (now := time.monotonic()) > self._own_until:
                free_at = deadline if self._pages else self._sent_at + PAINT_SECONDS
                if now >= deadline:
                    self._own_until = now + OWN_TURN
                elif now >= free_at:
                    return
                else:
                    self._changed.wait(min(free_at, deadline) - now)


TURNS = Turns()
