"""`gdn retrain` learns from the operator, and keeps a worse model back."""

from pathlib import Path

import numpy as np
import pytest

from gdn import Detector
from gdn.cli.main import main
from gdn.live import Store
from gdn.live.monitor import record
from gdn.live.retraining import retrain
from tests.live.plants import detector, faulty, plant

RETRAIN = ["retrain", "old.gdn", "--store", "monitor.db", "--out", "new.gdn"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detector().save("old.gdn")


def stored(frame, verdict=None):
    record(detector(), frame, "monitor.db")
    store = Store("monitor.db")
    for number in store.incidents()["id"] if verdict else ():
        store.add_feedback(number, verdict)
    return store


def new_regime(rows=2000):
    """Every 200 rows the plant rises for a while to a flow that the old model never saw."""
    frame = plant(rows)
    rise = np.maximum(-np.sin(np.arange(rows) * np.pi / 100), 0) ** 2
    frame[["flow", "pressure", "power", "speed"]] += np.outer(rise, [120, 12, 240, 3600])
    return frame


def test_false_alarms_are_learned(capsys):
    store = stored(new_regime(), "false_alarm")
    outcome = retrain(detector(), store)
    assert (outcome.left_out, len(outcome.trained_on), len(outcome.held_out)) == (0, 1600, 400)
    assert outcome.new.flagged_rows < outcome.old.flagged_rows / 2
    assert main(RETRAIN) == 0
    assert "--switch-model" in capsys.readouterr().out
    assert Detector.load("new.gdn").get_params() == Detector.load("old.gdn").get_params()


@pytest.mark.parametrize("verdict", [None, "confirm"])
def test_incidents_are_left_out_of_training(verdict):
    store = stored(faulty(2000, np.r_[300:500, 900:1100, 1800:1850]), verdict)
    outcome = retrain(detector(), store)
    assert outcome.left_out == 2
    assert outcome.new.found == ({1, 2, 3} if verdict else set())
    for judged in (outcome.old, outcome.new):
        assert (judged.false_alarms, judged.flagged_rows) == (0, 0)
        assert judged.unreviewed == (set() if verdict else {3})
    assert outcome.detector.predict(faulty())[110:130].all()
    assert not outcome.objections


def test_a_model_that_misses_a_confirmed_incident_needs_force(capsys):
    frame = plant(2000)
    frame.iloc[:1500, 1] += np.random.default_rng(0).normal(0, 2, 1500)
    frame.iloc[1800:1850, 1] += 1
    store = stored(frame, "false_alarm")
    last = store.incidents()["id"].max()
    store.add_feedback(last, "confirm")
    assert main(RETRAIN) == 1
    assert f"misses confirmed incident {last}" in capsys.readouterr().out.replace("'", "")
    assert not Path("new.gdn").exists()
    assert main([*RETRAIN, "--force"]) == 0
    assert Path("new.gdn").exists()


def test_a_model_with_more_false_alarms_is_refused(capsys):
    frame = plant(2000)
    frame.iloc[:1600, 4] = (
        20 - 2 * (frame["fan"][:1600] == "ON") + frame["temperature"][:1600] / 1000
    )
    stored(frame)
    assert main(RETRAIN) == 1
    assert "false alarm" in capsys.readouterr().out.splitlines()[-2]


def noisy(rows=1600):
    """The pressure sensor has a loose contact, which is mended before the held-out rows."""
    frame = plant(2000)
    frame.iloc[:rows, 1] += np.random.default_rng(0).normal(0, 2, rows)
    return frame


def test_a_blind_model_is_refused_though_nothing_is_confirmed(capsys):
    outcome = retrain(detector(), stored(noisy(), "false_alarm"))
    broken = plant(300)
    broken.iloc[100:130, 1] += 0.5
    assert detector().predict(broken).any() and not outcome.detector.predict(broken).any()
    assert outcome.objections == ["needs far larger faults on pressure"]
    assert main(RETRAIN) == 1 and not Path("new.gdn").exists()
    assert "smallest injected fault" in capsys.readouterr().out


@pytest.mark.parametrize(("rows", "blind"), [(0, []), (1600, ["pressure"])])
def test_an_old_model_without_quiet_rows_is_judged_by_its_typical_errors(rows, blind):
    frame = noisy(rows)
    frame["temperature"] += 10
    sight = retrain(detector(), stored(frame, "false_alarm")).sight
    assert (sight.old_tried, sight.new_tried, sight.blind) == (False, True, blind)


def test_a_new_model_without_quiet_rows_is_refused():
    outcome = retrain(detector(), stored(faulty(2000, slice(1650, None)), "confirm"))
    assert outcome.objections == ["has no quiet rows to inject faults into"]


def test_another_open_incident_does_not_hide_a_missed_one():
    frame = noisy(1500)
    frame.iloc[1750:1900, 4] += 5
    frame.iloc[1820:1850, 1] += 1
    store = stored(frame, "false_alarm")
    late = store.incidents(frame.index[1700])
    ids = {sensors[0]: number for number, sensors in zip(late["id"], late["sensors"], strict=True)}
    for number in ids.values():
        store.add_feedback(number, "confirm")
    outcome = retrain(detector(), store)
    assert outcome.old.found == {ids["temperature"], ids["pressure"]}
    assert outcome.new.found == {ids["temperature"]}


def test_training_reaches_past_an_accepted_drift():
    frame = faulty(2000, slice(1600, None))
    store = stored(frame[:1800], "accept")
    record(detector(), frame[1800:], "monitor.db")
    outcome = retrain(detector(), store)
    assert (outcome.left_out, len(outcome.held_out)) == (0, 100)
    assert outcome.old.flagged_rows == 0  # it is replayed with the acceptance


def test_too_little_history(capsys):
    stored(plant(80))
    assert main(RETRAIN) == 2
    assert "30 rows to train on and 50 to hold out" in capsys.readouterr().err
