"""Addresses of servers, and what may be shown of them."""

import re
from typing import Any, TypeGuard

_SCHEME = r"[a-zA-Z][\w+.-]+://"


def is_address(source: Any) -> TypeGuard[str]:
    return isinstance(source, str) and re.match(_SCHEME, source) is not None


def public(address: str) -> str:
    """An address without its login and its parameters, either of which may hold a secret."""
    scheme, _, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if "?" in login:  # a password with a question mark, or a parameter with an at sign
        return f"{scheme}://…"
    return f"{scheme}://{place.partition('?')[0]}"


def with_public_addresses(text: str) -> str:
    return re.sub(_SCHEME + r"[^\s'\"]*[@?]\S*[^\s'\").,:]", lambda found: public(found[0]), text)
