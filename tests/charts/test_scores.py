import html

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.charts import plot_result, plot_sensors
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
    scores.loc[when, "status"] = "alarm"
    scores.loc[when, "score"], sensors.loc[when, "jumpy"] = 40, 39
    times = dict.fromkeys(("start", "end", "peak_time"), when)
    incident = times | {"id": 7, "peak_score": 40.0, "status": "alarm", "summary": "It jumped."}
    figure = plot_result(scores, sensors, pd.DataFrame([incident]))

    line, heat, shade = trace(figure, "Score"), heat_map(figure), trace(figure, "Incidents")
    assert len(line.y) <= 2000
    assert line.y.max() == 40
    assert heat.y[0] == "jumpy"
    cell = np.nanargmax(heat.z[0])
    assert heat.z[0, cell] == 39
    assert heat.x[cell] <= when < heat.x[cell + 1]
    assert list(shade.customdata) == [7]
    assert shade.width[0] >= 0.002 * 300_000_000  # wide enough to click, in milliseconds
    (opacity,) = trace(figure, "Alarm strip").marker.opacity
    assert opacity > 0.4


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


def plotted(sensors, *incidents, **options):
    result, info = plant.result(), options.pop("info", plant.detector().sensor_info_)
    return plot_sensors(result.readings, result.expected, info, sensors, *incidents, **options)


def names(figure):
    return {trace.name for trace in figure.data}


def test_a_sensor_is_drawn_with_the_range_that_the_model_uses():
    result = plant.result()
    figure = plotted([plant.IMAGE], band=(result.expected_low, result.expected_high))
    np.testing.assert_allclose(trace(figure, "Actual").y, result.readings[plant.IMAGE])
    np.testing.assert_allclose(trace(figure, "Expected").y, result.expected[plant.IMAGE])
    expected, reach = result.expected[plant.IMAGE], 3 * result.deviation[plant.IMAGE]
    outline = [*(expected + reach), *(expected - reach)[::-1], np.nan]
    np.testing.assert_allclose(trace(figure, "Expected range").y, outline)


def test_a_band_that_is_very_wide_for_a_few_rows_does_not_flatten_the_lines():
    result = plant.result()
    low, high = result.expected_low.copy(), result.expected_high.copy()
    usual = plotted([plant.KOREAN], band=(low, high)).layout.yaxis.range
    assert usual[1] > high[plant.KOREAN].quantile(0.9)
    high.iloc[:20] += 1000
    assert plotted([plant.KOREAN], band=(low, high)).layout.yaxis.range[1] < usual[1] + 2


def test_a_part_of_a_result_equals_the_whole_table_there():
    result, sensors = plant.result(), [plant.KOREAN, plant.IMAGE]
    for name in ("readings", "expected_low", "expected_high"):
        whole = getattr(result, name)[sensors][5:9]
        pd.testing.assert_frame_equal(result.part(name, sensors, slice(5, 9)), whole)


def test_rows_without_a_range_have_no_band():
    result = plant.result()
    assert names(plotted([plant.IMAGE])) == {"Actual", "Expected"}
    low, high = result.expected_low * np.nan, result.expected_high * np.nan
    assert "Expected range" not in names(plotted([plant.IMAGE], band=(low, high)))
    low.iloc[100:], high.iloc[100:] = result.expected_low[100:], result.expected_high[100:]
    band = trace(plotted([plant.IMAGE], band=(low, high)), "Expected range")
    assert band.x.min() == low.index[100].tz_localize(None)


def test_a_tolerance_is_drawn_only_where_there_is_one():
    info = plant.detector().sensor_info_
    info.loc[plant.KOREAN, "tolerance"] = 0.5
    tolerance = trace(plotted([plant.IMAGE, plant.KOREAN], info=info), "Tolerance")
    assert (tolerance.yaxis, tolerance.showlegend) == ("y2", None)
    np.testing.assert_allclose(tolerance.y[:600], plant.result().expected[plant.KOREAN] + 0.5)


def test_a_dead_sensor_has_a_marker_though_its_rows_are_normal():
    recent = plant.tables()[1].iloc[:190].copy()
    recent.loc[recent.index[20:], plant.KOREAN] = np.nan
    result = plant.detector().detect(recent)
    assert result.incidents["kind"].tolist() == ["missing"]
    peak = trace(result.plot(), "Peak")
    assert (peak.customdata, peak.text, peak.marker.symbol) == ((1,), ("#1",), ("x",))


@pytest.mark.parametrize("rows", [0, 1, 600])
@pytest.mark.parametrize("labels", [range, lambda rows: [f"batch {n}" for n in range(rows)]])
def test_sensors_with_any_index_and_length_can_be_plotted(rows, labels):
    r = plant.detector().detect(plant.tables()[1].iloc[:rows].set_axis(labels(rows)))
    given = plant.detector().sensor_info_, ["mode", plant.IMAGE], r.incidents
    figure = plot_sensors(r.readings, r.expected, *given, status=r.scores["status"])
    assert ("Alarm" in names(figure)) == (rows == 600)


def test_an_unknown_sensor_is_named():
    with pytest.raises(InputError, match="no sensor called flw"):
        plotted("flw")
