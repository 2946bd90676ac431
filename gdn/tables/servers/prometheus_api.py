"""Requests to the Prometheus HTTP API, and what their failures mean. Times are in milliseconds."""

import json
import os
import re
import time
from base64 import b64encode
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote_plus, unquote, urlsplit

import requests

from gdn.addresses import public
from gdn.errors import InputError
from gdn.tables.formats.series import matrix_of
from gdn.tables.servers.base import Server

CONNECT_SECONDS, REPLY_SECONDS = 10.0, 130.0  # Prometheus itself gives up after two minutes
MOST_BYTES = 32 * 2**20  # of a reply; parsed, it takes some eight times as much
MOST_NOTES = 5
_OWN_PARAMETERS = {"query", "time", "start", "end", "step", "match[]", "limit"}
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|auth|sig", re.IGNORECASE)
# As Prometheus, Thanos, Mimir and VictoriaMetrics word their limits.
_LIMIT = re.compile(r"too many (samples|points)|exceed|more than -search|timed out")
_ANNOTATIONS = ("PromQL info", "PromQL warning")  # on the query; other warnings are on the data


class TooMuch(InputError):
    """A shorter period may be answered."""


class Api:
    def __init__(self, address: str, server: Server) -> None:
        self._server, parts = server, _split(address)
        scheme = "https" if parts.scheme == "prometheuss" else "http"
        path = re.sub(r"(/api/v1(/query(_range)?)?)?/*$", "", parts.path, count=1)
        self._root = f"{scheme}://{parts.netloc.rpartition('@')[2]}{path}/api/v1/"
        self._parameters = parse_qsl(parts.query, keep_blank_values=True)
        for key, value in self._parameters:
            if key in _OWN_PARAMETERS:
                raise InputError(f"takes no {key}= in its address; see --query, --from and --step")
            if _SECRET_KEY.search(key) or len(value) >= 8:
                server.secrets += [value, quote_plus(value)]
        self._login = _login(parts, server.secrets)
        self._authority = os.environ.get("GDN_PROMETHEUS_CA_FILE")
        if self._authority and not Path(self._authority).is_file():
            raise InputError(f"GDN_PROMETHEUS_CA_FILE names no file: {self._authority}")
        self._session = requests.Session()

    def close(self) -> None:
        """Give up the connection, until the next request."""
        self._session.close()

    def now(self) -> int:
        """By the server's clock, which is the one that stamps what it scrapes."""
        now = self.instant("time()")
        if now is None:
            raise InputError("does not tell its time")
        return now

    def instant(self, query: str) -> int | None:
        """The time that a query gives as its one value, if it gives any."""
        data = self._get("query", query=query)["data"]
        try:
            if not (result := data["result"]):
                return None
            point = result if data["resultType"] == "scalar" else result[0]["value"]
            return round(float(point[1]) * 1000)
        except (LookupError, OverflowError, TypeError, ValueError):
            raise InputError(f"gave no time for {query}") from None

    def samples(self, selector: str, after: int, until: int) -> list[Any]:
        """The raw samples in a period, and maybe one at `after`: versions differ on that."""
        query = f"{selector}[{until - after}ms]"
        return self._matrix(self._get("query", query=query, time=_seconds(until)))

    def evaluated(self, query: str, first: int, last: int, step: int) -> list[Any]:
        period = {"start": _seconds(first), "end": _seconds(last), "step": f"{step}ms"}
        return self._matrix(self._get("query_range", query=query, **period))

    def series(self, selectors: list[str], first: int, last: int, limit: int = 0) -> list[Any]:
        """The labels of the series in a period, or near it. Only the server's index is read."""
        asked = {"match[]": selectors, "start": _seconds(max(first, 1)), "end": _seconds(last)}
        found = self._get("series", **asked, limit=limit or None)["data"] or []
        if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
            raise InputError("gave no list of series")
        return found

    def _matrix(self, reply: dict[str, Any]) -> list[Any]:
        data = reply["data"]
        if not isinstance(data, dict) or not {"resultType", "result"} <= data.keys():
            raise InputError("gave no result for a query")
        return matrix_of(reply)

    def _get(self, endpoint: str, **asked: Any) -> dict[str, Any]:
        """A whole and successful reply."""
        response, body = self._send(endpoint, asked)
        reply, status = _parsed(body), f"HTTP {response.status_code}"
        if response.status_code in (401, 403):
            if self._login:
                raise InputError(f"refused the login ({status})")
            raise InputError(
                f"wants a login ({status}); set GDN_PROMETHEUS_USERNAME and "
                "GDN_PROMETHEUS_PASSWORD, or GDN_PROMETHEUS_TOKEN"
            )
        if response.is_redirect:
            place = public(response.headers["Location"]).partition("?")[0]
            raise self._server.refusal("redirects, and gdn takes no login elsewhere", place)
        if reply.get("status") == "error":
            words = str(reply.get("error"))
            shown = f"the query {asked['query']!r:.100}" if "query" in asked else "a request"
            error = self._server.refusal(f"refused {shown}", words)
            is_limit = _LIMIT.search(words) and response.status_code != 429
            raise TooMuch(*error.args) if is_limit else error
        if response.status_code >= 500 or response.status_code == 429:
            raise self._server.refusal(f"is not available ({status})", response.reason)
        if not response.ok or reply.get("status") != "success" or "data" not in reply:
            tls = "; for TLS write prometheuss://" * (b"HTTPS" in body[:500])
            raise InputError(f"is no Prometheus API ({status}); check the port and the path{tls}")
        self._heed(reply, truncated=bool(asked.get("limit") and reply["data"]))
        return reply

    def _heed(self, reply: dict[str, Any], truncated: bool) -> None:
        """Refuse a partial reply, unless a part was asked for, and note what is only advice."""
        warnings, infos = (list(map(str, reply.get(key) or [])) for key in ("warnings", "infos"))
        lacks = [words for words in warnings if not words.startswith(_ANNOTATIONS)]
        if (lacks or reply.get("isPartial")) and not truncated:
            raise self._server.refusal("gave only a part of the data", "; ".join(lacks))
        for words in [*infos, *(words for words in warnings if words not in lacks)]:
            note, notes = str(self._server.refusal("Prometheus says", words)), self._server.notes
            if note not in notes and len(notes) < MOST_NOTES:
                notes.append(note)

    def _send(self, endpoint: str, asked: dict[str, Any]) -> tuple[requests.Response, bytearray]:
        deadline, body = time.monotonic() + REPLY_SECONDS, bytearray()
        try:
            with self._session.get(
                self._root + endpoint,
                params=[*self._parameters, *asked.items()],
                auth=self._sign,
                verify=self._authority or True,
                timeout=(CONNECT_SECONDS, REPLY_SECONDS),
                allow_redirects=False,
                stream=True,
            ) as response:
                for chunk in response.iter_content(2**16):
                    body += chunk
                    if len(body) > MOST_BYTES or time.monotonic() > deadline:
                        raise TooMuch("sends too much at once; narrow the query")
                return response, body
        except TooMuch:
            raise
        except (OSError, ValueError) as error:  # requests' own are both
            cause: BaseException = error
            while inner := cause.__cause__ or cause.__context__:
                cause = inner
            tls = isinstance(error, requests.exceptions.SSLError)
            problem = "failed TLS (see GDN_PROMETHEUS_CA_FILE)" if tls else "does not answer"
            refusal = self._server.refusal(problem, getattr(cause, "strerror", None) or cause)
        raise refusal  # out here it has no context, which would hold the whole address

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._login:
            request.headers["Authorization"] = self._login
        return request


def _split(address: str) -> SplitResult:
    try:
        parts = urlsplit(address)
        # Past the host, an at sign shows that a password was taken for the host and the path.
        stray = "@" in parts.path + parts.query or parts.fragment
        if parts.hostname and parts.port != 0 and not stray:
            return parts
    except ValueError:
        pass
    raise InputError(
        "is not like prometheus://[USER:PASSWORD@]HOST[:PORT][/PATH]; in a login or a parameter "
        "write @ / ? # as %40 %2F %3F %23"
    )


def _login(parts: SplitResult, secrets: list[str]) -> str:
    """The Authorization header. The address comes before the environment."""
    user, password = (
        unquote(given or "") or os.environ.get(f"GDN_PROMETHEUS_{name}", "")
        for given, name in ((parts.username, "USERNAME"), (parts.password, "PASSWORD"))
    )
    token = os.environ.get("GDN_PROMETHEUS_TOKEN", "").strip()
    basic = b64encode(os.fsencode(f"{user}:{password}")).decode() if user or password else ""
    secrets += [password, token, basic]
    if not token or parts.username or parts.password:
        return basic and f"Basic {basic}"
    if not (token.isascii() and token.isprintable()):
        raise InputError("GDN_PROMETHEUS_TOKEN must be one line of ASCII")
    return f"Bearer {token}"


def _parsed(body: bytearray) -> dict[str, Any]:
    try:
        reply = json.loads(body)
    except (RecursionError, ValueError):
        return {}
    return reply if isinstance(reply, dict) else {}


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"
