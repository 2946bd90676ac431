from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.charts import plot_result, plot_sensors, shading
from gdn.charts.digest import TallyDigest
from gdn.scoring.alarms import STATUSES

INFO = pd.DataFrame({"unit": "bar", "typical_error": 0.1}, ["p"])


def rows_shaded(figure, name):
    """The area of a status's wash, at its opacity, for an axis with a row each second."""
    traces = figure.select_traces({"name": name})
    return sum((t.width * t.marker.opacity).sum() for t in traces) / 1000


def figures(status, spans):
    """The result and a sensor, with an incident for each (first, last) row of `spans`."""
    index = pd.date_range("2024-01-01", periods=len(status), freq="s")
    scores = pd.DataFrame({"score": 1.0, "threshold": 5.0, "status": status}, index)
    starts, ends = (index[list(rows)] for rows in zip(*spans, strict=True))
    incidents = pd.DataFrame({"id": range(len(spans)), "start": starts, "end": ends})
    incidents = incidents.assign(peak_time=starts, peak_score=1.0, status="drift", summary="")
    p = pd.DataFrame({"p": 1.0}, index)
    return (
        plot_result(scores, p, incidents),
        plot_sensors(p, p, INFO, ["p"], incidents, status=scores["status"]),
        plot_sensors(p, p, INFO, ["p"], incidents),
    )


def test_an_alarm_that_became_drift_shows_both_and_a_panel_only_its_incident():
    status = np.repeat(["normal", "alarm", "drift", "normal", "alarm"], [10, 20, 30, 10, 5])
    result, sensor, without_status = figures(status, [(10, 59)])
    assert (rows_shaded(result, "Alarm"), rows_shaded(result, "Drift")) == (25, 30)
    assert (rows_shaded(sensor, "Alarm"), rows_shaded(sensor, "Drift")) == (20, 30)
    (drift,) = sensor.select_traces({"name": "Drift"})
    assert drift.x[0] == np.datetime64("2024-01-01T00:00:44.500")
    assert [rows_shaded(without_status, name) for name in ("Incident", "Drift")] == [50, 0]


def test_800_incidents_in_a_million_rows_shade_no_more_than_their_rows():
    alarm = np.arange(1_000_000) % 1250 < 10
    status = pd.Categorical.from_codes(alarm.astype(int), STATUSES)
    result, sensor, _ = figures(status, [(first, first + 9) for first in range(0, 10**6, 1250)])
    for figure in (result, sensor):
        assert rows_shaded(figure, "Alarm") == pytest.approx(8000)
    (clickable,) = result.select_traces({"name": "Incidents"})
    assert list(clickable.customdata) == [*range(800)]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(STATUSES), st.integers(1, 2000)), min_size=1, max_size=12),
    st.integers(1, 9),
)
def test_a_thinned_tally_shades_exactly_as_many_rows_as_there_are(runs, blocks):
    status = pd.Series(np.repeat(*zip(*runs, strict=True)))
    digest = TallyDigest(100)
    for first, stop in pairwise(np.linspace(0, len(status), blocks + 1).astype(int)):
        digest.add(shading.tally(status[first:stop]))
    for tally in (shading.tally(status), digest.frame):
        shaded = shading.stretches(tally)
        areas = (shaded["width"] * shaded["share"]).groupby(shaded["status"]).sum()
        assert areas.to_dict() == pytest.approx(status[status != "normal"].value_counts().to_dict())


@pytest.mark.parametrize(
    ("index", "widths"),
    [
        (pd.Index([*range(20), *range(500, 530)]), [20, 30]),
        (pd.date_range("2024-10-27 02:40+02:00", periods=50, freq="min"), [20 * 6e4, 30 * 6e4]),
    ],
)
def test_no_shading_bridges_a_pause_or_the_clock_going_back(index, widths):
    index = index.tz_convert("Europe/Berlin") if isinstance(index, pd.DatetimeIndex) else index
    assert shading.stretches(shading.tally(pd.Series("alarm", index)))["width"].tolist() == widths
