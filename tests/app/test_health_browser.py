"""The Health and Sensors pages in Chromium, on a store whose monitor is scoring rows."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from gdn import Detector
from gdn.live.monitor import Monitor
from gdn.live.sources.base import FrameSource
from tests.app import browser
from tests.app.browser import PATIENCE, answered, go, new_page
from tests.explain.test_trends import ramped
from tests.plant import added, process

pytestmark = pytest.mark.skipif(browser.CHROMIUM is None, reason="needs Chromium")
TAGS = [f"SiteNorth.Area3.CompressorTrain1{number}.DischargeFlow.PV" for number in range(8)]


@contextmanager
def arriving(monitor):
    """A few rows at a time, until the block ends."""

    def feed():
        while not stop.wait(0.3):
            monitor.poll()

    stop = threading.Event()
    thread = threading.Thread(target=feed)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    data = added(process(3000, 3, start="2024-02-01"), "s4", 500, None, -1)
    history, data = (
        rows.set_axis(TAGS, axis=1) for rows in (process(2000), ramped(data, "s2", 400, 4))
    )
    detector = Detector(epochs=2, tolerance={TAGS[2]: 9, TAGS[4]: 0.5}).fit(history)
    path = tmp_path_factory.mktemp("health") / "monitor.db"
    source = FrameSource([data[:1000], *(data[row : row + 2] for row in range(1000, 3000, 2))])
    with Monitor(detector, source, path) as monitor:
        monitor.poll()
        with arriving(monitor), browser.dashboard("--store", path) as address:
            yield address


@pytest.fixture
def page(url):
    with browser.chromium() as chromium:
        yield new_page(chromium, height=1500)


def shows(locator, text):
    expect(locator).to_contain_text(text, timeout=PATIENCE)


def pick(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option").filter(has_text=option).click()


def test_cards_picker_and_table_choose_a_trend_and_lead_to_its_readings(page, url):
    go(page, f"{url}/health")
    finding = page.locator(".gdn-finding")
    for rank, sensor in ((2, 2), (1, 4), (2, 2)):
        with answered(page):
            page.get_by_role("button", name=f"Show departure {rank}").click()
        shows(finding, f"{TAGS[sensor]} has run")
    shows(page.locator(".st-key-trend .legend"), "Reached")
    for other in (0, 7):
        with answered(page):
            pick(page, "Sensor", f"Train1{other}")
        shows(finding, f"{TAGS[other]} showed no lasting departure")
        table = page.get_by_test_id("stDataFrame")
        table.hover(position={"x": 50, "y": 52})  # it takes clicks once it has seen the pointer
        browser.settle(page)
        table.click(position={"x": 60, "y": 52})
        shows(finding, f"{TAGS[4]} has run")
        browser.settle(page)
    for button, title in [("Show its readings", "Sensors"), ("Show its health", "Health")] * 2:
        page.get_by_role("button", name=button).click()
        shows(page.locator("h1"), title)
        browser.settle(page)
        assert browser.query(page)["sensor"] == TAGS[4]


def test_the_curve_follows_the_chosen_neighbour_while_rows_arrive(page, url):
    go(page, f"{url}/sensors?sensor={TAGS[4]}")
    for neighbour in ("Train11", "Train16"):
        pick(page, "Along the neighbour", neighbour)
        shows(page.locator(".st-key-curve .xtitle"), neighbour)
    count = page.get_by_text("their own expected range")
    expect(count).not_to_have_text(count.text_content(), timeout=PATIENCE)
    shows(page.locator(".st-key-curve .xtitle"), "Train16")
    shows(page.locator(".st-key-curve .legend"), "Out of range")
