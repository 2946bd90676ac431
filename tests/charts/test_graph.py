import html
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from gdn.charts import plot_graph, style
from gdn.charts.attention import by_edge, edge_changes, mean_graph, plot_matrix, plot_neighbours
from gdn.charts.embeddings import flatten, similarity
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
    film = plot_replay(attention, deviation, deviation["b"], places, hot=3, focus="flow").to_dict()

    widths = [[line["line"]["width"] for line in f["data"][:2]] for f in film["frames"]]
    assert widths[0] == widths[1] == widths[2][::-1] == widths[3][::-1]
    assert widths[0][0] > 5 * widths[0][1]
    assert film["frames"][2]["data"][3]["marker"]["color"] == [0, 3, 0]
    assert film["layout"]["sliders"][0]["active"] == 2  # it opens on the highest score


def test_the_neighbour_chart_adds_up_to_the_expected_value():
    detector, data = plant.detector(), plant.tables()[1].iloc[:150]
    figure = plot_neighbours(detector.attention(data, targets=[plant.KOREAN]))
    shares, parts = (sum(t.y for t in figure.data[first::2]) for first in (0, 1))
    np.testing.assert_allclose(shares, 1, atol=1e-4)
    expected = plant.result().expected[plant.KOREAN].iloc[:150]
    np.testing.assert_allclose(parts + detector.baseline_[plant.KOREAN], expected, atol=1e-3)


def test_the_matrix_holds_the_mean_attention_by_target_and_source():
    table = plant.detector().attention(plant.tables()[1], every=20)
    heat = plot_matrix(mean_graph(table), list(plant.HOSTILE)).data[0]
    one = table[(table["source"] == plant.TEX) & (table["target"] == plant.IMAGE)]
    assert [html.unescape(name) for name in heat.y] == list(plant.HOSTILE)
    assert heat.z[0, 2] == pytest.approx(one["attention"].mean(), rel=1e-5)
    assert by_edge(table)[plant.TEX, plant.IMAGE].tolist() == one["attention"].tolist()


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
