import socket

import pytest
from starlette.datastructures import Headers

from gdn.app.server import LOCAL_NAMES, KnownHosts
from gdn.cli.main import main


@pytest.mark.parametrize(
    ("headers", "opened_up", "accepted"),
    [
        ({"host": "localhost:8501"}, False, True),
        ({"host": "[::1]:8501"}, False, True),
        ({"host": "127.0.0.1:8501", "origin": "http://127.0.0.1:8501"}, False, True),
        ({"host": "GDN.plant.test", "origin": "https://GDN.plant.test"}, False, True),
        ({"host": "other.test:8501"}, False, False),
        ({"host": "localhost.other.test"}, False, False),
        ({"host": "localhost:8501", "origin": "http://localhost:3000"}, False, False),
        ({"host": "localhost:8501", "origin": "null"}, False, False),
        ({"host": "192.0.2.7:8501"}, False, False),
        ({"host": "192.0.2.7:8501"}, True, True),
        ({"host": "other.test:8501"}, True, False),
        ({"host": "[broken"}, True, False),
        ({}, True, False),
    ],
)
def test_which_hosts_and_origins_are_accepted(headers, opened_up, accepted):
    guard = KnownHosts(None, [*LOCAL_NAMES, "gdn.plant.test"], any_address=opened_up)
    assert guard.accepts(Headers(headers)) is accepted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.gdn"], "absent.gdn: No such file"),
        (["--store", "absent.db"], "absent.db"),
        (["model.gdn", "--store", "monitor.db"], "give --store alone"),
        (["."], "is not a folder written by `gdn fleet`"),
        ([".", "data.csv"], "give the folder alone"),
        (["--port", "70000"], "--port must be from 0 to 65535"),
    ],
)
def test_bad_arguments_get_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["dashboard", "--port", "0", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_busy_port_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["dashboard", "--port", str(port)]) == 2
    assert f"cannot listen on 127.0.0.1 port {port}" in capsys.readouterr().err
