import pytest


@pytest.fixture
def path(tmp_path):
    """Where a test's store goes. The name has characters that mean something in an address."""
    return tmp_path / "monitor #1?.db"
