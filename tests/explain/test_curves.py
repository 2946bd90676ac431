import tarfile
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import Detector, InputError, read_table
from gdn.charts.curves import plot_curve
from gdn.explain.curves import curve_sources, learned_curve
from gdn.storage.models import fingerprinted
from tests.plant import process, replaced, turbine

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


def curve(detector, source, target, data=None):
    result = None if data is None else detector.detect(data)
    scored = result and (result.readings, result.expected, result.expected_high)
    return learned_curve(detector.model_, source, target, scored)


def on_line(curve, at, column="expected"):
    return np.interp(at, curve.line["source"], curve.line[column])


def traces(curve):
    return {trace.name: trace for trace in plot_curve(curve).data}


@pytest.fixture(scope="module")
def windmill():
    """From its file, as a dashboard has it."""
    return Detector.from_bytes(Detector().fit(turbine(6000)).to_bytes())


def mixed(rows, seed, start):
    random, times = np.random.default_rng(seed), pd.date_range(start, periods=rows, freq="h")
    load, running = process(rows, seed)["s0"].to_numpy(), random.random(rows) < 0.5
    heading, mode = random.uniform(0, 360, rows), random.integers(0, 3, rows)
    noise = random.normal(0, 0.1, (5, rows))
    columns = {
        "load": load,
        "energy": np.cumsum(2 * load + noise[0]),
        "running": running * 1.0,
        "flow": 5 * running + noise[1],
        "mode": np.array(["a", "b", "c"])[mode],
        "speed": 10.0 * mode + noise[2],
        "heading": heading,
        "vane": (heading + 10 * noise[3]) % 360,
        "people": 3 * np.sin(times.hour / 24 * 2 * np.pi) + noise[4],
        "dead": 1.0,
    }
    return pd.DataFrame(columns, times.tz_localize("Etc/GMT-9"))


@pytest.fixture(scope="module")
def plant():
    kinds = {"energy": "counter", "heading": "angle", "vane": "angle"}
    detector = Detector(kinds=kinds, epochs=2, off_when="load < 8.5")
    return detector.fit(mixed(2500, 0, "2024-01-01")), mixed(500, 1, "2024-06-01")


def test_it_is_the_true_power_curve_with_the_true_noise(windmill):
    found, wind = curve(windmill, "wind", "power"), np.linspace(1, 16, 40)
    true = 3000 / (1 + np.exp(9 - wind))
    assert np.abs(on_line(found, wind) - true).max() < 0.07 * 3000  # what six ramps can do
    assert np.abs(on_line(found, wind) - true).mean() < 0.025 * 3000
    fresh = curve(windmill, "wind", "power", turbine(5000, 1)).rows.query("1 < source < 16")
    assert (fresh["expected"] - on_line(found, fresh["source"])).abs().mean() < 10
    reach = on_line(found, [2, 14], "high") - on_line(found, [2, 14])
    assert reach[0] < reach[1] / 2
    assert reach[1] == pytest.approx(3 * 0.04 * 3000, rel=0.3)


def test_the_dots_lie_as_the_history_did(windmill):
    dots, history = curve(windmill, "wind", "power").history, turbine(6000)
    for start, end, _ in windmill.faults_.to_numpy():
        history = history.drop(range(start, end + 1))
    shares = [0.1, 0.5, 0.9]
    assert dots["source"].quantile(shares).tolist() == pytest.approx(
        history["wind"].quantile(shares).tolist(), abs=0.3
    )
    flat = dots.query("source > 13")["adjusted"], history.query("wind > 13")["power"]
    assert flat[0].quantile(shares).tolist() == pytest.approx(
        flat[1].quantile(shares).tolist(), abs=50
    )


def test_a_derated_turbine_lies_below_it(windmill):
    data = turbine(2000, 1)
    data.loc[1000:, "power"] *= 0.7
    rows = curve(windmill, "wind", "power", data).rows.query("11 < source < 16")
    assert rows.loc[:999, "outside"].mean() < 0.05
    assert rows.loc[1000:, "outside"].mean() > 0.95
    assert rows.loc[1000:, "adjusted"].median() == pytest.approx(2050, abs=100)


def test_along_every_edge_a_distance_is_the_models_error(fitted, today):
    result = fitted.detect(today)
    scored = result.readings, result.expected, result.expected_high
    outside = (today > result.expected_high) | (today < result.expected_low)
    for source, target, _ in fitted.graph_.query("target in ['s0', 's5']").to_numpy():
        found = learned_curve(fitted.model_, source, target, scored)
        rows = found.rows[found.rows["source"].between(*found.line["source"].iloc[[0, -1]])]
        distance = rows["adjusted"] - on_line(found, rows["source"])
        np.testing.assert_allclose(distance, (today - result.expected)[target][rows.index])
        assert found.rows["outside"].tolist() == outside[target].tolist()
        reach = on_line(found, rows["source"], "high") - on_line(found, rows["source"])
        assert np.median(reach / rows["reach"]) == pytest.approx(1, abs=0.1)
        # It goes through the readings as they are, too.
        assert abs((rows["reading"] - on_line(found, rows["source"])).mean()) < 0.25


def test_a_fault_in_the_history_is_not_drawn_as_normal():
    history = turbine(4000)
    windy = int(history["wind"].rolling(100).min().idxmax())
    detector = Detector().fit(replaced(history, "power", windy - 100, windy, 0))
    assert len(detector.faults_)
    assert curve(detector, "wind", "power").history.query("source > 11")["adjusted"].min() > 1500


def test_the_summary_is_small_and_decides_nothing(fitted):
    model = fitted.model_
    bare = copy(fitted)
    bare.model_ = replace(model, curves=None)
    assert fingerprinted(bare.model_).fingerprint == fingerprinted(model).fingerprint
    assert 0 < len(fitted.to_bytes()) - len(bare.to_bytes()) < 1600 * len(fitted.sensors_)


def test_a_counter_is_drawn_by_its_increase(plant):
    detector, data = plant
    found = curve(detector, "load", "energy", data)
    assert (found.target.title, found.target.unit) == ("Increase of energy", "a row")
    assert on_line(found, [9.5, 11]) == pytest.approx([19, 22], abs=0.1)
    assert (found.rows["adjusted"] - 2 * found.rows["source"]).abs().median() < 0.2
    back = curve(detector, "energy", "load", data).rows
    assert (back["source"] - 2 * back["reading"]).abs().max() < 0.5


def test_states_and_switches_get_a_mark_for_each_value(plant):
    detector, data = plant
    found = curve(detector, "mode", "speed", replaced(data, "mode", 5, 6, "new"))
    assert found.line["source"].tolist() == pytest.approx([0, 1, 2], abs=1e-5)
    assert found.line["expected"].tolist() == pytest.approx([0, 10, 20], abs=0.2)
    assert set(found.history["source"].round(3)) == {0, 1, 2}
    assert set(found.rows["source"]) == {-1, 0, 1, 2}
    assert plot_curve(found).layout.xaxis.ticktext == ("(another)", "a", "b", "c")
    switch = traces(curve(detector, "running", "flow"))["Curve"]
    assert (switch.mode, list(switch.y)) == ("markers", pytest.approx([0, 5], abs=0.1))


def test_an_angle_has_no_jump_where_it_wraps(plant):
    detector, data = plant
    found = curve(detector, "heading", "vane", data)
    assert found.line["source"].iloc[[0, -1]].tolist() == pytest.approx([0, 360], abs=5)
    rows = found.rows
    assert (rows["adjusted"] - on_line(found, rows["source"])).abs().quantile(0.98) < 10
    assert (rows["adjusted"] - rows["reading"]).abs().median() < 3
    assert any("is an angle" in note for note in found.notes)


def test_the_calendar_is_drawn_along_the_plants_own_hours(plant):
    detector, data = plant
    assert curve_sources(detector.model_, "people").index[0] == "people"
    found = curve(detector, "people", "people", data.tz_convert("UTC"))
    assert on_line(found, [6, 12, 18]) == pytest.approx([3, 0, -3], abs=0.2)
    hours = found.rows.index.tz_convert("Etc/GMT-9").hour
    np.testing.assert_allclose(found.rows["source"], hours, atol=1e-6)


def test_rows_that_are_off_or_missing_are_counted_and_not_drawn(plant):
    detector, data = plant
    data = replaced(replaced(data, "running", 10, 20, np.nan), "flow", 15, 30, np.nan)
    gone = (data["load"] < 8.5) | data[["running", "flow"]].isna().any(axis=1)
    found = curve(detector, "running", "flow", data)
    assert found.rows.index.equals(data.index[~gone])
    assert found.notes[-1].endswith(f"not drawn: {gone.sum()} rows.")


def test_every_edge_can_be_drawn_with_any_rows(plant):
    detector, data = plant
    results = [detector.detect(rows) for rows in (data[:1], data[:40].assign(load=0.0))]
    for target in ("energy", "mode", "vane", "people"):
        for source in curve_sources(detector.model_, target).index[:2]:
            for result in results:
                scored = result.readings, result.expected, result.expected_high
                for model in (detector.model_, replace(detector.model_, curves=None)):
                    found = learned_curve(model, source, target, scored)
                    assert ("Curve" in traces(found)) == (model.curves is not None)


def test_what_is_no_edge_is_refused(plant):
    assert curve_sources(plant[0].model_, "dead").empty
    with pytest.raises(InputError, match="no edge from 'dead' to 'flow', which reads running"):
        curve(plant[0], "dead", "flow")
    with pytest.raises(InputError, match="flwo"):
        curve(plant[0], "running", "flwo")


def test_the_published_network_has_curves_of_its_forecast():
    detector = Detector(network="paper", epochs=2).fit(turbine(1500))
    found = curve(detector, "wind", "power", turbine(200, 1))
    assert "power" not in curve_sources(detector.model_, "power")
    assert on_line(found, 12) > on_line(found, 4)
    assert found.notes[0].startswith("This network forecasts")


def test_format_1_draws_what_it_expects_of_the_rows(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    detector, data = Detector.load(tmp_path / "default.gdn"), read_table(tmp_path / "rows.csv")
    source = curve_sources(detector.model_, "s1").index[0]
    assert not traces(curve(detector, source, "s1"))
    found = curve(detector, source, "s1", data)
    assert found.history.empty
    assert "trained again" in found.notes[0]
    assert abs((found.rows["expected"] - on_line(found, found.rows["source"])).mean()) < 0.05


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(places=st.sets(st.integers(0, 49_999), min_size=1, max_size=4), wild=st.booleans())
def test_thinning_loses_no_lone_row(windmill, places, wild):
    random, places = np.random.default_rng(0), sorted(places)
    wind = random.uniform(2, 15, 50_000)
    expected = pd.DataFrame({"power": 3000 / (1 + np.exp(9 - wind))})
    readings = (expected + random.normal(0, 100, (len(wind), 1))).assign(wind=wind)
    readings.loc[places, "power"] = -1000.0 * np.arange(1, len(places) + 1)
    readings.loc[places[-1], "power"] *= 1e9 if wild else 1
    scored = readings, expected, expected + 100
    drawn = traces(learned_curve(windmill.model_, "wind", "power", scored))
    assert {f"row {place:,}" for place in places} <= set(drawn["Out of range"].text)
    assert len(drawn["In range"].x) + len(drawn["Out of range"].x) < 3000
    assert drawn["Out of range"].y.min() > -10_000


def test_a_detector_plots_a_curve_with_and_without_rows(windmill):
    source, target = windmill.graph_.iloc[0][["source", "target"]]
    today = turbine(300)
    wanted = plot_curve(curve(windmill, source, target, today))
    assert windmill.plot_curve(source, target, today).to_json() == wanted.to_json()
    assert len(windmill.plot_curve(source, target).data) < len(wanted.data)
