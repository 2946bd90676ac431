"""Curves, expected ranges, the calendar, and faults that must bend no estimate."""

import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from tests.plant import NOISE, added, process, replaced, statuses, turbine


@pytest.fixture(scope="module")
def with_stops():
    history = turbine(12_000)
    for start in range(500, 12_000, 1200):
        history = replaced(history, "power", start, start + 50, 0)
    return Detector().fit(history)


def test_messages_follow_a_curve_despite_stops_in_the_history(with_stops):
    data = turbine(3000, 1)
    miss = with_stops.detect(data).expected["power"] - 3000 / (1 + np.exp(9 - data["wind"]))
    assert miss.abs().mean() < 0.07 * data["power"].std()
    assert abs(miss[data["wind"] > 11].median()) < 60


@pytest.mark.parametrize("left", [0, 0.5])
def test_lost_output_in_a_strong_wind_stays_flagged(with_stops, left):
    data = turbine(3000, 1)
    windy = data["power"].to_numpy()[1000:] > 800
    data.loc[1000:, "power"] *= left
    assert (statuses(with_stops.detect(data))[1000:][windy] != "normal").mean() > 0.9


def test_expected_range_depends_on_the_operating_point(with_stops):
    data = turbine(3000, 1)
    result = with_stops.detect(data)
    width = (result.expected_high - result.expected_low)["power"]
    assert width[data["wind"].between(8, 11)].median() > 2 * width[data["wind"] < 4].median()
    inside = (result.expected_low <= data) & (data <= result.expected_high)
    assert inside.mean().min() > 0.97


def test_expected_range_widens_beyond_the_history(fitted, today):
    known, new = (fitted.detect(10 + (today[:500] - 10) * times) for times in (1, 8))
    widths = [(each.expected_high - each.expected_low).mean() for each in (known, new)]
    assert (widths[1] > 2 * widths[0]).all()


@pytest.mark.parametrize("size", [3, 1e6])
@pytest.mark.parametrize("sensor", ["s1", "s4", "s6"])
def test_faulty_sensor_drags_no_neighbour(fitted, today, sensor, size):
    clean, faulty = (
        fitted.detect(x).expected for x in (today, added(today, sensor, 500, 900, size))
    )
    assert (faulty - clean)[500:900].mean().abs().max() < NOISE


def test_six_dead_inverters_are_the_suspects():
    def solar(rows, seed):
        random = np.random.default_rng(seed)
        sun = np.maximum(np.sin(np.arange(rows) / 96 * 2 * np.pi), 0) * random.uniform(0.5, 1, rows)
        return pd.DataFrame(sun[:, None] * random.normal(1000, 20, (rows, 22)))

    data, dead = solar(300, 1), [2, 3, 7, 11, 12, 20]
    clean = data.copy()
    data.loc[110:130, dead] = 0
    result = Detector().fit(solar(2000, 0)).detect(data)
    assert sorted(result.rank_sensors(110, 130).index[:6]) == dead
    assert (result.expected - clean).loc[110:130].abs().mean().max() < 50


def office(weeks, zone=None):
    times = pd.date_range("2024-01-01", periods=24 * 7 * weeks, freq="h", tz=zone)
    busy = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 18)
    noise = np.random.default_rng(0).normal(1, 0.03, (len(times), 3))
    return pd.DataFrame(np.outer(1 + 3 * busy, [20, 3, 100]) * noise, times)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "+05:30"])
def test_working_on_a_sunday_is_flagged_by_the_plants_own_clock(zone):
    table = office(20, zone)
    detector, data = (
        Detector(false_alarm_every=100_000).fit(table[:"2024-03-17"]),
        table["2024-03-18":],
    )
    data.loc["2024-05-05 08:00":"2024-05-05 17:00"] *= 4
    result = Detector.from_bytes(detector.to_bytes()).detect(
        data.tz_convert("UTC") if zone else data
    )
    assert result.incidents["start"].tolist() == [pd.Timestamp("2024-05-05 08:00", tz=zone)]
    assert (statuses(result)[data.index.get_loc("2024-05-05 08:00") :][:10] == "alarm").all()
    assert "The time of day or week informs 0, 1, 2." in detector.notes_


def test_rows_without_times_are_scored_without_the_calendar():
    table = office(12)
    result = Detector(false_alarm_every=100_000).fit(table[:1500]).detect(table[1500:].to_numpy())
    assert result.incidents.empty and result.scores["score"].notna().all()


def test_no_calendar_is_used_without_a_pattern_or_enough_days():
    patternless = process(3000).set_axis(pd.date_range("2024", periods=3000, freq="h"))
    for history in (patternless, office(1)[:96]):
        assert not Detector(epochs=1).fit(history).model_.signals.calendar.used.any()
