"""A database's address, to an engine with safe defaults."""

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from gdn.addresses import is_loopback
from gdn.errors import InputError

PASSWORD = "GDN_SQL_PASSWORD"
CONNECT_SECONDS = 10
# A peer that has gone is noticed within a minute, whether or not a request is under way.
_LIBPQ = {
    "connect_timeout": str(CONNECT_SECONDS),
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}


def parse_url(address: str) -> sa.URL:
    """With the default driver, and the password from the environment if it has none."""
    url = None
    with suppress(ValueError, sa.exc.ArgumentError):  # whose words may quote the password
        url = sa.make_url(address)
    if url is None or re.search(r"://[^:/]*:[^@]*@.*@", address):
        raise InputError(
            "is not like postgresql://USER:PASSWORD@HOST:PORT/DATABASE; write an @ in it as %40"
        )
    backend, plus, driver = url.drivername.lower().partition("+")
    if backend in ("postgres", "postgresql"):
        backend, plus, driver = "postgresql", "+", driver or "psycopg"
    url = url.set(drivername=backend + plus + driver)
    if backend == "sqlite":
        return _read_only_file(url)
    given = url.password or "password" in url.query
    return url if given else url.set(password=os.environ.get(PASSWORD))


def secrets_of(url: sa.URL) -> list[str]:
    hidden = [
        value
        for key, values in url.normalized_query.items()
        for value in values
        if re.search("(?i)password|pwd|secret|token|odbc_connect", key)
    ]
    return [url.password or "", os.environ.get("PGPASSWORD", ""), *hidden]


def make_engine(url: sa.URL) -> sa.Engine:
    try:
        dialect = url.get_dialect()
    except (sa.exc.NoSuchModuleError, ValueError):
        raise InputError(
            f"no database or driver is known as {url.drivername!r}; use postgresql://, sqlite:///, "
            "prometheus:// or opc.tcp://, or install its SQLAlchemy dialect"
        ) from None
    if dialect.is_async:
        raise InputError(f"the driver {dialect.driver} is for asyncio; leave it out")
    options: dict[str, Any] = {}
    if dialect.name == "sqlite":
        options["paramstyle"] = "named"  # else SQLAlchemy takes a %(word)s in a name for its own
    elif dialect.driver.startswith("psycopg"):
        own_roots = Path("~/.postgresql/root.crt").expanduser().exists()
        unset = {key: _LIBPQ[key] for key in _LIBPQ if not _setting(url, os.environ, key)}
        url = url.update_query_dict(unset | tls_defaults(url, os.environ, own_roots))
    elif dialect.driver in ("mysqldb", "pymysql"):
        url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, **options)
    except ImportError as error:
        extra = dialect.driver == "psycopg"
        advice = "gdn with its [sql] extra" if extra else "it, or name another in the address"
        raise InputError(
            f"needs the driver {error.name or dialect.driver}: install {advice}"
        ) from None
    if dialect.driver == "psycopg":
        sa.event.listen(engine, "connect", _load_plainly)
    return engine


def tls_defaults(url: sa.URL, environ: Mapping[str, str], own_roots: bool) -> dict[str, str]:
    """What libpq must be told to verify another machine, which by itself it does not."""
    hosts = _setting(url, environ, "hostaddr") or _setting(url, environ, "host")
    local = all(map(_is_local, hosts.split(","))) and not _setting(url, environ, "service")
    if local or _setting(url, environ, "sslmode"):
        return {}
    if own_roots or _setting(url, environ, "sslrootcert"):
        return {"sslmode": "verify-full"}
    # The OpenSSL in psycopg's wheel does not know where this system keeps its roots.
    roots = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": roots}


def _setting(url: sa.URL, environ: Mapping[str, str], key: str) -> str:
    given = ",".join(url.normalized_query.get(key, ())) or (url.host if key == "host" else "")
    return given or environ.get(f"PG{key.upper()}", "")


def _is_local(host: str) -> bool:
    host = re.sub(r"^([^:]*):\d+$", r"\1", host).lower()
    return not host or is_loopback(host) or host.startswith(("/", "@"))


def _read_only_file(url: sa.URL) -> sa.URL:
    name = url.database or ""
    if url.host or not name:
        raise InputError("names no file; write sqlite:///relative.db or sqlite:////absolute.db")
    path = Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name)
    if not (path := path.expanduser().absolute()).is_file():
        raise InputError(f"no such file as {path}")
    return url.set(database=path.as_uri()).update_query_dict({"mode": "ro", "uri": "true"})


def _load_plainly(connection: Any, _: Any) -> None:
    """Numbers and text, which Arrow takes much faster than Python's objects."""
    from psycopg.pq import Format

    adapters = connection.adapters
    for like, kinds in (
        ("float8", ["numeric"]),
        ("text", ["timestamp", "timestamptz", "interval", "json", "jsonb", "uuid"]),
    ):
        for kind in kinds:
            adapters.register_loader(
                kind, adapters.get_loader(adapters.types[like].oid, Format.TEXT)
            )
