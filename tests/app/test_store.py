import re

import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from gdn.app.sources import StoreSource, score_table
from gdn.app.views import outputs
from gdn.app.visit import Visit
from gdn.live import Store
from gdn.live.monitor import Monitor, Settings, record
from gdn.live.sources.base import FrameSource
from gdn.live.sources.tail import FileSource
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, tiles
from tests.charts import plant
from tests.live import plants
from tests.live.servers import Http, listening


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monitor.db"


def stored(path, rows=None):
    record(plant.detector(), plant.tables()[1].iloc[:rows], path)
    return StoreSource(path)


def test_a_store_shows_the_same_as_a_scored_file(path):
    live, files = stored(path), pages.plant_site()
    assert tiles(open_page(live)) == tiles(open_page(files)) | {"Status": "Stopped"}
    for page, kind in (
        ("incident", "gdn-sentence"),
        ("incident", "gdn-soft gdn-departure"),
        ("sensors", "value"),
    ):
        assert texts(open_page(live, page), kind) == texts(open_page(files, page), kind)
    assert len(pages.figures(open_page(live, "graph"))[0]["frames"]) == 120


def test_new_rows_show_at_the_next_run(path):
    recent = plant.tables()[1]
    with Monitor(plant.detector(), FrameSource([recent[:500], recent[500:]]), path) as monitor:
        app = open_page(StoreSource(path))
        assert texts(app, "gdn-pill") == ["Waiting"]
        assert texts(app, "gdn-notice")[0].startswith("No readings yet")
        monitor.poll()
        assert tiles(run(app))["Status"] == "Normal"
        monitor.poll()
        assert tiles(run(app))["Status"] == "Alarm"
    assert len(pages.trace(pages.figures(app)[0], "Score")["x"]) == 600


def test_feedback_reaches_the_store(path):
    source, number = stored(path), plant.incident_on(plant.JAPANESE)["id"]
    app = open_page(source, "incident", incident=number)
    for action in ("Acknowledge", "Confirm", "False alarm", "Accept as new normal", "Accept"):
        app = run(labelled(app.button, action).click())
    labelled(app.text_input, "Note").set_value("<b>seal</b> replaced")
    app = run(labelled(app.button, "Add note").click())
    log = source.store.feedback()
    assert log["action"].tolist() == ["acknowledge", "confirm", "false_alarm", "accept", "note"]
    assert set(log["incident"]) == {number}
    assert "Accepted" not in texts(app, "gdn-pill")
    assert any(line.endswith("waiting for the monitor") for line in texts(app, "gdn-soft"))
    assert any(line.endswith("Note: <b>seal</b> replaced") for line in texts(app, "gdn-soft"))


def test_only_an_open_incident_can_be_accepted(path):
    app = open_page(stored(path), "incident", incident=plant.incident_on(plant.IMAGE)["id"])
    assert labelled(app.button, "Accept as new normal").disabled
    (_, error) = texts(run(labelled(app.button, "Add note").click()), "gdn-notice error")
    assert "a note must have" in error


def watch_once(path, detector, feed, **settings):
    with Monitor(detector, feed, path, Settings(**settings)) as monitor:
        monitor.run(once=True)


def test_an_acceptance_is_refused_then_applied_then_undone(path):
    frame = plants.faulty(400, slice(100, None))

    def after(rows):
        record(plants.detector(), frame[:rows], path)
        return open_page(StoreSource(path), "incident", incident=1)

    app = run(labelled(after(102).button, "Accept as new normal").click())
    assert "incident 1 is too young" in texts(app, "gdn-notice warning")[0]
    assert labelled(app.button, "Accept").disabled
    Store(path).add_feedback(1, "accept")
    app = after(300)
    assert texts(app, "gdn-notice warning")[0].startswith("Not accepted: ")
    assert "Accepted" not in texts(app, "gdn-pill")

    app = run(labelled(app.button, "Accept as new normal").click())
    (change,) = texts(app, "gdn-changes")
    old, new = re.fullmatch(r"pressure: from about (\S+) to about (\S+)", change).groups()
    assert float(new) - float(old) == pytest.approx(2, abs=0.15)
    assert float(new) == pytest.approx(frame["pressure"][276:300].median(), abs=0.15)
    app = run(labelled(app.button, "Accept").click())
    assert texts(app, "gdn-notice warning")[0].startswith("Not accepted yet.")
    assert "Accepted" not in texts(app, "gdn-pill")
    app = after(350)
    assert "Accepted" in texts(app, "gdn-pill")
    run(labelled(app.button, "Undo acceptance").click())
    assert "Accepted" not in texts(after(400), "gdn-pill")


def test_rejected_alerts_show_and_can_be_sent_again(path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with listening(Http) as receiver:
        receiver.usual = 400
        plants.once(FrameSource([plants.faulty()]), path, webhook=receiver.url)
    source = StoreSource(path)
    app = open_page(source)
    assert texts(app, "gdn-notice error")[1].startswith("2 alerts rejected by webhook. HTTP 400")
    run(labelled(app.button, "Send rejected alerts again").click())
    assert source.store.alerts()["state"].tolist() == ["waiting"] * 2


def test_a_silent_feed_is_not_shown_as_normal(path):
    feed = path.with_name("feed.csv")
    plant.tables()[1].iloc[:150].to_csv(feed)
    for _ in range(2):
        watch_once(path, plant.detector(), FileSource(feed), silence=pd.Timedelta("1us"))
    source = StoreSource(path)
    with Monitor(plant.detector(), FileSource(feed), path):
        app = open_page(source, zone="Asia/Seoul")
    assert texts(app, "gdn-notice warning")[0].startswith("The feed is silent.")
    assert (tiles(app)["Status"], tiles(app)["Open incidents"]) == ("No data", "1")
    assert texts(pages.go(app, "incident"), "gdn-sentence")[0].startswith("The feed fell silent")
    assert "The feed fell silent" in outputs.report_file(Visit(source, {}))


def test_history_from_an_earlier_model_with_other_sensors_still_shows(path):
    history, recent = plant.tables()
    record(Detector(epochs=1).fit(history.drop(columns=plant.TEX)), recent.iloc[:300], path)
    later = Detector(epochs=1).fit(history.drop(columns=plant.IMAGE))
    watch_once(path, later, FrameSource([recent.iloc[300:]]), switch_model=True)
    source = StoreSource(path)
    first = source.incidents().query("start <= @recent.index[220] <= end")["id"].item()
    for page in ("overview", "graph", "sensors"):
        assert pages.figures(open_page(source, page, incident=first)), page
    shown = "".join(
        part.proto.body for part in open_page(source, "incident", incident=first).get("html")
    )
    assert "Its sensors are not in the present model." in shown
    assert outputs.report_file(Visit(source, {})).count('<h2 id="incident-') == len(
        source.incidents()
    )


def test_a_long_history_is_read_in_pieces_with_the_same_answers(path):
    rows, quiet = 200_000, plant.tables()[0].iloc[:1012]
    data = quiet.iloc[np.arange(rows) % len(quiet)]
    data = data.set_axis(pd.date_range("2025-01-01", periods=rows, freq="5min", tz="UTC"))
    data.iloc[123_456, 1] += 50
    record(plant.detector(), data, path)
    live, files = StoreSource(path), score_table("x", plant.detector(), data)
    span = live.span()

    peaks = live.peaks(*span)
    assert len(peaks) < rows / 20
    np.testing.assert_allclose(peaks.max(), files.peaks(*span).max(), rtol=1e-3)
