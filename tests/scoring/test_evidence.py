"""The score: equal to its plain definition, and as keen on one sensor whatever the others do."""

import numpy as np
import pytest

from gdn import Detector, data, read_table
from gdn.evaluation import evaluate
from tests.plant import NOISE, added, process, replaced, statuses
from tests.scoring import oracle


@pytest.mark.parametrize("seed", range(2))
def test_batch_and_stream_equal_the_oracle(seed):
    random = np.random.default_rng(seed)
    detector = Detector(epochs=3).fit(process(2000, sensors=6))
    rows = added(process(1400, seed + 1, sensors=6), "s1", 100, 1000, random.uniform(1, 5))
    rows = added(added(rows, "s2", 300, 1400, random.normal(0, 3, 1100)), "s3", 1200, 1230, 4)
    rows.iloc[1300:] *= 4
    rows = rows.drop(rows.index[700:730])

    model, state = detector.model_, detector.model_.start()
    running = model.timeline.running(
        state.clock, rows.to_numpy().T, rows.index, np.zeros(1370, bool)
    )
    block = model.signals.condition(state.signals, running)
    z = model.network.step(state.network, block).errors(block)
    plain = np.array(list(oracle.score(model.scorer, z, block.restart)))
    wanted = list(oracle.statuses(model.scorer.calibration, detector.threshold_, plain))
    assert set(wanted) == {"normal", "alarm", "drift"}

    for pieces in (1, 23):
        stream = detector.stream()
        parts = [stream.update(rows.iloc[at]) for at in np.array_split(np.arange(1370), pieces)]
        got = np.concatenate([part.scores[["score", "threshold"]] for part in parts])
        np.testing.assert_allclose(got, plain[:, :2] + [0, detector.threshold_], atol=1e-3)
        assert np.concatenate([statuses(part) for part in parts]).tolist() == wanted


def share_found(detector, healthy, size):
    starts, faulty = range(300, len(healthy) - 100, 500), healthy
    for start in starts:
        faulty = added(faulty, "s3", start, start + 60, size)
    alarm = detector.predict(faulty)
    return np.mean([alarm[start + 10 : start + 60].mean() for start in starts])


@pytest.mark.parametrize(("cells", "value"), [(1, 0), (12, 0), (50, -5000), (500, np.nan)])
def test_one_sensors_history_blinds_no_other(history, today, cells, value):
    spoiled = history.copy()
    spoiled.iloc[np.random.default_rng(0).choice(5000, cells, replace=False), 6] = value
    assert share_found(Detector().fit(spoiled), today, 7 * NOISE) > 0.9


def test_a_drift_raises_no_bar_for_the_rest_and_nothing_stays_raised(fitted, today):
    usual = share_found(fitted, today[1000:], 6 * NOISE)
    for end in (1200, 3000):
        stream = fitted.stream()
        drifting = added(today, "s6", 0, end, 30)
        stream.update(drifting[:1000])
        faulty = added(drifting, "s3", 1300, 1360, 6 * NOISE)
        alarm = statuses(stream.update(faulty[1000:])) == "alarm"
        assert alarm[310:360].mean() > usual - 0.15 > 0.6


def test_small_offset_that_lasts_is_found_and_stays_flagged():
    detector = Detector().fit(process(6000, sensors=30))
    result = detector.detect(added(process(3000, 1, 30), "s1", 500, 3000, 3 * NOISE))
    assert (statuses(result)[700:] != "normal").mean() > 0.98
    assert [names[0] for names in result.incidents["sensors"]].count("s1") == 1


def test_routine_starts_and_stops_are_normal():
    running = np.cumsum(np.random.default_rng(0).random(16_000) < 0.003) % 2
    noise = np.random.default_rng(1).normal(0, 0.01, (16_000, 8))
    rows = process(16_000).mul(running, axis=0) + noise
    assert len(Detector().fit(rows[:8000]).detect(rows[8000:]).incidents) <= 5


def test_frozen_sensor_is_an_alarm_and_then_a_drift(fitted, today):
    result = fitted.detect(replaced(today, "s2", 500, 3000, today["s2"].iloc[499]))
    status = statuses(result)
    assert (status[515:800] == "alarm").all() and (status[1100:] == "drift").all()
    assert result.incidents["kind"].tolist() == ["frozen"]


def test_sample_plant_beats_a_mahalanobis_distance_with_no_false_alarm():
    history, recent = read_table(data.HISTORY), read_table(data.RECENT)
    metrics = evaluate(Detector().fit(history), recent, "label", train=history).metrics
    assert metrics.loc["gdn", "average_precision"] > metrics.loc["Mahalanobis", "average_precision"]
    assert metrics.loc["gdn", "false_alarms"] == 0
