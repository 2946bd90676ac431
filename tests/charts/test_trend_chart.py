import numpy as np
import pandas as pd
import pytest

from gdn.charts.trends import plot_trend
from gdn.explain.departures import departures
from tests.explain.test_trends import ramped, tolerating
from tests.plant import added, replaced


def drawn(detector, data, sensor):
    result = detector.detect(data)
    row = result.trends().set_index("sensor").loc[sensor]
    blocks = departures(detector.model_, result._course, detector.sensors_.index(sensor))
    figure = plot_trend(blocks, row, 0.1, "K")
    return row, {trace.name: trace for trace in reversed(figure.data)}, figure


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("size", [1, -1])
def test_a_ramp_is_drawn_with_its_line_and_its_dates(fitted, today, timed, size):
    data = ramped(today if timed else today.reset_index(drop=True), "s3", 2000, size)
    row, traces, figure = drawn(tolerating(fitted, s3=2), data, "s3")

    def truth(trace):
        return size * (data.index.searchsorted(trace.x) - 2000).clip(0) / 1000

    for name in ("Departure", "Trend"):
        np.testing.assert_allclose(traces[name].y, truth(traces[name]), atol=0.15)
    assert traces["Tolerance"].y[0] == traces["Reached"].y[0] == 2 * size
    assert pd.Index(traces["Reached"].x).tolist() == [row["earliest"], row["latest"]]
    assert figure.layout.xaxis.range[1] >= row["latest"]


def test_a_late_step_in_a_long_run_fills_the_chart(fitted, today):
    _, traces, _ = drawn(fitted, added(today, "s3", 2900, None, 1), "s3")
    assert np.mean(traces["Departure"].y > 0.5) > 0.3
    assert list(traces["Trend"].y) == pytest.approx([1, 1], abs=0.15)


def test_no_trend_is_drawn_where_there_is_none_and_no_line_where_nothing_was_read(fitted, today):
    data = replaced(today, "s3", 1000, 2000, np.nan)
    _, traces, _ = drawn(tolerating(fitted, s3=2), data, "s3")
    assert set(traces) == {"Noise", "Departure", "Tolerance"}
    line = pd.Series(traces["Departure"].y, traces["Departure"].x)
    assert set(line[data.index[1200] : data.index[1800]].isna()) == {True}
    assert {2, -2} <= set(traces["Tolerance"].y)
