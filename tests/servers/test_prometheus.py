"""Reading a real Prometheus: the rows, the pages and the names."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import requests

from gdn import InputError, read_table
from gdn.cli.main import main
from gdn.tables.options import Options
from gdn.tables.servers import open_server, prometheus_api, prometheus_pages
from gdn.tables.servers.base import Window
from gdn.tables.servers.prometheus_queries import Query
from gdn.tables.splitting import joined, split_table
from tests.live.plants import plant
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

START = pd.Timestamp("2024-03-20", tz="UTC")
PLANT = plant(600, start=START, step="15s").drop(columns="fan")
A, B = 'load{host="a",instance="a:9100",job="node"}', 'load{host="b",instance="b:9100",job="node"}'
LOAD = pd.DataFrame({A: PLANT["flow"], B: PLANT["power"][:200]})  # b goes down
FAST = plant(12_000, start=START, step="1s")[["flow"]].add_prefix("fast_")
YEARS = pd.concat([plant(100, start=f"{year}-03-20T00:00Z") for year in (2020, 2025)])[["speed"]]


def pumps():
    """Site north has two pumps, one of which stops. `rack` is a label of the targets."""
    series = {}
    for pump, site in enumerate(["north", "north", "south"]):
        target = f'instance="p{pump}:80",job="pumps",pump="0{pump}",rack="r{pump}",site="{site}"'
        rows = plant(200 if pump == 1 else 400, pump, START)
        series[f"up{{{target}}}"] = pd.Series(1.0, rows.index)
        series[f"pump_flow{{{target}}}"] = rows["flow"]
        series[f'pump_power{{phase="1",{target}}}'] = rows["power"]
        series[f'pump_power{{phase="2",{target}}}'] = rows["speed"]
    return long_table(pd.DataFrame(series))


JITTERED = jittered(PLANT.add_prefix("plant_"))
ODD = pd.DataFrame(
    {
        "odd_words": PLANT["flow"][:50].mask(np.isin(range(50), [5, 6]), np.inf),
        "odd_count": pd.Series(np.arange(50.0), PLANT.index[:50]),
        "odd_boot_time": pd.Series(1.7e9 + 15 * np.arange(50.0), PLANT.index[:50]),
        'odd_text{path="a \\"b\\" #},é"}': PLANT["power"][:50],
    }
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    odd = long_table(ODD)
    odd.loc[odd.index[odd["tag"] == "odd_words"][7], "value"] = np.nan
    history = pd.concat([*map(long_table, (LOAD, FAST, YEARS)), JITTERED, odd, pumps()])
    with prometheus(tmp_path_factory.mktemp("tsdb"), history, ["--query.max-samples=5000"]) as made:
        yield made


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"step": "1min"},
        {"start": "2024-03-20 01:30", "end": "2024-03-20 02:00"},
        {"start": "2024-03-20 02:30", "timezone": "Europe/Berlin", "model_step": "30s"},
    ],
)
def test_jittered_samples_give_the_rows_of_a_file(server, options):
    got = read_table(server.address, query='{__name__=~"plant_.*"}', **options)
    assert_same(got, as_file(JITTERED, **options))


def test_a_dead_target_is_not_repeated_and_renames_nothing(server):
    got = read_table(server.address, query=["load", 'load{host="a"}'])
    assert_same(got, as_file(long_table(LOAD)))
    assert got[B][204:].isna().all()
    assert list(read_table(server.address, query="load", start="2024-03-20 02:20")) == [A]


def test_a_saved_reply_has_the_same_names(server):
    asked = {"query": "load", "start": START.timestamp(), "end": START.timestamp() + 900}
    saved = requests.get(f"http://{server.host}/api/v1/query_range", asked | {"step": 15}).content
    got = read_table(server.address, query="load", end="2024-03-20 00:15:00")
    assert_same(read_table(io.BytesIO(saved)), got)


@pytest.mark.parametrize("open_left", [False, True])
@pytest.mark.parametrize("query", ["fast_flow", "fast_flow + 0"])
def test_pages_lose_and_repeat_nothing_under_the_servers_limits(server, query, open_left):
    def answer(request):
        status, reply = relayed(server, request)
        text = request.asked.get("query", "")
        if open_left and status == 200 and text.endswith("ms]"):  # as Prometheus 3 does
            left = float(request.asked["time"]) - int(text[:-3].partition("[")[2]) / 1000
            for series in reply["data"]["result"]:
                series["values"] = [point for point in series["values"] if point[0] > left + 1e-4]
        return status, reply

    with answering(answer) as proxy:
        opened = open_server(proxy.address, Options.checked({"query": query}))
        # A millisecond after a sample, so that the first pages end on samples.
        window = Window(START + pd.Timedelta("1ms"), FAST.index[-1] + pd.Timedelta("1ms"))
        got = pd.concat([block.to_pandas() for block in opened.read(window)])
    assert got["time"].tolist() == FAST.index[1:].tolist()
    assert got["value"].tolist() == FAST["fast_flow"][1:].tolist()


def test_pages_keep_under_the_points_of_a_series_and_the_bytes_of_a_reply(tmp_path, monkeypatch):
    with prometheus(tmp_path) as empty:
        period = {"start": "2024-01-01", "end": "2024-01-01", "step": "1s"}
        assert len(read_table(empty.address, query="vector(1)", **period)) == 86_400
        monkeypatch.setattr(prometheus_api, "MOST_BYTES", 50_000)
        assert len(read_table(empty.address, query="vector(1)", **period)) == 86_400


def test_blocks_are_bounded_and_in_order(server, monkeypatch):
    monkeypatch.setattr(prometheus_pages, "PAGE_SAMPLES", 1000)
    opened = open_server(server.address, Options.checked({"query": ["fast_flow", "load"]}))
    blocks = [block.to_pandas() for block in opened.read(Window())]
    sizes = list(map(len, blocks))
    assert np.median(sizes) < 1100 and max(sizes) < 4000  # a page is sized by the one before
    assert pd.concat(blocks)["time"].is_monotonic_increasing


@pytest.mark.parametrize("query", ["speed", "last_over_time(speed[30s] offset 2h)"])
def test_the_start_and_years_without_samples_take_few_requests(server, query):
    with answering(lambda request: relayed(server, request)) as proxy:
        got = samples(proxy.address, query=query, step="1min")
    assert got["value"].tolist() == YEARS["speed"].tolist()
    assert len(proxy.got) < 150


def test_expressions_have_one_grid_and_a_name_each(server):
    queries = ["sum(load)", "sum( # all\n load * 2)", "load offset 15s"]
    got = read_table(server.address, query=queries, end="2024-03-20 00:30")
    assert "expressions evaluated every 15 s (see --step)" in str(got.attrs["notes"])
    np.testing.assert_allclose(got["sum(load)"], LOAD.sum(axis=1)[: len(got)])
    np.testing.assert_allclose(got["sum( load * 2)"], 2 * got["sum(load)"])
    assert 'load offset 15s{__name__="load",host="a",instance="a:9100",job="node"}' in got
    coarse = [
        read_table(server.address, query="sum(load)", step="70s", start=start)
        for start in (None, "2024-03-20 01:30:01")
    ]
    assert_same(coarse[1], coarse[0]["2024-03-20 01:30:01":])


def test_values_that_are_no_numbers_are_missing(server):
    got = read_table(server.address, query="odd_words")["odd_words"].reindex(ODD.index)
    assert np.flatnonzero(got.isna()).tolist() == [5, 6, 7]


@pytest.mark.parametrize("name", ODD.columns[1:])
def test_a_series_alone_is_a_sensor_whatever_it_looks_like(server, name):
    assert_same(read_table(server.address, query=name), ODD[[name]])


def by_asset(server, by, query, **options):
    pieces = {}
    for asset, rows in split_table(server.address, by, query=query, **options):
        pieces.setdefault(asset, []).append(rows)
    return {asset: sorted(read_table(joined(own))) for asset, own in pieces.items()}


def test_like_assets_have_the_same_names(server):
    queries = ["pump_power", "abs(pump_flow)"]
    names = ["abs(pump_flow)", 'pump_power{phase="1"}', 'pump_power{phase="2"}']
    assert by_asset(server, "pump", queries) == dict.fromkeys(["00", "01", "02"], names)
    assert by_asset(server, "instance", queries)["p1:80"] == names
    assert by_asset(server, "host", "load") == {"a": ["load"], "b": ["load"]}


def test_an_asset_with_several_targets_keeps_them_apart_though_one_is_down(server):
    sites = by_asset(server, "site", "pump_flow")
    assert sites["south"] == ["pump_flow"]
    assert sites["north"] == [
        f'pump_flow{{instance="p{n}:80",job="pumps",pump="0{n}",rack="r{n}"}}' for n in (0, 1)
    ]
    late = by_asset(server, "site", "pump_flow", start="2024-03-20 05:00")
    assert late["north"] == sites["north"][:1]
    with pytest.raises(InputError, match=r"no label 'plant'.*host"):
        by_asset(server, "plant", "load")
    with pytest.raises(InputError, match="would be one sensor"):
        by_asset(server, "all", 'label_replace(pump_flow, "all", "one", "", "")')


def test_a_fleet_by_a_label(server, tmp_path):
    data = [server.address, "--query", '{__name__=~"pump_.*"}', "--by", "pump", "--workers", "1"]
    assert main(["fleet", "fit", *data, "--epochs", "1", "--out", str(tmp_path)]) == 0
    assert sorted(path.parent.name[:2] for path in tmp_path.rglob("*.gdn")) == ["00", "01", "02"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "takes one or more --query"),
        ({"query": "sum(load"}, "refused the query 'sum.load'.*parse error"),
        ({"query": 'load{host="a}'}, "parse error"),
        ({"query": "load[5m]"}, "range vector"),
        ({"query": "lode"}, "the query 'lode' matches no series$"),
        ({"query": ["load", "rate(lode[1m])"]}, "lode.*matches no series"),
        ({"query": ["load", "load > 1e9"]}, "1e9.*matches no series"),
        ({"query": "load", "start": "2025-01-01"}, "no series in the period from 2025"),
        ({"query": "load", "start": "2200-01-01"}, "no series in the period from 2200"),
        ({"query": "load", "end": "1960-01-01"}, "no series in the period up to 1960"),
        ({"query": "vector(1)"}, "give --from"),
    ],
)
def test_refusals(server, options, said):
    with pytest.raises(InputError, match=f"^{server.address}: .*{said}"):
        read_table(server.address, **options)


@pytest.mark.parametrize(
    ("text", "selectors"),
    [
        ("job:load:avg5m", ["job:load:avg5m"]),
        ('a {b="}(",c=~`\\d"`}', ['a {b="}(",c=~`\\d"`}']),
        ('{"a.b", c="d"}', ['{"a.b", c="d"}']),
        ("sum by (a, b) (rate(x[5m:1m])) / ignoring(a) group_left y", ["x", "y"]),
        ("order OR on_time unless info > bool 1e-3 and Inf", ["order", "on_time", "info"]),
        ('label_replace(x offset -1h30m, "a", "b", "c", "d") # y', ["x"]),
        ("avg without (a) (offset_seconds @ start())", ["offset_seconds"]),
    ],
)
def test_the_selectors_of_a_query(text, selectors):
    assert Query.of(text).selectors == selectors


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ({"warnings": ["store b: unreachable"]}, "only a part of the data: store b"),
        ({"isPartial": True}, "only a part of the data"),
        ({"warnings": ["PromQL info: not a counter"]}, None),
        ({"infos": ["PromQL info: not a counter"]}, None),
    ],
)
def test_a_partial_reply_is_an_error_and_advice_a_note(server, extra, said):
    def answer(request):
        status, reply = relayed(server, request)
        return status, reply | extra if '"values"' in json.dumps(reply) else reply

    with answering(answer) as proxy:
        if said:
            with pytest.raises(InputError, match=said):
                read_table(proxy.address, query="load")
        else:
            notes = read_table(proxy.address, query="load").attrs["notes"]
            assert str(notes).count("Prometheus says: PromQL info: not a counter") == 1


def test_native_histograms_are_refused(server):
    def answer(request):
        status, reply = relayed(server, request)
        return status, json.dumps(reply).replace('"values"', '"histograms"')

    with answering(answer) as proxy, pytest.raises(InputError, match="native histograms"):
        read_table(proxy.address, query="load")
