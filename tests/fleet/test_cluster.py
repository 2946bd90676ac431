import operator
import os
import signal
import socket
import time

import dask
import psutil
import pytest

from gdn import InputError
from gdn.fleet import Fleet, cluster, fit_fleet
from gdn.fleet.cluster import Failure, connected, own_place, run_tasks, worker_places
from tests.fleet.crashes import Crashes
from tests.fleet.plants import PUMPS, QUICK, write_files


def test_two_worker_processes_listen_only_on_loopback(client):
    workers = set(client.run(os.getpid).values())
    assert len(workers - {os.getpid()}) == 2
    processes = map(psutil.Process, {os.getpid(), *workers})
    sockets = [one for process in processes for one in process.net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


def test_any_exception_is_the_failure_of_its_task_alone(client, monkeypatch):
    monkeypatch.setattr("gdn.fleet.cluster.TASKS_IN_FLIGHT", 2)
    results = dict(run_tasks(client, divmod, {n: (6, n) for n in range(5)}))
    assert results.pop(0) == Failure("ZeroDivisionError: integer division or modulo by zero")
    assert results == {n: divmod(6, n) for n in range(1, 5)}


def test_running_out_of_memory_is_said_plainly(client):
    ((_, outcome),) = run_tasks(client, bytearray, {0: (10**18,)})
    assert outcome.message.startswith("ran out of memory")


def test_each_worker_knows_its_own_place(client):
    places = worker_places(client)
    own = [
        client.submit(own_place, places, workers=[address], pure=False).result()
        for address in client.nthreads()
    ]
    assert sorted(own) == [0, 1]


def test_workers_leave_ctrl_c_to_the_command(client):
    assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}


def test_a_dead_worker_costs_few_retries(client, monkeypatch):
    rounds, outcomes = [], cluster._outcomes
    monkeypatch.setattr(cluster, "_outcomes", lambda *given: rounds.append(1) or outcomes(*given))
    calls = {n: (os._exit, 1) if n == 30 else (time.sleep, 0.01) for n in range(100)}
    results = dict(run_tasks(client, operator.call, calls))
    client.wait_for_workers(2)
    assert isinstance(results.pop(30), Failure)
    assert list(results.values()) == [None] * 99
    assert len(rounds) < 10


def test_killed_workers_lose_nothing(client, tmp_path):
    data = write_files(tmp_path / "data", [*PUMPS, "deadly"])
    client.register_plugin(Crashes(tmp_path / "crashed"), name="crashes")
    summary = fit_fleet(data, tmp_path / "m", settings=QUICK, client=client)
    client.wait_for_workers(2)
    client.unregister_worker_plugin("crashes")
    assert (tmp_path / "crashed").exists()
    assert list(summary.index[summary["outcome"] == "failed"]) == ["deadly"]
    assert "worker died" in summary.loc["deadly", "message"]
    assert Fleet(tmp_path / "m").assets == list(PUMPS)


def test_a_local_cluster_starts_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "gone.csv").symlink_to(tmp_path / "nothing")
    summary = fit_fleet(tmp_path / "data", tmp_path / "m")
    assert "No such file" in summary.loc["gone", "message"]
    assert os.environ["OMP_NUM_THREADS"] == "2"


def test_a_scheduler_that_does_not_answer():
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a Dask"), connected(address, None):
            pass
