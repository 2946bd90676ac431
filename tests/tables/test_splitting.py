from collections import defaultdict

import pandas as pd
import pyarrow as pa
import pytest

from gdn import InputError
from gdn.tables import options, read_table, split_table, splitting
from gdn.tables.formats import raw
from tests.tables.exports import assert_same, plant, upload

PLANT = plant(72, "2024-03-04")
BOTH = pd.concat([PLANT.assign(asset="p1"), (PLANT + 1).assign(asset="p2")]).sort_index(
    kind="stable"
)


def split(source, by="asset"):
    pieces = defaultdict(list)
    for asset, piece in split_table(source, by):
        pieces[asset].append(piece)
    return pieces


def read(pieces):
    return read_table(splitting.joined(pieces))


def test_files_folders_and_tables(tmp_path):
    BOTH.to_parquet(tmp_path, partition_cols=["asset"])
    for source in (upload(BOTH.to_csv()), tmp_path, pa.Table.from_pandas(BOTH)):
        parts = split(source)
        assert list(parts) == ["p1", "p2"]
        assert_same(read(parts["p2"]), PLANT + 1)


def test_a_large_table_comes_in_pieces(monkeypatch):
    monkeypatch.setattr(raw, "BLOCK_BYTES", 500)
    monkeypatch.setattr(splitting, "SPLIT_BYTES", 1500)
    pieces = split(upload(BOTH.to_csv()))["p1"]
    assert len(pieces) > 2
    assert_same(read(pieces), PLANT)


def test_units_and_the_dialect_reach_each_asset():
    text = "Zeit;Anlage;Druck\n;;bar\n21.10.2024 08:00;a;3,190\n21.10.2024 08:00;b;4,250\n"
    frame = read(split(upload(text), "anlage")["b"])
    assert frame["Druck"].tolist() == [4.25]
    assert frame.attrs["units"] == {"Druck": "bar"}


def test_rows_without_an_asset_are_kept_apart():
    text = "time,asset,x\n2024-01-01,a,1\n2024-01-02,,2\n,,\ntime,asset,x\n2024-01-03,a,3\n"
    rows = {asset: sum(map(len, pieces)) for asset, pieces in split(upload(text)).items()}
    assert rows == {"a": 2, splitting.NO_ASSET: 1}


def test_an_asset_may_have_the_name_of_its_column():
    assert list(split(upload("time,asset,x\n2024-01-01,asset,1\n"))) == ["asset"]


def test_too_many_assets(monkeypatch):
    monkeypatch.setattr(options, "MAX_COLUMNS", 20)
    with pytest.raises(InputError, match="over 20 different values"):
        split(upload(BOTH.to_csv()), PLANT.columns[0])
