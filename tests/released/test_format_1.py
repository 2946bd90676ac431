"""Models, states, stores and fleets of format 1 open whole, and go on."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, read_table
from gdn.cli.main import main
from gdn.fleet import Fleet
from gdn.live import Store


@pytest.fixture(autouse=True)
def facts(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("facts.json").read_text())


def check_same_faults(found, recorded):
    assert [names[0] for names in found["sensors"]] == [i["sensors"][0] for i in recorded]
    assert found["id"].tolist() == [incident["id"] for incident in recorded]
    for end, slack in (("start", "5min"), ("end", "30min")):
        then = pd.to_datetime([incident[end] for incident in recorded])
        assert (abs(found[end].to_numpy() - then) <= pd.Timedelta(slack)).all()


@pytest.mark.parametrize("name", ["default", "paper"])
def test_model_keeps_its_graph_and_finds_the_same_faults(facts, name):
    detector, rows = Detector.load(f"{name}.gdn"), read_table("rows.csv")
    for each in (detector, Detector.from_bytes(detector.to_bytes())):
        assert each.fingerprint_ == facts[name]["fingerprint"]
        assert each.graph_[["source", "target"]].to_numpy().tolist() == facts[name]["graph"]
        check_same_faults(each.detect(rows[:320]).incidents, facts[name]["incidents"])


def test_model_keeps_its_settings():
    detector = Detector.load("default.gdn")
    assert (detector.false_alarm_every, detector.off_when) == (50_000, "s0 < 1")
    assert (detector.inputs, detector.neighbours, detector.heads) == (["valve0", "mode"], 6, 2)
    info = detector.sensor_info_
    assert info.loc[["total", "mode"], "kind"].tolist() == ["counter", "states"]
    assert info.index[info["attention"] == "dynamic"].tolist() == ["mixer0"]


def test_published_network_scores_as_it_did(facts):
    scores = Detector.load("paper.gdn").decision_function(read_table("rows.csv"))
    np.testing.assert_allclose(scores[::50], facts["paper"]["scores"], atol=0.01)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_state_goes_on_with_its_incidents_and_what_was_accepted(facts, name):
    detector, rows = Detector.load(f"{name}.gdn"), read_table("rows.csv")
    stream = detector.stream(Path(f"{name}.state").read_bytes())
    assert (stream.rows, stream.incidents_opened) == (600, facts[name]["opened_at_600"])
    later = detector.stream(stream.state()).update(stream.unseen(rows))
    still_open, found = facts[name]["open_at_600"], later.incidents
    assert found["id"].tolist() == list(range(still_open[0]["id"], found["id"].max() + 1))
    assert found["start"][:2].tolist() == [pd.Timestamp(each["start"]) for each in still_open]
    assert [names[0] for names in found["sensors"][:2]] == ["s1", "b0"]
    if name == "default":  # it has accepted the offset of s4, which goes on to the end
        check_same_faults(found, facts[name]["after_600"])


def test_store_goes_on_with_its_history_and_feedback(facts):
    store = Store("monitor.db")
    before, feedback = store.table(sensors=True), store.feedback()
    assert before["score"].sum() == pytest.approx(facts["store"]["score_sum"])
    Path("feed.csv").write_bytes(Path("rows.csv").read_bytes())
    assert main(["watch", "default.gdn", "feed.csv", "--store", "monitor.db", "--once"]) == 0

    assert (store.status().rows, len(store.models())) == (1000, 1)
    pd.testing.assert_frame_equal(store.table(sensors=True)[:600], before)
    pd.testing.assert_frame_equal(store.feedback(), feedback)
    incidents = store.incidents()
    check_same_faults(incidents, facts["store"]["incidents"][:4] + facts["default"]["after_600"])
    assert incidents["verdict"].tolist() == ["confirmed", "false_alarm", "", "accepted", "", "", ""]
    assert incidents["notes"][0] == ["Recalibrated"]


def test_fleet_opens_and_its_models_score_again():
    stored = Fleet("results")
    assert stored.summary["incidents"].to_dict() == {"pump 1": 1, "pump 2": 0}
    for incidents in (stored.incidents("pump 1"), stored.result("pump 1").incidents):
        assert [names[0] for names in incidents["sensors"]] == ["s3"]
    rows = pd.concat(stored.readings(name).assign(pump=name) for name in stored.assets)
    rows.to_csv("today.csv")
    assert main(["fleet", "score", "models", "today.csv", "--by", "pump", "--out", "again"]) == 0
    assert Fleet("again").summary["incidents"].to_dict() == {"pump 1": 1, "pump 2": 0}
