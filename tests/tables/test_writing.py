import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables import read_table
from gdn.tables.writing import csv_bytes, table_writer, write_table
from tests.tables.exports import assert_same, plant, read

PLANT = plant().assign(status=pd.Categorical(["alarm"] * 20 + ["normal"] * 40))
EXTENSIONS = ["csv", "parquet", "jsonl"]


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_blocks_read_back(extension, zone, tmp_path):
    want = PLANT.tz_localize(zone)
    want.iloc[5, 0] = np.nan
    with table_writer(path := tmp_path / f"out.{extension}") as writer:
        for block in (want[:0], want[:7], want[7:]):
            writer.write(block)
    assert_same(read_table(path), want)


def test_csv_text():
    frame = pd.DataFrame({"score": [-1.5, np.nan], "sensors": [["a", "b,c"], []]})
    assert csv_bytes(frame) == b'row,score,sensors\n0,-1.5,"a; b,c"\n1,,\n'
    times = pd.to_datetime(["2024-01-01 00:00:00.250"])
    assert csv_bytes(pd.DataFrame({"a": [1]}, times)) == b"time,a\n2024-01-01 00:00:00.250,1\n"


def test_formulas_stay_text_and_read_back():
    names = ["=SUM(A1)", "+24V", "-5V", "@x", "'=quoted"]
    want = pd.DataFrame(-1.5, PLANT.index[:5], names).assign(top=pd.Categorical(names))
    content = csv_bytes(want)
    header, *rows = csv.reader(io.StringIO(content.decode()))
    assert header[1:6] == [row[-1] for row in rows] == ["'" + name for name in names]
    assert rows[0][1] == "-1.5"
    assert_same(read(content), want)


def test_a_first_block_of_blanks_does_not_fix_the_type(tmp_path):
    with table_writer(tmp_path / "out.parquet", index=False) as writer:
        writer.write(pd.DataFrame({"top": [None], "sensors": [[]]}))
        writer.write(pd.DataFrame({"top": ["flow"], "sensors": [["flow"]]}))
    got = pd.read_parquet(tmp_path / "out.parquet")
    assert got["top"].iloc[1] == got["sensors"].iloc[1][0] == "flow"


def test_empty_frames(tmp_path):
    for extension in EXTENSIONS:
        write_table(PLANT[:0], tmp_path / f"out.{extension}")
    assert (tmp_path / "out.csv").read_text() == "time,flow,pressure,temperature,status\n"
    assert list(pd.read_parquet(tmp_path / "out.parquet")) == ["time", *PLANT]
    assert (tmp_path / "out.jsonl").read_text() == ""


def test_json_lines_keep_lists(tmp_path):
    write_table(pd.DataFrame({"sensors": [["=a"]], "x": [np.nan]}), path := tmp_path / "out.jsonl")
    assert json.loads(path.read_text()) == {"row": 0, "sensors": ["=a"], "x": None}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_failure_keeps_the_old_file(extension, tmp_path):
    (path := tmp_path / f"out.{extension}").write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as writer:
        writer.write(PLANT)
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_unknown_extension(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.parquet or \.jsonl"):
        write_table(PLANT, tmp_path / "out.xlsx")
