"""Training, switching models and leaving the page, in a real Chromium."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from gdn import Detector
from gdn.live.monitor import record
from tests.app import browser
from tests.app.browser import answered, go, new_page, settle
from tests.charts import plant

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE)

WOULD_ASK = "!window.dispatchEvent(new Event('beforeunload', {cancelable: true}))"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("workbench") / "monitor.db"
    record(plant.detector(), plant.tables()[1].iloc[:230], path)
    return path


@pytest.fixture(scope="module")
def served(store):
    with browser.dashboard("--store", store) as url, browser.chromium() as chromium:
        yield chromium, f"{url}/data"


@pytest.fixture
def page(served):
    chromium, url = served
    with new_page(chromium, height=1400) as opened:
        go(opened, url)
        yield opened


def upload(page, slot, name, content):
    content = content if isinstance(content, bytes) else content.to_csv().encode()
    settle(page)
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.locator(f".st-key-{slot}_uploader input").set_input_files(file)
    expect(item(page, name).first).to_be_visible()
    settle(page)


def item(page, name):
    return page.locator("[class*=st-key-item-]").filter(has=page.get_by_text(name, exact=True))


def button(within, name):
    return within.get_by_role("button").filter(has_text=name).filter(visible=True).last


def follow(page, name, heading):
    page.get_by_role("link", name=name).first.click()
    expect(page.locator("h1")).to_contain_text([heading])
    settle(page)


def test_trained_models_are_kept_through_uploads_pages_and_a_refused_reload(page, served, store):
    history, recent = plant.tables()
    first, second = "trained on history.csv", "trained on history.csv (2)"
    upload(page, "history", "history.csv", history)
    assert not page.evaluate(WOULD_ASK)
    page.get_by_role("button", name="Train", exact=True).click()
    page.wait_for_function(WOULD_ASK)
    upload(page, "data", "recent.csv", recent)
    expect(item(page, first)).to_contain_text("In use")

    button(page, "Back to the original data").click()
    expect(item(page, first)).not_to_contain_text("In use")
    page.get_by_role("button", name="Train", exact=True).click()
    begun = page.locator(".st-key-training .gdn-notice").or_(item(page, second))
    expect(begun.first).to_be_visible()
    follow(page, "Sensors", "Sensors")
    record(plant.detector(), recent.iloc[:500], store)
    follow(page, "Data and model", "Data and model")
    expect(item(page, second)).to_contain_text("In use")
    expect(page.locator(".gdn-file")).to_have_text(["history.csv", "recent.csv"])

    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    with new_page(served[0]) as other:
        go(other, page.url)
        expect(other.locator("[class*=st-key-item-]")).to_have_count(0)

    for name in (first, second):
        button(item(page, name), "Use").click()
        expect(page.locator(".gdn-model")).to_have_text(f"Model: {name}")
        settle(page)
    with page.expect_download() as started:
        button(item(page, first), "Download").click()
    assert set(plant.HOSTILE) <= set(Detector.load(started.value.path()).sensors_)
    expect(item(page, first)).not_to_contain_text("Not downloaded")
    assert page.evaluate(WOULD_ASK)
    button(item(page, second), "Remove").click()
    button(page, "Remove it anyway").click()
    page.wait_for_function(f"!{WOULD_ASK}")
    expect(page.locator(".gdn-own")).to_have_text([first])
    button(item(page, first), "Remove").click()
    expect(page.locator(".gdn-own")).to_have_count(0)


def test_a_long_training_is_cancelled_on_its_own_page_and_on_another(page):
    wide = np.random.default_rng(0).normal(size=(3000, 200)).cumsum(axis=0).round(2)
    upload(page, "history", "wide.csv", pd.DataFrame(wide).add_prefix("s").rename_axis("row"))
    banner = page.locator(".st-key-training")
    for name in ("Data and model", "Sensors"):
        page.get_by_role("button", name="Train", exact=True).click()
        expect(banner).to_contain_text("Training:")
        follow(page, name, name)
        button(banner, "Cancel").click()
        expect(banner).to_contain_text("Training was cancelled")
        page.wait_for_function(f"!{WOULD_ASK}")
        button(banner, "Close").click()
        expect(banner).to_be_hidden()


def test_reading_options_keep_the_period_and_the_sensors_left_out(page):
    upload(page, "history", "history.csv", plant.tables()[0])
    slider, left_out = page.get_by_test_id("stSlider"), page.get_by_test_id("stMultiSelect").first
    page.get_by_text("Reading options").click()
    for step, start, name in (("15min", "00:15", plant.KOREAN), ("", "00:30", plant.JAPANESE)):
        with answered(page):
            slider.get_by_role("slider").first.press("ArrowRight")
        with answered(page):
            left_out.locator("input").fill(name)
            page.get_by_role("option", name=name).click()
            page.keyboard.press("Escape")
        page.get_by_role("textbox", name="Step", exact=True).fill(step)
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"every {step[:2] or 5} min").first).to_be_visible()
        settle(page)
        expect(slider).to_contain_text(f"2024-03-01 {start}")
        expect(left_out).to_contain_text(name)
    expect(left_out).to_contain_text(plant.KOREAN)


def test_a_damaged_models_error_stays_until_it_is_removed_or_replaced(page):
    error, model = page.get_by_text("This is not a usable model"), plant.detector().to_bytes()
    upload(page, "model", "cut.gdn", model[:-9])
    follow(page, "Sensors", "Sensors")
    follow(page, "Data and model", "Data and model")
    expect(error).to_be_visible()
    button(item(page, "cut.gdn"), "Remove").click()
    expect(error).to_have_count(0)
    upload(page, "model", "cut.gdn", model[:-9])
    expect(error).to_be_visible()
    upload(page, "model", "whole.gdn", model)
    expect(page.locator(".gdn-model")).to_have_text("Model: whole.gdn")
    expect(error).to_have_count(0)
    expect(page.locator(".gdn-file, .gdn-own")).to_have_text(["whole.gdn"])
