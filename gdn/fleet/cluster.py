"""Running tasks on Dask so that one task's failure is its own."""

import logging
import os
import signal
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar
from uuid import uuid4

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, as_completed, get_worker
from distributed.system import MEMORY_LIMIT

from gdn.errors import InputError
from gdn.failures import machine_failure

WORKER_BYTES = 2 * 2**30  # of memory for each local worker, by default
TASKS_IN_FLIGHT = 2000
Key = TypeVar("Key")

_LOCAL_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # `run_tasks` does the retrying
    "distributed.scheduler.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Failure:
    """Why a task gave no result."""

    message: str


class _Uninterrupted(WorkerPlugin):
    """Ctrl-C reaches every process. Workers leave it to the parent, and print no traceback."""

    def setup(self, worker: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """Single-threaded worker processes on this machine, reachable only from it."""
    names = dask.config.get("distributed.nanny.pre-spawn-environ")
    environment = {name: os.environ.get(name) for name in names}
    try:
        with (
            dask.config.set(_LOCAL_SETTINGS),
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # else it takes port 8787
                memory_limit=0,  # there is nothing to spill, so a paused worker would never resume
                plugins=[_Uninterrupted()],
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
    finally:  # Dask sets the workers' thread limits in this process too
        for name, value in environment.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


@contextmanager
def connected(client: Client | str | None, workers: int | None) -> Iterator[Client]:
    """The caller's client, one for a scheduler's address, or one for new local workers."""
    if client is None:
        with local_client(workers or default_workers()) as own:
            yield own
    elif isinstance(client, str):
        try:
            own = Client(client, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {client}: {error}") from None
        with own:
            yield own
    else:
        yield client


def default_workers() -> int:
    """One for each core, as far as memory allows."""
    return max(1, min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES))


def worker_places(client: Client) -> dict[str, int]:
    """By name, each worker's number among those of its machine that see the same GPUs."""
    places, taken = {}, Counter[Any]()
    seats = client.run(_seat, on_error="ignore").values()
    for name, cards in sorted(seats, key=lambda seat: seat[0]):
        places[name] = taken[cards]
        taken[cards] += 1
    return places


def own_place(places: Mapping[str, int]) -> int | None:
    """The number of the worker that runs this task; None if it joined after the count."""
    return places.get(str(get_worker().name)) if places else None


def _seat(dask_worker: Any) -> tuple[str, tuple[str, str | None]]:
    return str(dask_worker.name), (socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES"))


def run_tasks(
    client: Client, function: Callable[..., Any], arguments: Mapping[Key, tuple[Any, ...]]
) -> Iterator[tuple[Key, Any]]:
    """Each key with its call's result or a `Failure`, as the calls end.

    When a worker dies, Dask blames the tasks that waited there as well as the one that ran. So
    each is tried again at the end, alone, and fails only if its worker dies then too.
    """
    suspects = []
    for key, outcome in _outcomes(client, function, arguments):
        if isinstance(outcome, KilledWorker):
            suspects.append(key)
        else:
            yield key, outcome
    for key in suspects:
        ((_, outcome),) = _outcomes(client, function, {key: arguments[key]})
        died = isinstance(outcome, KilledWorker)
        yield (
            key,
            Failure("its worker died each time; memory may have run out") if died else outcome,
        )


def _outcomes(
    client: Client, function: Callable[..., Any], arguments: Mapping[Key, tuple[Any, ...]]
) -> Iterator[tuple[Key, Any]]:
    waiting, running = enumerate(arguments), {}
    # Tasks of one name queue at the scheduler; else each worker would hold, and lose, its share.
    name = f"gdn-{uuid4().hex}"
    ended = as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for number, key in islice(waiting, count):
            # As a partial, or Dask would search the arguments for its own keys and tasks.
            call = partial(function, *arguments[key])
            future = client.submit(_guarded, call, key=(name, number))
            running[future] = key
            ended.add(future)

    try:
        submit(TASKS_IN_FLIGHT)
        for future in ended:
            try:
                outcome = future.result()
            except KilledWorker as error:
                outcome = error
            except CancelledError:
                raise InputError(
                    "the Dask scheduler went away or cancelled the work; run again to go on"
                ) from None
            except Exception as error:  # such as a worker without gdn
                outcome = _failure(error)
            yield running.pop(future), outcome
            future.release()
            submit(1)
    finally:
        for future in running:
            future.release()


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    if isinstance(error, OSError) and error.filename:
        return Failure(f"{error.filename}: {error.strerror}")
    if isinstance(error, InputError):
        return Failure(str(error))
    return Failure(machine_failure(error) or f"{type(error).__name__}: {error}")
