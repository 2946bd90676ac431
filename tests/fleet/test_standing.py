import os

import pandas as pd
import pytest

from gdn.fleet import Fleet, runs
from gdn.fleet.standing import standing
from tests.fleet.plants import FAULTY, scored_fleet, write_files

LAST_ROW = pd.Timestamp("2024-02-13 03:19", tz="UTC")


@pytest.fixture
def folder(tmp_path):
    return scored_fleet(tmp_path, ["pump 1", FAULTY])


@pytest.mark.parametrize(("age", "state"), [("47h", "normal"), ("49h", "stale")])
def test_an_asset_goes_stale_but_an_alarm_stays_one(folder, age, state):
    found = standing(Fleet(folder), LAST_ROW + pd.Timedelta(age))
    assert found["state"].to_dict() == {FAULTY: "alarm", "pump 1": state, "broken": "failed"}
    assert found["age"].dropna().tolist() == [pd.Timedelta(age)] * 2


def test_a_run_that_was_cut_off_does_not_pass_for_a_new_one(client, folder, monkeypatch):
    def cut_off(*_):
        raise KeyboardInterrupt

    os.utime(folder / "summary.csv", (LAST_ROW.timestamp(),) * 2)
    data = write_files(folder.with_name("data"), ["pump 1"], recent=True)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(runs, "_each", cut_off)
        runs.score_fleet(folder.with_name("models"), data, folder, client=client)
    assert (Fleet(folder).unfinished, Fleet(folder).written) == (True, LAST_ROW)
    runs.score_fleet(folder.with_name("models"), data, folder, client=client)
    assert not Fleet(folder).unfinished and Fleet(folder).written > LAST_ROW
