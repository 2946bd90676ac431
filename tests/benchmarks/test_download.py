import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from benchmarks.datasets import read_frame, series_folders
from benchmarks.download import SOURCES, main


class Mirror:
    """The owners' repositories, made up and served on loopback."""

    def __init__(self, root, url):
        self.root, self.url = root, url

    def put(self, name, path, text):
        file = self.root / "owners" / SOURCES[name].repository / SOURCES[name].commit / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, newline="\r\n")

    def download(self, name, *options):
        main([str(self.root / "out"), "--sets", name, "--base-url", self.url, *options])
        return self.root / "out" / name


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "owners")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Mirror(tmp_path, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def put_server(mirror, name, pattern):
    mirror.put(name, pattern.format("train"), "0.5,1\n0.25,2\n")
    mirror.put(name, pattern.format("test"), "1,2\n3,4\n5,6\n")
    mirror.put(name, pattern.format("test_label"), "0\n1\n1\n")


def test_smd_gets_labels_and_causes_counted_from_one(mirror):
    for name in SOURCES["smd"].every:
        put_server(mirror, "smd", f"ServerMachineDataset/{{}}/{name}.txt")
        mirror.put("smd", f"ServerMachineDataset/interpretation_label/{name}.txt", "1-3:2\n")
    series = mirror.download("smd") / "machine-3-11"
    test = read_frame(series / "test.parquet")
    assert test.to_dict("list") == {"m01": [1, 3, 5], "m02": [2, 4, 6], "label": [0, 1, 1]}
    assert test["m01"].dtype == "float32"
    assert read_frame(series / "train.parquet")["m01"].tolist() == [0.5, 0.25]
    causes = json.loads((series / "causes.json").read_text())
    assert causes == [{"start": 1, "end": 3, "sensors": ["m02"]}]


def test_all_adds_the_series_outside_the_documented_table(mirror):
    for name in SOURCES["jumpstarter2"].every:
        put_server(mirror, "jumpstarter2", f"dataset/Dataset2/{{}}/{name}.csv")
    for options, count in ([], 10), (["--all"], 30):
        folder = mirror.download("jumpstarter2", *options)
        assert len(series_folders(folder.parent)["jumpstarter2"]) == count


def test_skab_trains_on_the_first_400_rows(mirror):
    times = pd.date_range("2020-03-09", periods=403, freq="s", name="datetime")
    table = pd.DataFrame({"Current": range(403), "anomaly": 0.0, "changepoint": 0.0}, index=times)
    table.loc[times[-1], "anomaly"] = 1
    for name in SOURCES["skab"].documented:
        mirror.put("skab", f"data/{name.replace('-', '/')}.csv", table.to_csv(sep=";"))
    series = mirror.download("skab") / "valve2-2"
    assert read_frame(series / "train.parquet").shape == (400, 1)
    test = read_frame(series / "test.parquet")
    assert test.to_dict("list") == {"Current": [400, 401, 402], "label": [0, 0, 1]}
    assert test.index[0] == times[400]


def test_batadal_is_labelled_from_the_table_of_attacks(mirror):
    mirror.put("batadal", "data/BATADAL_dataset03.csv", "DATETIME,L_T1,ATT_FLAG\n06/01/14 00,1,0\n")
    rows = "".join(f"27/09/16 {hour}, 2.5, -999\n" for hour in (10, 11))
    mirror.put("batadal", "data/BATADAL_dataset04.csv", f"DATETIME, L_T1, ATT_FLAG\n{rows}")
    folder = mirror.download("batadal")
    assert read_frame(folder / "train.parquet").index[0] == pd.Timestamp("2014-01-06")
    test = read_frame(folder / "dataset04/test.parquet")
    assert test.to_dict("list") == {"L_T1": [2.5, 2.5], "label": [1, 0]}


def test_tep_turns_the_training_file_and_labels_from_row_160(mirror):
    values = pd.DataFrame(np.arange(162 * 52).reshape(162, 52))
    mirror.put("tep", "d00.dat", values.T.to_csv(sep=" ", header=False, index=False))
    for name in ["d00", *SOURCES["tep"].documented]:
        mirror.put("tep", f"{name}_te.dat", values.to_csv(sep=" ", header=False, index=False))
    folder = mirror.download("tep")
    assert read_frame(folder / "train.parquet").equals(read_frame(folder / "normal.parquet"))
    assert np.flatnonzero(read_frame(folder / "d21/test.parquet")["label"]).tolist() == [160, 161]


def test_a_missing_file_is_named_and_nothing_is_written(mirror):
    with pytest.raises(SystemExit, match=r"127\.0\.0\.1.*/d00\.dat: HTTP Error 404"):
        mirror.download("tep")
    assert not (mirror.root / "out").exists()
