"""Receivers of alerts on loopback."""

import json
import socketserver
import threading
import time
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.live.plants import PATIENCE

STALL = "stall"


class Http(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        answer = server.answers.pop(0) if server.answers else server.usual
        server.times.append(time.time())
        server.got.append((answer, json.loads(body), self.headers))
        if answer == STALL:
            server.release.wait(PATIENCE)
            return
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        if server.retry_after:
            self.send_header("Retry-After", server.retry_after)
        self.end_headers()
        if answer != 204:
            self.wfile.write(b"ok" if answer < 300 else f"Cannot\nPOST {self.path}".encode())

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            answer = 250
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                answer = self.server.answers.pop(0) if self.server.answers else 250
                self.server.got.append((answer, message_from_bytes(mail, policy=policy.default)))
            self.wfile.write(b"%d as you see\r\n" % answer)


@contextmanager
def listening(handler):
    """A server that gives its `answers` and then the `usual` one, and keeps what it `got`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.answers, server.usual, server.got, server.times = [], 200, [], []
        server.release, server.retry_after = threading.Event(), None
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/hooks/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
