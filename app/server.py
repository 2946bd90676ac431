"""Serving the dashboard: private by default, and contacting nothing."""

import gc
import ipaddress
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from gdn.app import parts
from gdn.app.main import dashboard
from gdn.app.sources import Site
from gdn.errors import InputError

FIRST_PORT, PORTS_TRIED = 8501, 100
LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
UPLOAD_MEGABYTES = 1000

SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,  # it looks up the machine's external address
    "runner.postScriptGC": False,  # a full collection takes longer than drawing a page
    "server.disconnectedSessionTTL": 1800,  # seconds that a model outlasts a dropped connection
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": UPLOAD_MEGABYTES,
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.5rem",
    "theme.light.primaryColor": "#1A6FB0",
    "theme.light.backgroundColor": "#FFFFFF",
    "theme.light.secondaryBackgroundColor": "#F2F4F7",
    "theme.light.textColor": "#1C2430",
    "theme.dark.primaryColor": "#2F8BD0",
    "theme.dark.backgroundColor": "#11161D",
    "theme.dark.secondaryBackgroundColor": "#1D2530",
    "theme.dark.textColor": "#E6EAF0",
}


class KnownHosts:
    """Refuses a request that names another host, or that comes from another site's page.

    Streamlit checks only its WebSocket, and asks an outside service for the machine's address
    when it meets a foreign origin.
    """

    def __init__(self, app: ASGIApp, names: Sequence[str], any_address: bool) -> None:
        self._app, self._any_address = app, any_address
        self._names = {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and not self.accepts(Headers(scope=scope)):
            message = (
                "Unknown host or origin. To serve under this name, start gdn with --allow-host."
            )
            app = PlainTextResponse(message, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send)

    def accepts(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if origin is not None and urlsplit(origin).netloc != host:
                return False
            return name in self._names or (self._any_address and bool(ipaddress.ip_address(name)))
        except ValueError:
            return False


def free_port(host: str, wanted: int | None) -> int:
    """`wanted` if it can be listened on, or without one the first free port from 8501."""
    if wanted is not None and not 0 <= wanted <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {wanted}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in range(FIRST_PORT, FIRST_PORT + PORTS_TRIED) if wanted is None else [wanted]:
        try:
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
    raise InputError(f"cannot listen on {host} port {port}: {reason}; try another --port or --host")


def serve(site: Site, host: str, port: int, allow_hosts: Sequence[str], browser: bool) -> None:
    """Serve `site` until the process is interrupted."""
    private = host in LOCAL_NAMES
    names = [*LOCAL_NAMES, host, *allow_hosts, *([] if private else [socket.gethostname()])]
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{shown}:{port}"

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)
        if not private:
            print(f"It has no login: anyone who can reach {host} can use it.", file=sys.stderr)
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        yield

    def script() -> None:
        dashboard(site)

    app = st.App(
        script,
        lifespan=announce,
        on_script_error=_apologise,
        middleware=[Middleware(KnownHosts, names, not private)],
    )
    gc.freeze()  # or a full collection searches all that torch imported, in the middle of a page
    app.run(config=SETTINGS | {"server.address": host, "server.port": port})


def _apologise(_: Exception) -> bool:
    """Shown instead of a traceback, which goes to the terminal."""
    advice = "Reload the page. If it happens again, the terminal that runs gdn has the details."
    parts.notice("Something went wrong.", advice, "error")
    return True
