"""Posting an alert as JSON."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from gdn import __version__
from gdn.errors import InputError
from gdn.live.alerts.replies import READ_BYTES, Failure

TIMEOUT_SECONDS = 10.0


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST would arrive as a GET without the alert, and look delivered."""

    def redirect_request(self, *_: Any) -> None:
        return None


def check_address(url: str) -> None:
    """Refuse what is not a plain web address, without showing it: its path is often a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.username or not url.isascii() or not url.isprintable() or " " in url:
        raise InputError("the webhook must be an http:// or https:// address, without a login")


class Webhook:
    kind = "webhook"

    def __init__(self, url: str) -> None:
        check_address(url)
        self.url, self._opener = url, build_opener(_NoRedirects)

    def send(self, alert: dict[str, Any]) -> Failure | None:
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": alert["id"],
            "User-Agent": f"gdn/{__version__}",
        }
        request = Request(self.url, json.dumps(alert).encode(), headers)
        try:
            try:
                self._opener.open(request, None, TIMEOUT_SECONDS).close()
            except HTTPError as error:
                with error:
                    body = error.read(READ_BYTES)
                return Failure.of_http(error.code, body, error.headers["Retry-After"])
        except HTTPException as error:  # its text may quote the address
            return Failure(type(error).__name__)
        except OSError as error:
            return Failure(str(getattr(error, "reason", error)))
        return None
