"""Addresses of servers, and what may be shown of them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import PurePath
from typing import Any, TypeGuard

_SCHEME = r"[a-zA-Z][\w+.-]+://"


def is_address(source: Any) -> TypeGuard[str]:
    return isinstance(source, str) and re.match(_SCHEME, source) is not None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def public(address: str) -> str:
    """An address without its login and its parameters, either of which may hold a secret."""
    scheme, _, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if "?" in login:  # a password with a question mark, or a parameter with an at sign
        return f"{scheme}://…"
    return f"{scheme}://{place.partition('?')[0]}"


def without_secrets(text: str, words: Iterable[str]) -> str:
    """`text`, in which the addresses among `words` may be quoted, or taken for paths."""
    for found in filter(None, (re.search(f"{_SCHEME}.*", word) for word in words)):
        for form in (found[0], str(PurePath(found[0])), repr(found[0])[1:-1]):
            text = text.replace(form, public(found[0]))
    return text
