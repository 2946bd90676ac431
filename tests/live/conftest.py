import socket

import pytest

from gdn.live.alerts import delivery
from tests.live.servers import Http, listening


@pytest.fixture
def path(tmp_path):
    """Where a test's store goes. The name has characters that mean something in an address."""
    return tmp_path / "monitor #1?.db"


@pytest.fixture
def receiver(monkeypatch):
    """A web server for alerts. No name but loopback's resolves meanwhile."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **options):
        assert host == "127.0.0.1"
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(delivery, "LOOK_SECONDS", 0.05)
    monkeypatch.setenv("no_proxy", "*")
    with listening(Http) as server:
        yield server
