"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.ports import free_port

USER, PASSWORD = "reader", "s3cret-word"
_FOUND = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
INITDB = _FOUND[-1]  # None if PostgreSQL is not installed


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.certificate = folder / "server.pem"
        self.place = f"127.0.0.1:{self.port}/postgres"
        self.url = f"postgresql://{USER}:{PASSWORD}@{self.place}"
        self._owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def create(self, tls):
        if self._owner:
            shutil.chown(self.folder, self._owner)
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        login = ["-U", USER, "--pwfile", "password", "-A", "scram-sha-256"]
        self._run(INITDB, "-D", "data", "--no-sync", "-E", "UTF8", "--locale", "C", *login)
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": "off"}
        settings |= {"unix_socket_directories": "", "timezone": "Europe/Berlin"}
        if tls:
            key = self.folder / "server.key"
            request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
            self._run(*request.split(), *names, "-keyout", key, "-out", self.certificate)
            settings |= {"ssl": "on", "ssl_cert_file": self.certificate, "ssl_key_file": key}
        with (self.folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self):
        self._control("start", "-l", "log")

    def stop(self):
        """As in a crash."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._control("stop", "-m", "immediate")

    def connect(self, autocommit=True):
        return psycopg.connect(self.url, autocommit=autocommit)

    def _control(self, *words):
        self._run(Path(INITDB).resolve().with_name("pg_ctl"), "-D", "data", "-w", *words)

    def _run(self, *words):
        subprocess.run(words, cwd=self.folder, user=self._owner, check=True, capture_output=True)


@contextmanager
def postgres(tls=False):
    with tempfile.TemporaryDirectory(prefix="gdn-postgres-") as folder:
        server = Postgres(Path(folder))
        server.create(tls)
        try:
            server.start()
            yield server
        finally:
            server.stop()
