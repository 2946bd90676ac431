"""Blocks and samples give the rows of the whole table."""

import shutil

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables import assembly, read_blocks, read_sample, read_table
from gdn.tables.formats import raw
from gdn.tables.ordering import stack
from tests.tables.exports import as_long, assert_same, notes, plant, upload

PLANT = plant(3000, "2024-10-26", "1min")
LOCAL = PLANT.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(assembly, "STREAM_BYTES", 10_000)
    monkeypatch.setattr(raw, "BLOCK_BYTES", 8_000)
    monkeypatch.setattr(raw, "SAMPLE_BYTES", 16_000)
    monkeypatch.setattr(assembly, "PROBE_ROWS", 300)


STREAMS = {
    "clean": PLANT.to_csv(),
    "european": PLANT.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "parquet": PLANT.to_parquet(row_group_size=700),
    "no time": PLANT.to_csv(index=False),
    "repeated hour": LOCAL.to_csv(),
    "overlap": pd.concat([PLANT[:1000], PLANT[970:]]).to_csv(),
    "late state": PLANT.assign(pump=["ON"] * 2990 + ["FAULT", "ON"] * 5).to_csv(),
    "late status": PLANT.astype(str).replace(str(PLANT.iloc[1777, 0]), "Bad Input").to_csv(),
    "slow sensor": PLANT.assign(level=PLANT["flow"][:2000:7]).to_csv(),
}


@pytest.mark.parametrize("case", STREAMS)
@pytest.mark.parametrize("options", [{}, {"model_step": "7min", "timezone": "Europe/Berlin"}])
def test_blocks_concatenate_to_the_table(case, options):
    if options and case not in ("repeated hour", "no time"):
        options = {"model_step": "7min"}
    blocks = list(read_blocks(upload(STREAMS[case]), **options))
    whole = read_table(upload(STREAMS[case]), **options)
    assert len(blocks) > 3
    assert_same(stack(blocks), whole)
    progress = [block.attrs["progress"] for block in blocks]
    assert progress == sorted(progress) and 0 < progress[0] < progress[-1] == 1
    assert blocks[-1].attrs == whole.attrs


def test_a_folder_streams_in_time_order(tmp_path):
    for at in range(30):
        PLANT[100 * at : 100 * at + 100].to_parquet(tmp_path / f"part-{at}.parquet")
    blocks = list(read_blocks(tmp_path))
    assert len(blocks) > 3
    assert_same(pd.concat(blocks), PLANT)


@pytest.mark.parametrize(
    "text", [PLANT[::-1].to_csv(), as_long(PLANT).to_csv(index=False)], ids="rl"
)
def test_other_layouts_come_as_one_block(text):
    (block,) = read_blocks(upload(text))
    assert_same(block, PLANT)


def test_a_far_misplaced_row_is_never_dropped(monkeypatch):
    monkeypatch.setattr(raw, "SAMPLE_PIECES", 2)
    text = pd.concat([PLANT[1:2000], PLANT[:1], PLANT[2000:]]).to_csv()
    with pytest.raises(InputError, match="2024-10-26 00:00:00 comes long after"):
        list(read_blocks(upload(text)))


def test_a_table_that_fits_is_its_own_sample():
    (whole,) = read_sample(upload(PLANT.to_csv()), PLANT.size)
    assert_same(whole, PLANT)
    assert "3,000 rows" in notes(whole)


@pytest.mark.parametrize("rows", [2999, 1000, 450, 50])
def test_a_sample_is_contiguous_pieces_over_the_span(rows):
    pieces = read_sample(upload(PLANT.to_csv()), 3 * rows)
    assert 0.9 * rows <= sum(map(len, pieces)) <= rows
    for piece in pieces:
        assert_same(piece, PLANT[piece.index[0] : piece.index[-1]])
    starts = PLANT.index.get_indexer([piece.index[0] for piece in pieces])
    assert np.all(np.diff(starts) >= len(pieces[0]))
    assert len(pieces) == 1 or starts[-1] + len(pieces[0]) > 0.7 * len(PLANT)
    assert "3,000 rows" in notes(pieces[0])


@pytest.mark.parametrize("form", ["list", "folder", "zip"])
def test_files_without_times_are_marked_as_runs(tmp_path, form):
    (folder := tmp_path / "runs").mkdir()
    paths = [folder / f"{name}.csv" for name in "abc"]
    for path, rows in zip(paths, (PLANT[:700], PLANT[700:710], PLANT[710:]), strict=True):
        rows.to_csv(path, index=False)
    source = {"list": paths, "folder": folder, "zip": shutil.make_archive(folder, "zip", folder)}
    runs = read_table(source[form]).attrs["runs"]
    assert {row: name[-5:] for row, name in runs.items()} == {
        0: "a.csv",
        700: "b.csv",
        710: "c.csv",
    }
    blocks = list(read_blocks(source[form]))
    assert len(blocks) > 3 or form == "zip"
    for block in blocks:
        assert block.attrs["runs"] == {row: runs[row] for row in runs if row <= block.index[-1]}
    assert "runs" not in read_table(paths[0]).attrs
