"""What loggers, database clients and monitoring systems write."""

import bz2
import json

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables.formats import raw
from gdn.tables.formats.series import matrix_table
from tests.tables.exports import assert_same, notes, plant, read

PLANT = plant()
UNTIMED = PLANT.reset_index(drop=True)
HEADER, *LINES = PLANT.to_csv().splitlines(keepends=True)
BODY = "".join(LINES)
TOA5 = f'"TOA5","mill","CR1000","7","Std.32","CPU:a.CR1","51","Hourly"\n{HEADER}TS,m3/h,bar,degC\n,Avg,Avg,Smp\n'  # noqa: E501
CHANNELS = "".join(f"Channel {at},range,{at}.5\n" for at in range(700))
MONTHS = "month,year\n" + "".join(f"{at},{2000 + at}\n" for at in range(1, 13))
NUMBERS = UNTIMED.to_csv(index=False, header=False, sep="\t").splitlines(keepends=True)


def lvm_segment(lines, start):
    return (
        f"Channels\t3\t\t\t\nSamples\t{len(lines)}\t{len(lines)}\t{len(lines)}\t\n"
        f"Date\t2024/10/21\t2024/10/21\t2024/10/21\t\nY_Unit_Label\tVolts\tAmps\tOhms\t\n"
        f"X0\t{start}\t{start}\t{start}\t\nDelta_X\t0.5\t0.25\t1.0\t\n***End_of_Header***\t\t\t\t\n"
        "X_Value\tflow\tpressure\ttemperature\tComment\n" + "".join("\t" + line for line in lines)
    )


LVM = "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2024/10/21\n***End_of_Header***\t\n\t\n"
VMSTAT = "--water-- -air-\n flow  pressure temperature\n"
TIMED = {
    "toa5 twice": TOA5 + "".join(LINES[:30]) + TOA5 + "".join(LINES[30:]),
    "long preamble": CHANNELS + HEADER + BODY,
    "long comment": "# calibrated\n" * 900 + HEADER + BODY,
    "small table": f"Height: 120\n{MONTHS}{HEADER}{BODY}\nflow: intake (m3/h)\n",
    "table of the site": f"site,lat,lon,height\nmill,52.5,13.4,38\n\n{HEADER}{BODY}",
    "table with a date": f"started,operator\n2024-10-20 08:00:00,Kim\n\n{HEADER}{BODY}",
    "psql": f" {HEADER}---+---+---+---\n{BODY}(60 rows)\n\nTime: 3.1 ms\n".replace(",", " | "),
    "sqlcmd": f"{HEADER}----,----,--,--\n{BODY}\n(60 rows affected)\n\nCompletion time: 2024-11-01T10:00:00\n",  # noqa: E501
    "sqlplus": f"{HEADER}----,----,--,--\n{BODY}\n60 rows selected.".replace(",", "   "),
    "mysql": "+--+--+\n"
    + "".join(f"|{row[:-1]}|\n" for row in [HEADER, *LINES]).replace(",", " | ")
    + "+--+--+\n60 rows in set (0.01 sec)\n",
    "r subset": PLANT.reset_index()
    .set_axis(range(140, 260, 2))
    .to_csv(index_label=False, quoting=2),
    "r zoo": PLANT.to_csv(index_label=False, quoting=2, sep=" "),
}
NOT_TIMED = {
    "labview": LVM + lvm_segment(NUMBERS, 0),
    "labview segments": LVM + lvm_segment(NUMBERS[:25], 0) + "\n" + lvm_segment(NUMBERS[25:], 9),
    "vmstat": (VMSTAT + "".join(NUMBERS[:20]) + VMSTAT + "".join(NUMBERS[20:])).replace("\t", "  "),
    "small table": MONTHS + UNTIMED.to_csv(index=False),
    "count": UNTIMED.to_csv(index=False) + "(60 rows)\n",
    "count in three cells": UNTIMED.to_csv(index=False, sep=" ") + "60 rows selected\n",
    "r subset": UNTIMED.set_axis(range(140, 200)).to_csv(index_label=False),
}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(raw, "SAMPLE_PIECES", 2)
        monkeypatch.setattr(raw, "BLOCK_BYTES", 300)


@pytest.mark.parametrize("form", TIMED)
def test_export_reads_like_the_clean_file(form, size):
    assert_same(read(TIMED[form]), PLANT)
    assert_same(read(TIMED[form].replace("\n", "\r\n")), PLANT)


@pytest.mark.parametrize("form", NOT_TIMED)
def test_export_without_times(form, size):
    assert_same(read(NOT_TIMED[form]).dropna(axis=1, how="all"), UNTIMED)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,Chip [°C],Fan,Chip [°C]", ["Chip [°C]", "Fan", "Chip [°C] 2"]),
        ("time,Temp,Temp,Temp", ["Temp", "Temp 2", "Temp 3"]),
        ("time,A,,B\n,flow,head,flow", ["A flow", "A head", "B flow"]),
        ("unit,A,A,B\nwhat,min,max,min\ntime,,,", ["A min", "A max", "B min"]),
        (",N,,S\n,A,B,A\ntime,flow,flow,flow", ["N A flow", "N B flow", "S A flow"]),
        ("time,flow,flow,head\n,m3/h,%,m", ["flow m3/h", "flow %", "head m"]),
        ("Site,North\nLogger,mill", ["column_2", "column_3", "column_4"]),
        ("Station north", ["column_2", "column_3", "column_4"]),
        ("Mill\nExported,2025-01-01\n", ["column_2", "column_3", "column_4"]),
    ],
)
def test_names(header, names):
    assert_same(read(f"{header}\n{BODY}"), PLANT.set_axis(names, axis=1))


def test_a_renamed_header_may_come_again():
    header = ",A,,B\ntime,flow,head,flow\n"
    got = read(header + "".join(LINES[:9]) + header + "".join(LINES[9:]))
    assert_same(got, PLANT.set_axis(["A flow", "A head", "B flow"], axis=1))


def test_one_bare_name_twice_is_settled_by_the_option_named():
    with pytest.raises(InputError, match="--header 0"):
        read(f"time,a,a,b\n{BODY}")
    np.testing.assert_array_equal(read(f"time,a,a,b\n{BODY}", header=0), PLANT)


def test_an_earlier_table_of_readings_is_never_dropped():
    with pytest.raises(InputError, match=r"line 12 .* second table"):
        read(PLANT.iloc[:10, :2].to_csv() + PLANT[10:].to_csv())
    assert "left out" in notes(read(NOT_TIMED["small table"]))


def test_words_as_row_names():
    named = UNTIMED.set_axis([f"run {at}" for at in range(60)])
    assert_same(read(named.to_csv(index_label=False))[list(PLANT)], UNTIMED)


def test_decimal_commas_are_not_taken_for_row_names():
    with pytest.raises(InputError, match="numbers with commas"):
        read(PLANT[["flow"]].rename_axis("at").to_csv().replace(".", ","))


def test_wincc_marks_are_no_sensors():
    rows = "".join(f'"flow";"{time}";{value};1\n' for time, value in PLANT["flow"].items())
    end = f'"$RT_OFF$";"{PLANT.index[-1]}";0;2\n"$RT_COUNT$";62;;\n'
    got = read(f'"VarName";"TimeString";"VarValue";"Validity"\n{rows}{end}', quality_column="none")
    assert_same(got, PLANT[["flow"]])


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(level):
    assert_same(read(bz2.compress(PLANT.to_csv().encode(), level)), PLANT)


def influx(column, field, **tags):
    extra = "".join(f",{value}" for value in tags.values())
    return (
        f"#datatype,string,long,dateTime:RFC3339,double,string{',string' * len(tags)}\r\n"
        f",result,table,_time,_value,_field,{','.join(tags)}\r\n"
        + "".join(f",,0,{t:%FT%TZ},{v},{field}{extra}\r\n" for t, v in PLANT[column].items())
        + "\r\n"
    )


def test_influx_tables_with_different_tags():
    text = influx("flow", "q", site="e") + influx("pressure", "q", line="l1", site="e")
    got = read(text + influx("temperature", "t", host="h"))
    assert_same(got, PLANT.tz_localize("UTC").set_axis(["q", "l1.q", "t"], axis=1))
    with pytest.raises(InputError, match=r"error from InfluxDB.*memory"):
        read(text + "#datatype,string,long\n,error,reference\n,out of memory,576\n")


def series(column, **labels):
    values = [[time.timestamp(), str(value)] for time, value in PLANT[column].items()]
    return {"metric": labels, "values": values}


def reply(result, kind="matrix"):
    return {"status": "success", "data": {"resultType": kind, "result": result}}


@pytest.mark.parametrize("indent", [None, 2])
def test_prometheus_series_are_named_by_all_their_labels(indent):
    matrix = [
        series("flow", __name__="load", job="node", host="a"),
        series("pressure", __name__="load", job="node", host="b"),
        series("temperature", __name__="heat", job="node", host="a"),
    ]
    names = ['load{host="a",job="node"}', 'load{host="b",job="node"}', 'heat{host="a",job="node"}']
    want = PLANT.tz_localize("UTC").set_axis(names, axis=1)
    assert_same(read(json.dumps(reply(matrix), indent=indent)), want)
    assert_same(read(json.dumps(matrix, indent=indent)), want)


def test_prometheus_values_that_are_no_numbers():
    one = series("flow")
    for at, word in enumerate(["NaN", "+Inf", "-Inf"], 5):
        one["values"][at][1] = word
    got = read(json.dumps(reply([one])))
    assert np.isfinite(got["value"].dropna()).all() and got.attrs["invalid"] == {"value": 2}
    np.testing.assert_array_equal(got["value"][8:], PLANT["flow"][8:])
    table = matrix_table([{"metric": {}, "values": [[1729468800.123, "1"]]}])
    assert table["time"][0].as_py() == pd.Timestamp("2024-10-21 00:00:00.123Z")


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"status": "error", "errorType": "bad_data", "error": "parse\nerror"}, "parse"),
        (reply([{"metric": {}, "value": [1, "1"]}], "vector"), "query_range"),
        (reply([]), "matched no series"),
        (reply([{"metric": {}, "histograms": [[1, {}]]}]), "histograms"),
        (reply([{"metric": {}, "values": [1]}]), "pairs"),
    ],
)
def test_prometheus_refusals(document, said):
    with pytest.raises(InputError, match=said):
        read(json.dumps(document))
