"""A monitor's sign of life, which a suspended or hung one lacks though it holds the lock.

The sign is the lock file's time of change, so it costs no write to the store and waits for no
transaction. A thread renews it, since one round of the monitor may take long.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from gdn.live.store.lock import lock_path

BEAT_SECONDS = 1.0
STALLED_SECONDS = 15.0  # without a beat
LONGEST_ROUND_SECONDS = 300.0  # a monitor that has not come round by then is hung


class Heartbeat:
    """Beats until it is closed, as long as `renew` keeps being called."""

    def __init__(self, store: Path) -> None:
        self._path, self._closing = lock_path(store), threading.Event()
        self.renew()
        self._beat()
        self._thread = threading.Thread(target=self._run, name="gdn-heartbeat", daemon=True)
        self._thread.start()

    def renew(self) -> None:
        self._renewed = time.monotonic()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(BEAT_SECONDS):
            if time.monotonic() - self._renewed < LONGEST_ROUND_SECONDS:
                self._beat()

    def _beat(self) -> None:
        with suppress(OSError):  # by name: closing a descriptor of the file would drop the lock
            os.utime(self._path)


def last_beat(store: Path) -> float | None:
    """In seconds since 1970."""
    with suppress(OSError):
        return lock_path(store).stat().st_mtime
    return None
