"""The report of a plant with long tags, on a desktop and on a phone."""

import pytest

from gdn import Detector
from gdn.charts.report import Report
from tests.app import browser
from tests.charts import plant

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")

TAGS = [f"SiteNorth.Area3.CompressorTrain{train}.DischargeFlow.PV" for train in range(14, 19)]
OUTSIDE = """() =>
    [...document.querySelectorAll('td, dd, p, h2, .y2tick text, .annotation, .legend')]
    .filter(node => node.getBoundingClientRect().left < 0
        || node.getBoundingClientRect().right > innerWidth)
    .map(node => node.textContent)"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Its readings lie near 101,300 and differ in their decimals."""
    history, recent = (
        table[list(plant.HOSTILE)].set_axis(TAGS, axis=1) + 101_300 for table in plant.tables()
    )
    detector = Detector(epochs=2).fit(history)
    result, report = detector.detect(recent), Report(TAGS[0], detector)
    report.add(result.scores, result.incidents, result.part)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(report.html(), encoding="utf-8")
    with browser.chromium() as chromium:
        yield chromium, path.as_uri(), result


@pytest.fixture(scope="module", params=[1280, 390])
def page(report, request):
    chromium, address, _ = report
    page = browser.new_page(chromium, request.param)
    page.goto(address)
    page.locator(".wide .textpoint").first.wait_for()
    yield page
    page.close()


def hover(page, target, across=0.5, down=0.5):
    """The text that appears with the pointer at this place in `target`."""
    page.mouse.move(0, 0)
    page.wait_for_function("!document.querySelector('.hovertext')")
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
    page.locator(".hovertext").first.wait_for()
    return " ".join(page.locator(".hovertext").all_text_contents())


def test_everything_fits_and_the_charts_have_the_width(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(OUTSIDE) == []
    assert page.locator(".hm image").bounding_box()["width"] > 0.75 * width
    assert page.locator("td:last-child").first.bounding_box()["width"] > 300
    assert page.locator("td .severity").first.is_visible()


def test_tags_are_told_apart_and_are_whole_on_hover(page, report):
    worst = report[2].sensor_scores.max().sort_values(ascending=False).index
    ticks = page.locator(".chart").first.locator(".y2tick text")
    for tag, text in zip(worst, ticks.all_text_contents(), strict=True):
        assert tag.split(".")[2].removeprefix("Compressor") in text
    assert worst[0] in hover(page, page.locator(".hm image"), down=0.1)


def test_a_panel_names_its_sensor_in_full_on_hover(page, report):
    suspect = report[2].incidents["sensors"][0][0]
    assert hover(page, page.locator(".annotation").first) == suspect


def test_large_readings_keep_their_decimals(page, report):
    chart, result = page.locator(".chart").nth(1), report[2]
    assert all(t.startswith("101,3") for t in chart.locator(".ytick text").all_text_contents())
    text = hover(page, chart.locator(".nsewdrag").first)
    shown = float(text.split("actual ")[1].split()[0].replace(",", ""))
    readings = result.readings[result.incidents["sensors"][0][0]]
    assert shown != round(shown, 1)
    assert (readings - shown).abs().min() < 0.001
