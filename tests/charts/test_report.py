import copy
import json
import re
from html import escape

import numpy as np
import pandas as pd
import pytest

from gdn import Detector
from gdn.charts.report import DETAILED, Report
from tests.app import browser
from tests.charts import plant


def report_of(blocks, title="Plant", detector=None):
    detector = detector or plant.detector()
    report, stream = Report(title, detector), detector.stream()
    for block in blocks:
        result = stream.update(block)
        report.add(result.scores, result.incidents, result.part)
    return report


def charts(page):
    return [json.loads(text) for text in re.findall('application/json">(.*?)</script>', page)]


def fact(page, name):
    return re.search(f"<dt>{name}</dt><dd>(.*?)<small>(.*?)<", page).groups()


def body(report):
    return report.html().rpartition("<body>")[2]


def test_blocks_give_the_incidents_of_one_run():
    recent = plant.tables()[1]
    pieces = body(report_of(recent.iloc[n : n + 37] for n in range(0, len(recent), 37)))
    table = re.search("<table>.*</table>", pieces, re.S)[0]
    assert table == re.search("<table>.*</table>", body(report_of([recent])), re.S)[0]
    assert table.count("<tr>") == len(plant.result().incidents) + 1
    assert escape(plant.incident_on(plant.IMAGE)["summary"]) in table
    assert re.findall(r'class="severity (\w+)"', table) == list(
        plant.result().incidents["severity"]
    )


def test_a_long_run_stays_small_and_keeps_every_incident():
    report, p = Report("Long", plant.detector()), plant.KOREAN
    for number in range(40):
        index = pd.RangeIndex(number * 25_000, (number + 1) * 25_000)
        values = pd.DataFrame({p: np.where(index == index[77], 10.0 + number, 0)}, index)
        scores = pd.DataFrame({"score": values[p], "threshold": 5.0})
        scores["status"] = np.where(values[p] > 5, "alarm", "normal")
        incident = dict.fromkeys(("start", "end", "peak_time"), index[77]) | {"id": number}
        incident |= {"open": False, "peak_score": 10.0 + number, "status": "alarm", "kind": "spike"}
        incident |= {"sensors": [p], "summary": "It spiked.", "severity": "medium"}
        report.add(scores, pd.DataFrame([incident]), lambda *_, values=values: values)
    page = body(report)
    overview = charts(page)[0]
    assert len(page) < 500_000
    assert [t["customdata"] for t in overview["data"] if t.get("name") == "Incidents"] == [
        [*range(40)]
    ]
    assert re.findall(r'id="incident-(\d+)"', page) == [str(n) for n in range(40 - DETAILED, 40)]
    assert "1,000,000 rows" in page
    assert fact(page, "Time in alarm") == ("40 rows", "under 0.1% of the run")


def test_a_report_of_nothing_says_so():
    assert "No rows were scored" in body(report_of([]))
    assert "There were no incidents" in body(report_of([plant.tables()[1].iloc[:100]]))
    blank = plant.tables()[1].iloc[:3].drop(columns="mode") * np.nan
    page = body(report_of([blank.assign(mode=None)]))
    assert "No rows were scored" in page
    assert "There were no incidents" not in page


def test_it_states_its_sensitivity():
    history, recent = plant.tables()
    assert "one false alarm in 90 d of" in body(report_of([recent]))
    own = copy.copy(plant.detector()).set_params(false_alarm_every=None)
    assert "one false alarm in 13.9 d of" in body(report_of([recent], detector=own))  # 4,000 rows
    published = Detector(network="paper", epochs=1).fit(history)
    assert "has no false-alarm budget" in body(report_of([recent], detector=published))


def test_it_states_its_time_in_each_status_and_counts_a_pause_as_no_data():
    result = plant.result()
    status = ["alarm"] * 36 + ["drift"] * 60 + ["no_data"] * 12 + ["off"] * 24 + ["normal"] * 468
    scores, report = result.scores.assign(status=status), Report("Plant", plant.detector())
    for rows in (slice(0, 50), slice(50, 300), slice(348, 600)):
        report.add(scores[rows], result.incidents[:0], lambda *a, r=rows: result.part(*a, r))
    page = body(report)
    assert fact(page, "Time in alarm") == ("3 h", "6.0% of the run")
    assert fact(page, "Time in drift") == ("5 h", "10.0% of the run")
    assert fact(page, "Time without data") == ("5 h", "10.0% of the run")
    assert fact(page, "Time stopped") == ("2 h", "4.0% of the run")


def test_each_incident_has_the_expected_range_and_its_shading():
    for chart in charts(body(report_of([plant.tables()[1]])))[1:-1]:
        assert {"Expected range", "Alarm"} <= {trace["name"] for trace in chart["data"]}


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
