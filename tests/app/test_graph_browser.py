"""The Sensor graph page in a real browser, on a store whose rows keep arriving."""

import threading

import pandas as pd
import pytest
from playwright.sync_api import expect

from gdn.live import Store
from gdn.live.monitor import Monitor, record
from gdn.live.sources.base import FrameSource
from tests.app import browser, rota
from tests.app.browser import answered, click_point, drag, go, new_page, query

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE)

STORED = 3500
SENSORS = list(rota.tables()[1])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path, recent, done = (
        tmp_path_factory.mktemp("rota") / "m.db",
        rota.tables()[1],
        threading.Event(),
    )
    record(rota.detector(), recent.iloc[:STORED], path)

    def rows():
        for row in range(STORED, len(recent)):
            if done.wait(0.5):
                return
            yield recent.iloc[row : row + 1]

    def feed():
        with Monitor(rota.detector(), FrameSource(rows()), path) as monitor:
            monitor.run()

    feeder = threading.Thread(target=feed)
    feeder.start()
    yield path
    done.set()
    feeder.join()


@pytest.fixture(scope="module")
def url(path):
    with browser.dashboard("--store", path) as address:
        yield f"{address}/graph"


@pytest.fixture
def page(chromium):
    page, errors = new_page(chromium, height=1500), []
    page.on("pageerror", errors.append)
    yield page
    assert not page.get_by_test_id("stException").count()
    page.close()
    # Plotly rejects an interrupted animation's promise, with no reason.
    assert not [error for error in errors if error.message != "undefined"]


def has(page, key, value):
    page.wait_for_function(
        "([key, value]) => new URLSearchParams(location.search).get(key) === value",
        arg=[key, value],
    )
    browser.settle(page)


def select(page, title, option, key, value):
    page.get_by_role("combobox", name=title).click()
    page.get_by_role("option", name=option).click()
    has(page, key, value)


def test_sensors_can_be_clicked_after_the_slider_and_play_and_lead_to_that_time(page, url):
    go(page, f"{url}?range=All")
    now = page.locator(".st-key-graph .subplot.x2y2 .textpoint text")

    def slide(share):
        before, rail = now.text_content(), page.locator(".slider-rail-touch-rect").bounding_box()
        page.mouse.click(rail["x"] + share * rail["width"], rail["y"] + 8)
        expect(now).not_to_have_text(before)

    def play(_):
        before = now.text_content()
        page.locator(".updatemenu-button").click()
        expect(now).not_to_have_text(before)
        page.locator(".updatemenu-button").click()
        page.wait_for_function(
            "!document.querySelector('.st-key-graph .js-plotly-plot')._transitionData._animationRaf"
        )

    for move, node, share in ((play, 1, 0), (slide, 3, 0.2), (play, 3, 0), (slide, 0, 0.6)):
        move(share)
        moment = pd.Timestamp(now.text_content(), tz="UTC")
        with answered(page):
            click_point(page, "graph", "sensors", node)
        expect(page.locator(".gdn-chosen strong")).to_have_text(SENSORS[node])
        onward = page.get_by_role("button", name=f"Open in Sensors at {moment:%Y-%m-%d %H:%M}")
        expect(onward).to_be_visible()
        browser.settle(page)
    onward.click()
    expect(page.locator("h1")).to_have_text("Sensors")
    browser.settle(page)
    found = query(page)
    assert found["sensor"] == SENSORS[0]
    assert pd.Timestamp(found["from"]) <= moment < pd.Timestamp(found["to"])
    assert pd.Timestamp(found["to"]) - pd.Timestamp(found["from"]) < pd.Timedelta("5D")


def test_the_controls_are_kept_in_the_link_and_a_drag_narrows(page, url):
    go(page, url)
    for option, value in (("Forecast", "forecast"), ("From its peers", "peer")):
        select(page, "Estimate", option, "estimate", value)
    for head in "12":
        select(page, "Head", head, "head", head)
    for weakest in ("20", "25"):
        page.get_by_role("slider").press("ArrowRight")
        has(page, "weakest", weakest)
    for _ in range(2):
        before = page.url
        drag(page, "neighbours", 0.3, 0.7)
        expect(page).not_to_have_url(before)
        browser.settle(page)
    link = query(page)
    assert pd.Timestamp(link["to"]) - pd.Timestamp(link["from"]) < pd.Timedelta("30D")
    go(page, page.url)
    assert query(page) == link
    expect(page.get_by_test_id("stSlider")).to_contain_text("25%")


def test_changes_follow_the_incident_and_the_edge_that_are_chosen(page, url, path):
    go(page, f"{url}?range=All")
    page.get_by_role("button", name="See where it moved").click()
    has(page, "view", "changes")
    chosen = page.locator(".gdn-chosen strong")
    for row in (2, 1):
        before = chosen.text_content()
        click_point(page, "changes", "The rows before", row)
        expect(chosen).not_to_have_text(before)
        browser.settle(page)
        assert chosen.text_content().endswith(f"→ {query(page)['sensor']}")
    expect(page.locator(".st-key-curve .js-plotly-plot")).to_be_visible()
    for option, value in (("The history", "history"), ("The rows before", "before")):
        select(page, "Against", option, "period", value)
    select(page, "Period", "The selected range", "incident", None)
    number = Store(path).incidents()["id"].iloc[0]
    select(page, "Period", f"Incident {number} ", "incident", str(number))
    expect(page.get_by_text(f"Incident {number} is shaded.")).to_be_visible()
