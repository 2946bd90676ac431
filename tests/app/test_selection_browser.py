"""The selection changes when the visitor changes it, and at no other time."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from gdn.live.monitor import record
from tests.app import browser
from tests.app.browser import answered, drag, follow, go, hover_point, place, query, settle
from tests.charts import plant

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE)

EVERYTHING = "2025-03-31 00:00 to 2025-04-09 23:55"


@pytest.fixture
def page(chromium):
    with browser.new_page(chromium, height=1100) as page:
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert not errors


def shows(page, text, part="p"):
    expect(page.locator(f".gdn-heading {part}").last).to_contain_text(text)
    settle(page)


def popover(page, key):
    page.locator(f".st-key-{key} button:visible").first.click()
    body = page.get_by_test_id("stPopoverBody")
    body.locator("label").first.wait_for()
    settle(page)
    return body


def close(page):
    page.locator(".gdn-heading h1").click()
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    settle(page)


def type_time(page, field, time):
    page.get_by_role("spinbutton", name=f"year, {field}").click()
    page.keyboard.type(re.sub(r"\D", "", time))


def apply_custom(page, start, end):
    popover(page, "custom")
    type_time(page, "From", start)
    type_time(page, "To", end)
    page.get_by_role("button", name="Apply").click()


def choose_zone(page, zone):
    popover(page, "zone").get_by_role("combobox").fill(zone)
    with answered(page):
        page.get_by_role("option", name=zone, exact=True).click()
    close(page)


def choose_sensitivity(page, budget):
    body = popover(page, "sensitivity")
    with answered(page):
        body.get_by_text(re.compile(f"^{budget}")).click()
    close(page)


def preset(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


class TestFiles:
    @pytest.fixture(scope="class")
    @classmethod
    def url(cls):
        with browser.dashboard() as address:
            yield address

    def test_closed_popovers_leave_the_selection_alone(self, page, url):
        go(page, url)
        apply_custom(page, "2025-04-07 13:00", "2025-04-07 02:00")
        expect(page.locator(".gdn-notice")).to_have_text("Not applied. From is later than To.")
        assert query(page) == {}
        close(page)
        apply_custom(page, "2025-04-07 02:00", "2025-04-07 13:00")
        shows(page, "2025-04-07 02:00 to 13:00")
        choose_zone(page, "Asia/Tokyo")
        choose_zone(page, "Pacific/Auckland")
        shows(page, "2025-04-07 14:00 to 2025-04-08 01:00")
        page.get_by_role("button", name="Open incident").click()
        shows(page, "Incident ", "h1")
        assert query(page)["from"] == "2025-04-07T14:00:00+12:00"

        follow(page, "Overview")
        choose_sensitivity(page, "7 d")
        choose_sensitivity(page, "1 d")
        page.go_back()
        expect(page.locator(".st-key-sensitivity")).to_contain_text("in 7 d")
        for name, start in (("24 h", "2025-04-09 11:55 to"), ("7 d", "2025-04-03 12:55 to")):
            preset(page, name)
            shows(page, start)
        follow(page, "Sensors")
        assert (query(page)["range"], query(page)["every"]) == ("7 d", "7 d")
        expect(popover(page, "sensitivity").get_by_role("radio", name="7 d")).to_be_checked()

    def test_back_undoes_one_action_at_a_time(self, page, url):
        actions = [
            lambda: preset(page, "7 d"),
            lambda: drag(page, "timeline", 0.7, 0.2),
            lambda: drag(page, "timeline", 0.1, 0.9, subplot=1),
            lambda: page.get_by_role("button", name="Open incident").first.click(),
            page.get_by_role("link", name="Sensors").click,
        ]
        heading, seen = page.locator(".gdn-heading"), []
        go(page, url)
        for act in actions:
            seen.append((heading.text_content(), page.url))
            act()
            expect(heading).not_to_have_text([seen[-1][0]])
            settle(page)
        start, end = (pd.Timestamp(t) for t in re.findall(r"2025-\S+ \S+", seen[2][0]))
        week = pd.Timestamp("2025-04-02 23:55") + pd.to_timedelta([1.4, 4.9], "D")
        assert abs(week - pd.DatetimeIndex([start, end])).max() < pd.Timedelta("1h")
        for text, address in reversed(seen):
            page.go_back()
            expect(heading).to_have_text([text])
            expect(page).to_have_url(address)
            settle(page)
        page.go_forward()
        expect(heading).to_have_text([seen[1][0]])

    def test_another_sensitivity_keeps_to_the_same_event(self, page, url):
        go(page, f"{url}/incident?incident=3")
        day = re.search(r"2025-\S+", page.locator(".gdn-heading p").text_content())[0]
        choose_sensitivity(page, "6 h")
        shows(page, day)
        assert query(page)["incident"] != "3"
        expect(page.locator(".gdn-notice").first).to_contain_text("Incident 3 is incident")
        choose_sensitivity(page, "As trained")
        shows(page, "Incident 3", "h1")

    def test_a_heat_map_cell_leads_to_its_sensor_at_its_time(self, page, url):
        go(page, url)
        names = page.locator(".y2tick text").all_text_contents()
        for row, day in ((0, 2.5), (3, 7.5)):
            page.mouse.click(*place(page, "timeline", day / 10, (row + 0.5) / len(names), 1))
            shows(page, "Sensors", "h1")
            found = query(page)
            start, end = pd.Timestamp(found["from"]), pd.Timestamp(found["to"])
            assert found["sensor"] == names[row]
            assert start < pd.Timestamp("2025-03-31", tz="UTC") + pd.Timedelta(days=day) < end
            assert end - start < pd.Timedelta("1D")
            page.go_back()
            shows(page, f"{EVERYTHING} · 2,880 rows")

    def test_the_keyboard_reaches_every_control_and_shows_where_it_is(self, page, url):
        go(page, url)
        reached = []
        while not reached or not reached[-1].startswith("Open incident"):
            page.keyboard.press("Tab")
            text, outline = page.evaluate(
                """() => [document.activeElement.textContent, getComputedStyle(
                    document.activeElement).outlineStyle]"""
            )
            assert outline != "none", text
            reached.append(text)
            assert len(reached) < 40
        for name in ("Health", "Data and model", "All", "Custom", "Sensitivity", "UTC"):
            assert any(name in text for text in reached), name
        page.keyboard.press("Enter")
        shows(page, "Incident ", "h1")
        popover(page, "sensitivity").get_by_role("radio").first.focus()
        for budget in ("6 h", "1 d"):  # the focus outlasts the first change
            page.keyboard.press("ArrowDown")
            expect(page.locator(".st-key-sensitivity")).to_contain_text(f"in {budget}")
            settle(page)

    def test_a_phone_reaches_the_pages_the_calendar_and_the_chart(self, chromium, url):
        with browser.new_page(chromium, 390, 800, has_touch=True) as page:
            go(page, f"{url}/sensors")
            page.get_by_test_id("stExpandSidebarButton").tap()
            page.get_by_role("link", name="Overview").tap()
            shows(page, f"{EVERYTHING} · 2,880 rows")
            clipped = """all => all.filter(each => each.scrollWidth > each.clientWidth).length"""
            assert page.locator("[data-testid=stMain], .gdn-tile > div").evaluate_all(clipped) == 0
            popover(page, "custom").get_by_role("spinbutton", name="day, To").tap()
            page.get_by_role("button", name="April 3, 2025").tap()
            page.get_by_role("button", name="Apply").tap()
            shows(page, "2025-03-31 00:00 to 2025-04-03 23:55")
            page.touchscreen.tap(*place(page, "timeline", 0.5, subplot=1))
            shows(page, "Sensors", "h1")


class TestLive:
    @pytest.fixture(scope="class")
    @classmethod
    def live(cls, tmp_path_factory):
        """The address, and a function that adds rows and gives their number."""
        store, counts = tmp_path_factory.mktemp("live") / "monitor.db", iter(range(300, 600, 2))

        def feed():
            record(plant.detector(), plant.tables()[1].iloc[: (count := next(counts))], store)
            return count

        feed()
        with browser.dashboard("--store", store) as address:
            yield address, feed

    def test_the_view_keeps_following_after_custom_was_open(self, page, live):
        url, feed = live
        go(page, url)
        popover(page, "custom")
        type_time(page, "From", "2024-03-06 10:00")
        shows(page, f"{feed()} rows")
        expect(page.get_by_role("spinbutton", name="hour, From")).to_have_text("10")
        close(page)
        for _ in range(2):
            shows(page, f"{feed()} rows")
        assert query(page) == {}

    def test_a_click_and_a_drag_outlast_the_arrival_of_rows(self, page, live):
        url, feed = live
        go(page, url)
        hover_point(page, "timeline", "Peak", 0)
        page.mouse.down()
        shows(page, f"{feed()} rows")
        page.mouse.up()
        shows(page, "Incident 1", "h1")

        follow(page, "Overview")
        page.mouse.move(*place(page, "timeline", 0.25))
        page.mouse.down()
        page.mouse.move(*place(page, "timeline", 0.5), steps=3)
        shows(page, f"{feed()} rows")
        page.mouse.up()
        expect(page.get_by_text("This range is fixed.")).to_be_visible()
        assert query(page)["from"].startswith("2024-03-06T11")
