"""The dashboard as people use it: a real server and a real Chromium."""

import http.client
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from gdn import Detector
from gdn.live.monitor import record
from tests.app import browser
from tests.app.browser import answered, click_point, follow, go, new_page, query
from tests.charts import plant

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE)

# The pairs of labels in one chart that overlap. Slanted ones are parallel, and are left out.
OVERLAPS = """() => [...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => {
    const labels = [...plot.querySelectorAll('text')]
        .filter(text => text.textContent.trim())
        .filter(text => !/rotate\\(-55/.test(text.getAttribute('transform')))
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return labels.flatMap(([name, box], n) =>
        labels.slice(n + 1).filter(other => overlap(box, other[1])).map(other => [name, other[0]]));
})"""


@pytest.fixture(scope="module")
def url():
    with browser.dashboard() as address:
        yield address


def upload(page, key, name, table):
    file = {"name": name, "mimeType": "text/csv", "buffer": table.to_csv().encode()}
    page.locator(f".st-key-{key} input").set_input_files(file)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_test_id("stDownloadButton").get_by_text(name, exact=True).click()
    return started.value.path()


def test_the_whole_path_from_upload_to_download(chromium, url):
    page, requests, errors = new_page(chromium), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    history, recent = plant.tables()
    go(page, url)
    expect(page.locator("h1")).to_have_text(["Sample water plant"])

    follow(page, "Data and model")
    upload(page, "history_uploader", "![](x) $x$.csv", history)
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_text("Model: trained on ![](x) $x$.csv")).to_be_visible()
    upload(page, "data_uploader", "<img src=x>.csv", recent)
    expect(page.get_by_text("<img src=x>.csv: 600 rows")).to_be_visible()
    browser.settle(page)
    page.get_by_role("button", name="Score", exact=True).click()
    expect(page.locator("h1")).to_have_text(["<img src=x>.csv"])
    browser.settle(page)
    assert set(plant.HOSTILE) <= set(page.locator(".y2tick text").all_text_contents())

    with answered(page):
        click_point(page, "timeline", "Peak", 0)
    expect(page.locator("h1")).to_have_text(["Incident 1"])
    expect(page.locator(".gdn-sentence")).to_contain_text([plant.IMAGE])
    assert query(page)["incident"] == "1"

    follow(page, "Sensor graph")
    for place in (3, 1):
        click_point(page, "graph", "sensors", place)
        expect(page.locator(".gdn-row strong")).to_have_text([plant.HOSTILE[place]])
        browser.settle(page)
        assert query(page) == {"incident": "1", "sensor": plant.HOSTILE[place]}
    assert set(plant.HOSTILE) <= set(page.locator(".textpoint text").all_text_contents())

    follow(page, "Sensors")
    expect(page.locator(".st-key-sensor .annotation-text")).to_have_text([plant.MARKDOWN])
    follow(page, "Data and model")
    scores = pd.read_csv(download(page, "Scores"))
    again = Detector.load(download(page, "Model")).detect(recent)
    assert scores["status"].tolist() == again.scores["status"].tolist()
    assert pd.read_csv(download(page, "Incidents"))["id"].tolist() == again.incidents["id"].tolist()
    assert "<h1>&lt;img src=x&gt;.csv</h1>" in download(page, "Report").read_text("utf-8")

    other = new_page(chromium)
    go(other, page.url)
    expect(other.get_by_text("Model: Sample water plant")).to_be_visible()
    assert not errors
    assert not [
        r for r in requests if not r.startswith((url, "data:", "blob:")) or r.endswith("/x")
    ]


def test_a_click_on_a_table_row_shows_that_sensor(chromium, url):
    page = new_page(chromium, height=1300)
    go(page, f"{url}/sensors")
    page.get_by_test_id("stDataFrame").scroll_into_view_if_needed()
    third = page.get_by_test_id("glide-cell-0-2").text_content()
    table = page.get_by_test_id("stDataFrame").bounding_box()
    page.mouse.click(table["x"] + 60, table["y"] + 115)
    expect(page.locator(".st-key-sensor .annotation-text")).to_have_text([third])


def test_the_slider_and_the_play_button_move_the_graph_through_time(chromium, url):
    page = new_page(chromium, height=1100)
    go(page, f"{url}/graph")
    now = page.locator(".st-key-graph .subplot.x2y2 .textpoint text")
    picture = page.locator(".st-key-graph .subplot.xy .scatterlayer")
    at_peak = picture.inner_html()
    rail = page.locator(".slider-rail-touch-rect").bounding_box()
    page.mouse.click(rail["x"] + 2, rail["y"] + 8)
    expect(now).to_have_text(["2025-03-31 00:00"])
    assert picture.inner_html() != at_peak
    page.locator(".updatemenu-button").click()
    expect(now).to_contain_text("2025-04")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1920, "dark")])
def test_no_labels_overlap(chromium, url, width, scheme):
    page = new_page(chromium, width, scheme=scheme)
    for path in ("", "incident", "graph", "graph?view=matrix", "graph?view=map", "sensors"):
        go(page, f"{url}/{path}")
        assert page.locator(".js-plotly-plot text").count() > 10
        assert page.evaluate(OVERLAPS) == [], path


def test_it_listens_on_loopback_and_refuses_other_host_names(url):
    port = urlsplit(url).port
    listening = {
        connection.laddr.ip
        for child in psutil.Process().children()
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
    }
    assert listening == {"127.0.0.1"}
    for host, status in (("localhost", 200), ("other.test", 403)):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/", headers={"Host": f"{host}:{port}"})
        assert connection.getresponse().status == status
        connection.close()


def test_a_store_refreshes_by_itself_and_keeps_a_half_written_note(chromium, tmp_path):
    store, recent = tmp_path / "monitor.db", plant.tables()[1]
    record(plant.detector(), recent.iloc[:230], store)
    with browser.dashboard("--store", store) as address:
        page = new_page(chromium)
        go(page, f"{address}/incident")
        expect(page.locator(".gdn-notice")).to_contain_text("The monitor has stopped")
        expect(page.locator(".gdn-pill.open")).to_have_count(1)
        page.get_by_placeholder("What was found").fill("half a no")
        record(plant.detector(), recent.iloc[:500], store)
        expect(page.locator(".gdn-pill.open")).to_have_count(0)
        expect(page.get_by_placeholder("What was found")).to_have_value("half a no")
