import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import main, markdown, summarise
from benchmarks.datasets import write
from benchmarks.methods import METHODS, batadal_score
from gdn.evaluation.metrics import Truth


def mixer(seed, rows=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    frame["valve"] = np.arange(rows) // 25 % 2
    frame["mix"] = np.where(frame["valve"], frame["a"], frame["b"]) + rng.normal(0, 0.05, rows)
    return frame


@pytest.fixture
def folder(tmp_path):
    series = tmp_path / "data" / "mixers" / "one"
    test = mixer(1).assign(label=0)
    test.loc[200:239, ["mix", "label"]] += [30, 1]
    write(series / "test.parquet", test)
    write(series.parent / "train.parquet", mixer(0))
    write(series.parent / "normal.parquet", mixer(2))
    write(series / "causes.json", [{"start": 200, "end": 240, "sensors": ["mix"]}])
    wiring = {"target": "mix", "valve": "valve", "open": "a", "closed": "b"}
    write(series / "switches.json", [wiring])
    return tmp_path / "data"


def test_every_method_runs_and_finds_a_gross_fault(folder, tmp_path, capsys):
    main([str(folder), "--out", str(tmp_path / "rows.csv")])
    rows = pd.read_csv(tmp_path / "rows.csv", index_col="method")
    assert rows.index.tolist() == list(METHODS)
    assert (rows["ap"] > 0.2).all()  # chance is 0.1
    assert rows.loc["gdn", ["events", "hit", "detected_at_1pct"]].tolist() == [1, 1, 1]
    assert rows.loc["no-graph", ["true_edges", "attention_right"]].tolist() == [0, 0]
    assert f"| gdn | {rows.loc['gdn', 'ap']:.3f} |" in capsys.readouterr().out


def test_an_absent_set_is_named(folder, capsys):
    with pytest.raises(SystemExit):
        main([str(folder), "--sets", "smd"])
    assert "smd/*/test.parquet" in capsys.readouterr().err


def test_the_mean_weighs_public_sets_equally_and_leaves_out_the_synthetic_one():
    records = pd.DataFrame({"set": ["a", "a", "b", "switch"], "ap": [0.1, 0.3, 0.6, 1]})
    blanks = dict.fromkeys(["f1", "false_rows", "events", "drift_rows", "unscored"], np.nan)
    records = records.assign(series="s", method="gdn", seed=0, false_runs=2.0, **blanks)
    assert markdown(summarise(records)["mean"]).splitlines() == [
        "| method | ap | false_runs |",
        "| --- | ---: | ---: |",
        "| gdn | 0.400 | 2.0 |",
    ]


def test_the_batadal_score_rewards_early_and_accurate_alarms():
    rows = np.arange(20)
    truth = Truth.from_flags(rows >= 10)
    assert batadal_score(truth, rows >= 10) == 1
    assert batadal_score(truth, rows >= 15) == (0.5 + 0.75) / 2
    assert batadal_score(truth, rows < 0) == 0.25
