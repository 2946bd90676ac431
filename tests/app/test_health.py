import pytest

from gdn import Detector
from gdn.app.sources import FileSource, StoreSource, score_table
from gdn.live.monitor import Monitor, record
from gdn.live.sources.base import FrameSource
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, tiles, url
from tests.explain.test_trends import ramped
from tests.plant import process, replaced

NAME = "<b>![](x) Bearing"


@pytest.fixture(scope="module")
def detector():
    history = process(2000).tz_localize("UTC")
    options = {"tolerance": {"s2": 3, "s4": 0.5}, "display_names": {"s2": NAME}}
    return Detector(epochs=2, inputs=["s6"], mute=["s7"], **options).fit(history)


@pytest.fixture(scope="module")
def healthy():
    return process(1000, 3, start="2024-02-01").tz_localize("UTC")


@pytest.fixture(scope="module")
def worn(healthy):
    return ramped(ramped(healthy, "s2", 400, 1.5), "s4", 500, -1)


def states(app):
    table = app.dataframe[0].value
    return dict(zip(table["Sensor"], table["Lasting departure"], strict=True))


def test_sensors_are_ranked_with_their_sentences_for_files_and_stores(detector, worn, tmp_path):
    files = score_table("worn", detector, worn)
    record(detector, worn, tmp_path / "s.db")
    for site in (files, StoreSource(tmp_path / "s.db")):
        app = open_page(site, "health")
        assert texts(app, "gdn-whole") == files.result.trends()["summary"][:2].tolist()
        assert list(states(app).items())[:2] == [
            ("s4", "Past tolerance"),
            (f"{NAME} (s2)", "Rising"),
        ]
        assert [tiles(app)[name] for name in ("Lasting departures", "Past tolerance")] == ["2", "1"]
        assert any("still open" in text for text in texts(app, "gdn-notice"))


def test_a_card_shows_its_trend_and_leads_to_the_readings(detector, worn):
    app = open_page(score_table("worn", detector, worn), "health")
    app = run(labelled(app.button, "Show departure 2").click())
    assert texts(app, "gdn-finding")[0].startswith(f"{NAME} has run 1.5 high")
    assert pages.trace(pages.figures(app)[0], "Reached")
    app = run(labelled(app.button, "Show its readings").click())
    assert (pages.title(app), url(app, "sensor")) == ("Sensors", "s2")
    assert any("Its tolerance is 3" in line for line in texts(app, "gdn-soft"))
    assert pages.trace(pages.figures(app)[1], "Out of range")


def test_times_are_in_the_visitors_zone(detector, worn):
    site = score_table("worn", detector, worn)
    since = site.result.trends()["since"][0].tz_convert("Asia/Tokyo")
    app = open_page(site, "health", zone="Asia/Tokyo")
    assert f"since 1 February {since:%H:%M}" in texts(app, "gdn-finding")[0]


def test_what_was_not_looked_at_is_never_said_to_have_no_departure(detector, healthy):
    site = score_table("gaps", detector, replaced(healthy, "s1", 900, None, float("nan")))
    app = open_page(site, "health", sensor="s1")
    assert {name: state for name, state in states(app).items() if state != "None found"} == {
        "s1": "Not seen lately",
        "s6": "Not looked at",
        "s7": "Not looked at",
    }
    assert (tiles(app)["Lasting departures"], tiles(app)["Not looked at"]) == ("None found", "3")
    assert "missing or frozen since about 2024-02-01 14:5" in texts(app, "gdn-finding")[0]
    app = open_page(site, "health", sensor="s7")
    assert texts(app, "gdn-finding") == ["s7 was not looked at: it is not watched."]
    brief = open_page(score_table("brief", detector, healthy[:20]), "health")
    assert tiles(brief)["Lasting departures"] == "Not looked at"


def test_a_stopped_monitor_vouches_for_nothing(detector, healthy, tmp_path):
    with Monitor(detector, FrameSource([healthy]), tmp_path / "s.db") as monitor:
        app = open_page(StoreSource(tmp_path / "s.db"), "health")
        assert tiles(app)["Lasting departures"] == "Not looked at"
        monitor.poll()
        assert tiles(run(app))["Lasting departures"] == "None found"
    assert tiles(run(app))["Lasting departures"] == "Not known"
    assert "None found" not in states(app).values()
    assert texts(app, "gdn-notice warning")[-1].startswith("This is not the present")


def test_a_model_without_data_shows_what_it_can_see_and_its_curves(detector):
    site = FileSource("model", Detector.from_bytes(detector.to_bytes()))
    app = open_page(site, "health")
    table = app.dataframe[0].value
    assert tiles(app)["Lasting departures"] == "Not looked at"
    assert table["Limits"].tolist()[-2:] == ["Input", "Muted"]
    assert (
        table["Sees briefly"][:6].tolist() == detector.sensor_info_["smallest_brief"][:6].tolist()
    )
    (figure,) = pages.figures(open_page(site, "sensors"))
    assert [trace["name"] for trace in figure["data"]] == ["History", "Usual range", "Curve"]


def test_a_link_chooses_the_edge_until_another_sensor_is_chosen(detector, worn):
    site = score_table("worn", detector, worn)
    app = open_page(site, "sensors", sensor="s0", edge="s3")
    assert pages.figures(app)[1]["layout"]["xaxis"]["title"]["text"] == "s3"
    app = run(labelled(app.selectbox, "Sensor").set_value("s7"))
    assert url(app, "edge") is None
    assert "s7 is muted, so the model does not read it." in texts(app, "gdn-soft")
