"""Sending the store's queue of alerts to a webhook, on a thread of its own."""

import json
import threading
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from gdn import __version__
from gdn.errors import InputError
from gdn.live.schema import transaction
from gdn.live.sources import log

TIMEOUT_SECONDS = 10.0
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
REJECTIONS = (400, 413, 422)  # the fault of one alert, which must not hold up the others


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
    """Delivers alerts in order, each at least once."""

    def __init__(self, store: Path, url: str) -> None:
        self._store, self._url = store, url
        self._opener = build_opener(_NoRedirects)
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="gdn-webhook", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """There may be new alerts."""
        self._wake.set()

    def close(self, wait: float) -> None:
        """Try the queue once more, for at most `wait` seconds. What is left stays queued."""
        self._closing.set()
        self._wake.set()
        self._thread.join(wait)

    def _run(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while True:
            self._wake.clear()
            last_round = self._closing.is_set()
            try:
                while self._send_next():
                    delay = FIRST_RETRY_SECONDS
            except (OSError, HTTPException, InputError) as error:
                plan = "it stays queued" if last_round else f"trying again in {delay:g} s"
                log.warning("an alert was not delivered (%s); %s", _reason(error), plan)
                self._closing.wait(delay)
                self._wake.set()
                delay = min(2 * delay, LONGEST_RETRY_SECONDS)
            if last_round:
                return
            self._wake.wait()

    def _send_next(self) -> bool:
        with transaction(self._store) as db:
            found = db.execute("SELECT id, payload FROM alerts WHERE NOT rejected ORDER BY id")
            number, payload = found.fetchone() or (None, "")
        if number is None:
            return False
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": json.loads(payload)["id"],
            "User-Agent": f"gdn/{__version__}",
        }
        outcome = "DELETE FROM alerts WHERE id = ?"
        try:
            self._opener.open(
                Request(self._url, payload.encode(), headers), None, TIMEOUT_SECONDS
            ).close()
        except HTTPError as error:
            error.close()
            if error.code not in REJECTIONS:
                raise
            log.warning(
                "the webhook rejected alert %s (%s)", headers["Idempotency-Key"], _reason(error)
            )
            outcome = "UPDATE alerts SET rejected = 1 WHERE id = ?"
        with transaction(self._store, write=True) as db:
            db.execute(outcome, [number])
        return True


def _reason(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    if isinstance(error, HTTPException):  # its text may quote the address
        return type(error).__name__
    return str(getattr(error, "reason", error))
