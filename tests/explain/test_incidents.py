"""Kinds, suspects and sentences."""

import re

import numpy as np
import pytest

from gdn import Detector
from tests.plant import added, process, replaced, statuses

FAULTS = {
    "offset": lambda data, sensor: added(data, sensor, 500, 600, 1.5),
    "spike": lambda data, sensor: added(data, sensor, 500, 501, 4),
    "frozen": lambda data, sensor: replaced(data, sensor, 500, 600, data[sensor].iloc[499]),
    "missing": lambda data, sensor: replaced(data, sensor, 500, 600, np.nan),
}


@pytest.mark.parametrize("sensor", [f"s{number}" for number in range(8)])
@pytest.mark.parametrize("kind", FAULTS)
def test_sensor_fault_gets_its_kind_and_outranks_its_neighbours(fitted, today, kind, sensor):
    (incident,) = fitted.detect(FAULTS[kind](today, sensor)).incidents.itertuples()
    assert (incident.kind, incident.sensors[0], incident.open) == (kind, sensor, False)
    assert incident.summary.startswith(sensor)


@pytest.mark.parametrize("sensor", [f"s{number}" for number in range(8)])
def test_wild_value_is_a_spike_of_its_own_sensor(fitted, today, sensor):
    result = fitted.detect(replaced(today, sensor, 500, 501, 1e9))
    (incident,) = result.incidents.itertuples()
    assert (incident.kind, incident.sensors[0]) == ("spike", sensor)
    assert result.scores["top_sensor"].iloc[500] == sensor


def test_repeated_spikes_are_one_incident(fitted, today):
    spiking = added(today, "s2", 500, 600, np.tile([4, *[0] * 9], 10))
    assert fitted.detect(spiking).incidents["kind"].tolist() == ["spike"]


def test_several_sensors_moving_is_a_process_change(fitted, today):
    changed = today.copy()
    changed.iloc[500:600, :4] += [1.5, -1.5, 1, 2]
    (incident,) = fitted.detect(changed).incidents.itertuples()
    assert incident.kind == "process" and "Also affected" in incident.summary


def test_sentence_gives_values_units_and_the_relationship():
    def plant(rows, seed):
        frame = process(rows, seed)
        frame["pressure"] = 3 * frame["s0"] + np.random.default_rng(seed).normal(0, 0.05, rows)
        frame.attrs["units"] = {"pressure": "bar"}
        return frame

    data = added(plant(600, 3), "pressure", 500, 600, 6)
    summary = Detector().fit(plant(4000, 0)).detect(data).incidents["summary"].iloc[-1]
    words = r"pressure reads too high: (\S+) bar against an expected (\S+) bar; "
    words += r"it normally follows s0\."
    actual, expected = map(float, re.fullmatch(words, summary).groups())
    assert actual - expected == pytest.approx(6, abs=0.4)


@pytest.mark.parametrize("dead", [np.nan, np.inf])
def test_dead_sensor_is_reported_once_and_the_rest_stay_watched(fitted, today, dead):
    result = fitted.detect(added(replaced(today, "s0", 300, 3000, dead), "s4", 2000, 2060, 1.5))
    absence, fault = result.incidents.itertuples()
    assert (absence.kind, absence.sensors, absence.open) == ("missing", ["s0"], True)
    assert (absence.start, absence.end) == (today.index[300], today.index[-1])
    assert fault.sensors[0] == "s4"
    assert (statuses(result) == "alarm").sum() < 90
    assert (
        result.scores["score"].notna().all() and result.sensor_scores["s0"].iloc[300:].isna().all()
    )
    assert (today - result.expected)["s0"].std() < 0.3


def test_rows_without_readings_have_no_score(fitted, today):
    blank = today.copy()
    blank.iloc[500:600] = np.nan
    result = fitted.detect(blank)
    rows = result.scores.iloc[500:600]
    assert rows["score"].isna().all() and rows["top_sensor"].isna().all()
    assert (rows["status"] == "no_data").all()
    assert result.incidents["summary"].tolist() == ["All sensors stopped reporting."]


def test_scattered_gaps_raise_nothing(history, today):
    random = np.random.default_rng(0)
    holed = [frame.mask(random.random(frame.shape) < 0.1) for frame in (history, today)]
    for training in (history, holed[0]):
        detector = Detector(false_alarm_every=100_000).fit(training)
        assert detector.detect(holed[1]).incidents.empty
        assert len(detector.detect(added(holed[1], "s1", 500, 600, 1.5)).incidents) == 1


def test_resting_at_zero_is_not_frozen():
    def plant(rows, seed, stop):
        frame = process(rows, seed)
        return frame.assign(pump=frame["s0"].where(np.arange(rows) % 1000 >= stop, 0))

    result = Detector().fit(plant(5000, 0, 100)).detect(plant(2000, 1, 900))
    assert "frozen" not in set(result.incidents["kind"])


def test_accepting_while_a_sensor_rests_still_lets_it_freeze_later():
    def plant(rows, seed):
        frame = process(rows, seed)
        return frame.assign(pump=frame["s0"].where(np.arange(rows) % 1000 < 800, 0))

    data = added(plant(1700, 1), "s5", 500, 1700, 3)
    stream = Detector(false_alarm_every=100_000).fit(plant(5000, 0)).stream()
    stream.accept(stream.update(data[:950]).incidents["id"].iloc[-1])
    later = stream.update(replaced(data, "pump", 1400, 1500, data["pump"].iloc[1399])[950:])
    assert [names[0] for names in later.incidents.query("kind == 'frozen'")["sensors"]] == ["pump"]
