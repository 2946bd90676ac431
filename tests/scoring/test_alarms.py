"""The budget, drift, and what must raise no alarm."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from gdn import Detector, InputError
from tests.plant import added, mixers, process, replaced, statuses

STRICT = {"false_alarm_every": 100_000}


@pytest.mark.parametrize("budget", [200, 1000])
@pytest.mark.parametrize(("sensors", "heavy_tails"), [(4, False), (20, False), (8, True)])
def test_false_alarms_keep_to_the_budget(budget, sensors, heavy_tails):
    def stationary(rows, seed):
        noise = np.random.default_rng(seed).standard_t(3, (rows, sensors))
        return process(rows, seed, sensors) + 0.1 * heavy_tails * noise

    detector = Detector(false_alarm_every=budget).fit(stationary(10 * budget, 0))
    assert 40 / 3 <= len(detector.detect(stationary(40 * budget, 1)).incidents) <= 40 * 3
    assert "extrapolates" not in " ".join(detector.notes_)


def test_short_history_says_that_it_extrapolates(fitted):
    assert "extrapolates" in fitted.notes_[-1]


def test_sensitivity_changes_alarms_and_no_score(fitted, history, today):
    result = fitted.detect(today)
    keen = result.with_sensitivity(false_alarm_every="3h")
    refitted = Detector(false_alarm_every=180).fit(history).detect(today)
    assert len(keen.incidents) > 5 and result.incidents.empty
    pd.testing.assert_series_equal(keen.scores["score"], result.scores["score"])
    pd.testing.assert_frame_equal(keen.scores, refitted.scores)
    pd.testing.assert_frame_equal(keen.incidents, refitted.incidents)


@pytest.mark.parametrize("size", [1, 5, 1000])
@pytest.mark.parametrize("rows", [5, 100, 1500])
def test_one_fault_is_one_incident_and_nothing_latches(fitted, today, size, rows):
    result = fitted.detect(added(today, "s1", 500, 500 + rows, size))
    status = statuses(result)
    assert len(result.incidents) == 1
    assert (status[503 : 500 + rows] != "normal").all()
    assert (status[:500] == "normal").all() and (status[530 + rows :] == "normal").all()


@pytest.mark.parametrize("size", [1, 4])
def test_lasting_departure_is_alarm_then_drift_and_never_normal(fitted, today, size):
    result = fitted.detect(added(today, "s1", 300, 3000, size))
    status = statuses(result)
    assert (status[303:600] == "alarm").all() and (status[1000:] == "drift").all()
    assert result.incidents[["status", "open"]].to_numpy().tolist() == [["drift", True]]


@pytest.mark.parametrize("size", [1, 2, 8])
def test_new_fault_on_a_drift_alarms_and_is_blamed(fitted, today, size):
    result = fitted.detect(added(added(today, "s1", 300, 3000, size), "s5", 2000, 2060, 2))
    drift, fault = result.incidents.itertuples()
    assert (statuses(result)[2003:2060] == "alarm").all()
    assert (drift.sensors[0], drift.open, fault.sensors[0], fault.open) == ("s1", True, "s5", False)
    assert result.rank_sensors(fault.start, fault.end).index[0] == "s5"


def test_slow_ramp_is_reported(fitted):
    result = fitted.detect(added(process(20_000, 3), "s2", 0, 20_000, np.linspace(0, 1, 20_000)))
    assert (statuses(result)[14_000:] != "normal").all()
    drift = result.incidents.query("status == 'drift'").iloc[-1]
    assert drift["open"] and drift["sensors"][0] == "s2"


@pytest.mark.parametrize("accepted_at", [560, 1500])
def test_accepted_departure_is_normal_and_faults_still_show(fitted, today, accepted_at):
    data = added(added(today, "s1", 500, 3000, 2), "s5", 2500, 2560, 1.5)
    stream = fitted.stream()
    stream.accept(stream.update(data[:accepted_at]).incidents["id"].item())
    after = fitted.stream(stream.state()).update(data[accepted_at:])
    assert (statuses(after)[: 2500 - accepted_at] == "normal").all()
    accepted, fault = after.incidents.itertuples()
    assert not accepted.open and accepted.end == data.index[accepted_at - 1]
    assert fault.sensors[0] == "s5"
    assert abs((data - after.expected)["s1"].iloc[accepted_at:2500].mean()) < 0.1


def test_only_an_open_incident_can_be_accepted(fitted):
    with pytest.raises(InputError, match="incident 3 is not an open"):
        fitted.stream().accept(3)


def test_one_sensors_fault_shows_among_a_hundred():
    detector = Detector().fit(process(4000, sensors=100))
    result = detector.detect(added(process(500, 1, sensors=100), "s7", 200, 260, 1))
    assert (statuses(result)[205:260] == "alarm").all()
    assert (result.scores["top_sensor"].iloc[205:260] == "s7").all()


@pytest.mark.parametrize("value", [1e9, -1e300, 3e38])
def test_score_recovers_from_a_wild_value(fitted, today, value):
    clean, wild = (
        fitted.decision_function(x) for x in (today, replaced(today, "s0", 500, 501, value))
    )
    assert wild[500] > fitted.threshold_
    np.testing.assert_allclose(wild[530:], clean[530:], atol=0.15 * fitted.threshold_)
    np.testing.assert_allclose(wild[1500:], clean[1500:], atol=1e-4)


@pytest.mark.parametrize("steady", [True, False])
def test_rising_counter_raises_no_alarm_until_it_stops(steady):
    whole = process(8000)
    whole["total"] = 1e6 + (np.full(8000, 0.1) if steady else whole["s0"]).cumsum()
    whole.iloc[7000:, -1] -= whole["total"].iloc[7000]  # a reset
    detector, later = Detector(**STRICT).fit(whole[:5000]), whole[5000:]
    result = detector.detect(later.drop(later.index[100:103]))
    assert detector.sensor_info_.loc["total", "kind"] == "counter"
    assert result.incidents.empty
    assert (result.readings - result.expected)["total"].abs().max() < 1
    stopped = detector.detect(replaced(later, "total", 500, 600, later["total"].iloc[499])[:600])
    assert stopped.incidents["sensors"].iloc[0][0] == "total"


@pytest.mark.parametrize("decimals", [2, 1, 0])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_fewer_decimals_raise_no_alarm(fitted, today, decimals, kind):
    assert fitted.detect(today.round(decimals).astype(kind)).incidents.empty
    one = today.assign(s3=today["s3"].round(decimals))
    assert fitted.detect(one).incidents.empty


def test_fault_shows_in_rounded_data(fitted, today):
    assert len(fitted.detect(added(today, "s1", 500, 600, 1.5).round(1)).incidents) == 1


def test_routine_switching_does_not_set_the_threshold():
    test, truth = mixers(4000, seed=1, faults=8)
    alarm = Detector().fit(mixers(8000)[0]).predict(test)
    assert alarm[truth].mean() > 0.6 and alarm[~truth].mean() < 0.03


@pytest.mark.parametrize("sensors", [8, 60])
@pytest.mark.parametrize("rows", [10, 50])
def test_unlabelled_faults_in_training_cost_little(sensors, rows):
    random = np.random.default_rng(0)

    def with_faults(frame, count):
        truth = np.zeros(len(frame), bool)
        for start in np.linspace(200, len(frame) - 200, count).astype(int):
            sensor, size = f"s{random.integers(sensors)}", random.uniform(0.6, 3)
            frame, truth[start : start + rows] = (
                added(frame, sensor, start, start + rows, size),
                True,
            )
        return frame, truth

    history, (test, truth) = process(5000, 0, sensors), with_faults(process(3000, 1, sensors), 12)
    clean, dirty = (
        Detector().fit(each) for each in (history, with_faults(history, 100 // rows)[0])
    )
    scores = [
        average_precision_score(truth, each.decision_function(test)) for each in (clean, dirty)
    ]
    assert scores[0] - scores[1] < 0.03
    assert dirty.predict(test)[truth].mean() > 0.85


def test_wild_values_in_training_do_not_blind_a_sensor(history, today):
    dirty = replaced(replaced(history, "s1", 1000, 1100, -9999), "s1", 3000, 3001, 1e12)
    result = Detector(**STRICT).fit(dirty).detect(added(today, "s1", 500, 600, 1.5))
    assert [sensors[0] for sensors in result.incidents["sensors"]] == ["s1"]


def test_level_that_the_history_ends_on_is_not_normal(history, today):
    detector = Detector(**STRICT).fit(added(history, "s1", 4940, 5000, 50))
    status = statuses(detector.detect(added(today, "s1", 0, 1000, 50)))
    assert (status[:1000] != "normal").all() and (status[1030:] == "normal").all()
