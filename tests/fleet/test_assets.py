import pytest

from gdn import InputError
from gdn.fleet.assets import find_assets
from gdn.fleet.storage import Place


def find(folder, paths, by=None):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    assets, tables = find_assets(Place.of(folder), by)
    keys = {name: [file.keys for file in found.files] for name, found in assets.items()}
    return keys, [file.keys for file in tables]


def test_files_and_subfolders_name_assets(tmp_path):
    paths = ["p.1.csv.gz", "p2/a.csv", "p2/b.csv", "id=p%2F3/x.parquet", "README.txt", "_t/x.csv"]
    assert find(tmp_path, paths) == ({"p.1": [{}], "p2": [{}, {}], "p/3": [{}]}, [])


def test_a_name_is_the_same_from_any_disk(tmp_path):
    assert list(find(tmp_path, ["Ku\u0308hler.csv"])[0]) == ["K\u00fchler"]


def test_other_partition_keys_stay_columns_where_they_say_something(tmp_path):
    paths = [f"site=x/tag={tag}/pump=a/line=1/0.parquet" for tag in ("flow", "speed")]
    keys = [{"tag": "flow", "line": "1"}, {"tag": "speed", "line": "1"}]
    assert find(tmp_path, paths, "PUMP") == ({"a": keys}, [])


def test_a_column_that_is_no_partition_key_is_split(tmp_path):
    assert find(tmp_path, ["tag=flow/0.parquet"], "pump") == ({}, [{"tag": "flow"}])


def test_a_stray_file_beside_partitions(tmp_path):
    with pytest.raises(InputError, match=r"extra\.csv: lies in no pump= folder"):
        find(tmp_path, ["pump=a/0.parquet", "extra.csv"], "pump")
