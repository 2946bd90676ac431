"""A real dashboard server and a real Chromium, for the tests, the benchmark and the screenshots."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PATIENCE = 40_000  # milliseconds
_SETTLED = """() =>
    document.querySelector('[data-testid=stApp][data-test-script-state=notRunning]')
    && document.querySelector('.gdn-heading, .gdn-notice')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')]
        .every(chart => chart.querySelector('.main-svg .trace, .main-svg .hm'))"""


@contextmanager
def dashboard(*arguments):
    """Run `gdn dashboard` on a free port of the loopback interface, and give its address."""
    command = [sys.executable, "-m", "gdn", "dashboard", *map(str, arguments)]
    with subprocess.Popen(
        [*command, "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            announced = re.search(r"http://\S+", server.stdout.readline())
            if not announced:
                raise RuntimeError("the dashboard did not start")
            _wait_for(announced[0])
            yield announced[0]
        finally:
            server.terminate()
            try:
                server.wait(10)
            except subprocess.TimeoutExpired:
                server.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, width=1280, height=900, scheme="light", **options):
    """A new visitor, with a session of their own."""
    size = {"width": width, "height": height}
    page = browser.new_page(viewport=size, color_scheme=scheme, **options)
    page.set_default_timeout(PATIENCE)
    return page


def settle(page):
    """Wait until the script has run and its charts are drawn."""
    page.wait_for_function(_SETTLED)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")  # painted


@contextmanager
def answered(page):
    """On leaving, wait until what the block did has run the script and redrawn the page."""
    page.evaluate(
        """() => {
            const app = document.querySelector('[data-testid=stApp]');
            window.hasRun = false;
            window.runs?.disconnect();
            window.runs = new MutationObserver(() => (window.hasRun = true));
            window.runs.observe(app, {attributeFilter: ['data-test-script-state']});
        }"""
    )
    yield
    page.wait_for_function("window.hasRun")
    settle(page)


def go(page, url):
    page.goto(url)
    settle(page)


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def follow(page, name):
    with answered(page):
        page.get_by_role("link", name=name).first.click()


def click_point(page, chart, trace, point):
    """Click a point of the named scatter trace, with the mouse, as a person would."""
    page.mouse.click(*hover_point(page, chart, trace, point))


def hover_point(page, chart, trace, point):
    plot = page.locator(f".st-key-{chart} .js-plotly-plot")
    plot.scroll_into_view_if_needed()
    x, y = plot.evaluate(
        """(plot, [name, point]) => {
            const trace = [...plot.querySelectorAll('.scatterlayer .trace')]
                .find(node => node.__data__[0].trace.name === name);
            const box = trace.querySelectorAll('.point')[point].getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }""",
        [trace, point],
    )
    page.mouse.move(x, y)
    plot.locator(".hovertext").first.wait_for()
    return x, y


def place(page, chart, across, down=0.5, subplot=0):
    """Where on the screen these shares of a subplot's width and height are."""
    area = page.locator(f".st-key-{chart} .nsewdrag").nth(subplot)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, chart, start, end, subplot=0):
    """Drag between two shares of a chart's width."""
    page.mouse.move(*place(page, chart, start, subplot=subplot))
    page.mouse.down()
    page.mouse.move(*place(page, chart, end, subplot=subplot), steps=4)
    page.mouse.up()


def _wait_for(url):
    direct = build_opener(ProxyHandler({}))
    for _ in range(200):
        try:
            direct.open(f"{url}/_stcore/health").close()
            return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"nothing answers at {url}")
