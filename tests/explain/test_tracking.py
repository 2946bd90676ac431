"""One incident for each cause, its severity, and sentences that hold."""

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from tests.plant import added, process, replaced, statuses, turbine


def leads(result):
    return [sensors[0] for sensors in result.incidents["sensors"]]


@pytest.mark.parametrize(("first", "second"), [(1, 10), (10, 1.5), (1.5, 1.5)])
@pytest.mark.parametrize("later", [40, 300, 1500])
def test_a_fault_on_another_sensor_is_its_own_incident(fitted, today, first, second, later):
    data = added(added(today, "s3", 500, 3000, first), "s6", 500 + later, 600 + later, second)
    result = fitted.detect(data)
    assert leads(result) == ["s3", "s6"] and result.incidents["open"].tolist() == [True, False]


@pytest.mark.parametrize("later", [100, 1500])
def test_an_incident_says_when_it_gets_much_worse(fitted, today, later):
    data, stream = (
        added(added(today, "s2", 500, 3000, 1), "s2", 500 + later, 3000, 9),
        fitted.stream(),
    )
    before, after = (
        stream.update(part).incidents
        for part in (data[: 500 + later], data[500 + later : 505 + later])
    )
    assert before["id"].item() == after["id"].item()
    assert (
        after["worsened"].item() > before["worsened"].item() and after["severity"].item() == "high"
    )


def test_a_stuck_sensor_outranks_slow_warming(fitted):
    data = added(process(12_000, 3), "s2", 0, 12_000, np.linspace(0, 0.8, 12_000))
    data = replaced(data, "s5", 10_000, 11_440, data["s5"].iloc[9999])
    incidents = fitted.detect(data).incidents
    assert dict(zip(incidents["sensors"].str[0], incidents["severity"], strict=True)) == {
        "s2": "low",
        "s5": "high",
    }
    assert len(incidents) == 2 and "expected" not in incidents["summary"].iloc[1]


def test_the_sentence_quotes_the_largest_departure(fitted, today):
    data = added(added(today, "s2", 100, 3000, 200), "s2", 2500, 2501, 150)
    assert f"{data['s2'].iloc[2500]:.0f}" in fitted.detect(data).incidents["summary"].item()


def test_an_input_out_of_range_is_named():
    history = turbine(4000).assign(other=lambda rows: 0.1 * rows["wind"] + rows["air"])
    history["speed"] = 2 * history["wind"] + np.random.default_rng(0).normal(0, 0.1, 4000)
    detector = Detector(inputs=["wind"]).fit(history[["wind", "speed"]][:3500])
    result = detector.detect(replaced(history[["wind", "speed"]][3500:], "wind", 200, 260, 87.0))
    incident = result.incidents.iloc[0]
    assert incident["sensors"][0] == "wind" and "wind, an input, read 87" in incident["summary"]
    assert "expected" not in incident["summary"]


def test_a_blank_feed_blames_no_sensor(fitted, today):
    blank = today.copy()
    blank.iloc[500:] = np.nan
    stream = fitted.stream()
    result = stream.update(blank)
    assert result.incidents[["sensors", "severity"]].to_numpy().tolist() == [[[], "high"]]
    assert result.rank_sensors(today.index[600]).isna().all() and stream.open_faults == [1]


def test_files_without_times_score_as_each_does_alone(fitted):
    runs = [added(process(300, seed), "s2", 200, 300, 2).reset_index(drop=True) for seed in (1, 2)]
    joined = pd.concat(runs, ignore_index=True)
    joined.attrs["runs"] = {0: "a.csv", 300: "b.csv"}
    result = fitted.detect(joined)
    alone = np.concatenate([fitted.decision_function(run) for run in runs])
    np.testing.assert_allclose(result.scores["score"], alone, atol=1e-4)
    assert result.scores["file"].tolist() == ["a.csv"] * 300 + ["b.csv"] * 300
    for each in (result, result.with_sensitivity(false_alarm_every=50_000)):
        assert each.incidents[["file", "open"]].to_numpy().tolist() == [
            ["a.csv", False],
            ["b.csv", True],
        ]


@pytest.mark.parametrize("piece", [1, 100])
def test_a_stream_refuses_another_rate(fitted, today, piece):
    stream = fitted.stream()
    with pytest.raises(InputError, match="a row every 5 min"):
        for start in range(0, 100, piece):
            stream.update(today[::5][start : start + piece])


def test_attention_from_any_start_is_what_scoring_used(fitted, today):
    data = replaced(today, "s2", 100, 3000, today["s2"].iloc[99])
    data["s3"] = data["s3"].round(1).where(np.arange(3000) > 50, data["s3"])
    whole, late = (fitted.attention(data, start=data.index[at]) for at in (0, 2900))
    pd.testing.assert_frame_equal(whole.tail(len(late)).reset_index(drop=True), late, atol=1e-5)
    assert "drift" in statuses(fitted.detect(data))


@pytest.mark.parametrize(("step", "incidents"), [("1min", 2), ("15min", 4)])
def test_a_slight_alarm_that_returns_after_days_is_a_new_incident(history, today, step, incidents):
    history, today = (
        frame.set_axis(pd.date_range(frame.index[0], periods=len(frame), freq=step))
        for frame in (history, today)
    )
    for start in (300, 900, 1500, 2100):
        today = added(today, "s3", start, start + 6, 0.8)
    assert (
        leads(Detector(false_alarm_every=100_000).fit(history).detect(today)) == ["s3"] * incidents
    )
