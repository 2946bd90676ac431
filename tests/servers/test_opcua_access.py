import logging
import socket
import subprocess
import sys
import traceback
from urllib.parse import quote

import pytest

from tests.servers.opcua import START, identity, running, ua

# isort: split
from gdn import read_table
from gdn.errors import InputError
from gdn.tables.servers import opcua_session
from gdn.tables.servers.opcua_access import CERT, KEY, SERVER_CERT, Access, may_send_password
from tests.plant import process

PASSWORD = "s3cret/p@ss#1"
Policy = ua.SecurityPolicyType


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return {"server": identity(folder, "server"), "own": identity(folder, "own", PASSWORD)}


def served(**options):
    with running(login=("anna", PASSWORD), **options) as plant:
        plant.write_rows("Plant", process(5, sensors=2, start=START))
        yield plant


@pytest.fixture(scope="module")
def plain():
    yield from served()


@pytest.fixture(scope="module")
def secured(files):
    policies = Policy.Basic256Sha256_SignAndEncrypt, Policy.Aes256Sha256RsaPss_SignAndEncrypt
    yield from served(policies=policies, identity=files["server"])


@pytest.fixture
def environment(monkeypatch, files):
    monkeypatch.setenv("GDN_OPCUA_USERNAME", "anna")
    for name in ("GDN_OPCUA_PASSWORD", "GDN_OPCUA_KEY_PASSWORD"):
        monkeypatch.setenv(name, PASSWORD)
    for name, path in zip(
        (CERT, KEY, SERVER_CERT), (*files["own"], files["server"][0]), strict=True
    ):
        monkeypatch.setenv(name, str(path))
    return monkeypatch


def refused(address, words):
    with pytest.raises(InputError, match=words) as raised:
        read_table(address, node="Plant")
    error = raised.value
    assert "\n" not in str(error)
    while error:
        assert "s3cret" not in "".join(traceback.format_exception_only(error))
        error = error.__context__


def test_a_login_from_the_address(plain, caplog):
    caplog.set_level(logging.DEBUG)
    for password in (PASSWORD, quote(PASSWORD, safe="")):
        table = read_table(f"opc.tcp://anna:{password}@{plain.host}", node="Plant")
        assert table.shape == (5, 2)
    assert "s3cret" not in caplog.text + str(table.attrs)
    refused(f"opc.tcp://anna:s3cret@{plain.host}", "refused the login")
    refused(plain.url, "needs a login")
    refused(f"opc.tcp://anna:s3cret?@{plain.host}", "write it as")
    refused("opc.tcp://anna:s3cret@127.0.0.1:port", "write it as")


def test_it_signs_and_encrypts_with_the_best_policy(secured, environment):
    from asyncua import Client

    used, create = [], Client.create_session

    def noting(client):
        used.append(
            (client.security_policy.URI, client.security_policy.Mode, client.application_uri)
        )
        return create(client)

    environment.setattr(Client, "create_session", noting)
    assert read_table(secured.url, node="Plant").shape == (5, 2)
    ((policy, mode, uri),) = used
    assert policy.endswith("#Aes256_Sha256_RsaPss")
    assert (mode, uri) == (ua.MessageSecurityMode.SignAndEncrypt, "urn:gdn:own")


def test_security_is_never_given_up(plain, secured, environment, files):
    refused(plain.url, "does not offer to sign and encrypt")
    environment.setenv(SERVER_CERT, str(files["own"][0]))
    refused(secured.url, "shows another certificate")
    environment.delenv(SERVER_CERT)
    refused(secured.url, f"also needs {SERVER_CERT}")
    environment.delenv(CERT)
    environment.delenv(KEY)
    refused(secured.url, "takes only secured connections")


def test_a_wrong_file_is_named(secured, environment, files, tmp_path):
    environment.setenv("GDN_OPCUA_KEY_PASSWORD", "s3cret")
    refused(secured.url, "does not go with GDN_OPCUA_KEY_PASSWORD")
    environment.delenv("GDN_OPCUA_KEY_PASSWORD")
    environment.setenv(KEY, str(files["server"][1]))
    refused(secured.url, "is not the RSA key of the certificate")
    environment.setenv(CERT, str(files["server"][1]))
    refused(secured.url, f"{CERT} is no certificate")
    environment.setenv(CERT, str(tmp_path / "none"))
    refused(secured.url, f"{CERT} cannot be read: No such file")


def test_a_password_goes_only_to_loopback_or_a_verified_server():
    for host in ("127.0.0.1", "::1", "localhost"):
        assert may_send_password(host, secured=False)
    for host in ("192.0.2.7", "plc.example", "localhost.example", "127.0.0.1.example"):
        assert not may_send_password(host, secured=False)
        assert may_send_password(host, secured=True)
    with pytest.raises(InputError, match="only to a verified server"):
        Access.of("opc.tcp://anna:s3cret@plc.example")  # it does not connect
    assert Access.of("opc.tcp://[::1]/ua").url == "opc.tcp://[::1]:4840/ua"


def test_a_server_that_is_mute_or_down(monkeypatch):
    monkeypatch.setattr(opcua_session, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"opc.tcp://anna:s3cret@127.0.0.1:{own.getsockname()[1]}"
        refused(address, "cannot be reached: Connection refused")
        own.listen()
        refused(address, "gave no answer")


def test_the_command_prints_one_line(plain, tmp_path):
    address = f"opc.tcp://anna:s3cret@{plain.host}"
    command = [
        sys.executable,
        "-m",
        "gdn",
        "fit",
        address,
        "--node",
        "Plant",
        "--out",
        tmp_path / "m",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode and "refused the login" in line and "s3cret" not in line
