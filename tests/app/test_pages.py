import html

import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from gdn.app.sources import FileSource, score_table
from gdn.charts import words
from tests.app import pages
from tests.app.pages import figures, labelled, open_page, run, texts, tiles, trace, url
from tests.charts import plant

EVERY_VIEW = [
    ("overview", {}),
    ("incident", {}),
    *(("graph", {"view": view}) for view in ("graph", "matrix", "changes", "map")),
    ("sensors", {}),
    ("data", {}),
]


@pytest.fixture(scope="module")
def site():
    return pages.plant_site()


def test_the_overview_gives_the_state_now(site):
    app, result = open_page(site), plant.result()
    assert pages.title(app) == "recent <b>.csv"
    assert tiles(app) == {
        "Status": "Alarm",
        "Open incidents": "1",
        "Incidents in range": str(len(result.incidents)),
        "Time in alarm": f"{(result.scores['status'] == 'alarm').mean():.1%}",
        "Look at": plant.JAPANESE,
    }


def test_a_preset_narrows_the_range_and_is_in_the_url(site):
    app = run(open_page(site).segmented_control("preset").set_value("6 h"))
    assert url(app, "range") == "6 h"
    assert tiles(app)["Incidents in range"] == "1"
    assert len(trace(figures(app)[0], "Score")["x"]) == 6 * 12 + 1


def open_custom(app):
    app.session_state["custom"] = True
    return run(app)


def press_in_custom(app, title):
    labelled(app.button, title).click()
    return open_custom(app)


def test_fixed_ends_come_from_the_url_and_can_be_edited(site):
    first, last = plant.tables()[1].index[[100, 300]]
    app = open_page(site, **{"from": first.isoformat(), "to": last.isoformat()})
    assert len(trace(figures(app)[0], "Score")["x"]) == 201
    labelled(open_custom(app).datetime_input, "To").set_value(first + pd.Timedelta("1h"))
    app = press_in_custom(app, "Apply")
    assert pd.Timestamp(url(app, "to")) == first + pd.Timedelta("1h")
    assert tiles(app)["Incidents in range"] == "0"
    app = press_in_custom(open_custom(app), "Later")
    assert pd.Timestamp(url(app, "from")) == first + pd.Timedelta("30min")


def test_sensitivity_changes_the_alarms_but_not_the_scores(site):
    before = open_page(site)
    score = trace(figures(before)[0], "Score")
    app = run(before.radio("choose_every").set_value("6 h"))
    keen = plant.result().with_sensitivity(false_alarm_every="6 h")
    assert url(app, "every") == "6 h"
    assert tiles(app)["Incidents in range"] == str(len(keen.incidents))
    alarms = [(each.scores["status"] == "alarm").sum() for each in (keen, plant.result())]
    assert alarms[0] > alarms[1]
    assert trace(figures(app)[0], "Score") == score
    assert site.detector.false_alarm_every == "90d"  # other visitors are not affected


def test_times_show_in_the_chosen_zone(site):
    incident = plant.incident_on(plant.IMAGE)
    app = open_page(site, "incident", incident=incident["id"], zone="Asia/Tokyo")
    start = incident["start"].tz_convert("Asia/Tokyo")
    assert (
        labelled(app.selectbox, "Incident")
        .format_func(incident["id"])
        .endswith(words.moment(start))
    )
    chart = figures(app)[0]
    assert chart["layout"]["xaxis"]["title"]["text"] == "Time (Asia/Tokyo)"
    assert pd.Timestamp(trace(chart, "Actual")["x"][72]) == start.tz_localize(None)


def test_clicking_an_incident_opens_it(site):
    incident = plant.incident_on(plant.IMAGE)
    app = run(open_page(site).button(f"open-incident-{incident['id']}").click())
    assert pages.title(app) == f"Incident {incident['id']}"
    assert url(app, "incident") == str(incident["id"])
    assert texts(app, "gdn-sentence") == [incident["summary"]]
    assert texts(app, "name")[: len(incident["sensors"])] == incident["sensors"]
    assert labelled(app.multiselect, "Sensors to plot").value[0] == plant.IMAGE

    before, during = (trace(figure, "sensors") for figure in figures(app)[-2:])
    at = [html.unescape(name) for name in during["hovertext"]].index(plant.IMAGE)
    assert during["marker"]["color"][at] > 10 * before["marker"]["color"][at]
    assert (before["x"], before["y"]) == (during["x"], during["y"])


def test_the_selection_follows_the_visitor_across_pages(site):
    app = open_page(site, "sensors", range="24 h")
    app = run(app.selectbox("choose_sensor").set_value(plant.KOREAN))
    info = site.detector.sensor_info_.loc[plant.KOREAN]
    assert tiles(app)["Variance explained"] == f"{info['r2']:.1%}"
    assert tiles(app)["Attention"] == info["attention"].capitalize()
    app = run(labelled(app.button, "Show in the graph").click())
    assert pages.title(app) == "Sensor graph"
    assert (url(app, "sensor"), url(app, "range")) == (plant.KOREAN, "24 h")
    assert app.selectbox("choose_sensor").value == plant.KOREAN


def test_a_large_plant_opens_on_one_sensors_neighbourhood():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 20)).repeat(4, axis=1) + rng.normal(0, 0.1, (500, 80))
    site = score_table("wide", Detector(epochs=1).fit(values[:400]), pd.DataFrame(values[400:]))
    near = trace(figures(open_page(site, "graph", sensor=41))[0], "sensors")
    assert {"40", "41", "42", "43"} <= set(near["text"])
    assert len(near["text"]) <= 16
    whole = trace(figures(open_page(site, "graph", sensor=41, scope="all"))[0], "sensors")
    assert (len(whole["text"]), [name for name in whole["text"] if name]) == (80, ["41"])


def fitted(data, **keywords):
    return Detector(epochs=1, **keywords).fit(data)


def with_hole(recent):
    return recent.iloc[:450].assign(**{plant.IMAGE: recent[plant.IMAGE].iloc[:100]})


# Each takes the plant's history and recent rows, and gives a detector and the rows to score.
ODD = {
    "row numbers": lambda h, r: (fitted(h.reset_index(drop=True)), r.reset_index(drop=True)),
    "no zone": lambda h, r: (plant.detector(), r.tz_localize(None)),
    "one row": lambda h, r: (plant.detector(), r.iloc[-1:]),
    "missing readings": lambda h, r: (plant.detector(), with_hole(r)),
    "no edges": lambda h, r: (fitted(h, neighbours=0), r),
    "two sensors": lambda h, r: (fitted(h[[plant.IMAGE, "mode"]]), r),
    "always off": lambda h, r: (
        fitted(h, off_when=f"{plant.KOREAN} < 0"),
        r.assign(**{plant.KOREAN: -1}),
    ),
    "no data": lambda h, r: (plant.detector(), None),
    "published network": lambda h, r: (fitted(h, network="paper"), r),
}


@pytest.mark.parametrize("kind", ODD)
def test_every_view_shows_a_chart_or_says_what_to_do(kind):
    detector, data = ODD[kind](*plant.tables())
    site = FileSource("x", detector) if data is None else score_table("x", detector, data)
    for page, query in EVERY_VIEW:
        app = open_page(site, page, **query)
        assert not texts(app, "gdn-notice error"), (page, query)
        assert figures(app) or texts(app, "gdn-notice") or app.download_button, (page, query)
