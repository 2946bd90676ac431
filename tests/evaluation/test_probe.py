import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from gdn.evaluation import probe_faults
from gdn.evaluation.text import probe_text
from tests.evaluation.plant import districts, fitted

QUIET = districts().recent[:288]


def test_the_reported_size_raises_an_alarm_and_a_smaller_one_does_not():
    assert (fitted().detect(QUIET).scores["status"] == "normal").all()
    before = QUIET.copy()
    found = probe_faults(fitted(), QUIET, sensors=["north_pressure"], trials=1).iloc[0]
    assert QUIET.equals(before)

    def alarms(size):
        broken = QUIET[:174].copy()  # the one trial is in the middle
        broken.loc[broken.index[-30:], "north_pressure"] += size
        return fitted().predict(broken).any()

    assert alarms(found["size"])
    assert not alarms(found["size"] / 2**0.5)
    assert found[["fault", "unit", "revealed"]].tolist() == ["offset", "bar", 1]
    assert found["size_in_std"] == pytest.approx(found["size"] / QUIET["north_pressure"].std())


def test_a_sensor_that_others_explain_reveals_a_smaller_fault_than_a_lone_one():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 1)) * [1, 1, 0] + rng.normal(size=(3000, 3)) * [0.02, 0.02, 1]
    table = probe_faults(Detector(random_state=0).fit(rows[:2500]), rows[2500:], trials=2)
    assert table.index.tolist() == ["0", "1", "2"]
    assert table.loc["0", "size_in_std"] < 1 < table.loc["2", "size_in_std"]
    assert table.loc["2", "named_first"] == 1


def test_states_are_swapped_a_constant_is_offset_and_a_muted_sensor_reveals_nothing():
    running = np.random.default_rng(1).integers(2, size=3000)
    data = pd.DataFrame({"running": running, "constant": 5.0, "trip": "clear"})
    data["valve"] = pd.Categorical.from_codes(running, ["shut", "open"])
    data[["flow", "spare"]] = running[:, None] + np.random.default_rng(0).normal(0, 0.01, (3000, 2))
    table = probe_faults(Detector(mute=["spare"]).fit(data[:2500]), data[2500:], trials=2)
    states = table.loc[["running", "valve", "trip"], ["fault", "revealed"]]
    assert states.to_numpy().tolist() == [["wrong state", 1]] * 3
    assert 0 < table.loc["constant", "size"] < np.inf
    assert table.loc["spare", ["size", "revealed"]].tolist() == [np.inf, 0]
    assert "not revealed" in probe_text(table).splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensors": ["north_flo"]}, "did you mean 'north_flow'"),
        ({"rows": 200}, "no stretch of 400 rows is normal"),
        ({"trials": 0}, "at least 1"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        probe_faults(fitted(), QUIET, **options)


def test_placeholders_do_not_count_in_a_sensors_spread():
    blank = QUIET.copy()
    blank.loc[blank.index[5::97], "north_pressure"] = np.nan
    sizes = [
        probe_faults(fitted(), rows, sensors=["north_pressure"], trials=1)
        for rows in (blank, blank.fillna({"north_pressure": -9999}))
    ]
    pd.testing.assert_frame_equal(*sizes)
