"""A real Prometheus on loopback, what it scrapes, and a proxy that spoils its replies."""

import io
import json
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
import requests

from gdn import read_table
from gdn.tables.options import Options
from gdn.tables.servers import open_server
from gdn.tables.servers.base import Window
from tests.live.plants import wait_for
from tests.ports import free_port


def long_table(frame):
    """Readings as time, tag and value. The frame's columns are named like series."""
    rows = frame.rename_axis(index="time", columns="tag").stack().dropna()
    return rows.rename("value").reset_index()


def jittered(frame, seed=0):
    """Each series is scraped at a moment of its own, give or take a little."""
    random, rows = np.random.default_rng(seed), long_table(frame)
    offsets = rows["tag"].map(dict(zip(frame, random.integers(0, 14_000, 9), strict=False)))
    delays = pd.to_timedelta(offsets + random.integers(0, 400, len(rows)), "ms")
    return rows.assign(time=rows["time"] + delays)


def as_file(readings, **options):
    """The rows of a CSV file of a `long_table`."""
    text = readings.sort_values("time").to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S.%fZ")
    return read_table(io.BytesIO(text.encode()), **options)


def samples(address, **options):
    """What the adapter gives, as a `long_table`."""
    checked = Options.checked(options)
    blocks = open_server(address, checked).read(Window.of(checked))
    return pd.concat([block.to_pandas().astype({"tag": str}) for block in blocks])


class Prometheus:
    def __init__(self, folder, flags):
        self.folder, self.flags, self.host = folder, flags, f"127.0.0.1:{free_port()}"
        self.address = f"prometheus://{self.host}"

    def backfill(self, readings):
        """Add a `long_table`, which the server has from its next start."""
        text = "".join(
            f"{tag} {value} {time.timestamp() + 0.0001:.4f}\n"  # promtool rounds down
            for time, tag, value in readings.sort_values(["tag", "time"]).to_numpy()
        )
        (path := self.folder / "history.txt").write_text(text + "# EOF\n", encoding="utf-8")
        command = ["promtool", "tsdb", "create-blocks-from", "--max-block-duration=2000h"]
        subprocess.run(
            [*command, "openmetrics", path, self.folder / "data"], check=True, capture_output=True
        )

    def start(self):
        log = self.folder / "log.txt"
        with log.open("wb") as errors:
            self.child = subprocess.Popen(
                [
                    "prometheus",
                    f"--config.file={self.folder / 'prometheus.yml'}",
                    f"--storage.tsdb.path={self.folder / 'data'}",
                    "--storage.tsdb.retention.time=100y",
                    f"--web.listen-address={self.host}",
                    *self.flags,
                ],
                stderr=errors,
            )
        wait_for(lambda: b"Server is ready" in log.read_bytes() or self.child.poll() is not None)
        assert self.child.poll() is None, log.read_text()

    def kill(self):
        self.child.kill()
        self.child.wait()


@contextmanager
def prometheus(folder, history=None, flags=(), scrape=None):
    """A server with a `long_table` as its history, which scrapes a host five times a second."""
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs prometheus and promtool")
    job = {"job_name": "plant", "scrape_interval": "200ms"}
    jobs = [job | {"static_configs": [{"targets": [scrape]}]}] if scrape else []
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs}))
    server = Prometheus(folder, flags)
    if history is not None:
        server.backfill(history)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@contextmanager
def answering(answer):
    """A web server whose replies are `answer(request)`: a status, a body and maybe headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.asked = {key: all[0] for key, all in parse_qs(urlsplit(self.path).query).items()}
            server.got.append(self)
            status, body, *headers = answer(self)
            with suppress(ConnectionError):
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.host = [], f"127.0.0.1:{server.server_port}"
        server.address = f"prometheus://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def relayed(server, request):
    """The status and the JSON that a real server has for a request to `answering`."""
    reply = requests.get(f"http://{server.host}{request.path}", timeout=60)
    return reply.status_code, reply.json()


def assert_same(got, want):
    options = {"check_freq": False, "check_names": False, "check_like": True}
    pd.testing.assert_frame_equal(got, want, **options)
