import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.evaluation import evaluate, read_periods
from gdn.evaluation.text import report_text
from tests.evaluation.plant import districts, fitted

STATUSES = {".": "normal", "a": "alarm", "d": "drift", "o": "off"}
HOUR = pd.Timedelta(hours=1)


def hours(count):
    return pd.date_range("2025-01-31 20:00", periods=count, freq="h")


def judged(statuses, labels, index=None, runs=None, **options):
    """The evaluation of rows with these statuses; an "x" among the labels is a fault."""
    data = pd.DataFrame({"flow": np.zeros(len(statuses))}, index)
    data.attrs["runs"] = runs
    scores = data.assign(score=0.0, status=[STATUSES[letter] for letter in statuses])
    result = SimpleNamespace(
        scores=scores,
        incidents=pd.DataFrame({"status": []}),
        rank_sensors=lambda start, end: pd.Series({"flow": 1.0}),
    )
    if isinstance(labels, str):
        labels = np.array(list(labels)) == "x"
    return evaluate(SimpleNamespace(sensors_=["flow"]), data, labels, result=result, **options)


def log(text, **options):
    return read_periods(io.BytesIO(text.encode()), log=True, **options)


def test_a_flag_before_a_failure_is_a_warning_and_no_false_alarm():
    rows = "....aaaa..", ".......xx.", hours(10)
    plain, warned = judged(*rows), judged(*rows, warning="4h")
    figures = ["precision", "recall", "false_alarms"]
    assert plain.metrics.loc["gdn", figures].tolist() == [1 / 4, 1 / 2, 1]
    assert warned.metrics.loc["gdn", figures].tolist() == [1, 1 / 2, 0]
    assert warned.events["lead_time"][0] == warned.metrics.loc["gdn", "lead_time"] == 3 * HOUR
    assert "lead_time" not in plain.events
    assert re.search(r"median lead time +3 h +4 h\n", report_text(warned))


def test_a_warning_finds_its_event_but_flags_none_of_its_rows():
    found = judged("..d.........", "....xx....x.", warning=3)
    figures = found.metrics.loc["gdn", ["events_found", "events_warned", "recall", "lead_time"]]
    assert figures.tolist() == [1, 1, 0, 2]
    assert found.events["found"].tolist() == [True, False]
    assert re.search(r"2 rows +- +drift .*\n.*no warning +missed", report_text(found))


def test_a_flag_before_the_warning_time_is_false_and_noted():
    found = judged(".aaaaaa", "......x", warning="3")
    assert found.metrics.loc["gdn", ["lead_time", "false_alarms"]].tolist() == [3, 1]
    assert "1 warning began before the warning time" in found.notes[0]


@pytest.mark.parametrize(
    ("statuses", "leads"),
    [(".aaaaaaaa", [1, 0]), (".aaooaaaa", [1, 0]), (".aaa..aaa", [1, 2]), (".a.aaaaaa", [1, 5])],
)
def test_a_flag_left_over_from_one_failure_does_not_warn_of_the_next(statuses, leads):
    assert judged(statuses, "..x.....x", warning=99).events["lead_time"].fillna(0).tolist() == leads


def test_runs_share_neither_events_nor_warnings_nor_false_alarms():
    runs = {0: "a.csv", 4: "b.csv"}
    assert len(judged("........", "..xxxx..", runs=runs).events) == 2
    assert judged("...a....", "......x.", runs=runs, warning=9).events["found"].tolist() == [False]
    assert judged("..aaaaa.", "...x..x.", runs=runs, warning=9).events["lead_time"][1] == 2
    assert judged("...aa...", "........", runs=runs).metrics.loc["gdn", "false_alarms"] == 2
    assert judged("....a...", "...x....", runs=runs).metrics.loc["gdn", "false_alarms"] == 1


def test_a_night_without_rows_parts_events_but_midnight_does_not():
    days = hours(60)[np.isin(hours(60).hour, range(4, 20))][:32]
    assert len(judged("." * 32, "." * 14 + "xxxx" + "." * 14, days).events) == 2
    assert judged("." * 15 + "aa" + "." * 15, "." * 32, days).metrics["false_alarms"].iloc[0] == 2
    assert len(judged("." * 8, "..xxxx..", hours(8)).events) == 1


def test_false_alarms_days_apart_are_not_merged():
    days = pd.date_range("2025-01-01", periods=8)
    assert judged(".aa.a..a", "." * 8, days).metrics.loc["gdn", "false_alarms"] == 3


def test_a_logged_failure_needs_no_end_and_no_row():
    failures = log("Date,work\n2025-01-31 22:30,seal\n2025-02-01 05:00,shaft\n2025-03-01 05:00,x\n")
    found = judged(".aaaa.a", failures, hours(7), warning="6h")
    assert found.events["lead_time"].tolist() == [1.5 * HOUR, 3 * HOUR]
    assert found.events["start"].tolist() == failures["start"][:2].tolist()
    assert "Left out 1 period" in found.notes[0]
    assert "90 min" in report_text(found)


def test_a_log_may_give_the_date_and_the_time_apart():
    failures = log("Time,Date,Work\n14:30,2025-02-01,seal\n")
    assert failures["start"].tolist() == [pd.Timestamp("2025-02-01 14:30")]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_log_of_dates_fails_at_the_start_of_the_day(zone):
    failures = log("failed_on\n2025-02-01\n", timezone=zone)
    found = judged("..aaaa", failures, hours(6).tz_localize(zone), warning="200y")
    assert found.events["lead_time"].tolist() == [2 * HOUR]


@pytest.mark.parametrize(("index", "warning"), [(hours(4), "1h"), (None, 1)])
@pytest.mark.parametrize("labels", ["....", "x..."])
def test_with_nothing_to_warn_of_the_lead_time_is_blank(labels, index, warning):
    found = judged("....", labels, index, warning=warning)
    assert re.search(r"median lead time +- +-\n", report_text(found))


def test_flagged_time_is_shown_by_month():
    found = judged(".aaoadd.", "....x...", hours(8))
    assert found.months.index.tolist() == ["2025-01", "2025-02"]
    assert (found.months.iloc[:, :4] / HOUR).to_numpy().tolist() == [[3, 2, 0, 2], [4, 1, 2, 2]]
    assert re.search(r"2025-02 +4 h +1 h +2 h +2 h +75.0%", report_text(found))


def test_a_drift_is_a_finding():
    data = districts().history.copy()
    data.iloc[1000:, 0] += 150
    found = evaluate(fitted(), data, np.arange(len(data)) >= 1900)
    assert found.events[["found", "found_as"]].to_numpy().tolist() == [[True, "drift"]]
    assert re.search(r"Drift from .*supply_flow", report_text(found))


@pytest.mark.parametrize(
    ("index", "warning", "message"),
    [
        (hours(2), "10", "has no unit"),
        (hours(2), "soon", "not a duration"),
        (hours(2), "-1d", "not a duration"),
        (None, "10d", "the data has no times"),
        *((None, rows, "whole number of rows") for rows in (0, "-3", 2.5, np.inf, np.nan, True)),
    ],
)
def test_a_wrong_warning_is_refused(index, warning, message):
    with pytest.raises(InputError, match=message):
        judged("..", ".x", index, warning=warning)
