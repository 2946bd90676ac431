import re

import pandas as pd
import pytest

from gdn.cli.main import main
from tests.evaluation.plant import districts, fitted


@pytest.fixture
def gdn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    districts().write(tmp_path)
    fitted().save("plant.gdn")

    def run(words):
        status = main(["evaluate", "plant.gdn", *words.split()])
        return status, *capsys.readouterr()

    return run


def test_a_file_of_periods_with_the_history_shows_every_method(gdn):
    status, out, _ = gdn(
        "recent.csv --labels faults.csv --train history.csv --out m.csv --events e.csv"
    )
    assert status == 0
    assert re.search(r"gdn +PCA +Mahalanobis +isolation forest +flag every row", out)
    assert re.search(r"events found +1 of 1 ", out)
    assert re.search(r"average precision .* 0\.125\n", out)
    metrics = pd.read_csv("m.csv", index_col="method")
    assert metrics.loc["flag every row", "precision"] == 0.125
    assert pd.read_csv("e.csv")["sensors"].tolist() == ["supply_flow; north_pressure"]


def test_words_are_understood_and_other_values_named(gdn):
    recent = districts().recent
    words = recent["label"].map({0: "Normal", 1: "Attack"})
    words.iloc[:76] = "-999"
    recent.drop(columns="label").assign(**{"Normal/Attack": words}).to_csv("words.csv")
    _, out, _ = gdn("words.csv --labels Normal/Attack")
    assert re.search(r"Left out 76 of 576 rows .*-999", out)
    assert re.search(r"average precision .* 0\.144\n", out)
    _, out, _ = gdn("words.csv --labels Normal/Attack --normal -999")
    assert "Left out" not in out


def test_without_labels_faults_are_injected(gdn):
    status, out, err = gdn("recent.csv --sensors south_flow --trials 1 --out sizes.csv")
    assert status == 0
    assert re.search(r"south_flow +[\d.]+ m³/h", out)
    assert "'label', give it as --labels" in err
    assert 0 < pd.read_csv("sizes.csv")["size"][0] < 50


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--labels lable", "did you mean 'label'"),
        ("--labels absent.csv", "absent.csv"),
        ("--labels faults.csv --out faults.csv", "is also an input"),
        ("--labels label --out table.doc", "cannot write this format"),
        ("--train history.csv", "--train needs --labels"),
        ("--labels label --trials 3", "--trials does not go with --labels"),
    ],
)
def test_bad_input_gets_one_line(gdn, words, message):
    status, out, err = gdn(f"recent.csv {words}")
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
