"""The public object: its inputs, its keywords, and what must not matter."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gdn import Detector, InputError
from tests.plant import added, mixers, process, replaced, statuses

STRICT = {"false_alarm_every": 100_000}


def test_result_has_the_index_and_sensors_of_the_data(fitted, today):
    before, result = fitted.to_bytes(), fitted.detect(added(today, "s1", 500, 600, 2))
    assert list(result.scores) == ["score", "threshold", "status", "top_sensor"]
    for table in (result.scores, result.sensor_scores, result.expected):
        assert table.index.equals(today.index)
    assert list(result.expected) == list(result.sensor_scores) == list(today)
    np.testing.assert_allclose(result.sensor_scores.sum(axis=1), result.scores["score"], atol=1e-4)
    assert (today - result.expected).iloc[:500].std().max() < 0.2
    assert fitted.to_bytes() == before


def test_editing_the_data_or_a_table_changes_no_result(fitted, today):
    data = added(today, "s1", 500, 600, 2)
    result = fitted.detect(data)
    ranking = result.rank_sensors(today.index[500], today.index[599])
    for table in (data, result.expected, result.sensor_scores):
        table.iloc[:, :] = 0.0
    pd.testing.assert_series_equal(result.rank_sensors(today.index[500], today.index[599]), ranking)


def test_scikit_learn_conventions(history, today):
    data = added(today, "s1", 500, 600, 2)
    pipeline = clone(make_pipeline(StandardScaler(), Detector(heads=2, **STRICT))).fit(history)
    flags = pipeline.predict(data)
    assert pipeline[-1].heads == 2 and flags[505:600].all() and flags.sum() < 130
    thawed = pickle.loads(pickle.dumps(pipeline))
    assert np.array_equal(thawed.decision_function(data), pipeline.decision_function(data))
    with pytest.raises(NotFittedError):
        Detector().detect(data)


def test_same_seed_gives_the_same_model_and_leaves_global_seeds_alone():
    history, before = mixers(3000)[0], torch.get_rng_state()
    first, again, other = (Detector(random_state=seed).fit(history) for seed in (1, 1, 2))
    assert first.to_bytes() == again.to_bytes()
    assert not first.embeddings_.equals(other.embeddings_)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[frame.columns[::-1]],
        lambda frame: frame.assign(a0=frame["a0"] * 1.8 + 32, mixer1=frame["mixer1"] * 1e-6),
        lambda frame: frame.assign(b1=frame["b1"] + 1e9),
    ],
)
def test_units_and_column_order_do_not_matter(change):
    history, test = mixers(4000)[0], mixers(2000, 1, faults=4)[0]
    plain = Detector().fit(history).detect(test)
    changed = Detector().fit(change(history)).detect(change(test))
    np.testing.assert_allclose(changed.scores["score"], plain.scores["score"], atol=0.05)
    assert (statuses(changed) == statuses(plain)).mean() > 0.998


def test_sensors_are_matched_by_name(fitted, today):
    with pytest.warns(UserWarning, match="ignored columns.*spare"):
        shuffled = fitted.detect(today[today.columns[::-1]].assign(spare=1, label=0))
    pd.testing.assert_frame_equal(shuffled.scores, fitted.detect(today).scores)
    with pytest.raises(InputError, match=r"'s3' is not in the data.*nearest name is 'S3 '"):
        fitted.detect(today.rename(columns={"s3": "S3 "}))


def test_labels_text_and_empty_columns_are_left_out(history):
    extras = {"ATT_FLAG": 0, "note": [f"n{row}" for row in range(5000)], "spare": np.nan}
    detector = Detector().fit(history.assign(**extras).reset_index())
    assert detector.sensors_ == list(history)
    assert detector.left_out_ == {
        "time": "not readings", "ATT_FLAG": "a label", "note": "comments", "spare": "empty"
    }  # fmt: skip


@pytest.mark.parametrize(("value", "moved"), [(0, 0.5), (230.0, 231)])
def test_constant_sensor_is_watched_and_has_no_edges(history, today, value, moved):
    detector = Detector(**STRICT).fit(history.assign(volts=value))
    result = detector.detect(replaced(today.assign(volts=float(value)), "volts", 500, 520, moved))
    assert result.incidents["sensors"].tolist() == [["volts"]]
    assert "volts" not in {*detector.graph_["source"], *detector.graph_["target"]}


def test_states_are_coded_by_name_and_a_new_one_is_reported(history, today):
    def with_mode(frame):
        return frame.assign(mode=np.where(frame["s0"] > 10, "ON", "OFF"))

    detector, data = Detector(**STRICT).fit(with_mode(history)), with_mode(today)
    only_on = data[data["mode"] == "ON"][:1].assign(mode=pd.Categorical(["on"]))
    assert detector.encode(only_on)["mode"].item() == 1
    assert detector.detect(data).incidents.empty
    with pytest.warns(UserWarning, match="mode has states that were not in training: FAULT"):
        result = detector.detect(replaced(data, "mode", 500, 520, "FAULT"))
    assert result.incidents["summary"].item().startswith("mode showed a state not seen in training")


@pytest.mark.parametrize(("rows", "sensors"), [(50, 2), (300, 2), (300, 300)])
def test_small_and_wide_histories(rows, sensors):
    detector = Detector().fit(process(rows, sensors=sensors))
    flags = detector.predict(added(process(200, 1, sensors), "s1", 150, 200, 20))
    assert flags[152:].all() and flags[:150].mean() < 0.2


def test_long_history_is_sampled_from_its_whole_span(monkeypatch):
    monkeypatch.setattr("gdn.fitting.FIT_CELLS", 40_000)
    history = process(50_000)
    history.iloc[25_000:] += 4 * np.linalg.svd(history - 10, full_matrices=False)[2][0]
    detector = Detector(**STRICT).fit(history)
    assert detector.model_.scorer.calibration.rows == pytest.approx(5000, abs=50)
    assert detector.predict(history[-2000:]).sum() == detector.predict(history[:2000]).sum() == 0


def test_no_window_spans_two_frames_or_a_gap(fitted, today):
    late = today[1000:]
    joined = fitted.detect(pd.concat([today[:500], late]))
    np.testing.assert_allclose(joined.expected[500:], fitted.detect(late).expected, atol=1e-4)
    assert joined.incidents.empty
    pieces = [process(100, seed, start=f"2024-03-{seed + 1}") for seed in range(30)]
    apart, gapped = (Detector().fit(each) for each in (pieces, pd.concat(pieces)))
    assert apart.fingerprint_ == gapped.fingerprint_


def test_inputs_inform_and_never_alarm():
    def loop(rows, seed, levels):
        frame, random = process(rows, seed), np.random.default_rng(seed)
        setpoint = np.repeat(random.uniform(*levels, rows // 100), 100)
        output = setpoint + random.normal(0, 0.05, rows)
        return frame.assign(setpoint=setpoint, output=output, weather=random.normal(size=rows))

    detector = Detector(inputs=["setpoint", "weather"], **STRICT).fit(loop(5000, 0, (0, 10)))
    data = replaced(
        added(loop(2000, 3, (0, 10)), "weather", 200, 400, 20), "weather", 600, 900, np.nan
    )
    result = detector.detect(added(data, "output", 1500, 1560, 1))
    assert result.incidents["sensors"].tolist() == [["output"]]
    assert not result.sensor_scores[["setpoint", "weather"]].to_numpy().any()


def test_muted_sensor_misleads_nobody(fitted, history, today):
    broken = added(replaced(today, "s1", 500, 900, 1e6), "s5", 2000, 2060, 2)
    late = pickle.loads(pickle.dumps(fitted)).set_params(mute=["s1"])
    for detector in (Detector(mute=["s1"], **STRICT).fit(history), late):
        (incident,) = detector.detect(broken).incidents.itertuples()
        assert (incident.sensors[0], incident.kind) == ("s5", "offset")


def test_excluded_and_off_rows_are_not_learned(history, today):
    stopped = history.copy()
    stopped.iloc[1000:2500] = 0
    period = (history.index[1000], str(history.index[2499]))
    excluding = Detector(**STRICT).fit(stopped, exclude=[period])
    conditional = Detector(off_when="s0 < 1", **STRICT).fit(stopped)
    assert excluding.fingerprint_ == conditional.fingerprint_

    data = added(today, "s1", 2000, 2100, 5)
    data.iloc[500:600] = 0
    result = conditional.detect(data, maintenance=[(today.index[2000], today.index[2099])])
    off = np.flatnonzero(statuses(result) == "off")
    assert off.tolist() == [*range(500, 600), *range(2000, 2100)]
    assert result.scores["score"].iloc[off].isna().all() and result.incidents.empty


@pytest.mark.parametrize("network", ["default", "paper"])
def test_edges_can_be_allowed_required_and_forbidden(history, network):
    def edges(**rules):
        detector = Detector(network=network, neighbours=2, epochs=1, **rules).fit(history[:400])
        return set(zip(detector.graph_["source"], detector.graph_["target"], strict=True))

    assert edges(allow_edges=[("s0", "s1"), ("s2", "s1")]) == {("s0", "s1"), ("s2", "s1")}
    required = {(f"s{number}", "s0") for number in (1, 2, 3)}
    found = edges(require_edges=list(required), forbid_edges=[("s4", "*")])
    assert required <= found and "s4" not in {source for source, _ in found}


@pytest.mark.parametrize("network", ["paper", "gat", "gatv2", "gcn"])
def test_published_networks_behind_the_same_detector(history, today, network):
    detector = Detector(network=network, heads=2, epochs=2).fit(history[:1500])
    data = added(today[:400], "s1", 300, 320, 20)
    result = Detector.from_bytes(detector.to_bytes()).detect(data)
    np.testing.assert_array_equal(result.scores["score"], detector.decision_function(data))
    np.testing.assert_array_equal(result.scores["score"], result.sensor_scores.max(axis=1))
    assert statuses(result)[301] == "alarm"
    assert np.allclose(detector.threshold_, detector.decision_function(history[:1500])[1200:].max())
    assert len(detector.attention(data[:3])) == 3 * 8 * 6


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"network": "lstm"}, "network must be one of"),
        ({"heads": 0}, "heads must be a whole number"),
        ({"views": ()}, "views must be one of"),
        ({"device": "tpu"}, "device must be"),
        ({"inputs": ["s9"]}, "inputs: there is no sensor 's9'"),
        ({"false_alarm_every": "soon"}, "not a duration"),
        ({"false_alarm_every": 0}, "at least 1 row"),
        (
            {"require_edges": [("s0", "s1")], "forbid_edges": [("s0", "*")]},
            "required and forbidden",
        ),
        ({"off_when": "s0 > 0"}, "0 rows of history are left"),
    ],
)
def test_bad_keywords(history, keywords, message):
    with pytest.raises(InputError, match=message):
        Detector(**keywords).fit(history)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[:10], "found 10 rows"),
        (lambda frame: frame[["s0"]], "need at least 2"),
        (lambda frame: frame[::-1], "time runs backwards"),
        (lambda frame: frame.rename(columns={"s1": "s0"}), "two columns are named 's0'"),
        (lambda frame: "history.csv", "gdn.read_table reads files"),
        (lambda frame: [frame, frame[::5]], "a row every 5 min"),
    ],
)
def test_bad_history(history, change, message):
    with pytest.raises(InputError, match=message):
        Detector().fit(change(history))


def test_bad_data_to_score(fitted, today):
    with pytest.raises(InputError, match="every 5 min, but the model's step is 1 min"):
        fitted.detect(today[::5])
    with pytest.raises(InputError, match="found 3 columns"):
        fitted.detect(np.zeros((5, 3)))
    with pytest.raises(InputError, match="'s0' held numbers, but here holds 'high'"):
        fitted.detect(today.assign(s0="high"))
    assert fitted.detect(today[:0]).scores.empty


def test_progress_rises_to_one():
    shares = []
    Detector().fit(mixers(2000)[0], progress=shares.append)
    assert shares == sorted(shares) and len(shares) > 4 and shares[-1] == 1
