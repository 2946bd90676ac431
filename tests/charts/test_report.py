import json
import re
from html import escape

import numpy as np
import pandas as pd
import pytest

from gdn.charts.report import DETAILED, Report
from tests.app import browser
from tests.charts import plant


def report_of(blocks, title="Plant"):
    detector = plant.detector()
    report, stream = Report(title, detector.graph_, detector.sensor_info_), detector.stream()
    for block in blocks:
        r = stream.update(block)
        report.add(r.scores, r.sensor_scores, r.readings, r.expected, r.incidents)
    return report


def body(report):
    return report.html().rpartition("<body>")[2]


def test_blocks_give_the_incidents_of_one_run():
    recent = plant.tables()[1]
    pieces = body(report_of(recent.iloc[n : n + 37] for n in range(0, len(recent), 37)))
    table = re.search("<table>.*</table>", pieces, re.S)[0]
    assert table == re.search("<table>.*</table>", body(report_of([recent])), re.S)[0]
    assert table.count("<tr>") == len(plant.result().incidents) + 1
    assert escape(plant.incident_on(plant.IMAGE)["summary"]) in table


def test_a_long_run_stays_small_and_keeps_every_incident():
    info = pd.DataFrame({"unit": "bar", "typical_error": 0.1}, ["p"])
    report = Report("Long", pd.DataFrame(), info)
    for number in range(40):
        index = pd.RangeIndex(number * 25_000, (number + 1) * 25_000)
        values = pd.DataFrame({"p": np.where(index == index[77], 10.0 + number, 0)}, index)
        scores = pd.DataFrame({"score": values["p"], "threshold": 5.0, "status": "normal"})
        incident = dict.fromkeys(("start", "end", "peak_time"), index[77]) | {"id": number}
        incident |= {"open": False, "peak_score": 10.0 + number, "status": "alarm", "kind": "spike"}
        incident |= {"sensors": ["p"], "summary": "p spiked."}
        report.add(scores, values, values, 0 * values, pd.DataFrame([incident]))
    page = body(report)
    overview = json.loads(re.search('application/json">(.*?)</script>', page)[1])
    assert len(page) < 500_000
    assert [t["customdata"] for t in overview["data"] if t.get("name") == "Alarm"] == [[*range(40)]]
    assert re.findall(r'id="incident-(\d+)"', page) == [str(n) for n in range(40 - DETAILED, 40)]
    assert "<dd>1,000,000</dd>" in page


def test_a_report_of_nothing_says_so():
    assert "No rows were scored" in body(report_of([]))
    assert "There were no incidents" in body(report_of([plant.tables()[1].iloc[:100]]))


@pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
def test_it_works_offline_and_names_stay_text(tmp_path):
    title, path = "</script><img src=x> $title", tmp_path / "report.html"
    path.write_text(report_of([plant.tables()[1]], title).html(), encoding="utf-8")
    with browser.chromium() as chromium:
        page, requests, errors = browser.new_page(chromium), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        page.locator(".chart").last.locator(".textpoint").first.wait_for()
        assert page.locator("h1").text_content() == title
        assert set(plant.HOSTILE) <= set(page.locator(".y2tick text").all_text_contents())
        assert set(plant.HOSTILE) <= set(page.locator(".textpoint text").all_text_contents())
        assert page.locator("img").count() == 0
        assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [
            path.as_uri()
        ]
        assert not errors
