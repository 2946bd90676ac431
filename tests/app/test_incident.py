import re

import pytest

from gdn import Detector
from gdn.app.sources import StoreSource, score_table
from gdn.app.views import evidence
from gdn.live.monitor import record
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, url
from tests.live import plants


def recurring():
    """Pressure reads high in incidents 1, 3 and 4, and power in incident 2."""
    frame = plants.plant(1300)
    for start, sensor, size in ((100, 1, 2), (400, 2, 40), (700, 1, 2), (1000, 1, 2)):
        frame.iloc[start : start + 30, sensor] += size
    return frame


@pytest.fixture(scope="module")
def file():
    return score_table("recurring", plants.detector(), recurring())


@pytest.fixture
def store(tmp_path):
    record(plants.detector(), recurring(), tmp_path / "monitor.db")
    return StoreSource(tmp_path / "monitor.db")


def similar(app):
    return sorted(button.label for button in app.button if "open-similar" in str(button.key))


@pytest.mark.parametrize("asked", ["99", "0", "<b>x"])
def test_a_link_to_an_unknown_incident_shows_no_other(file, asked):
    app = open_page(file, "incident", incident=asked)
    assert texts(app, "gdn-notice warning")[0].startswith(f"There is no incident {asked}.")
    assert (texts(app, "gdn-sentence"), url(app, "incident")) == ([], asked)
    assert texts(run(labelled(app.button, "Show the incidents there are").click()), "gdn-sentence")


def test_files_and_stores_find_the_same_earlier_incidents(file, store):
    store.store.add_feedback(1, "confirm", "<b>new seal</b>")
    for source in (file, store):
        assert similar(open_page(source, "incident", incident=2)) == []
        app = open_page(source, "incident", incident=4)
        assert similar(app) == ["Open incident 1", "Open incident 3"]
    assert texts(app, "gdn-note") == ["Note: <b>new seal</b>"]
    assert "Confirmed" in texts(app, "gdn-pill")
    assert pages.title(run(labelled(app.button, "Open incident 1").click())) == "Incident 1"


def test_the_first_suspect_has_the_numbers_of_the_sentence():
    history, recent = plants.plant(1500, 100, "2024-01-01"), plants.faulty()
    for frame in (history, recent):
        frame["pressure"] = 1013 + frame["pressure"] / 100
    app = open_page(score_table("x", Detector(epochs=1).fit(history), recent), "incident")
    told = re.search(r"(1,013\S+) against an expected ([\d,.]+\d)", texts(app, "gdn-sentence")[0])
    assert told[1] != told[2]
    assert texts(app, "gdn-soft gdn-departure")[0] == f"{told[1]}, expected {told[2]}"


def test_a_frozen_sensor_is_ranked_and_accepted_at_the_value_of_the_sentence(tmp_path):
    frame = plants.plant(300)
    frame.iloc[150:, 1] = 5.25
    record(plants.detector(), frame, tmp_path / "monitor.db")
    app = open_page(StoreSource(tmp_path / "monitor.db"), "incident")
    first = texts(app, "gdn-soft gdn-departure")[0]
    assert first.startswith("frozen at 5.25") and first in texts(app, "gdn-sentence")[0]
    app = run(labelled(app.button, "Accept as new normal").click())
    assert texts(app, "gdn-changes")[0].startswith("pressure: staying frozen at 5.2")


def test_plotted_sensors_come_from_the_link_and_stay_with_their_incident(file):
    app = open_page(file, "incident", incident=1, plotted="temperature")
    assert labelled(run(app).multiselect, "Sensors to plot").value == ["temperature"]
    app = run(app.button("Next incident").click())
    assert labelled(app.multiselect, "Sensors to plot").value[0] == "power"
    assert url(app, "plotted") is None


def test_a_long_incident_shows_the_part_around_its_peak_and_leads_to_all(file, monkeypatch):
    monkeypatch.setattr(evidence, "SHOWN_ROWS", 10)
    incident, app = file.incidents().iloc[0], open_page(file, "incident", incident=1)
    first, last = re.search(r"peak, \S+ (\S+) to (\S+)\.", texts(app, "gdn-notice")[0]).groups()
    assert first <= f"{incident['peak_time']:%H:%M}" <= last < f"{incident['end']:%H:%M}"
    app = run(labelled(app.button, "Show the sensor ranked 1").click())
    assert url(app, "sensor") == "pressure"
    assert (
        url(app, "from")
        < incident["start"].isoformat()
        < incident["end"].isoformat()
        < url(app, "to")
    )


def test_a_fault_during_another_does_not_rank_the_others_sensor():
    frame = plants.plant(400)
    frame.iloc[100:200, 1] += 8
    frame.iloc[150:180, 4] += 4
    source = score_table("two faults", plants.detector(), frame)
    assert [names[0] for names in source.incidents()["sensors"]] == ["pressure", "temperature"]
    assert url(open_page(source, "incident"), "incident") == "1"
    ranked = texts(open_page(source, "incident", incident=2), "name")
    assert ranked[0] == "temperature" and "pressure" not in ranked
