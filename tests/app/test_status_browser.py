"""The Incident and Fleet pages in a real Chromium, while their store or folder changes."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from gdn import Detector
from gdn.live.monitor import Monitor, record
from gdn.live.sources.base import Delivery, FrameSource, Part, Source
from tests.app import browser
from tests.app.browser import click_point, go, new_page, query, settle
from tests.app.test_incident import recurring
from tests.fleet.plants import FAULTY, scored_fleet
from tests.live import plants

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE)
STORED = 1300


class Trickle(Source):
    """A row of `frame` at each turn of the monitor, which then rests."""

    def __init__(self, frame):
        self._rows, self._due = (frame[at : at + 1] for at in range(len(frame))), False

    def poll(self):
        due, self._due = self._due, False
        return Delivery([Part(next(self._rows))]) if due else None

    def wait(self, seconds, stop):
        self._due = not stop.wait(5 * seconds)


@pytest.fixture(scope="module")
def frame():
    """Four closed incidents, and from row 1,200 on a fifth that stays open."""
    rows = plants.plant(4000)
    rows.iloc[:STORED] = recurring()
    rows.iloc[1200:, 1] += 2
    return rows


@contextmanager
def visitor(chromium, address):
    page = new_page(chromium, height=1100)
    go(page, address)
    yield page
    page.close()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "monitor.db"
    record(plants.detector(), plants.plant(10), path)
    with browser.dashboard("--store", path) as url:
        yield url, path


@pytest.fixture
def live(served, frame):
    """The server's address, and its store while rows arrive."""
    url, path = served
    path.unlink()
    record(plants.detector(), frame[:STORED], path)
    with plants.running(Trickle(frame[STORED:]), path) as store:
        yield url, store


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def arrive(page, title):
    expect(page.locator("h1")).to_have_text([title])
    settle(page)


def test_drafts_stay_with_their_incidents_and_an_acceptance_is_undone(chromium, live):
    url, store = live
    with visitor(chromium, f"{url}/incident?incident=5") as page:
        note, subtitle = page.get_by_placeholder("What was found"), page.locator(".gdn-heading p")
        note.press_sequentially("half a no")
        expect(subtitle).not_to_have_text(subtitle.inner_text())  # the page has been redrawn
        expect(note).to_be_focused()
        page.keyboard.type("te")
        page.locator('[class*="st-key-Previous"] button:visible').click()
        arrive(page, "Incident 4")
        expect(note).to_have_value("")
        note.fill("new seal")
        press(page, "Add note")
        expect(page.get_by_text("· Note: new seal")).to_be_visible()
        expect(note).to_have_value("")
        page.locator('[class*="st-key-Next"] button:visible').click()
        arrive(page, "Incident 5")
        expect(page.locator(".gdn-note")).to_have_text(["Note: new seal"])
        expect(note).to_have_value("half a note")
        press(page, "Add note")
        expect(page.get_by_text("· Note: half a note")).to_be_visible()

        for answer in ("Cancel", "Accept"):
            press(page, "Accept as new normal")
            expect(page.locator(".gdn-changes")).to_contain_text("pressure: from about")
            page.get_by_role("button", name=answer, exact=True).click()
            expect(page.locator(".gdn-changes")).to_have_count(0)
        press(page, "Undo acceptance")
        expect(page.get_by_text("· Acceptance undone")).to_be_visible()
    given = store.feedback()[["incident", "action"]].to_numpy().tolist()
    assert given == [[4, "note"], [5, "note"], [5, "accept"], [5, "undo_accept"]]


def test_each_way_out_of_an_incident_leads_to_its_place(chromium, live):
    url, store = live
    with visitor(chromium, f"{url}/incident?incident=4&plotted=speed") as page:
        page.get_by_role("combobox", name="Sensors to plot").fill("temperature")
        page.get_by_role("option", name="temperature").click()
        page.wait_for_url("**plotted=speed&plotted=temperature**")
        page.keyboard.press("Escape")
        for number in (3, 1):
            press(page, f"Open incident {number}")
            arrive(page, f"Incident {number}")
        assert query(page) == {"incident": "1"}

        def back():
            browser.follow(page, "Incident")
            arrive(page, "Incident 1")

        start = store.incidents()["start"][0].isoformat()
        for rank in (1, 2):
            name = page.locator(".gdn-rank .name").nth(rank - 1).inner_text()
            press(page, f"Show the sensor ranked {rank}")
            arrive(page, "Sensors")
            assert query(page)["sensor"] == name and query(page)["from"] < start < query(page)["to"]
            back()
        for chart, node in (("graph_Before", 2), ("graph_During", 0)):
            name = page.locator(f".st-key-{chart} .textpoint text").nth(node).text_content()
            click_point(page, chart, "sensors", node)
            arrive(page, "Sensors")
            assert query(page)["sensor"] == name
            back()
        press(page, "Where attention moved")
        arrive(page, "Sensor graph")
        assert (query(page)["view"], query(page)["incident"]) == ("changes", "1")


def test_the_overview_follows_a_monitor_that_stops_and_a_store_that_is_made_again(chromium, served):
    url, path = served
    path.unlink()
    record(plants.detector(), plants.plant(50), path)
    page = new_page(chromium)
    status = page.locator(".gdn-tile .value").first
    with Monitor(plants.detector(), FrameSource([]), path):
        go(page, url)
        expect(status).to_have_text("Normal")
    expect(status).to_have_text("Stopped")
    path.unlink()
    expect(page.get_by_text("This page is out of date.")).to_be_visible()
    expect(status).to_be_hidden()
    fewer = plants.plant(600, 7).drop(columns="speed")
    record(Detector(epochs=1).fit(fewer), fewer[:70], path)
    expect(page.locator(".gdn-heading p")).to_contain_text("70 rows · 5 sensors")
    page.close()


def test_the_fleet_page_follows_each_new_run(chromium, tmp_path):
    folder = scored_fleet(tmp_path)
    manifest = json.loads((folder / "fleet.json").read_text())

    def run_with(first):
        alarm = {"status": "alarm", "incidents": 9, "open_incidents": 1, "health": 1.0}
        assets = [row | alarm if row["asset"] == first else row for row in manifest["assets"]]
        (folder / "next").write_text(json.dumps(manifest | {"assets": assets}))
        shutil.move(folder / "next", folder / "fleet.json")

    with browser.dashboard(folder) as url, visitor(chromium, url) as page:
        worst = page.locator(".gdn-pick strong").first
        expect(worst).to_have_text(FAULTY)
        for asset in ("pump 3", "pump 1"):
            run_with(asset)
            expect(worst).to_have_text(asset)
            expect(page.get_by_test_id("glide-cell-0-0")).to_have_text(asset)
            press(page, "Open the asset ranked 1")
            arrive(page, asset)
            expect(page.get_by_text("This data is stale.")).to_be_visible()
            browser.follow(page, "Fleet")
