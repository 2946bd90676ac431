import os

# Tests run side by side, and threads that wait for a busy core cost far more than they save.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest

from tests.plant import process


@pytest.fixture(scope="session")
def history():
    return process(5000)


@pytest.fixture(scope="session")
def today():
    return process(3000, seed=3, start="2024-02-01")


@pytest.fixture(scope="session")
def fitted(history):
    """A detector strict enough that `today` raises no false alarm. Tests must not change it."""
    from gdn import Detector

    return Detector(false_alarm_every=100_000).fit(history)
