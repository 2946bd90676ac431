"""A new incident names the earlier one that it is most like."""

import html
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from gdn.data import simulate
from gdn.live import Store
from gdn.live.monitor import record
from gdn.live.sources.base import FrameSource
from gdn.live.store import recall
from gdn.live.store.schema import transaction
from tests.live.plants import detector, once, plant

NOTE = "Valve <b>7</b> & *seal*\n<!channel> @here \x1b[2J"


def faults(*changes, rows=None):
    """A fault of 20 rows in every 200, from row 100 on: a sensor and its offset."""
    frame = plant(rows or 200 * len(changes))
    for place, (sensor, offset) in enumerate(changes):
        frame.loc[frame.index[200 * place + 100 :][:20], sensor] += offset
    return frame


def named(path):
    return Store(path).incidents()["similar"].fillna(0).tolist()


def sample_matches(path, model_seed, seeds):
    """Each fault that opens an incident in runs of the sample plant, and the kind it names."""
    model, runs, schedule = Detector(device="cpu").fit(simulate(model_seed).history), [], []
    for run, seed in enumerate(seeds):
        sample, later = simulate(seed), pd.Timedelta(days=14 * run)
        runs.append(sample.recent.drop(columns="label").shift(freq=later))
        schedule += [(f.fault, f.start + later, f.end + later) for f in sample.faults.itertuples()]
    record(model, pd.concat(runs), path)
    incidents, kinds, firsts = Store(path).incidents().set_index("id"), {}, []
    for kind, start, end in schedule:
        own = incidents[incidents["start"].between(start - pd.Timedelta("1h"), end)]
        kinds |= dict.fromkeys(own.index, kind)
        firsts += [(kind, similar) for similar in own["similar"].fillna(0)[:1]]
    return [(kind, kinds.get(n, "other") if n else None) for kind, n in firsts]


def test_on_the_sample_plant_a_repeat_finds_its_kind_and_a_new_kind_none(path):
    found = sample_matches(path, 3, [31, 32, 33, 34])
    seen, new, repeats = set(), [], []
    for kind, match in found:
        (repeats if kind in seen else new).append(match == (kind if kind in seen else None))
        seen.add(kind)
    assert new == [True] * 6
    assert len(repeats) >= 15
    assert np.mean(repeats) >= 0.9


@pytest.mark.parametrize("size", [800, 7])
def test_the_sensor_and_the_direction_must_agree(path, size):
    frame = faults(("pressure", 2), ("pressure", -2), ("temperature", 9), ("pressure", 3))
    once(FrameSource([frame[at : at + size] for at in range(0, 800, size)]), path)
    assert named(path) == [0, 0, 0, 1]
    store = Store(path)
    assert store.similar(3) is None
    store.add_feedback(1, "false_alarm", "Calibration")
    earlier = store.similar(4)
    assert (earlier.id, earlier.verdict, earlier.note) == (1, "false_alarm", "Calibration")
    assert earlier.start == frame.index[100]
    with pytest.raises(InputError, match="no incident 5"):
        store.similar(5)


@pytest.mark.parametrize("timed", [True, False])
def test_the_first_alert_has_the_verdict_and_the_note_as_text(receiver, path, timed):
    frame, titles = faults(("pressure", 2), ("pressure", 2))[:301], {"pressure": "Main pressure"}
    frame = frame if timed else frame.reset_index(drop=True)
    history = plant(1500, 100, "2024-01-01")
    model = Detector(epochs=1, false_alarm_every=1_000_000, device="cpu", display_names=titles)
    model.fit(history if timed else history.reset_index(drop=True))
    once(FrameSource([frame[:200]]), path, model, webhook=receiver.url)
    assert [alert["similar"] for _, alert, _ in receiver.got] == [None, None]
    Store(path).add_feedback(1, "confirm", NOTE)
    receiver.got.clear()
    service = f"json://127.0.0.1:{receiver.server_address[1]}/"
    once(FrameSource([frame[200:]]), path, model, webhook=receiver.url, notify=[service])
    hook, message = sorted((alert for _, alert, _ in receiver.got), key=lambda a: "message" in a)
    assert hook["event"] == "opened"
    assert [hook["similar"][key] for key in ("id", "verdict", "note")] == [1, "confirmed", NOTE]
    assert hook["similar"]["start"] == (frame.index[100].isoformat() if timed else 100)
    assert hook["incident"]["sensors"][0] == "pressure"
    assert not set(hook["text"]) & set("<>\n\x1b")
    said = "which was confirmed. Its note: “Valve <b>7</b> & *seal* <!channel> @here [2J”"
    for text in html.unescape(hook["text"]), message["message"].replace("\N{ZERO WIDTH SPACE}", ""):
        assert said in text
        assert "Main pressure" in text
    assert "@here" not in message["message"]


def test_a_reviewed_incident_is_not_crowded_out(path):
    frame = faults(*[("pressure", 2)] * (recall.LATEST + 5))
    record(detector(), frame[:-200], path)
    Store(path).add_feedback(1, "note", "Loose cable")
    record(detector(), frame[-200:], path)
    assert Store(path).similar(recall.LATEST + 5).note == "Loose cable"


def test_the_work_does_not_grow_with_the_number_of_incidents(path):
    record(detector(), faults(("pressure", 2)), path)

    def steps(more):
        with transaction(path, write=True) as db:
            columns = ", ".join(f'"{c[1]}"' for c in db.execute("PRAGMA table_info(incidents)"))
            copy = f"INSERT INTO incidents SELECT NULL{columns[4:]} FROM incidents WHERE id = 1"
            for _ in range(more):
                new = [db.execute(copy).lastrowid]
                db.execute("INSERT INTO feedback VALUES (NULL, ?, 'confirm', '', 0, NULL, '')", new)
                db.execute(
                    "INSERT INTO patterns SELECT ?, lead, shares, NULL, NULL FROM patterns LIMIT 1",
                    new,
                )
            silence = {"id": new[0], "kind": "missing", "sensors": ["pressure"], "start": 2**62}
            counted, memory = [], recall.Recall(db, detector())
            db.set_progress_handler(lambda: counted.append(1), 100)
            memory.follow(silence | {"open": False, "worsened": 0})
        return len(counted)

    few = steps(1500)
    assert 0 < steps(6000) < 1.1 * few


def test_incidents_without_a_pattern_are_learned_when_a_monitor_starts(path):
    frame = faults(("pressure", 2), ("pressure", 2))
    record(detector(), frame[:200], path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM patterns")
    record(detector(), frame[200:], path)
    assert named(path) == [0, 1]


def test_an_incident_is_still_known_under_the_next_model(path):
    frame = faults(("pressure", 2), ("pressure", 2))
    record(detector(), frame[:110], path)
    once(FrameSource([frame[200:]]), path, detector(1), switch_model=True)
    assert Store(path).incidents()["similar"].iloc[-1] == 1


def test_a_deleted_incident_is_no_longer_named(path):
    frame = faults(("pressure", 2), rows=3300)
    frame.iloc[3000:3020, 1] += 2
    record(detector(), frame[:3200], path)
    assert named(path) == [0, 1]
    once(FrameSource([frame[3200:]]), path, keep=500)
    assert named(path) == [0]
    assert Store(path).similar(2) is None
