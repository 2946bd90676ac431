"""What the default network learns, and that its attention does real work."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from gdn import Detector, data, read_table
from gdn.model import ridge, training
from tests.plant import mixers, process


@pytest.fixture(scope="module")
def switching():
    return Detector().fit(mixers(6000)[0])


def test_graph_holds_the_sources_and_the_valve():
    graph = Detector(neighbours=3).fit(mixers(6000)[0]).graph_
    for unit in "01":
        sources = set(graph.loc[graph["target"] == f"mixer{unit}", "source"])
        assert sources == {f"a{unit}", f"b{unit}", f"valve{unit}"}


def test_graph_finds_a_source_that_acts_a_row_later():
    frame = process(3000, sensors=20)
    frame["cause"] = np.random.default_rng(0).normal(size=3000)
    frame["effect"] = frame["cause"].shift().fillna(0) + frame["s0"] / 20
    graph = Detector(neighbours=2).fit(frame).graph_
    assert graph[graph["target"] == "effect"].iloc[0]["source"] == "cause"


@pytest.mark.parametrize("options", [{}, {"heads": 2}, {"heads": 2, "concat": False}])
def test_attention_follows_the_valve(options):
    detector, (test, _) = Detector(**options).fit(mixers(6000)[0]), mixers(1000, seed=1)
    table = detector.attention(test, targets=["mixer0"])
    weights = table.pivot(index="time", columns="source", values="attention")
    assert ((weights["a0"] > weights["b0"]) == test["valve0"]).mean() > 0.99
    assert detector.sensor_info_.loc["mixer0", "attention"] == "dynamic"


def test_uniform_weights_miss_a_mixer_on_the_wrong_source(switching):
    test, truth = mixers(4000, seed=1, faults=8)
    uniform = Detector(weights="uniform").fit(mixers(6000)[0])
    learned, even = (
        average_precision_score(truth, each.decision_function(test))
        for each in (switching, uniform)
    )
    assert learned > 0.7
    assert learned - even > 0.3
    assert np.allclose(uniform.attention(test[:5])["attention"], 1 / 7)


def test_attention_stays_constant_where_it_gains_nothing(fitted, today):
    assert (fitted.sensor_info_["attention"] == "fixed").all()
    assert "It is constant for all sensors, as held-out rows show no gain." in fitted.notes_
    assert fitted.attention(today).groupby(["source", "target"])["attention"].std().max() < 1e-6


def test_attention_moves_at_the_sample_plants_switch_over():
    recent = read_table(data.RECENT)
    table = Detector().fit(read_table(data.HISTORY)).attention(recent, targets="intake_pressure")
    weights = table.pivot(index="time", columns="source", values="attention")
    on_b = weights["pump_b_pressure"] > weights["pump_a_pressure"]
    assert (on_b == recent["pump_b_on_duty"]).mean() > 0.99


@pytest.mark.parametrize("target", ["mixer0", "a1"])
def test_removing_the_strongest_edge_hurts_more_than_the_weakest(switching, target):
    test, _ = mixers(2000, seed=1)
    table = switching.attention(test, targets=[target])
    parts = table.pivot(index="time", columns="source", values="contribution")
    order = table.groupby("source")["attention"].mean().sort_values().index
    error = test[target] - switching.detect(test).expected[target]
    weakest, strongest = (
        (error + parts[edge] - parts[edge].mean()).std() for edge in order[[0, -1]]
    )
    assert strongest > 1.1 * weakest


def test_a_loss_that_is_not_finite_falls_back_to_fixed_weights(monkeypatch):
    monkeypatch.setattr(training, "LOGIT_RATE", float("nan"))
    history = mixers(3000)[0]
    assert np.isfinite(Detector().fit(history).decision_function(history)).all()


def test_ridge_equals_scikit_learn_on_each_fold():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 3))
    y = x @ [1, -2, 0.5] + 3 + random.normal(size=100)
    design, target = (torch.tensor(a).view(1, 4, 25, -1) for a in (np.c_[x, np.ones(100)], y))
    active, penalty = torch.ones(1, 4, dtype=torch.bool), torch.tensor([[0.1, 0.1, 0.1, 0]])
    weights = ridge.cross_validated(design.mT @ design, design.mT @ target, active, penalty)[0]
    for fold in range(5):
        kept = np.arange(100) // 25 != fold
        plain = Ridge(alpha=20).fit(x[kept], y[kept])
        np.testing.assert_allclose(weights[fold], [*plain.coef_, plain.intercept_], atol=1e-3)


def test_training_moves_the_embeddings(switching):
    untrained = Detector(weights="uniform").fit(mixers(6000)[0])
    assert (switching.embeddings_ - untrained.embeddings_).abs().loc["mixer0"].max() > 0.01


@pytest.mark.parametrize("network", ["default", "paper"])
def test_fit_works_where_the_caller_has_gradients_off(network):
    history, detector = mixers(1500)[0], Detector(network=network, epochs=2)
    expected = detector.fit(history).fingerprint_
    with torch.no_grad():
        assert detector.fit(history).fingerprint_ == expected
