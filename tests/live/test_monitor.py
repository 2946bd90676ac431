"""Acceptances, silences and changes of model."""

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from gdn.live import Store
from gdn.live.demo import replaying
from gdn.live.monitor import Monitor, record
from gdn.live.replay import replay
from gdn.live.sources.base import FrameSource
from gdn.live.sources.tail import FileSource
from tests.live.plants import (
    append,
    assert_as_batch,
    detector,
    faulty,
    lines,
    once,
    plant,
    running,
    wait_for,
)


def assert_replays(store):
    again = pd.concat(result.scores for result in replay(store))
    np.testing.assert_allclose(again["score"], store.scores()["score"], atol=1e-3)
    assert again["status"].tolist() == store.scores()["status"].tolist()


def review(store, number=1):
    return store.incidents().set_index("id").loc[number, ["verdict", "acceptance"]].tolist()


def test_restarts_within_an_incident_change_nothing(path):
    frame = faulty()
    for part in (frame[:1], frame[:110], frame[105:135], frame[135:]):
        record(detector(), part, path)
    assert_as_batch(path, frame)
    store = Store(path)
    assert store.incidents()["sensors"][0][0] == "pressure"
    assert store.status().skipped == {"repeated": 6}


def test_an_acceptance_is_recorded_at_a_row_and_replays(path):
    frame = faulty(500, slice(100, None))
    record(detector(), frame[:300], path)
    store = Store(path)
    store.add_feedback(1, "accept")
    store.add_feedback(1, "accept")
    assert review(store) == ["", "waiting"]
    record(detector(), frame[300:], path)
    assert store.feedback()["row"].tolist() == [300, -1]
    assert review(store) == ["accepted", "in force"]
    assert store.incidents()[["open", "verdict"]].values.tolist() == [[False, "accepted"]]
    assert set(store.scores()["status"][320:]) == {"normal"}
    assert "normal" not in set(detector().detect(frame).scores["status"][320:])
    assert_replays(store)


def test_accepting_and_undoing_one_of_two_incidents_replays(path):
    frame = faulty(700, slice(100, None))
    frame.iloc[200:, 4] += 10
    record(detector(), frame[:350], path)
    store = Store(path)
    assert [sensors[0] for sensors in store.incidents()["sensors"]] == ["pressure", "temperature"]
    store.add_feedback(2, "confirm")
    store.add_feedback(2, "accept")
    record(detector(), frame[350:500], path)
    assert store.incidents()["open"].tolist() == [True, False]
    store.add_feedback(2, "undo_accept")
    assert review(store, 2) == ["accepted", "in force"]
    record(detector(), frame[500:], path)
    assert review(store, 2) == ["confirmed", "undone"]
    assert store.incidents().query("open")["sensors"].iloc[-1][0] == "temperature"
    assert_replays(store)


def test_an_acceptance_lapses(path):
    frame = faulty(700, slice(100, 400))
    record(detector(), frame[:300], path)
    store = Store(path)
    store.add_feedback(1, "accept")
    record(detector(), frame[300:], path)
    assert review(store) == ["accepted", "lapsed"]
    assert_replays(store)


def test_a_refused_acceptance_keeps_its_reason(path):
    record(detector(), faulty(102), path)
    store = Store(path)
    store.add_feedback(1, "accept")
    record(detector(), faulty()[102:], path)
    assert review(store) == ["", "refused"]
    assert "incident 1" in store.feedback()["reason"][0]
    assert_replays(store)


def test_an_acceptance_closes_the_incident_without_new_rows(path):
    with Monitor(detector(), FrameSource([faulty(200, slice(100, None))]), path) as monitor:
        monitor.poll()
        Store(path).add_feedback(1, "accept")
        monitor.poll()
    assert Store(path).status().open == 0


def test_a_silent_feed_is_an_incident(tmp_path, path):
    feed, frame = tmp_path / "feed.csv", plant(30)
    rows = lines(frame)
    append(feed, *rows[:11])
    with running(FileSource(feed), path, silence=pd.Timedelta("50ms")) as store:
        wait_for(lambda: store.status().rows == 10 and store.status().silent)
    assert store.incidents().iloc[-1]["summary"].startswith("The feed fell silent")
    append(feed, *rows[26:])
    once(FileSource(feed), path)
    silence = store.incidents().iloc[-1]
    assert silence[["kind", "sensors", "open"]].tolist() == ["missing", [], False]
    assert silence[["start", "end"]].tolist() == [frame.index[9], frame.index[25]]
    once(FileSource(feed), path, silence=pd.Timedelta("1us"))  # as cron would find it
    assert store.status().silent


def test_moving_to_another_model_keeps_the_history(path):
    frame = faulty(400, np.r_[100:130, 300:330])
    record(detector(), frame[:120], path)
    smaller = Detector(epochs=1, false_alarm_every=1e6).fit(plant(800, 5).iloc[:, :0:-1])
    with pytest.raises(InputError, match="--switch-model"):
        record(smaller, frame, path)
    once(FrameSource([frame[100:]]), path, smaller, switch_model=True)
    store = Store(path)
    assert store.models()["first_row"].tolist() == [0, 120]
    assert store.detector().fingerprint_ == store.status().model == smaller.fingerprint_
    incidents = store.incidents()
    assert incidents["id"].tolist() == [1, 2, 3]
    assert not incidents["open"].any()
    pd.testing.assert_frame_equal(store.readings(), frame[smaller.sensors_], check_freq=False)
    assert set(store.scores()["top_sensor"].iloc[[110, 310]]) == {"pressure"}
    assert_replays(store)


def test_new_alarm_settings_are_a_new_version_of_the_same_stream(path):
    frame = plant(100)
    record(detector(), frame[:50], path)
    record(detector().set_params(false_alarm_every=10), frame[50:], path)
    store = Store(path)
    assert store.detector().false_alarm_every == 10
    assert store.scores()["threshold"].iloc[50] < store.scores()["threshold"].iloc[49]
    want = detector().decision_function(frame)
    np.testing.assert_allclose(store.scores()["score"], want, atol=1e-3)
    assert_replays(store)


def test_a_feed_that_does_not_fit_is_refused_and_loses_nothing(path):
    frame = plant(20)
    with pytest.raises(InputError, match="'flow' is not in the data"):
        record(detector(), frame.rename(columns={"flow": "Flow 1"}), path)
    record(detector(), frame[:10], path)
    with pytest.raises(InputError, match="times with a zone, but the store has times without"):
        record(detector(), frame[10:].tz_localize("UTC"), path)
    record(detector(), frame[10:], path)
    assert_as_batch(path, frame)


def test_the_demo_replays_through_a_monitor(path):
    with replaying(detector(), faulty(), path, rows_a_second=1000):
        store = Store(path)
        wait_for(lambda: store.status().rows == 300)
        assert store.status().running
    assert not store.status().running
    assert_as_batch(path, faulty())
