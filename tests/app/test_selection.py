"""Links, ranges and the pieces that every page shares, without a browser."""

import re

import pandas as pd
import pytest

from gdn.app import parts, ranges
from gdn.app.sensitivity import counterpart
from gdn.app.sources import open_site
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, url
from tests.charts import plant


@pytest.fixture(scope="module")
def site():
    return pages.plant_site()


def warnings(app):
    return texts(app, "gdn-notice warning")


def rows_shown(app):
    return len(pages.trace(pages.figures(app)[0], "Score")["x"])


def sensitivity(app):
    return labelled(app.radio, "Allow one false alarm every")


@pytest.mark.parametrize(
    ("spelling", "shown"), [("7d", "7 d"), ("1w", "7 d"), ("168 h", "7 d"), ("2h", "2 h")]
)
def test_a_link_may_spell_any_sensitivity(site, spelling, shown):
    app = open_page(site, every=spelling)
    assert sensitivity(app).options.count(shown) == 1
    assert sensitivity(app).options[sensitivity(app).index] == shown
    assert (url(pages.go(app, "sensors"), "every"), warnings(app)) == (spelling, [])


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ({"range": "360min"}, 73),
        ({"range": "2h"}, 25),
        ({"range": "1y"}, 600),
        ({"from": "2024-03-08 06:00"}, 12),
        ({"to": "2024-03-06 06:00"}, 13),
    ],
)
def test_a_link_may_spell_any_range(site, query, rows):
    app = open_page(site, **query)
    assert (rows_shown(app), warnings(app)) == (rows, [])


@pytest.mark.parametrize("key", ["from", "to", "range", "sensor", "view", "every", "zone", "evry"])
def test_what_a_link_gets_wrong_is_said_until_the_selection_changes(site, key):
    app = open_page(site, "graph", **{key: "<b>x</b> y"})
    for _ in range(2):  # a refresh leaves it
        (said,) = warnings(app)
        assert f"{key}=<b>x</b> y is not" in said
        app = run(app)
    assert not warnings(run(app.segmented_control("preset").set_value("6 h")))


@pytest.mark.parametrize(
    ("start", "end", "reason"),
    [("2024-03-08", "2024-03-07", "From is later"), ("2020-01-01", "2020-01-02", "outside")],
)
def test_impossible_ends_are_refused(site, start, end, reason):
    app = open_page(site, **{"from": start, "to": end})
    assert reason in warnings(app)[0]
    assert (rows_shown(app), url(app, "from")) == (600, None)


def test_ends_without_an_offset_stay_in_place_in_another_zone(site):
    app = open_page(site, **{"from": "2024-03-07 00:00", "to": "2024-03-07 01:00"})
    app = run(labelled(app.selectbox, "Show times in").set_value("Asia/Tokyo"))
    assert pages.trace(pages.figures(app)[0], "Score")["x"][0].startswith("2024-03-07T09:00")


def test_plotted_sensors_are_in_the_link(site):
    app = open_page(site, "incident", plotted=[plant.TEX, "gone", plant.KOREAN])
    assert labelled(app.multiselect, "Sensors to plot").value == [plant.TEX, plant.KOREAN]
    assert "plotted=gone" in warnings(app)[0]
    for chosen in ([plant.IMAGE, plant.TEX], [plant.TEX], []):
        app = run(labelled(app.multiselect, "Sensors to plot").set_value(chosen))
        again = open_page(site, "incident", **app.query_params)
        assert labelled(again.multiselect, "Sensors to plot").value == chosen


def test_an_incident_that_a_sensitivity_lacks_is_not_replaced_by_another():
    site = open_site()
    keen, usual = site.with_sensitivity("6 h").incidents(), site.incidents()
    assert keen["end"].iloc[0] < usual["start"].min()
    app = open_page(site, "incident", every="6 h", incident=1)
    sentence = texts(app, "gdn-sentence")
    app = run(sensitivity(app).set_value("As trained"))
    assert warnings(app)[0].startswith("Incident 1 is not found at this sensitivity")
    assert not texts(app, "gdn-sentence")
    assert texts(run(sensitivity(app).set_value("6 h")), "gdn-sentence") == sentence


def test_a_long_fault_elsewhere_is_not_the_same_event():
    rows = [(1, 0, 900, ["a"]), (2, 48, 52, ["b"]), (3, 53, 70, ["b", "c"])]
    incidents = pd.DataFrame(rows, columns=["id", "start", "end", "sensors"])
    event = pd.Series({"start": 50, "end": 68, "sensors": ["b"]})
    assert [counterpart(event, incidents[:count]) for count in (3, 2, 1)] == [3, 2, None]


def test_a_drag_gives_ordered_round_ends_within_the_axis():
    ends = ranges.dragged(["2024-03-01", "2024-03-02"], [1.3, 0.5001])
    assert (ends["from"], ends["to"]) == ("2024-03-01T12:00:00", "2024-03-02T00:00:00")
    assert ranges.dragged([0, 10], [0.52, 0.55]) == ranges.fixed(5, 6)


@pytest.mark.parametrize("state", ["waiting", "refused", "undone", "lapsed", "in force"])
def test_only_an_acceptance_in_force_shows_as_accepted(state):
    incident = plant.incident_on(plant.IMAGE)
    feedback = pd.Series({"acknowledged": True, "verdict": "accepted", "acceptance": state})
    pills = [re.sub("<.*?>", "", p) for p in parts.incident_pills(pd.concat([incident, feedback]))]
    assert ("Accepted" in pills) == (state == "in force")
    assert f"{incident['severity'].capitalize()} severity" in pills


@pytest.mark.parametrize("text", ["0.001234", "4.368", "1,013.25", "-101,325.4", "123,456,789"])
def test_an_amount_keeps_the_digits_in_which_readings_differ(text):
    assert parts.amount(float(text.replace(",", "")) * (1 + 1e-10), "Pa") == f"{text} Pa"
