"""The Sensor graph page's numbers, against `Detector.attention`."""

import base64

import numpy as np
import pandas as pd
import pytest

from gdn.app.sources import StoreSource, score_table, sums
from gdn.live.monitor import record
from tests.app import rota
from tests.app.pages import figures, labelled, open_page, run, texts, trace, url
from tests.app.rota import FLOW, HEAT, A, B


@pytest.fixture(scope="module", params=["file", "store"])
def site(request, tmp_path_factory):
    if request.param == "file":
        return score_table("rota", rota.detector(), rota.tables()[1])
    path = tmp_path_factory.mktemp("rota") / "monitor.db"
    record(rota.detector(), rota.tables()[1], path)
    return StoreSource(path)


def numbers(array):
    """A figure's array, as Plotly packs it."""
    values = np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])
    return values.reshape([int(size) for size in array.get("shape", "-1").split(",")])


def matrix(app):
    heat = figures(app)[0]["data"][0]
    return pd.DataFrame(numbers(heat["z"]), heat["y"], heat["x"])


def fault(site):
    return site.incidents().nlargest(1, "peak_score").iloc[0]


@pytest.mark.parametrize(("estimate", "head"), [("peer", None), ("peer", 1), ("forecast", 0)])
def test_the_matrix_is_the_mean_of_every_row(site, estimate, head):
    chosen = {"estimate": estimate, "head": "all" if head is None else head + 1}
    cells = matrix(open_page(site, "graph", view="matrix", **chosen))
    own = "<i>the calendar</i>" if estimate == "peer" else "<i>its own past</i>"
    wanted = rota.mean_attention(view=estimate, head=head)
    assert (HEAT, HEAT) in wanted.index
    for (source, target), mean in wanted.items():
        shown = cells.at[target, own if source == target else source]
        assert shown == pytest.approx(mean, abs=1e-5)


def test_a_daily_rota_does_not_alias(site):
    every_other_day = rota.detector().attention(rota.tables()[1], targets=[FLOW], every=48)
    strided = every_other_day.groupby("source")["attention"].mean()[A]
    assert abs(strided - rota.mean_attention()[A, FLOW]) > 0.2

    app = open_page(site, "graph", sensor=FLOW)
    rows = rota.detector().attention(rota.tables()[1], targets=[FLOW]).query("source == @A")
    stops = rows["attention"].to_numpy().reshape(120, -1).mean(axis=1)
    film, chart = figures(app)[:2]
    (line,) = [t for t in chart["data"] if "stackgroup" in t and "14.Disch" in t["name"]]
    np.testing.assert_allclose(numbers(line["y"])[:120], stops, atol=1e-5)
    widths = np.array([[d["line"]["width"] for d in f["data"][:-3]] for f in film["frames"]])
    assert np.abs(widths - (0.3 + 9 * stops[:, None])).max(axis=0).min() < 0.06


def check_changes(app, change):
    table = app.dataframe[0].value
    largest = change.sort_values(key=np.abs, ascending=False)[: len(table)]
    np.testing.assert_allclose(table["change"].abs(), 100 * largest.abs(), atol=1e-3)
    assert table["change"][0] == pytest.approx(
        100 * change[url(app, "edge"), url(app, "sensor")], abs=1e-3
    )
    return table


def test_changes_compare_an_incident_with_the_rows_before_or_the_history(site):
    incident, hour = fault(site), pd.Timedelta("1h")
    during = incident["start"], incident["end"]
    before = incident["start"] - 120 * hour, incident["start"] - hour

    def change(**options):
        return rota.mean_attention(*during, **options) - rota.mean_attention(*before, **options)

    link = {"view": "changes", "incident": incident["id"]}
    app = open_page(site, "graph", **link)
    table, edge = check_changes(app, change()), (url(app, "edge"), url(app, "sensor"))
    assert table["head 2"][0] == pytest.approx(100 * change(head=1)[edge], abs=1e-3)
    rows = rota.detector().attention(rota.tables()[1], head=0, start=before[0], end=during[1])
    rows = rows["attention"][(rows["source"] == edge[0]) & (rows["target"] == edge[1])]
    line = numbers(trace(figures(app)[1], "Head 1")["y"])
    np.testing.assert_allclose(line[: len(rows)], rows, atol=1e-5)

    app = open_page(site, "graph", estimate="forecast", head=2, **link)
    check_changes(app, change(view="forecast", head=1))
    history = rota.detector().graph_.set_index(["source", "target"])["weight"]
    app = open_page(site, "graph", period="history", **link)
    check_changes(app, rota.mean_attention(*during) - history)
    check_changes(open_page(site, "graph", view="changes"), rota.mean_attention() - history)


def test_the_graph_leads_to_where_attention_moved(site):
    app, number = open_page(site, "graph", sensor=B), fault(site)["id"]
    (said,) = texts(app, "gdn-notice info")
    assert said.startswith(f"In incident {number}, attention moved most on")
    app = run(labelled(app.button, "See where it moved").click())
    assert (url(app, "view"), url(app, "incident")) == ("changes", str(number))
    assert f"→ {url(app, 'sensor')}: from {app.dataframe[0].value['normal'][0]:.1f}%" in said


def test_an_unknown_incident_is_not_taken_for_another(site):
    app = open_page(site, "graph", view="changes", incident=999)
    assert texts(app, "gdn-notice info")[0].startswith("The link's incident is not in this data")


def test_until_the_sums_are_ready_pages_show_progress_and_no_mean(monkeypatch):
    monkeypatch.setattr(sums, "AT_ONCE_CELLS", 5000)
    site = score_table("rota", rota.detector(), rota.tables()[1])
    for view in ("changes", "graph", "matrix"):
        app = open_page(site, "graph", view=view)
        (bar,) = app.get("progress")
        assert ("attention in training" in bar.proto.text) == (view == "graph")
        assert bool(figures(app)) == (view == "graph")
    site.sums._sum_up_to(None)
    assert not run(app).get("progress")
    assert matrix(app).at[FLOW, A] == pytest.approx(rota.mean_attention()[A, FLOW], abs=1e-5)


def test_over_a_long_range_the_curves_are_a_click_away(site, monkeypatch):
    monkeypatch.setattr("gdn.app.views.replay.CURVE_ROWS", 10)
    app = open_page(site, "graph", sensor=FLOW, range="All")
    run(labelled(app.button, "Show its learned curves").click())
    assert url(app, "sensor") == FLOW
    assert any(one.get("name") == "Curve" for figure in figures(app) for one in figure["data"])
