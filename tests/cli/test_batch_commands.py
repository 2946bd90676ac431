"""gdn fit, score, graph and demo."""

import subprocess
import sys

import networkx
import numpy as np
import pandas as pd
import pytest
import torch

from gdn import Detector
from gdn.cli.main import COMMANDS, main
from gdn.tables import read_blocks
from tests.plant import added


@pytest.fixture
def gdn(tmp_path, monkeypatch, capsys, fitted, today):
    """Runs a command in a folder with a model and a faulty day; gives its status and output."""
    monkeypatch.chdir(tmp_path)
    fitted.save("plant.gdn")
    added(today, "s1", 950, 1050, 2).to_csv("today.csv")

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    return run


def test_fit_takes_several_files_and_says_what_it_used(gdn, history):
    history[:2500].assign(label=0).to_csv("a.csv")
    history[2500:].to_parquet("b.parquet")
    status, said = gdn("fit a.csv b.parquet --out m.gdn --input s2 --exclude 2024-01-02 2024-01-02")
    assert status == 0 and "Used 8 sensors" in said and "label (a label)" in said
    detector = Detector.load("m.gdn")
    assert detector.inputs == ["s2"] and detector.model_.scorer.calibration.rows == 5000 - 1440


def test_fit_joins_a_file_for_each_sensor(gdn, history):
    for name in ("s0", "s1", "s2"):
        history[name].to_csv(f"{name}.csv")
    assert gdn("fit s0.csv s1.csv s2.csv --out m.gdn")[0] == 0
    assert Detector.load("m.gdn").sensors_ == ["s0", "s1", "s2"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("s.csv", pd.read_csv),
        ("s.parquet", pd.read_parquet),
        ("s.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_score_writes_what_detect_gives(gdn, fitted, today, name, read):
    status, said = gdn(f"score plant.gdn today.csv --out {name} --incidents i.csv --sensors")
    result, table = fitted.detect(added(today, "s1", 950, 1050, 2)), read(name)
    assert status == 0 and "s1 reads too high" in said
    assert list(table)[:6] == ["time", "score", "threshold", "status", "top_sensor", "score:s0"]
    np.testing.assert_allclose(table["score"], result.scores["score"], atol=1e-4)
    np.testing.assert_allclose(table["expected:s1"], result.expected["s1"], atol=1e-4)
    assert pd.read_csv("i.csv")["summary"].tolist() == result.incidents["summary"].tolist()


@pytest.mark.parametrize("timed", [True, False])
def test_daily_files_score_as_one_series_and_no_row_twice(gdn, today, timed):
    data = added(today, "s1", 950, 1050, 2)
    data.to_csv("whole.csv", index=timed)
    gdn("score plant.gdn whole.csv --out once.csv")
    parts = []
    for rows in (slice(0, 1000), slice(0, 1000), slice(1000, 2000), slice(0, 3000)):
        data[rows].to_csv("day.csv", index=timed)
        assert gdn("score plant.gdn day.csv --out part.csv --state state")[0] == 0
        parts.append(pd.read_csv("part.csv"))
    assert [len(part) for part in parts] == [1000, 0, 1000, 1000]
    joined = pd.concat(filter(len, parts), ignore_index=True)
    pd.testing.assert_frame_equal(joined, pd.read_csv("once.csv"), atol=1e-4)


def test_a_file_read_in_blocks_scores_as_in_memory(gdn, monkeypatch):
    gdn("score plant.gdn today.csv --out whole.csv --incidents whole-incidents.csv")
    sizes = {"assembly.STREAM_BYTES": 10_000, "raw.BLOCK_BYTES": 8000, "raw.SAMPLE_BYTES": 16_000}
    for name, size in (sizes | {"rates.PROBE_ROWS": 300}).items():
        monkeypatch.setattr(f"gdn.tables.{name}", size)
    assert len(list(read_blocks("today.csv"))) > 10
    gdn("score plant.gdn today.csv --out blocks.csv --incidents blocks-incidents.csv")
    for part in (".csv", "-incidents.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(f"blocks{part}"), pd.read_csv(f"whole{part}"), atol=1e-4
        )


def test_exit_status_on_alarms(gdn):
    line = "score plant.gdn today.csv --out s.csv --fail-on-alarm"
    assert gdn(line)[0] == 1
    assert gdn(f"{line} --mute s1")[0] == 0
    assert gdn(f"{line} --maintenance 2024-02-01T15:00 2024-02-01T18:00")[0] == 0


def test_report_is_written(gdn, tmp_path):
    assert gdn("score plant.gdn today.csv --out s.csv --report r.html")[0] == 0
    assert "s1 reads too high" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score plant.gdn today.csv --out today.csv", "today.csv: is also an input"),
        ("score plant.gdn today.csv --out s.csv --state plant.gdn", "is also an input"),
        ("score plant.gdn today.csv --out s.csv --incidents s.csv", "named for two outputs"),
        ("score plant.gdn today.csv --out s.xyz", "s.xyz: cannot write this format"),
        ("score plant.gdn today.csv --out no/s.csv", "does not exist"),
        ("score plant.gdn absent.csv --out s.csv", "absent.csv: No such file"),
        ("score plant.gdn few.csv --out s.csv", "few.csv: the sensor 's2' is not in the data"),
        (
            "score plant.gdn today.csv --out s.csv --state few.csv",
            "few.csv: the saved state is not",
        ),
        ("score today.csv few.csv --out s.csv", "today.csv is not a gdn model"),
        ("fit few.csv --out plant.gdn", "few.csv: found 2 rows"),
        ("fit today.csv --out plant.gdn --exclude monday", "a period is START END"),
        ("graph plant.gdn --out g.png", "g.png: cannot write this format"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(gdn, tmp_path, line, message):
    (tmp_path / "few.csv").write_text("s0,s1\n1.5,2\n3.5,1\n")
    (tmp_path / "s.csv").write_text("yesterday's scores")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said = gdn(line)
    assert status == 2 and said.splitlines()[-1].startswith("gdn: error: ")
    assert message in said.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_graph_in_each_format(gdn, fitted):
    for name in ("g.csv", "g.graphml", "g.pt"):
        assert gdn(f"graph plant.gdn --out {name}")[0] == 0
    edges = list(zip(fitted.graph_["source"], fitted.graph_["target"], strict=True))
    pd.testing.assert_frame_equal(pd.read_csv("g.csv"), fitted.graph_)
    assert set(networkx.read_graphml("g.graphml").edges) == set(edges)
    data = torch.load("g.pt", weights_only=False)
    assert [(data.names[a], data.names[b]) for a, b in data.edge_index.T] == edges
    assert data.validate() and np.array_equal(data.x, fitted.embeddings_)


def test_demo_finds_the_six_faults_and_its_next_step_runs(gdn):
    status, said = gdn("demo")
    assert status == 0 and "simulated" in said
    incidents, faults = (pd.read_csv(f"gdn-demo/{name}.csv") for name in ("incidents", "faults"))
    for fault in faults.itertuples():
        assert ((incidents["start"] <= fault.end) & (incidents["end"] >= fault.start)).sum() == 1
    assert len(incidents) <= 7
    (evaluate,) = (line for line in said.splitlines() if "gdn evaluate" in line)
    assert gdn(evaluate.replace("gdn ", "", 1))[0] == 0


def test_demo_replaces_no_file_of_the_users(gdn):
    status, said = gdn("demo --out .")
    assert status == 2 and "plant.gdn exists already" in said


def test_help_imports_nothing_heavy():
    check = (
        "import sys; from gdn.cli.main import COMMANDS, build_parser\n"
        "print(sum('usage' in build_parser(name).format_help() for name in COMMANDS))\n"
        "print({'numpy', 'pandas', 'torch', 'streamlit'} & set(sys.modules))"
    )
    said = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert said.stdout.split() == [str(len(COMMANDS)), "set()"]
