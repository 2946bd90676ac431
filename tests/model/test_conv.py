"""The PyG layer and its fast form compute the same thing, and it is what gdn shows."""

import doctest

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from gdn.model import conv
from gdn.model.conv import SensorConv
from tests.plant import mixers, replaced


def plant(rows, seed):
    frame = mixers(rows, seed)[0].set_axis(pd.date_range("2024-01-01", periods=rows, freq="h"))
    return frame.assign(b1=frame["b1"] + np.sin(frame.index.hour / 24 * 2 * np.pi), rating=5.0)


@pytest.fixture(scope="module", params=[{}, {"heads": 2, "forbid_edges": [("a1", "*")]}])
def case(request):
    data = replaced(plant(300, 1), "a0", 100, 150, np.nan)
    return Detector(epochs=9, **request.param).fit(plant(3000, 0)), data


def test_estimates_equal_the_expected_values(case):
    detector, data = case
    estimates = SensorConv.from_detector(detector)(detector.node_features(data)).detach().numpy()
    in_units = estimates.T * detector.model_.signals.spread + detector.baseline_.to_numpy()
    np.testing.assert_allclose(in_units, detector.detect(data).expected, atol=1e-3)


@pytest.mark.parametrize("view", ["peer", "forecast"])
def test_attention_equals_what_is_shown(case, view):
    detector, data = case
    layer = SensorConv.from_detector(detector, view)
    alpha = layer.attention(detector.node_features(data)).mean(dim=1).detach()
    shown = detector.attention(data, view=view)
    np.testing.assert_allclose(alpha.T.flatten(), shown["attention"], atol=1e-4)
    names = np.array(detector.sensors_)[layer.edge_index % detector.n_features_in_]
    assert names.T.tolist() == shown[["source", "target"]][: len(alpha)].to_numpy().tolist()


def test_every_weight_gets_a_gradient(case):
    detector, data = case
    layer = SensorConv.from_detector(detector)
    layer(detector.node_features(data)).square().sum().backward()
    assert all(weight.grad.abs().max() > 0 for weight in layer.parameters())


def test_other_networks_and_views_are_refused(case, history):
    with pytest.raises(InputError, match="peer or forecast"):
        SensorConv.from_detector(case[0], "level")
    with pytest.raises(InputError, match="default network"):
        Detector(network="paper", epochs=1).fit(history[:200]).node_features(history)


def test_the_example_runs():
    assert doctest.testmod(conv) == (0, 5)
