"""Folders, archives, workbooks, Parquet, JSON and standard input."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables import options, read_table
from tests.tables.exports import as_long, assert_same, notes, plant, read, upload

PLANT = plant(72, "2024-03-04")


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def sheet_rows(frame):
    return [["Station 2"], [], ["time", *frame], *frame.itertuples(name=None)]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda text: zipped({"a.csv": text})]
)
def test_archives_leave_no_scratch_files(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_same(read(pack(PLANT.to_csv().encode("utf-16"))), PLANT)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: zipped({"a.csv": text})])
def test_unpacked_size_is_limited(pack, monkeypatch):
    monkeypatch.setattr(options, "FREE_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over"):
        read(pack(b"0" * 2**23))


def test_sensor_count_is_limited():
    names = range(options.MAX_COLUMNS + 1)
    with pytest.raises(InputError, match="the limit is 10,000"):
        read("time,tag,value\n" + "".join(f"2024-01-01,t{at},1\n" for at in names))
    with pytest.raises(InputError, match="the limit is 10,000"):
        read(",".join(f"s{at}" for at in names) + "\n" + ",".join(map(str, names)))


def test_workbook_sheets():
    small = PLANT[:5] + 1
    content = workbook({"About": [["Pumps"]], "Data": sheet_rows(PLANT), "Few": sheet_rows(small)})
    assert_same(got := read(content), PLANT)
    assert "sheet 'Data'" in notes(got)
    assert_same(read(content, sheet="few"), small)
    assert_same(read(content, sheet=3), small)
    with pytest.raises(InputError, match="no sheet 'x'; it has About, Data, Few"):
        read(content, sheet="x")


def test_workbook_with_typed_and_text_cells():
    rows = [[t.date(), t.time(), p, f"{f}".replace(".", ",")] for t, f, p, _ in PLANT.itertuples()]
    rows[3][2] = "Bad Input"
    want = PLANT[["pressure", "flow"]].copy()
    want.iloc[3, 0] = np.nan
    assert_same(read(workbook({"a": [["Date", "Time", "pressure", "flow"], *rows]})), want)


def test_workbook_with_a_far_stray_cell_is_refused():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file)
    with pytest.raises(InputError, match="XFD1048576"):
        read(file.getvalue())


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin"])
def test_parquet(zone):
    want = PLANT.tz_localize(zone).assign(mode=pd.Categorical(["A", "B"] * 36), on=1.0)
    assert_same(read(want.astype({"on": bool}).rename_axis(None).to_parquet()), want)


def test_parquet_with_a_saved_row_index():
    assert_same(read(PLANT.reset_index().set_axis(np.arange(72) ** 2).to_parquet()), PLANT)


def test_parquet_folders(tmp_path):
    PLANT.assign(date=PLANT.index.date).to_parquet(tmp_path / "days", partition_cols=["date"])
    (tmp_path / "days" / "_SUCCESS").touch()
    assert_same(read_table(tmp_path / "days"), PLANT)
    as_long(PLANT).to_parquet(tmp_path / "tags", partition_cols=["tag"], index=False)
    assert_same(read_table(tmp_path / "tags"), PLANT)


def test_json():
    records = json.loads(PLANT.reset_index().to_json(orient="records", date_format="iso"))
    lines = "".join(json.dumps(record) + "\n" for record in records)
    assert_same(read(lines), PLANT)
    assert_same(read(lines[:-9]), PLANT[:-1])
    assert_same(read(json.dumps(records, indent=1)), PLANT)
    assert_same(read(json.dumps({"count": 72, "data": records})), PLANT)
    nested = [{"time": record.pop("time"), "pump": record} for record in records]
    assert_same(read(json.dumps(nested)), PLANT.add_prefix("pump."))
    with pytest.raises(InputError, match="line 73 is not valid JSON"):
        read(lines + "{oops}\n")


def test_daily_files_settle_day_and_month_together(tmp_path):
    want = PLANT.assign(pump=pd.Categorical(["ON"] * 24 + ["OFF"] * 48))
    for at in range(3):
        day = want[24 * at : 24 * at + 24]
        day.to_csv(tmp_path / f"{9 - at}.csv", date_format="%d/%m/%Y %H:%M")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "README.txt").write_text("Exports of station 2")
    assert_same(read_table(tmp_path), want)


def test_one_file_a_sensor(tmp_path):
    want = PLANT.assign(valve=pd.Categorical(["OPEN", "SHUT"] * 36))
    for name in want:
        want[[name]].set_axis(["Value"], axis=1).assign(Quality="Good").to_csv(
            tmp_path / f"{name}.csv"
        )
    assert_same(read_table(tmp_path), want)
    assert_same(read_table([upload(want[[name]].to_csv()) for name in want]), want)


def test_one_sensor_in_daily_files_stays_one():
    parts = [upload(PLANT[["flow"]][at : at + 25].to_csv(), f"{at}.csv") for at in (0, 24, 48)]
    assert_same(read_table(parts), PLANT[["flow"]])


def test_a_sensor_added_in_a_later_file():
    got = read_table([upload(PLANT.iloc[:20, :2].to_csv()), upload(PLANT[20:].to_csv())])
    assert_same(got, PLANT.assign(temperature=PLANT["temperature"][20:]))


def test_files_that_do_not_belong_together():
    with pytest.raises(InputError, match="several different rows"):
        read_table([upload(PLANT.to_csv()), upload((PLANT + 1).to_csv())])
    with pytest.raises(InputError, match="some have none; give --timezone"):
        read_table([upload(PLANT[:9].to_csv()), upload(PLANT[9:].tz_localize("UTC").to_csv())])
    with pytest.raises(InputError, match=r"^b.csv: has two columns"):
        read_table([upload(PLANT.to_csv()), upload("x,x\n1,2\n", "b.csv")])


def test_absent_sources(tmp_path):
    with pytest.raises(InputError, match=r"gone.csv: No such file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="holds no CSV"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "bad",
    [{"sep": ";;"}, {"timezone": "Mars"}, {"encoding": "hex"}, {"step": "5"}, {"decimal": "x"}],
)
def test_bad_options(bad):
    with pytest.raises(InputError, match=next(iter(bad.values()))):
        read(PLANT.to_csv(), **bad)


def test_standard_input_needs_no_heavy_import():
    code = (
        "import sys, gdn.tables.quality, gdn.tables.growing; print(gdn.read_table('-').shape, "
        "{'torch', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    packed = gzip.compress(PLANT.to_csv().encode())
    done = subprocess.run([sys.executable, "-c", code], input=packed, capture_output=True)
    assert done.stdout.strip() == b"(72, 3) set()"
