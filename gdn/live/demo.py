"""A live demonstration: rows replayed through a real monitor, with the dashboard on its store."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from gdn.detector import Detector
from gdn.live.monitor import Monitor
from gdn.live.sources.base import Delivery, Part, Source

HEAD_START = 1 / 12  # the share of the rows that is there at once, so that the charts have a past
ROWS_A_SECOND = 6.0


class PacedSource(Source):
    """The rows of a frame, as if they came by the wall clock."""

    name = "a replay of the simulated plant"

    def __init__(self, frame: pd.DataFrame, rows_a_second: float) -> None:
        self._frame, self._pace = frame, rows_a_second
        self._given, self._began = 0, time.monotonic()

    def poll(self) -> Delivery | None:
        seconds = int(time.monotonic() - self._began)
        due = min(int(HEAD_START * len(self._frame) + seconds * self._pace), len(self._frame))
        if due <= self._given:
            return None
        rows, self._given = self._frame.iloc[self._given : due], due
        return Delivery([Part(rows)])


@contextmanager
def replaying(
    detector: Detector, frame: pd.DataFrame, store: Path, rows_a_second: float = ROWS_A_SECOND
) -> Iterator[None]:
    """Within the block, a monitor on a thread of its own scores `frame` into `store`."""
    stop = threading.Event()
    with Monitor(detector, PacedSource(frame, rows_a_second), store) as monitor:
        thread = threading.Thread(target=monitor.run, kwargs={"stop": stop}, name="gdn-monitor")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def run_live_demo(detector: Detector, data_frame: pd.DataFrame, folder: Path, port: int) -> None:
    """Serve the dashboard until Ctrl-C. The store lies in `folder` until then."""
    from gdn.cli.dashboard import launch

    minutes = (1 - HEAD_START) * len(data_frame) / ROWS_A_SECOND / 60
    print(f"Replaying {len(data_frame):,} rows over about {minutes:.0f} minutes; Ctrl-C stops.")
    with tempfile.TemporaryDirectory(prefix="live-", dir=folder) as scratch:
        store = Path(scratch, "monitor.db")
        with replaying(detector, data_frame, store):
            launch(store=str(store), port=port)
