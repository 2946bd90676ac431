"""asyncua's server on a free loopback port, with a history that outlasts a restart."""

import asyncio
import threading
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from tests.ports import free_port

pytest.importorskip("asyncua")

from asyncua import Server, ua
from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.history import HistoryDict
from cryptography import x509
from cryptography.hazmat.primitives import serialization

NAMESPACE = "urn:gdn:plant"
BAD, UNCERTAIN = ua.StatusCodes.BadSensorFailure, ua.StatusCodes.UncertainSensorNotAccurate
START = pd.Timestamp("2024-02-01", tz="UTC")
MINUTE = timedelta(minutes=1)


class Plant:
    """Its variables are named by their paths, which are also their string ids."""

    def __init__(self, policies=(ua.SecurityPolicyType.NoSecurity,), identity=None, login=None):
        self.host = f"127.0.0.1:{free_port()}"
        self.url = f"opc.tcp://{self.host}"
        self._policies, self._identity, self._login = list(policies), identity, login
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.server = None
        self.written = []  # time, path, value and status
        self._recorded, self._present = defaultdict(list), {}
        self._variables = {}

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def start(self):
        self.run(self._start())

    def stop(self):
        server, self.server = self.server, None
        self.run(server.stop())

    def close(self):
        if self.server:
            self.stop()
        self.run(_cancel_others())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def frozen(self):
        """The connections stay open, but nothing is answered."""
        thawed = threading.Event()
        self._loop.call_soon_threadsafe(thawed.wait)
        try:
            yield
        finally:
            thawed.set()

    def node(self, path):
        return self.server.get_node(ua.NodeId(path, 2))

    def add(self, path, value=0.0, history=True):
        """A variable of this value's type, which has no reading yet."""
        self._variables[path] = value, history
        self.run(self._add(path))
        return self.node(path)

    def write(self, readings):
        """Each is a time, a path, a value and perhaps a status. They go on while it is stopped."""
        self.run(self._write([(*one, 0)[:4] for one in readings]))

    def write_rows(self, folder, frame, history=True):
        """Each cell that is not blank."""
        for name in frame:
            if f"{folder}/{name}" not in self._variables:
                self.add(f"{folder}/{name}", history=history)
        cells = frame.stack().dropna().items()
        self.write((time, f"{folder}/{name}", float(value)) for (time, name), value in cells)

    def csv(self, folder, path):
        """A long table of what was written below the folder."""
        rows = [
            (time, name.removeprefix(f"{folder}/").replace("/", "."), value, status)
            for time, name, value, status in self.written
            if name.startswith(f"{folder}/")
        ]
        pd.DataFrame(rows, columns=["time", "tag", "value", "quality"]).to_csv(path, index=False)
        return path

    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(UserRole.User) if self._login in (None, (username, password)) else None

    async def _start(self):
        server = self.server = Server(user_manager=self)
        self.storage = HistoryDict()
        self.storage._datachanges = self._recorded
        server.iserver.history_manager.set_storage(self.storage)
        await server.init()
        server.set_endpoint(self.url)
        server.set_security_policy(self._policies)
        if self._identity:
            await server.load_certificate(self._identity[0])
            await server.load_private_key(self._identity[1])
        await server.register_namespace(NAMESPACE)
        self._folders = {"": server.nodes.objects}
        for path in self._variables:
            await self._add(path)
        await server.start()

    async def _folder(self, path):
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = await self._folder(above)
            self._folders[path] = await parent.add_folder(ua.NodeId(path, 2), f"2:{name}")
        return self._folders[path]

    async def _add(self, path):
        (value, history), (above, _, name) = self._variables[path], path.rpartition("/")
        folder = await self._folder(above)
        node = await folder.add_variable(ua.NodeId(path, 2), f"2:{name}", value)
        await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(history))
        if isinstance(value, int | float | str):
            waiting = ua.DataValue(
                StatusCode=ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData)
            )
            await self.server.write_attribute_value(node.nodeid, self._present.get(path, waiting))

    async def _write(self, readings):
        for time, path, value, status in readings:
            node, stamp = ua.NodeId(path, 2), pd.Timestamp(time).to_pydatetime()
            given = ua.DataValue(ua.Variant(value), ua.StatusCode(status), stamp, datetime.now(UTC))
            self._present[path] = given
            self._recorded[node].append(given)
            self.written.append((time, path, value, status))
            if self.server:
                await self.server.write_attribute_value(node, given)


async def _cancel_others():
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


@contextmanager
def running(**options):
    plant = Plant(**options)
    try:
        plant.start()
        yield plant
    finally:
        plant.close()


def identity(folder, name, password=None):
    """The files of a new certificate and its key."""
    key = cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:gdn:{name}")]
    uses = [x509.ExtendedKeyUsageOID.CLIENT_AUTH, x509.ExtendedKeyUsageOID.SERVER_AUTH]
    made = cert_gen.generate_self_signed_app_certificate(key, name, {}, names, uses)
    lock = serialization.NoEncryption()
    if password:
        lock = serialization.BestAvailableEncryption(password.encode())
    paths = folder / f"{name}.der", folder / f"{name}.pem"
    paths[0].write_bytes(made.public_bytes(serialization.Encoding.DER))
    paths[1].write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    )
    return paths
