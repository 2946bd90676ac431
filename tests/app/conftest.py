import sys

import pytest


@pytest.fixture(autouse=True, scope="module")
def keep_main_module():
    """AppTest leaves its script as `__main__`, which every process spawned later would run."""
    main = sys.modules["__main__"]
    yield
    sys.modules["__main__"] = main
