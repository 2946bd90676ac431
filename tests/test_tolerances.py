"""Tolerances in a sensor's units, and the names that sentences use."""

import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from tests.plant import added, replaced, statuses


@pytest.fixture
def detector(fitted):
    return Detector.from_bytes(fitted.to_bytes())


@pytest.mark.parametrize("size", [0.5, -1, 1.7])
@pytest.mark.parametrize("sensor", ["s1", "s3", "s6"])
def test_smaller_departure_never_alarms(detector, today, sensor, size):
    rows = added(today, sensor, 500, 2500, size)
    assert len(detector.detect(rows).incidents)
    assert detector.set_params(tolerance={sensor: 2}).detect(rows).incidents.empty


@pytest.mark.parametrize(("sensor", "size"), [("s1", 3), ("s5", 1)])
def test_larger_departure_and_other_sensors_still_alarm(detector, today, sensor, size):
    result = detector.set_params(tolerance={"s1": 2}).detect(added(today, sensor, 500, 600, size))
    assert (statuses(result)[505:600] == "alarm").all()
    assert result.incidents["sensors"][0][0] == sensor


def test_frozen_sensor_is_reported_whatever_its_tolerance(detector, today):
    rows = replaced(today, "s2", 500, 700, today["s2"].iloc[499])
    incidents = detector.set_params(tolerance={"s2": 100}).detect(rows).incidents
    assert incidents["kind"].tolist() == ["frozen"]


def test_tolerance_is_saved_and_a_stream_equals_the_batch(detector, today):
    rows = added(today, "s1", 500, 900, np.linspace(0, 4, 400))[:1000]
    whole = detector.set_params(tolerance={"s1": 2}).detect(rows)
    stream = Detector.from_bytes(detector.to_bytes()).stream()
    parts = pd.concat([stream.update(rows[at : at + 77]).scores for at in range(0, 1000, 77)])
    np.testing.assert_allclose(parts["score"], whole.scores["score"], atol=1e-3)


@pytest.mark.parametrize("tolerance", [{"s11": 1}, {"s1": -1}, {"s1": "2"}, {"s1": np.nan}, 2])
def test_bad_tolerance_is_refused(detector, today, tolerance):
    with pytest.raises(InputError, match="tolerance"):
        detector.set_params(tolerance=tolerance).detect(today)


def test_sentences_use_the_display_name(detector, today):
    detector.set_params(display_names={"s1": "Inlet flow"}, groups={"s1": "Intake"})
    incident = detector.detect(added(today, "s1", 500, 600, 3)).incidents.iloc[0]
    assert incident["summary"].startswith("Inlet flow") and incident["sensors"][0] == "s1"
    assert detector.sensor_info_.loc["s1", "group"] == "Intake"
