import numpy as np
import pandas as pd
import pytest

from gdn.data import FAULTS, HISTORY, RECENT, WIRING, simulate


@pytest.fixture(scope="module")
def sample():
    return simulate()


def during(sample, name):
    fault = sample.faults.set_index("fault").loc[name]
    return sample.recent[fault["start"] : fault["end"]]


def test_the_committed_files_are_what_the_simulator_writes(sample, tmp_path):
    sample.write(tmp_path)
    for path in (HISTORY, RECENT, FAULTS):
        written = (tmp_path / path.name).read_text(encoding="utf-8").splitlines()
        assert written == path.read_text(encoding="utf-8").splitlines()
    assert sum(path.stat().st_size for path in (HISTORY, RECENT, FAULTS)) < 2_000_000


def test_the_files_have_units_under_the_header(sample):
    units = pd.read_csv(RECENT, nrows=1).iloc[0].dropna().to_dict()
    assert units == sample.recent.attrs["units"]
    assert units["intake_flow"] == "m³/h"


def test_another_seed_gives_other_readings_and_the_same_faults(sample):
    other = simulate(seed=1)
    assert not other.history.equals(sample.history)
    assert other.faults.equals(sample.faults)


def test_recent_rows_follow_the_history_every_five_minutes(sample):
    times = sample.history.index.append(sample.recent.index)
    assert set(times.diff()[1:]) == {pd.Timedelta("5min")}
    assert sample.history.shape == (28 * 288, 27)
    assert sample.recent.shape == (10 * 288, 28)


def test_labels_mark_exactly_the_six_faults(sample):
    periods = [during(sample, name) for name in sample.faults["fault"]]
    assert len(periods) == 6
    assert pd.concat(periods).index.equals(sample.recent.query("label == 1").index)


def test_wiring_and_causes_name_real_sensors(sample):
    named = {name for edge in WIRING for name in edge} | set(sample.faults["sensors"].sum())
    assert named == set(sample.history.columns)


def test_the_control_loops_hold_the_tanks(sample):
    assert sample.history["raw_tank_level"].between(2, 4).all()
    assert sample.history["clearwell_level"].between(3, 5).all()


@pytest.mark.parametrize(("duty", "live", "idle"), [(0, "a", "b"), (1, "b", "a")])
def test_the_intake_follows_the_duty_pump_while_the_standby_varies(sample, duty, live, idle):
    rows = sample.history[sample.history["pump_b_on_duty"] == duty]
    assert rows["intake_flow"].corr(rows[f"pump_{live}_speed"]) > 0.99
    assert abs(rows["intake_flow"].corr(rows[f"pump_{idle}_speed"])) < 0.3
    assert rows[f"pump_{idle}_speed"].std() > 3


def test_the_leak_breaks_the_water_balance(sample):
    balance = "supply_flow - north_flow - south_flow"
    assert sample.history.eval(balance).mean() == pytest.approx(0, abs=0.2)
    assert during(sample, "leak").eval(balance).mean() == pytest.approx(22, abs=1)


def test_the_worn_pump_is_on_duty_and_moves_less_water(sample):
    worn = during(sample, "pump wear")
    assert not worn["pump_b_on_duty"].any()
    assert worn.eval("intake_flow / pump_a_speed").iloc[-6:].mean() == pytest.approx(4, abs=0.1)


def test_the_stuck_valve_ignores_its_command(sample):
    stuck = during(sample, "stuck valve")
    assert np.ptp(stuck["filter_valve_position"]) < 2 < 20 < np.ptp(stuck["filter_valve_command"])


def test_the_frozen_sensor_holds_one_value(sample):
    assert during(sample, "frozen sensor")["filter_head_loss"].nunique() == 1


def test_the_drifting_sensor_grows_away_from_its_setpoint(sample):
    error = during(sample, "drifting sensor").eval("supply_pressure - 3.9 - 0.002 * supply_flow")
    assert error.iloc[:12].mean() < 0.08 < 0.2 < error.iloc[-12:].mean()


def test_the_replayed_reading_repeats_the_past_and_stays_in_range(sample):
    replayed, normal = (
        during(sample, "replayed reading")["south_flow"],
        sample.history["south_flow"],
    )
    assert replayed.equals(sample.recent["south_flow"].shift(len(replayed))[replayed.index])
    assert replayed.between(normal.min(), normal.max()).all()
