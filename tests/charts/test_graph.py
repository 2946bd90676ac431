import html
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from gdn.charts import plot_graph, style
from gdn.charts.attention import CALENDAR, in_steps, plot_matrix, plot_neighbours, source_names
from gdn.charts.changes import edge_changes, plot_changes
from gdn.charts.embeddings import flatten, plot_embeddings, similarity
from gdn.charts.layout import arrange, neighbourhood
from gdn.charts.replay import plot_replay
from tests.charts import plant


def edges(*rows):
    return pd.DataFrame(rows, columns=["source", "target", "weight"])


def ring(count, name="sensor_{}"):
    names = [name.format(n) for n in range(count)]
    return edges(*((names[n - 1], names[n], 0.5) for n in range(count))), names


def test_an_edge_with_more_attention_is_wider_and_a_weak_one_hidden():
    figure = plot_graph(edges(("a", "c", 0.7), ("b", "c", 0.25), ("d", "c", 0.05)))
    nodes = figure.data[-1]
    place = dict(zip(nodes.text, zip(nodes.x, nodes.y, strict=True), strict=True))
    width = {}
    for line in figure.select_traces({"mode": "lines"}):
        assert (line.x[-2], line.y[-2]) == pytest.approx(place["c"], abs=1e-6)
        width[next(n for n in place if np.allclose(place[n], (line.x[0], line.y[0])))] = (
            line.line.width
        )
    assert set(width) == {"a", "b"}
    assert width["a"] > 2 * width["b"]


@pytest.mark.parametrize("count", [2, 9, 25, 48])
@pytest.mark.parametrize("name", ["s{}", "a_rather_long_name_{}", "冷却水ポンプ吐出圧力{}"])
def test_the_layout_is_stable_and_leaves_room_for_each_label(count, name):
    graph, names = ring(count, name)
    places, room = arrange(graph, names, pixels=740), style.label_pixels(names)
    pd.testing.assert_frame_equal(places, arrange(graph.iloc[::-1], names, pixels=740))
    for (x1, y1), (x2, y2) in combinations(places.to_numpy(), 2):
        assert y1 != y2 or abs(x1 - x2) * (740 - room) >= room


def test_linked_sensors_lie_closer_than_others():
    graph, names = ring(200)
    points = arrange(graph, names).to_numpy()
    linked, opposite = (np.linalg.norm(points - np.roll(points, n, 0), axis=1) for n in (1, 100))
    assert linked.max() < opposite.min() / 10


def test_a_neighbourhood_grows_by_the_strongest_ties():
    graph = edges(("b", "a", 0.6), ("c", "a", 0.3), ("d", "b", 0.9), ("x", "y", 1.0))
    assert neighbourhood(graph, ["a"], 2) == ["a", "b"]
    assert neighbourhood(graph, ["a"], 9) == ["a", "b", "c", "d"]


def test_a_replay_moves_the_attention_at_a_switch_over():
    times = pd.date_range("2024-01-01", periods=4, freq="h")
    duty = np.array([0.9, 0.9, 0.1, 0.1])
    attention = pd.DataFrame({("a", "flow"): duty, ("b", "flow"): 1 - duty}, times)
    attention = attention.rename_axis(columns=["source", "target"])
    deviation = pd.DataFrame({"a": 0.0, "b": [0, 0, 3, 0], "flow": 0.0}, times)
    places = arrange(edges(("a", "flow", 0.5), ("b", "flow", 0.5)), list(deviation))
    film = plot_replay(
        attention, deviation, deviation["b"], places, hot=3, now=2, focus="flow"
    ).to_dict()

    widths = [[line["line"]["width"] for line in f["data"][:2]] for f in film["frames"]]
    assert widths[0] == widths[1] == widths[2][::-1] == widths[3][::-1]
    assert widths[0][0] > 5 * widths[0][1]
    assert film["frames"][2]["data"][3]["marker"]["color"] == [0, 3, 0]
    assert film["layout"]["sliders"][0]["active"] == 2
    assert film["frames"][3]["data"][3]["customdata"] == [[0, 3], [1, 3], [2, 3]]


def test_the_neighbour_chart_adds_up_to_the_expected_value():
    detector, data = plant.detector(), plant.tables()[1].iloc[:150]
    table = detector.attention(data, targets=[plant.KOREAN])
    means = [table.pivot(index="time", columns="source", values=name) for name in list(table)[3:]]
    names = source_names(list(means[0]), plant.KOREAN, CALENDAR)
    figure = plot_neighbours(*means, plant.result().scores["status"].iloc[:150], names)
    shares, parts = (sum(t.y for t in figure.data[first::2])[:150] for first in (0, 1))
    np.testing.assert_allclose(shares, 1, atol=1e-4)
    expected = plant.result().expected[plant.KOREAN].iloc[:150]
    np.testing.assert_allclose(parts + detector.baseline_[plant.KOREAN], expected, atol=1e-3)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_steps_hold_each_rows_mean_and_are_blank_in_gaps_and_stops(seed, timed):
    random, minute = np.random.default_rng(seed), np.arange(400)
    gap, stop = (np.convolve(random.random(400) < 0.01, np.ones(9), "same") > 0 for _ in range(2))
    labels = pd.date_range("2024-01-01", periods=400, freq="min") if timed else pd.Index(minute)
    status = pd.Series(np.where(stop, "off", "normal"), labels)[~gap]
    means = pd.DataFrame({"a": random.random(400)}, labels)[~gap].iloc[:: seed + 1]
    corners = in_steps(means, status)["a"]
    assert corners.index.is_monotonic_increasing
    drawn = corners[~corners.index.duplicated(keep="last")].reindex(labels, method="ffill")
    wanted = means["a"].reindex(labels, method="ffill").mask(gap | stop)
    pd.testing.assert_series_equal(drawn, wanted)


def test_the_matrix_is_by_target_and_source_with_the_calendar_apart():
    graph = edges((plant.TEX, plant.IMAGE, 0.7), (plant.IMAGE, plant.IMAGE, 0.3))
    heat = plot_matrix(graph, list(plant.HOSTILE)).data[0]
    assert [html.unescape(name) for name in heat.y] == list(plant.HOSTILE)
    assert heat.x[-1] == "<i>the calendar</i>"
    np.testing.assert_allclose(heat.z[0], [np.nan, np.nan, 0.7, np.nan, np.nan, 0.3], rtol=1e-6)


def test_long_tags_stay_apart_in_every_chart():
    graph, names = ring(12, "SiteNorth.Area3.CompressorTrain{}.DischargeFlow.Transmitter.PV")
    changes = edge_changes(graph, graph.assign(weight=0.1))
    alike = pd.Series(1.0, names)
    points = pd.DataFrame({"x": 0.0, "y": np.linspace(0, 1, 12)}, names)
    for labels in (
        plot_graph(graph).data[-1].text,
        plot_matrix(graph, names).layout.xaxis.ticktext,
        plot_changes(changes, CALENDAR, ["a", "b"]).layout.yaxis.ticktext,
        plot_embeddings(points, alike, names[0]).data[0].text,
        source_names(names[1:], names[0], CALENDAR).values(),
    ):
        assert len(set(labels)) == 12


def test_changes_list_the_largest_move_first_whatever_its_sign():
    normal = edges(("a", "d", 0.2), ("b", "d", 0.7), ("c", "d", 0.1))
    changes = edge_changes(normal, edges(("a", "d", 0.6), ("b", "d", 0.2), ("c", "d", 0.2)))
    assert changes["source"].tolist() == ["b", "a", "c"]
    assert changes["change"].tolist() == pytest.approx([-0.5, 0.4, 0.1])


def test_the_map_keeps_alike_embeddings_together():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 16)).repeat(6, axis=0) + rng.normal(0, 0.2, (18, 16))
    points = flatten(similarity(pd.DataFrame(vectors))).sort_index().to_numpy()
    distance = np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(18)
    assert (distance.argmin(axis=1) // 6).tolist() == (np.arange(18) // 6).tolist()


@pytest.mark.parametrize("name", [*plant.HOSTILE, "a &amp; b", "<b>"])
def test_names_hold_nothing_that_plotly_would_interpret(name):
    shown = style.literal(name)
    assert html.unescape(shown) == name
    assert not set(shown) & set("<>$%")
