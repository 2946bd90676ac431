"""A model gives the same scores on a GPU, and moves between devices."""

import pickle

import numpy as np
import pytest
import torch

from gdn import Detector
from tests.plant import mixers, replaced

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("network", ["default", "paper"])
@pytest.mark.parametrize(("fitted_on", "loaded_on"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_scores_agree_between_devices(network, fitted_on, loaded_on):
    test = replaced(mixers(2000, seed=1, faults=4)[0], "a0", 100, 150, np.nan)
    detector = Detector(network=network, epochs=5, device=fitted_on).fit(mixers(4000)[0])
    moved = Detector.from_bytes(detector.to_bytes(), device=loaded_on)
    scores = detector.decision_function(test)
    for other in (moved, pickle.loads(pickle.dumps(detector))):
        np.testing.assert_allclose(other.decision_function(test), scores, atol=1e-2, rtol=1e-3)
    attention = (each.attention(test[:50])["attention"] for each in (detector, moved))
    np.testing.assert_allclose(*attention, atol=1e-3)
