import asyncio
import threading
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from tests.servers.opcua import BAD, MINUTE, NAMESPACE, START, UNCERTAIN, running, ua

# isort: split
from gdn import read_table
from gdn.errors import InputError
from gdn.tables.options import Options
from gdn.tables.servers import opcua_history, opcua_nodes, open_server
from gdn.tables.servers.base import Window
from gdn.tables.splitting import joined, split_table
from tests.plant import process


def rows(count, sensors=3, seed=0):
    return process(count, seed, sensors, start=START).round(4)


def same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_freq=False)


@pytest.fixture(scope="module")
def plant():
    with running() as plant:
        for seed, pump in enumerate(["Pump1", "Pump2"]):
            plant.write_rows(f"Plant/{pump}", rows(200, 2, seed).set_axis(["Flow", "Head"], axis=1))
        unit = ua.EUInformation(DisplayName=ua.LocalizedText("m³/h"))
        plant.run(plant.node("Plant/Pump1/Flow").add_property(2, "EngineeringUnits", unit))
        plant.run(plant.node("Plant/Pump1/Flow").add_property(2, "Serial", 7.0))
        loop = ua.ReferenceDescription(
            ua.NodeId(ua.ObjectIds.Organizes),
            True,
            ua.NodeId("Plant", 2),
            ua.QualifiedName("Up", 2),
        )
        loop.NodeClass = ua.NodeClass.Object
        plant.server.iserver.aspace[ua.NodeId("Plant/Pump2", 2)].references.append(loop)
        yield plant


def test_a_folder_gives_the_rows_of_a_file(plant, tmp_path, monkeypatch):
    monkeypatch.setattr(opcua_nodes, "REFERENCES_A_PAGE", 1)
    table = read_table(plant.url, node="Plant")
    assert list(table) == ["Pump1.Flow", "Pump1.Head", "Pump2.Flow", "Pump2.Head"]
    assert table.attrs["units"] == {"Pump1.Flow": "m³/h"}
    file = plant.csv("Plant", tmp_path / "plant.csv")
    same(table, read_table(file))
    period = {"start": "2024-02-01 03:00", "end": "2024-02-01 04:00", "timezone": "Europe/Berlin"}
    same(read_table(plant.url, node="Plant", **period), read_table(file, **period))


@pytest.mark.parametrize(
    ("nodes", "names"),
    [
        (["/Objects/Plant/Pump1/"], ["Flow", "Head"]),
        (["ns=2;s=Plant/Pump1", "Plant/Pump1/Flow"], ["Flow", "Head"]),
        ([f"nsu={NAMESPACE};s=Plant/Pump2/Head"], ["Head"]),
        (["Plant/Pump2/Flow", "ns=2;s=Plant/Pump1/Flow"], ["Pump1.Flow", "Pump2.Flow"]),
        (["Plant/Pump2"], ["Flow", "Head"]),
    ],
)
def test_names_start_at_the_folder_that_holds_all_nodes(plant, nodes, names):
    assert list(read_table(plant.url, node=nodes)) == names


def test_variables_of_one_name_stay_apart(plant):
    for path in ("Twins/a/b", "Twins/a.b"):
        plant.add(path)
        plant.write((START + at * MINUTE, path, at * 0.5 + len(path)) for at in (0, 1, 2))
    assert list(read_table(plant.url, node="Twins")) == [
        "a.b ns=2;s=Twins/a/b",
        "a.b ns=2;s=Twins/a.b",
    ]


def test_a_fleet_is_split_by_folder(plant):
    assets = dict(split_table(plant.url, "pump", node="Plant"))
    assert list(assets) == ["Pump1", "Pump2"]
    first = read_table(joined([assets["Pump1"]]))
    same(first, read_table(plant.url, node="Plant/Pump1"))
    assert first.attrs["units"] == {"Flow": "m³/h"}
    with pytest.raises(InputError, match="a folder for each asset"):
        dict(split_table(plant.url, "pump", node="Plant/Pump1"))


def test_kinds_of_value_and_status(plant, tmp_path):
    times = [START + at * MINUTE for at in range(6)]
    columns = {
        "on": [True, False] * 3,
        "count": [3, 1, 4, 1, 5, 9],
        "mode": ["auto", "hand"] * 3,
        "level": [1.5, 2.5, 3.5, 4.5, 5.5, 6.5],
    }
    for name, values in columns.items():
        plant.add(f"Kinds/{name}", values[0])
        codes = [0, BAD, UNCERTAIN, 0, BAD, 0] if name in ("level", "mode") else [0] * 6
        plant.write(zip(times, [f"Kinds/{name}"] * 6, values, codes, strict=True))
    plant.add("Kinds/spectrum", [1.0, 2.0])
    plant.add("Kinds/range", ua.Range(0.0, 1.0))
    plant.add("Kinds/forgetful", history=False)
    table = read_table(plant.url, node="Kinds")
    same(table, read_table(plant.csv("Kinds", tmp_path / "kinds.csv")))
    np.testing.assert_array_equal(table["level"], [1.5, np.nan, 3.5, 4.5, np.nan, 6.5])
    notes = " ".join(table.attrs["notes"])
    assert "range, spectrum left out as an array or a structure" in notes
    assert "forgetful left out for want of history" in notes


def test_a_reading_takes_the_server_s_time_if_it_has_no_other():
    given = ua.DataValue(ua.Variant(ua.LocalizedText("open")), ua.StatusCode(0x480), None, START)
    assert opcua_history.Reading.of(3, given) == (START.value // 1000, 3, "open", 0)


@pytest.mark.parametrize("seed", range(4))
def test_pages_lose_and_repeat_nothing(plant, monkeypatch, seed):
    random, folder, expected = np.random.default_rng(seed), f"Pages{seed}", {}
    monkeypatch.setattr(opcua_history, "LARGEST_PAGE", int(random.integers(4, 12)))
    monkeypatch.setattr(plant.storage, "max_history_data_response_size", [3, 5, 7, 99][seed])
    for name in "abc":
        plant.add(f"{folder}/{name}")
        seconds = np.sort(random.choice(np.arange(300).repeat(2), random.integers(1, 120), False))
        for second, value in zip(seconds.tolist(), random.random(len(seconds)), strict=True):
            expected[START + timedelta(seconds=second), name] = value
            plant.write([(START + timedelta(seconds=second), f"{folder}/{name}", float(value))])
    server = open_server(plant.url, Options.checked({"node": folder, "hold": "1h"}))
    blocks = [block.to_pandas() for block in server.read(Window())]
    found = pd.concat(blocks)
    assert list(zip(found.time, found.tag, found.value, strict=True)) == [
        (*key, expected[key]) for key in sorted(expected)
    ]
    assert max(map(len, blocks)) <= 3 * 3 * opcua_history.LARGEST_PAGE


def test_a_continuation_point_is_followed_or_released(plant, monkeypatch):
    manager, open_points = plant.server.iserver.history_manager, []
    answer = manager.read_history

    async def keeping_count(request):
        (node,), (result,) = request.NodesToRead, await answer(request)
        if node.ContinuationPoint:
            open_points.remove((node.NodeId, node.ContinuationPoint))
        if result.ContinuationPoint and not request.ReleaseContinuationPoints:
            open_points.append((node.NodeId, result.ContinuationPoint))
            counts.append(len(open_points))
        return [result]

    counts = []
    monkeypatch.setattr(manager, "read_history", keeping_count)
    monkeypatch.setattr(plant.storage, "max_history_data_response_size", 20)
    monkeypatch.setattr(opcua_history, "LARGEST_PAGE", 30)
    limit = ua.ObjectIds.Server_ServerCapabilities_MaxHistoryContinuationPoints
    plant.run(plant.server.get_node(limit).write_value(2, ua.VariantType.UInt16))
    assert read_table(plant.url, node="Plant").notna().sum().sum() == 800
    assert not open_points
    assert 0 < max(counts) <= 2


def test_a_steady_variable_keeps_its_value(plant, tmp_path):
    frame = rows(400).set_axis(["flow", "valve", "setpoint"], axis=1)
    frame.iloc[250:, 1] = frame["setpoint"] = np.nan
    plant.write_rows("Steady", frame)
    plant.write([(START - timedelta(days=90), "Steady/setpoint", 7.5)])
    period = {"node": "Steady", "start": "2024-02-01 03:00"}
    table = read_table(plant.url, **period)
    same(table, frame.ffill().assign(setpoint=7.5).iloc[180:])
    assert "valve taken to hold until the next change" in " ".join(table.attrs["notes"])
    limited = read_table(plant.url, hold="10min", **period)
    assert limited["valve"].last_valid_index() == frame.index[259]


@pytest.mark.parametrize("seed", range(4))
def test_variables_that_report_on_change_give_the_rows_of_a_file(plant, tmp_path, seed):
    random, frame = np.random.default_rng(seed), rows(300, 4, seed)
    plant.write_rows(f"Changes{seed}", frame.where(random.random(frame.shape) < 0.3))
    file = read_table(plant.csv(f"Changes{seed}", tmp_path / "changes.csv"), step="1min")
    table = read_table(plant.url, node=f"Changes{seed}", step="1min")
    assert table.index.equals(file.index)
    same(table.where(file.notna()), file)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "give --node with a folder or a variable; Objects holds (?!Aliases)[A-Z]"),
        ({"node": "Plant/Pump3"}, "has no node Plant/Pump3; Plant holds Pump1, Pump2$"),
        ({"node": "ns=2;i=99999"}, "has no node ns=2;i=99999; Objects holds"),
        ({"node": "ns=x;i=1"}, "is no node id"),
        ({"node": "ns=2;i=99999999999"}, "is no node id"),
        ({"node": "nsu=urn:other;i=1"}, f"has no namespace urn:other, only .*{NAMESPACE}"),
        ({"node": "Plant", "table": "t"}, "takes --node"),
        ({"node": "Plant", "end": "2020-01-01"}, "has no rows in the period"),
    ],
)
def test_a_mistake_gets_one_line(plant, options, words):
    with pytest.raises(InputError, match=words) as raised:
        read_table(plant.url, **options)
    assert str(raised.value).startswith(f"{plant.url}: ")
    assert "\n" not in str(raised.value)


def test_no_history_at_all_is_said(plant):
    plant.write_rows("Forgetful", rows(3), history=False)
    with pytest.raises(InputError, match="gives no history of s0, s1, s2"):
        read_table(plant.url, node="Forgetful")


def test_it_reads_inside_an_event_loop_and_leaves_no_thread(plant):
    async def cell():
        return read_table(plant.url, node="Plant")

    assert asyncio.run(cell()).shape == (200, 4)
    assert not [thread for thread in threading.enumerate() if thread.name == "gdn-opcua"]
