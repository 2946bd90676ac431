import numpy as np

from gdn.fleet.assets import DataFile
from gdn.fleet.split import Pieces, sort_by_asset
from gdn.fleet.storage import Place
from gdn.tables import splitting
from gdn.tables.formats import raw
from tests.fleet.plants import PUMPS, table


def fetch_all(rows, folder):
    rows.to_parquet(folder / "all.parquet")
    out = Place.of(folder / "sorted")
    spans = sort_by_asset(DataFile(Place.of(folder / "all.parquet")), "pump", {}, out)
    (folder / "all.parquet").unlink()  # no asset goes back to the table
    assert sum(n for one in spans.values() for _, n in one) == (folder / "sorted").stat().st_size
    return {asset: Pieces([(out, one)]).fetch(folder) for asset, one in spans.items()}


def test_an_assets_digest_depends_on_its_own_rows_alone(tmp_path, monkeypatch):
    rows = table()
    rows = rows.assign(flow=rows["flow"].mask(np.arange(len(rows)) % 7 == 0), valve="open")
    before = fetch_all(rows, tmp_path)
    monkeypatch.setattr(raw, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(splitting, "SPLIT_BYTES", 15000)
    after = fetch_all(rows.iloc[1:], tmp_path)
    assert [before[name][1] == after[name][1] for name in PUMPS] == [False, True, True]
    assert [len(after[name][0][0]) for name in PUMPS] == [599, 600, 600]
