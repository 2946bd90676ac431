"""Fitting a model on a thread of its own, since Streamlit stops a page's thread at every click."""

import logging
import threading
from concurrent.futures import CancelledError

import pandas as pd

from gdn import Detector, InputError
from gdn.failures import machine_failure

UNEXPECTED = "Something went wrong. The terminal that runs gdn has the details"


class Training:
    """Once it is not `running`, it was `cancelled`, or has a `failure` or a fitted `detector`.

    A cancelled fit goes on until it next reports progress, so a new one starts `after` its thread.
    """

    def __init__(
        self, name: str, detector: Detector, history: pd.DataFrame, after: threading.Thread | None
    ) -> None:
        self.name, self.history = name, history
        self.done, self.cancelled = 0.0, False
        self.detector: Detector | None = None
        self.failure: str | None = None
        # Not a daemon: Python aborts if it exits while such a thread is inside torch.
        self.thread = threading.Thread(target=self._fit, args=[detector, after], daemon=False)
        self.thread.start()

    @property
    def running(self) -> bool:
        return self.thread.is_alive() and not self.cancelled

    def cancel(self) -> None:
        self.cancelled = True

    def _fit(self, detector: Detector, after: threading.Thread | None) -> None:
        if after:
            after.join()
        try:
            self._advance(0.0)
            self.detector = detector.fit(self.history, progress=self._advance)
        except CancelledError:
            pass
        except InputError as error:
            self.failure = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("training failed")
            self.failure = machine_failure(error) or UNEXPECTED

    def _advance(self, done: float) -> None:
        if self.cancelled or not threading.main_thread().is_alive():
            raise CancelledError
        self.done = min(done, 1.0)
