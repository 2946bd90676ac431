"""gdn fit, score, graph and demo."""

import subprocess
import sys
from unittest.mock import Mock

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from gdn import Detector
from gdn.cli.main import COMMANDS, main
from gdn.tables import read_blocks
from tests.plant import added

PROBES = {"assembly.PROBE_ROWS": 300, "aligning.tabling.PROBE_ROWS": 300}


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
    sizes = {
        "assembly.STREAM_BYTES": 10_000,
        "formats.raw.BLOCK_BYTES": 8000,
        "formats.raw.SAMPLE_BYTES": 16_000,
    }
    for name, size in (sizes | PROBES).items():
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


CRON = "score plant.gdn day.csv --out s.csv --incidents i.csv --state state --fail-on-alarm"


def test_a_fault_fails_every_run_until_it_is_accepted(gdn, today):
    data = added(today, "s1", 950, len(today), 2)

    def run(rows, more=""):
        data[:rows].to_csv("day.csv")
        return gdn(CRON + more)

    assert run(1500)[0] == 1
    (number,) = pd.read_csv("i.csv").query("open")["id"]
    for rows in (1500, 1600):  # no new rows, then some
        status, said = run(rows)
        assert status == 1 and f"incident {number} still open.\n" in said
        assert pd.read_csv("i.csv").query("open")["id"].tolist() == [number]
    status, said = run(1700, f" --accept {number}")
    assert status == 0 and f"Accepted incident {number} as the new normal of s1." in said
    assert run(1800, f" --undo-accept {number}")[0] == 1


@pytest.mark.parametrize("flag", ["--accept", "--undo-accept"])
def test_a_refused_acceptance_changes_nothing(gdn, today, tmp_path, flag):
    today[:100].to_csv("day.csv")
    assert "need the --state file" in gdn(f"{CRON} {flag} 7")[1]
    gdn(CRON)
    before = (tmp_path / "state").read_bytes()
    today[:200].to_csv("day.csv")
    status, said = gdn(f"{CRON} {flag} 7")
    assert status == 2 and "incident 7" in said and (tmp_path / "state").read_bytes() == before


def test_rows_that_cannot_be_scored_fail_the_run(gdn, today):
    (today[:3] * np.nan).to_csv("day.csv")
    status, said = gdn(CRON)
    assert status == 1 and "Exit status 1: no row could be scored.\n" in said


@pytest.mark.parametrize("in_blocks", [False, True])
def test_files_without_times_score_as_each_would_alone(gdn, today, monkeypatch, in_blocks):
    data, names, alone = added(today, "s1", 950, 1050, 2), ["a.csv", "b.csv", "c.csv"], []
    for name, start in zip(names, (2000, 0, 1000), strict=True):
        data[start : start + 1000].to_csv(name, index=False)
        gdn(f"score plant.gdn {name} --out s.csv --state state-{name}")
        alone.append(pd.read_csv("s.csv").assign(file=name))
    sizes = {
        "assembly.STREAM_BYTES": 10_000,
        "formats.raw.BLOCK_BYTES": 8000,
        "formats.raw.SAMPLE_BYTES": 16_000,
    }
    for name, size in (sizes | PROBES).items() if in_blocks else ():
        monkeypatch.setattr(f"gdn.tables.{name}", size)
    line, expected = f"score plant.gdn {' '.join(names)}", pd.concat(alone, ignore_index=True)
    for more in ("--report r.html", "--state state-b.csv"):  # the state shifts the row numbers
        assert gdn(f"{line} --out s.parquet --incidents i.csv {more}")[0] == 0
        scores, incidents = pd.read_parquet("s.parquet"), pd.read_csv("i.csv")
        assert scores["file"].tolist() == expected["file"].tolist()
        np.testing.assert_allclose(scores["score"], expected["score"], atol=1e-3)
        assert {"b.csv", "c.csv"} <= set(incidents["file"])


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


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_one_line(gdn, monkeypatch, allocate):
    monkeypatch.setattr(Detector, "fit", lambda *_, **__: allocate(10**17))
    status, said = gdn("fit today.csv --out m.gdn")
    assert status == 2 and said.splitlines()[-1].startswith("gdn: error: ran out of memory")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to"), "the GPU ran out of memory"),
        (
            RuntimeError("CUDA error: out of memory\nCUDA kernel"),
            "the GPU ran out of memory",
        ),
        (RuntimeError("CUDA error: unknown error\nCUDA kernel errors"), "the GPU failed (CUDA"),
        (RuntimeError("size mismatch"), "plant.gdn is not a gdn model, or is damaged"),
    ],
)
def test_a_gpu_error_at_load_is_no_damaged_model(gdn, monkeypatch, error, message):
    monkeypatch.setattr("gdn.storage.models._network", Mock(side_effect=error))
    status, said = gdn("score plant.gdn today.csv --out s.csv")
    assert status == 2 and said.startswith(f"gdn: error: {message}") and said.count("\n") == 1


def test_graph_in_each_format(gdn, fitted):
    for name in ("g.csv", "g.graphml", "g.pt"):
        assert gdn(f"graph plant.gdn --out {name}")[0] == 0
    edges = list(zip(fitted.graph_["source"], fitted.graph_["target"], strict=True))
    pd.testing.assert_frame_equal(pd.read_csv("g.csv"), fitted.graph_)
    assert set(networkx.read_graphml("g.graphml").edges) == set(edges)
    data = Data(**torch.load("g.pt"))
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
        "import sys; from gdn.cli.main import COMMANDS, main\n"
        "assert not any(main([name, '--help']) for name in COMMANDS)\n"
        "print({'numpy', 'pandas', 'torch', 'streamlit'} & set(sys.modules))"
    )
    said = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert said.stdout.count("Usage: gdn") == len(COMMANDS) and said.stdout.endswith("set()\n")
