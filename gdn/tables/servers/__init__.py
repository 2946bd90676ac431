"""Databases, Prometheus and OPC UA. Each adapter gives raw tables, as a file would."""

from importlib import import_module

from gdn.errors import InputError
from gdn.tables.options import Options
from gdn.tables.servers.base import Server

_KINDS = {"prometheus": "prometheus", "prometheuss": "prometheus", "opc.tcp": "opcua"}
_FILE_SCHEMES = {"file", "ftp", "gs", "http", "https", "s3", "sftp"}


def server_kind(address: str) -> str:
    """The name of the adapter's module, and of the extra that it needs."""
    scheme = address.partition("://")[0].lower()
    if scheme in ("mqtt", "mqtts"):
        raise InputError("a broker keeps no history; follow it with `gdn watch`")
    if scheme in _FILE_SCHEMES:
        raise InputError(
            "is no database, prometheus:// or opc.tcp:// address; download a file first"
        )
    return _KINDS.get(scheme, "sql")


def open_server(address: str, options: Options) -> Server:
    """The adapter for an address. It connects only when it is read."""
    kind = server_kind(address)
    try:
        adapter = import_module(f"{__name__}.{kind}").ADAPTER
    except ModuleNotFoundError as error:
        raise InputError(f"needs {error.name}: install gdn with its [{kind}] extra") from None
    return adapter(address, options)
