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
    """Every 200 rows the plant runs for a while at a flow that the old model never saw."""
    frame = plant(rows)
    high = np.arange(rows) % 200 >= 140
    frame.loc[high, ["flow", "pressure", "power", "speed"]] += [120, 12, 240, 3600]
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
    assert outcome.new.false_alarms == (0 if verdict else 1)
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
