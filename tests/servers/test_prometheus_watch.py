"""Following Prometheus through kills, restarts and samples that land late."""

import itertools
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError, read_table
from gdn.cli.main import main
from gdn.live import Store
from gdn.live.metrics import StoreCollector
from gdn.live.monitor import Monitor
from gdn.live.sources import server as following
from gdn.live.sources.prometheus import Position
from gdn.live.sources.server import follow
from gdn.tables.formats.series import matrix_table
from gdn.tables.servers import prometheus_pages
from tests.live.plants import once, plant, process, wait_for
from tests.servers.prometheus import (
    answering,
    as_file,
    assert_same,
    jittered,
    long_table,
    prometheus,
    relayed,
    samples,
)

PLANT = plant(400, start="2024-03-20T00:00Z", step="15s").drop(columns="fan")
READINGS = jittered(PLANT)
ALL = '{__name__=~"flow|pressure|power|speed|temperature"}'


def fit(frame):
    return Detector(epochs=1, false_alarm_every=1_000_000, device="cpu").fit(frame)


@pytest.fixture(scope="module")
def model():
    return fit(PLANT)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("tsdb"), READINGS) as made:
        yield made


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Where the store goes, for a source that does not pause."""
    for name in ("FIRST_RETRY_SECONDS", "LONGEST_RETRY_SECONDS", "LONGEST_REST_SECONDS"):
        monkeypatch.setattr(following, name, 0.01)
    return tmp_path / "monitor.db"


def assert_holds(path, readings, step="15s"):
    """The store has the rows of a file of these readings, and turned none away."""
    want = as_file(readings, model_step=step)
    assert_same(Store(path).readings().astype("float32"), want.astype("float32"))
    assert not any(Store(path).status().skipped.values())


def poll_until(monitor, condition):
    wait_for(lambda: (monitor.poll(), condition())[1])


def test_a_period_gives_the_rows_of_a_file_and_ends(server, model, path, monkeypatch):
    monkeypatch.setattr(prometheus_pages, "PAGE_SAMPLES", 100)
    period = {"start": "2024-03-20 00:10", "end": "2024-03-20 01:19"}
    with Monitor(model, follow(server.address, query=ALL, **period), path) as monitor:
        monitor.run()
    times = READINGS["time"]
    assert_holds(path, READINGS[(times >= "2024-03-20 00:10") & (times < "2024-03-20 01:20")])


def test_series_that_land_late_by_different_times_and_a_new_monitor(server, model, path):
    lags = dict(zip(PLANT, [0, 2, 20, 70, 200], strict=True))
    ticks = itertools.count(PLANT.index[0].timestamp() + 300, 7)

    def answer(request):  # seven seconds pass with each request
        now, (status, reply) = next(ticks), relayed(server, request)
        if request.asked.get("query") == "time()":
            reply["data"]["result"] = [now, str(now)]
        elif "timestamp(" in request.asked.get("query", ""):
            reply["data"]["result"] = []
        elif "query" in request.asked:
            for series in reply["data"]["result"]:
                landed = now - lags[series["metric"]["__name__"]]
                series["values"] = [point for point in series["values"] if point[0] <= landed]
        return status, reply

    with answering(answer) as proxy:
        for rows in (30, 60, 90):
            with Monitor(model, follow(proxy.address, query=ALL), path) as monitor:
                poll_until(monitor, lambda rows=rows: Store(path).status().rows >= rows)
    with Monitor(model, follow(server.address, query=ALL, end="2024-03-21"), path) as monitor:
        monitor.run()
    assert_holds(path, READINGS)


@pytest.mark.parametrize("seed", range(20))
def test_each_sample_is_taken_once_whenever_it_lands(seed):
    random, position, taken = np.random.default_rng(seed), Position(), []
    times = {name: np.cumsum(random.integers(1, 30, 200)) for name in "abc"}
    lands = {
        name: np.maximum.accumulate(own + random.integers(0, 400, 200) * (np.arange(200) > 0))
        for name, own in times.items()
    }
    for now in [*np.cumsum(random.integers(1, 60, 150)), 10**6]:
        after = (position.after or 0) / 1000
        seen = {name: own[(lands[name] <= now) & (own > after)] for name, own in times.items()}
        matrix = [{"metric": {}, "values": [[at, 1] for at in own]} for own in seen.values()]
        page = matrix_table(matrix, list(seen)).sort_by("time")
        fresh = position.take(page, int(now) * 1000, pd.Index(list(times)), 900_000)
        taken += [(row["tag"], row["time"].timestamp()) for row in fresh.to_pylist()]
    assert sorted(taken) == [(name, at) for name, own in times.items() for at in own]


def test_an_expression_is_watched_as_it_was_fitted(server, path):
    options = {"query": [f"avg_over_time({name}[1m])" for name in PLANT], "end": "2024-03-21"}
    history = read_table(server.address, **options)
    model = fit(history)
    once(follow(server.address, model_step=model.step_, **options), path, model)
    assert_holds(path, long_table(history))


def test_an_expression_waits_for_the_samples_that_it_is_made_of(server, path):
    options = {"query": ["flow * 1", "power * 1"], "model_step": "15s"}
    model, landed = fit(read_table(server.address, **options)), PLANT.index[100]

    def answer(request):
        status, reply = relayed(server, request)
        if request.asked.get("query") == "min(timestamp(power))":
            reply["data"]["result"] = [{"metric": {}, "value": [0, str(landed.timestamp())]}]
        return status, reply

    with answering(answer) as proxy:
        once(follow(proxy.address, **options), path, model)
    assert Store(path).span()[1] == landed


def test_trouble_shows_in_the_status_and_the_metrics_and_loses_nothing(server, model, path):
    spoil = [lambda reply: (401, "")]

    def answer(request):
        _, reply = relayed(server, request)
        return spoil[0](reply)

    def down():
        (metric,) = [m for m in StoreCollector(Store(path)).collect() if "source_down" in m.name]
        return metric.samples[0].labels["why"], metric.samples[0].value

    def partial(reply):
        late = any(p[0] > PLANT.index[200].timestamp() for p in points(reply))
        return 200, reply | {"warnings": ["no store b"]} if late else reply

    def points(reply):
        matrix = reply["data"]["result"] if "matrix" in str(reply["data"])[:30] else []
        return [point for series in matrix for point in series["values"]]

    with answering(answer) as proxy:
        source = follow(f"prometheus://ann:s3cret@{proxy.host}", query=ALL, end="2024-03-21")
        with Monitor(model, source, path) as monitor:
            poll_until(monitor, lambda: Store(path).status().trouble)
            assert down() == ("refused the login (HTTP 401)", 1)
            spoil[0] = partial
            poll_until(monitor, lambda: "a part of the data" in Store(path).status().trouble)
            spoil[0] = lambda reply: (200, reply)
            monitor.run()
    assert down() == ("", 0)
    assert_holds(path, READINGS)
    assert not any(b"s3cret" in file.read_bytes() for file in path.parent.iterdir())


def test_a_query_without_series_stops_a_new_store_before_any_row(server, model, path):
    with pytest.raises(InputError, match="'flwo' matches no series"):
        once(follow(server.address, patient=False, query=["power", "flwo"]), path, model)
    assert Store(path).status().rows == 0


def test_a_scraped_plant_through_a_kill_and_a_restart_of_the_server(tmp_path, capsys):
    feed = plant(5000, step="200ms").drop(columns="fan")
    rows, path = feed.iterrows(), tmp_path / "monitor.db"

    def scrape(_):
        time.sleep(0.03)
        text = "".join(f"{name} {value}\n" for name, value in next(rows)[1].items())
        return 200, text, ("Content-Type", "text/plain; version=0.0.4")

    def scored():
        with suppress(InputError):  # until the monitor has made the store
            return Store(path).status().rows
        return 0

    with answering(scrape) as exporter, prometheus(tmp_path, scrape=exporter.host) as server:
        names = feed[:500].add_suffix(f'{{instance="{exporter.host}",job="plant"}}')
        fit(names).save(tmp_path / "plant.gdn")
        watch = ["watch", str(tmp_path / "plant.gdn"), server.address, "--query", ALL]
        watch += ["--store", str(path)]
        wait_for(lambda: len(exporter.got) > 2)
        with process(*watch, stderr=subprocess.DEVNULL):
            wait_for(lambda: scored() > 10)
        before = scored()
        with process(*watch, stderr=subprocess.DEVNULL):
            wait_for(lambda: scored() > before)
            server.kill()
            wait_for(lambda: "does not answer" in Store(path).status().trouble)
            before = scored()
            server.start()
            wait_for(lambda: scored() > before + 10 and not Store(path).status().trouble)
        end = pd.Timestamp.now("UTC").isoformat()
        assert main([*watch, "--to", end]) == 0
        stored = samples(server.address, query=ALL, end=end)
    assert_holds(path, stored, "200ms")
    assert main([*watch, "--once"]) == 2
    assert "does not answer" in capsys.readouterr().err
