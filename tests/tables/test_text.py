"""Separators, encodings, headers and ragged lines."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables.formats import raw
from tests.tables.exports import assert_same, notes, plant, read

PLANT = plant()
HEADER, *LINES = PLANT.to_csv().splitlines()
BODY = "\n".join(LINES) + "\n"

LAYOUTS = {
    "tabs": PLANT.to_csv(sep="\t"),
    "bars": PLANT.to_csv(sep="|"),
    "spaces": PLANT.to_csv().replace(",", "   "),
    "decimal commas": PLANT.to_csv(sep=";", decimal=","),
    "quoted decimal commas": PLANT.to_csv(decimal=","),
    "all quoted": PLANT.to_csv(quoting=1),
    "quoted and padded": PLANT.to_csv(quoting=1).replace(",", ", "),
    "padded": PLANT.to_csv().replace(",", " , "),
    "old mac lines": PLANT.to_csv(lineterminator="\r"),
    "doubled line ends": PLANT.to_csv(lineterminator="\r\r\n"),
    "no last line end": PLANT.to_csv().strip(),
    "excel hint": "sep=;\n" + PLANT.to_csv(sep=";"),
    "titles": f"Station 2\nInterval,60\n2024-11-03,,,\n\n{HEADER}\n{BODY}",
    "comments": f"# logger 7\n{HEADER}\n{LINES[0]}\n# restarted\n" + "\n".join(LINES[1:]),
    "commented header": f"# {HEADER}\n{BODY}",
    "logger header": f"TOA5,a,b,c,d,e,f,g\n{HEADER}\nTS,m3/h,bar,degC\n,Avg,Avg,Smp\n{BODY}",
    "descriptions": f"{HEADER}\n,Intake flow,Main pressure,Outside air\n{BODY}",
    "footer": f"{HEADER}\n{BODY}\nTotal,1,2,3\n60 rows selected\n",
    "joined": "\n".join([HEADER, *LINES[:35], "\ufeff" + HEADER, *LINES[30:], ""]),
    "last separator": PLANT.to_csv(lineterminator=",\n"),
    "last separator in rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "zeros after a power cut": f"{HEADER}\n{BODY}" + "\0" * 99,
    "saved index": PLANT.reset_index().to_csv(),
    "saved index with holes": PLANT.reset_index().set_axis(range(0, 180, 3)).to_csv(),
    "numbered": PLANT.reset_index().set_axis(range(1, 61)).to_csv(index_label="No."),
    "r row names": PLANT.reset_index().set_axis(range(1, 61)).to_csv(index_label=False),
    "unnamed time": PLANT.rename_axis(None).to_csv(),
    "time last": PLANT.reset_index()[[*PLANT, "time"]].to_csv(index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_reads_like_the_clean_file(layout):
    assert_same(read(LAYOUTS[layout]), PLANT)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_reads_the_same_by_the_way_of_large_files(layout, monkeypatch):
    monkeypatch.setattr(raw, "SAMPLE_BYTES", 1900)
    monkeypatch.setattr(raw, "SAMPLE_PIECES", 2)
    monkeypatch.setattr(raw, "BLOCK_BYTES", 500)
    assert_same(read(LAYOUTS[layout]), PLANT)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["T °C", "flow m³/h", "µS"]),
        ("cp1252", ["Presión", "Año", "Wärme"]),
        ("cp932", ["流量", "圧力", "温度"]),
        ("cp1251", ["Расход", "Давление", "Т"]),
        ("gb18030", ["进水流量", "出口压力", "电机温度"]),
        ("utf-8", ["Fië Mégä-Moçfâvî", "ä", "−"]),
        ("utf-8-sig", ["Давление", "b", "c"]),
        ("utf-16", ["流量", "Kühlung", "c"]),
    ],
)
def test_encodings(encoding, names):
    want = PLANT.set_axis(names, axis=1)
    assert_same(read(want.to_csv().encode(encoding)), want)


def test_encoding_option():
    want = PLANT.set_axis(["Расход", "Давление", "Т"], axis=1)
    assert_same(read(want.to_csv().encode("koi8-r"), encoding="koi8-r"), want)


@pytest.mark.parametrize("row", [",m3/h,bar,%", "[-],[m3/h],[bar],[%]"])
def test_units_row(row):
    got = read(f"{HEADER}\n{row}\n{BODY}")
    assert_same(got, PLANT)
    assert got.attrs["units"] == {"flow": "m3/h", "pressure": "bar", "temperature": "%"}


def test_names_under_merged_cells():
    got = read(f",Pump 1,,Pump 2\ntime,flow,pressure,flow\n{BODY}")
    assert list(got) == ["Pump 1 flow", "Pump 1 pressure", "Pump 2 flow"]


def test_no_header_loses_no_row():
    assert_same(read(BODY), PLANT.set_axis(["column_2", "column_3", "column_4"], axis=1))


def test_numbers_as_names():
    assert list(read(f"time,101,102,103\n{BODY}")) == ["101", "102", "103"]
    assert list(read("0,1\n5.5,6\n7.5,8\n")) == ["0", "1"]
    assert read("7,9\n5.5,6\n7.5,8\n", header=1).to_dict("list") == {"7": [5.5, 7.5], "9": [6, 8]}


def test_table_without_time_gets_row_numbers():
    text = PLANT.to_csv(index=False)
    assert_same(read(text + text), pd.concat([PLANT, PLANT], ignore_index=True))


def test_short_rows_are_missing_their_last_cells():
    got = read("time,a,b\n2024-01-01,1,2\n2024-01-02,3\n2024-01-03,5,6\n")
    np.testing.assert_array_equal(got, [[1, 2], [3, np.nan], [5, 6]])


def test_cut_off_last_line_is_left_out():
    got = read(f"{HEADER}\n{BODY}"[:-15])
    assert_same(got, PLANT[:-1])
    assert "cut off" in notes(got)


def test_line_break_in_a_quoted_cell(monkeypatch):
    monkeypatch.setattr(raw, "BLOCK_BYTES", 300)
    got = read(PLANT.assign(comment="valve\nchanged").to_csv())
    assert_same(got[list(PLANT)], PLANT)
    assert set(got["comment"]) == {"valve\nchanged"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (HEADER, "no rows"),
        (f"Station 2\n{HEADER}\n", "no rows"),
        (f"time,a,b,a\n{BODY}", "two columns named 'a'"),
        (f"{HEADER}\n{BODY}2024-11-01,1,2,3,4\n", "line 62 has 5 cells"),
        (f'{HEADER}\n{LINES[0]}\n2024-10-21 00:30,1,2,"3\n{BODY}', "line 3 opens a quote"),
        (f"{HEADER}\n{BODY}time,level,flow,temperature\n{BODY}", "second header has 'level'"),
        (PLANT.T.to_csv(), "transpose"),
        ("<html><body>Sign in</body></html>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_file_and_the_cause(content, said):
    with pytest.raises(InputError, match=f"^export.csv: .*{said}"):
        read(content)


def test_blank_rows_without_time():
    got = read("a,b\n1,2\n  \n,\n3,4\n,\n,\n")
    np.testing.assert_array_equal(got, [[1, 2], [np.nan, np.nan], [3, 4]])


def test_an_odd_first_row_is_not_taken_for_a_header():
    got = read("a,b,c\nCalibrating,1,2\n3,4,5\n6,7,8\n")
    np.testing.assert_array_equal(got, [[np.nan, 1, 2], [3, 4, 5], [6, 7, 8]])
    with pytest.raises(InputError, match="cannot read the time '2024-10-41"):
        read(PLANT.to_csv().replace("10-21", "10-41", 1))
