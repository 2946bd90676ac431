import html

import numpy as np
import pandas as pd
import pytest

from gdn.charts import plot_result, plot_sensors
from gdn.charts.sensors import BAND
from tests.charts import plant


def trace(figure, name):
    (found,) = figure.select_traces({"name": name})
    return found


def heat_map(figure):
    (found,) = figure.select_traces({"type": "heatmap"})
    return found


def test_the_result_shows_its_scores_incidents_and_worst_sensors_first():
    result = plant.result()
    figure = result.plot()
    np.testing.assert_allclose(trace(figure, "Score").y, result.scores["score"], rtol=1e-6)
    np.testing.assert_allclose(trace(figure, "Threshold").y, result.scores["threshold"], rtol=1e-6)
    assert list(trace(figure, "Peak").customdata) == result.incidents["id"].tolist()
    order = result.sensor_scores.max().sort_values(ascending=False, kind="stable").index
    assert [html.unescape(name) for name in heat_map(figure).y] == list(order)
    assert figure.layout.xaxis.title.text == "Time (UTC)"


def test_a_one_row_alarm_survives_in_300_000_rows():
    index = pd.date_range("2024-01-01", periods=300_000, freq="s")
    scores = pd.DataFrame({"score": 1.0, "threshold": 5.0, "status": "normal"}, index)
    sensors = pd.DataFrame({"calm": 0.5, "jumpy": 0.1}, index)
    when = index[123_457]
    scores.loc[when, "score"], sensors.loc[when, "jumpy"] = 40, 39
    times = dict.fromkeys(("start", "end", "peak_time"), when)
    incident = times | {"id": 7, "peak_score": 40.0, "status": "alarm", "summary": "It jumped."}
    figure = plot_result(scores, sensors, pd.DataFrame([incident]))

    line, heat, shade = trace(figure, "Score"), heat_map(figure), trace(figure, "Alarm")
    assert len(line.y) <= 2000
    assert line.y.max() == 40
    assert heat.y[0] == "jumpy"
    cell = np.nanargmax(heat.z[0])
    assert heat.z[0, cell] == 39
    assert heat.x[cell] <= when < heat.x[cell + 1]
    assert list(shade.customdata) == [7]
    assert shade.width[0] >= 0.002 * 300_000_000  # wide enough to see, in milliseconds


def test_stops_are_shaded_and_break_the_line():
    recent = plant.tables()[1]
    figure = plant.detector().detect(recent, maintenance=[recent.index[[50, 99]]]).plot()
    assert trace(figure, "Off").width.tolist() == [50 * 300_000]
    assert np.isnan(trace(figure, "Score").y[50:100]).all()


@pytest.mark.parametrize("rows", [0, 1, 2, 600])
@pytest.mark.parametrize("labels", ["times", "numbers", "words"])
def test_any_index_and_length_can_be_plotted(rows, labels):
    data = plant.tables()[1].iloc[:rows]
    if labels != "times":
        data = data.set_axis([n if labels == "numbers" else f"batch {n}" for n in range(rows)])
    figure = plant.detector().detect(data).plot()
    assert [len(t.x) for t in figure.select_traces({"name": "Score"})] == ([rows] if rows else [])


def test_a_sensor_is_drawn_with_its_expected_value_and_band():
    result, info = plant.result(), plant.detector().sensor_info_
    figure = plot_sensors(result.readings, result.expected, info, [plant.IMAGE], result.incidents)
    expected = result.expected[plant.IMAGE]
    np.testing.assert_allclose(trace(figure, "Actual").y, result.readings[plant.IMAGE])
    np.testing.assert_allclose(trace(figure, "Expected").y, expected)
    top = expected + BAND * info.at[plant.IMAGE, "typical_error"]
    np.testing.assert_allclose(trace(figure, "Normal band").y[: len(top)], top)
