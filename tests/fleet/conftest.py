import pytest

from gdn.fleet.cluster import local_client


@pytest.fixture(scope="module")
def client():
    """A real scheduler with two worker processes, on loopback."""
    with local_client(2) as client:
        yield client
