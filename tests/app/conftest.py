import sys

import pytest

from tests.app import browser


@pytest.fixture(autouse=True, scope="module")
def keep_main_module():
    """AppTest leaves its script as `__main__`, which every process spawned later would run."""
    main = sys.modules["__main__"]
    yield
    sys.modules["__main__"] = main


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as running:
        yield running
