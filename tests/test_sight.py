"""What a model says that it can see, and the rows that it learns from."""

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError, read_table
from gdn.evaluation import probe_faults
from tests.plant import added, statuses


@pytest.mark.parametrize(("rows", "column"), [(30, "smallest_brief"), (300, "smallest_lasting")])
def test_smallest_offsets_are_within_twice_the_injected(fitted, today, rows, column):
    ratio = fitted.sensor_info_[column] / probe_faults(fitted, today, rows=rows, trials=3)["size"]
    assert ratio.between(0.5, 2).all()


def test_a_lone_temperature_is_weather(history):
    random = np.random.default_rng(0)
    wander = pd.Series(random.normal(size=len(history))).ewm(alpha=0.01).mean().to_numpy()
    rows = history.assign(temp=wander)
    detector = Detector(epochs=3).fit(rows.rename(columns={"s1": "oil_temp"}))
    info = detector.sensor_info_
    assert info.index[info["like_weather"]].tolist() == ["temp"]
    assert any("weather" in note and "temp" in note for note in detector.notes_)


def test_sensor_that_wanders_by_itself_is_barely_watched(history):
    wander = np.random.default_rng(0).normal(size=len(history)).cumsum()
    info = Detector(epochs=3, views=["peer", "level"]).fit(history.assign(tank=wander)).sensor_info_
    assert info.index[info["barely_watched"]].tolist() == ["tank"]


def test_fault_in_the_history_is_named_and_saved(history):
    detector = Detector(epochs=3).fit(added(history, "s3", 2000, 2100, 3))
    (fault,) = Detector.from_bytes(detector.to_bytes()).faults_.itertuples()
    assert fault.sensors[0] == "s3"
    assert abs(history.index.get_loc(fault.start) - 2000) < 40
    assert abs(history.index.get_loc(fault.end) - 2100) < 40


def test_excluded_rows_are_not_learned_but_are_scored(history, today):
    dirty = added(history, "s3", 1000, 3000, 20)
    detector = Detector(epochs=3, exclude_when="s3 > 10").fit(dirty)
    assert (statuses(detector.detect(added(today, "s3", 500, 600, 20)))[502:600] == "alarm").all()


def test_one_file_serves_for_any_period(history, tmp_path):
    history.to_csv(path := tmp_path / "plant.csv", index_label="time")
    assert read_table(path, start="2024-01-02", end="2024-01-02").index.equals(
        history.loc["2024-01-02"].index
    )
    with pytest.raises(InputError, match="2030"):
        read_table(path, start="2030-01-01")


def test_wear_of_most_sensors_together_is_drift():
    def machine(rows, seed):
        return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 14)))

    detector = Detector(epochs=3).fit(machine(5000, 0))
    assert (statuses(detector.detect(machine(2000, 1))) == "drift").mean() < 0.01
    worn = machine(400, 1).add(np.linspace(0, 2, 400), axis=0)
    assert (statuses(detector.detect(worn))[250:] != "normal").all()
