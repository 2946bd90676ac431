"""Where an OPC UA server is, who logs in, and how the connection is secured."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from gdn.addresses import is_loopback
from gdn.errors import InputError
from gdn.phrases import listing

PORT = 4840
FILES = CERT, KEY, SERVER_CERT = (
    "GDN_OPCUA_CERT_FILE",
    "GDN_OPCUA_KEY_FILE",
    "GDN_OPCUA_SERVER_CERT_FILE",
)
SET_FILES = f"set {CERT}, {KEY} and {SERVER_CERT}"
_POLICIES = (  # the best first; the standard has withdrawn the others, which rest on SHA-1
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)


@dataclass(frozen=True)
class Security:
    certificate: x509.Certificate
    key: RSAPrivateKey = field(repr=False)
    application_uri: str
    server: x509.Certificate

    @classmethod
    def from_environment(cls) -> "Security | None":
        unset = [name for name in FILES if not os.environ.get(name)]
        if len(unset) == len(FILES):
            return None
        if unset:
            raise InputError(f"signing and encrypting also needs {' and '.join(unset)}")
        own, server = (
            _load(name, x509.load_pem_x509_certificate, x509.load_der_x509_certificate)
            for name in (CERT, SERVER_CERT)
        )
        password = os.fsencode(os.environ.get("GDN_OPCUA_KEY_PASSWORD", "")) or None
        key = _load(KEY, keys.load_pem_private_key, keys.load_der_private_key, password)
        if not isinstance(key, RSAPrivateKey) or key.public_key() != own.public_key():
            raise InputError(f"{KEY} is not the RSA key of the certificate in {CERT}")
        with suppress(x509.ExtensionNotFound, IndexError):
            names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            return cls(
                own, key, names.get_values_for_type(x509.UniformResourceIdentifier)[0], server
            )
        raise InputError(f"{CERT} has no application URI as a subject alternative name")

    async def apply(self, client: Client, endpoints: list[ua.EndpointDescription]) -> None:
        """The endpoints come unsigned, but the handshake proves that the server has its key."""
        mode = ua.MessageSecurityMode.SignAndEncrypt
        offered = {one.SecurityPolicyUri: one for one in endpoints if one.SecurityMode == mode}
        policy = next((policy for policy in _POLICIES if policy.URI in offered), None)
        if policy is None:
            wanted = listing([policy.URI.partition("#")[2] for policy in _POLICIES])
            raise InputError(f"does not offer to sign and encrypt with any of {wanted}")
        pinned = uacrypto.der_from_x509(self.server)
        if not (offered[policy.URI].ServerCertificate or b"").startswith(pinned):  # may be a chain
            raise InputError(f"shows another certificate than the one in {SERVER_CERT}")
        key = self.key.private_bytes(
            keys.Encoding.DER, keys.PrivateFormat.PKCS8, keys.NoEncryption()
        )
        client.application_uri = self.application_uri
        own = uacrypto.der_from_x509(self.certificate)
        await client.set_security(policy, own, key, server_certificate=pinned, mode=mode)


@dataclass(frozen=True)
class Access:
    url: str  # without the login
    username: str
    password: str = field(repr=False)
    security: Security | None

    @classmethod
    def of(cls, address: str) -> "Access":
        login, _, place = address.partition("://")[2].rpartition("@")
        try:
            parts = urlsplit(f"opc.tcp://{place}")
            host, port = parts.hostname, parts.port or PORT
        except ValueError:
            host = None
        if not host or parts.query or "?" in login:
            raise InputError("write it as opc.tcp://[USER:PASSWORD@]HOST[:PORT], with ? as %3F")
        username, _, password = map(unquote, login.partition(":"))
        username = username or os.environ.get("GDN_OPCUA_USERNAME", "")
        password = password or os.environ.get("GDN_OPCUA_PASSWORD", "")
        if password and not username:
            raise InputError("has a password but no user; set GDN_OPCUA_USERNAME")
        security = Security.from_environment()
        if password and not may_send_password(host, security is not None):
            raise InputError(f"a password is sent only to a verified server; {SET_FILES}")
        host = f"[{host}]" if ":" in host else host
        return cls(f"opc.tcp://{host}:{port}{parts.path}", username, password, security)

    async def prepare(self, client: Client) -> None:
        """Ask what the server offers, and set the client up for it."""
        endpoints = await client.connect_and_get_server_endpoints()
        if self.security:
            await self.security.apply(client, endpoints)
        elif all(one.SecurityMode != ua.MessageSecurityMode.None_ for one in endpoints):
            raise InputError(f"takes only secured connections; {SET_FILES}")
        if self.username:
            client.set_user(self.username)
            client.set_password(self.password)


def may_send_password(host: str, secured: bool) -> bool:
    """An open channel can encrypt a password, but only for whoever claims to be the server."""
    return secured or is_loopback(host)


def _load(name: str, pem: Callable[..., Any], der: Callable[..., Any], *password: Any) -> Any:
    try:
        content = Path(os.environ[name]).expanduser().read_bytes()
        return (pem if b"-----BEGIN" in content else der)(content, *password)
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except (ValueError, TypeError):
        problem = "is no certificate in PEM or DER form"
        if password:
            problem = "is no key in PEM or DER form, or does not go with GDN_OPCUA_KEY_PASSWORD"
    raise InputError(f"{name} {problem}")
