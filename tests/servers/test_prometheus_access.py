"""Logins, TLS, and servers that are not what the address says."""

import json
import subprocess
import threading
from base64 import b64encode

import pytest

from gdn import InputError, read_table
from gdn.tables.servers import prometheus_api
from tests.live.plants import PATIENCE, plant
from tests.ports import free_port
from tests.servers.prometheus import answering, long_table, prometheus, relayed

HISTORY = plant(20, start="2024-03-20T00:00Z")[["flow"]]
PASSWORD, QUOTED = "s3cret/é@", "s3cret%2F%C3%A9%40"
HASHED = "$2b$04$cxq4t.3iVprdzK101l4Ddeiaz4V.DLNyuWvZJpIPpWsoC.vux8AL."  # by bcrypt


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A server with TLS and a login, under a path."""
    folder = tmp_path_factory.mktemp("secured")
    key, certificate = str(folder / "key.pem"), str(folder / "certificate.pem")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        [*making.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True
    )
    web = {
        "tls_server_config": {"cert_file": certificate, "key_file": key},
        "basic_auth_users": {"ann": HASHED},
    }
    (folder / "web.yml").write_text(json.dumps(web))
    flags = [f"--web.config.file={folder / 'web.yml'}", "--web.route-prefix=/metrics/a"]
    with prometheus(folder, long_table(HISTORY), flags) as server:
        server.certificate = certificate
        yield server


def refusal(address):
    """The one line, which like every exception behind it has no secret."""
    with pytest.raises(InputError) as caught:
        read_table(address, query="flow")
    error = caught.value
    while error:
        assert "s3cret" not in repr(error)
        error = error.__cause__ or error.__context__
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_tls_is_verified_and_the_login_comes_from_the_address_or_the_environment(
    secured, monkeypatch
):
    place = f"{secured.host}/metrics/a/"
    assert "certificate verify failed" in refusal(f"prometheuss://ann:{QUOTED}@{place}")
    assert "for TLS write prometheuss://" in refusal(f"prometheus://{place}")
    monkeypatch.setenv("GDN_PROMETHEUS_CA_FILE", "nowhere.pem")
    assert "names no file" in refusal(f"prometheuss://{place}")
    monkeypatch.setenv("GDN_PROMETHEUS_CA_FILE", secured.certificate)
    assert len(read_table(f"prometheuss://ann:{QUOTED}@{place}", query="flow")) == 20
    assert "wants a login (HTTP 401)" in refusal(f"prometheuss://{place}")
    assert "refused the login (HTTP 401)" in refusal(f"prometheuss://ann:s3cret@{place}")
    monkeypatch.setenv("GDN_PROMETHEUS_USERNAME", "ann")
    monkeypatch.setenv("GDN_PROMETHEUS_PASSWORD", PASSWORD)
    assert len(read_table(f"prometheuss://{place}api/v1", query="flow")) == 20
    assert "no Prometheus API (HTTP 404)" in refusal(f"prometheuss://{secured.host}")


def test_a_token_and_parameters_reach_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("GDN_PROMETHEUS_TOKEN", "s3cret\n")
    with (
        prometheus(tmp_path, long_table(HISTORY)) as server,
        answering(lambda request: relayed(server, request)) as proxy,
    ):
        got = read_table(f"{proxy.address}?dedup=true&key=s3cret", query="flow")
    assert len(got) == 20 and "s3cret" not in str(got.attrs)
    sent = {(request.headers["Authorization"], request.asked["dedup"]) for request in proxy.got}
    assert sent == {("Bearer s3cret", "true")}
    monkeypatch.setenv("GDN_PROMETHEUS_TOKEN", "s3cret\nmore")
    assert "one line" in refusal(proxy.address)


def test_a_redirect_is_not_followed():
    with (
        answering(lambda _: (200, "")) as other,
        answering(lambda got: (307, "", ("Location", f"http://{other.host}{got.path}"))) as first,
    ):
        said = refusal(f"prometheus://ann:s3cret@{first.host}?key=s3cret")
    assert "redirects" in said and other.host in said
    assert not other.got


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((200, "<html>Grafana</html>"), "no Prometheus API (HTTP 200)"),
        ((200, [1]), "no Prometheus API"),
        ((200, {"status": "success", "data": 1}), "gave no time"),
        ((403, "s3cret"), "refused the login (HTTP 403)"),
        ((503, "starting"), "is not available (HTTP 503)"),
        ((500, {"status": "error", "error": "bad\nann:s3cret"}), "bad ann:***"),
        ((500, {"status": "error", "error": b64encode(b"ann:s3cret").decode()}), ": ***"),
    ],
)
def test_other_replies(answer, said):
    with answering(lambda _: answer) as server:
        assert said in refusal(f"prometheus://ann:s3cret@{server.host}")


def test_a_server_that_is_down_or_stalls(monkeypatch):
    down = f"127.0.0.1:{free_port()}"
    said = refusal(f"prometheus://ann:s3cret@{down}?key=s3cret")
    assert said == f"prometheus://{down}: does not answer: Connection refused"
    monkeypatch.setattr(prometheus_api, "REPLY_SECONDS", 0.1)
    release = threading.Event()
    with answering(lambda _: (200, release.wait(PATIENCE))) as server:
        assert "does not answer: timed out" in refusal(f"{server.address}?key=s3cret")
        release.set()


@pytest.mark.parametrize(
    "rest", ["", "127.0.0.1:port", "ann:s3cret/x@127.0.0.1", "ann:s3cret#x@127.0.0.1", "[::1"]
)
def test_addresses_that_cannot_be_read(rest):
    assert "is not like prometheus://" in refusal(f"prometheus://{rest}")
