import io

import pandas as pd
import pytest

from gdn import InputError
from gdn.data import FAULTS, simulate
from gdn.evaluation import read_periods
from gdn.evaluation.metrics import Event
from gdn.evaluation.periods import period_truth
from gdn.tables.writing import write_table

HOURS = pd.date_range("2025-04-03", periods=72, freq="h")


def periods(text, **options):
    return read_periods(io.BytesIO(text.encode()), **options)


def events(text, index=HOURS, **options):
    return period_truth(periods(text, **options), index, ["a", "b", "flow, north"])[0].events


def test_the_sample_faults_read_back():
    expected = simulate().faults.drop(columns="fault")
    assert read_periods(FAULTS).to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "start,end,sensors\n2025-04-03 02:00,2025-04-03 04:00,a; b\n",
        'start,end,sensors\n2025-04-03T01:30:00,2025-04-03T04:30:00,"a, b"\n,,\n',
        "\ufeffWhat;Start Time;End Time;Tags\r\nleak;03.04.2025 02:00;03.04.2025 04:00;a,b\r\n",
        "from\tto\tsensors\n3 Apr 2025 2:00 AM\t3 Apr 2025 4:00 AM\ta;b\n",
    ],
)
def test_files_as_people_save_them_give_the_same_event(text):
    assert events(text) == [Event(2, 5, ("a", "b"))]


@pytest.mark.parametrize("name", ["p.csv", "p.parquet", "p.jsonl", "p.xlsx"])
def test_every_format_reads_alike(tmp_path, name):
    table = pd.DataFrame(
        {"start": HOURS[[2, 9]], "end": HOURS[[4, 9]], "sensors": [["a", "b"], []]}
    )
    if name == "p.xlsx":
        table.assign(sensors=["a, b", None]).to_excel(tmp_path / name, index=False)
    else:
        write_table(table, tmp_path / name, index=False)
    assert read_periods(tmp_path / name).to_dict("list") == table.to_dict("list")


def test_a_name_with_a_comma_is_ended_by_a_semicolon():
    found = events('start,end,sensors\n0,1,"flow, north;"\n', pd.RangeIndex(9))
    assert found == [Event(0, 2, ("flow, north",))]


def test_dates_without_a_time_are_whole_days():
    assert events("start,end\n2025-04-04,2025-04-04\n") == [Event(24, 48)]
    assert events("start,end\n2025-04-03 00:00,2025-04-04 00:00\n") == [Event(0, 25)]


def test_day_and_month_are_not_guessed():
    text = "start,end\n03/04/2025 02:00,03/04/2025 04:00\n03/05/2025 02:00,03/05/2025 04:00\n"
    with pytest.raises(InputError, match="--day-first"):
        periods(text)
    assert events(text, dayfirst=True) == [Event(2, 5)]


def test_local_times_need_a_zone_to_match_zoned_data():
    text, index = "start,end\n2025-04-03 04:00,2025-04-03 06:00\n", HOURS.tz_localize("UTC")
    with pytest.raises(InputError, match=r"no time zone, the data times with a time zone; give"):
        events(text, index)
    assert events(text, index, timezone="Europe/Berlin") == [Event(2, 5)]


def test_periods_outside_the_data_and_unknown_causes_are_named():
    found = periods("start,end,sensors\n2,3,a;c\n50,60,\n")
    truth, notes = period_truth(found, pd.RangeIndex(5), ["a"])
    assert truth.events == [Event(2, 4, ("a",))]
    assert truth.normal.tolist() == [True, True, False, False, True]
    assert "1 period with no row" in notes[0]
    assert notes[1].endswith("sensors: c.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,what\n2025-04-03,leak\n", "no column 'end'; it has start, what"),
        ("start,end\n2025-04-03,2025-04-04\n2025-04-05,\n", "period 2 has no end"),
        ("start,end\n2025-04-03 09:00,2025-04-03 08:00\n", "period 1 ends before it starts"),
        ("start,end\n2025-04-03,2025-04-04\n2025-04-05,soon\n", "cannot read the time 'soon'"),
        ("start,end\n2020-01-01,2020-01-02\n", "no period covers a row of the data"),
        ("start,end\n3,4\n", "the periods have row numbers, the data times"),
        ("start,end\n", "no rows"),
    ],
)
def test_bad_periods_get_a_message_that_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        events(text)


@pytest.mark.parametrize(
    "header, rest", [("failure", ""), ("Failure time", ""), ("date", ""), ("failure part", " 12")]
)
def test_a_log_without_commas_keeps_its_times_of_day(header, rest):
    text = f"{header}\n2024-03-07 00:40{rest}\n2024-03-06 13:20{rest}\n"
    periods = read_periods(io.BytesIO(text.encode()), log=True)
    assert list(periods["start"].astype(str)) == ["2024-03-07 00:40:00", "2024-03-06 13:20:00"]
