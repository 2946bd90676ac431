import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.evaluation.labels import column_truth


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1, 1, 0],
        [-0.0, 1.0, 1.0, 0.0],
        [False, True, True, False],
        ["0", "1.0", " 1", "FALSE"],
        pd.Categorical(["Normal", "Attack", "A ttack", "no_fault"]),
        pd.array([False, True, True, False], "boolean"),
    ],
)
def test_common_spellings_are_understood(labels):
    truth, notes = column_truth(pd.Series(labels))
    assert truth.faulty.tolist() == (~truth.normal).tolist() == [False, True, True, False]
    assert notes == []


def test_other_values_are_named_and_left_out():
    truth, notes = column_truth(pd.Series([0, -999, -999, 1, np.nan]))
    assert (truth.faulty | truth.normal).tolist() == [True, False, False, True, False]
    assert "3 of 5 rows" in notes[0]
    assert "-999 (2), blank (1)" in notes[0]


def test_the_user_says_what_other_values_mean():
    truth, notes = column_truth(pd.Series([None, "Leak", "ok"]), ["blank"], ["leak", "OK"])
    assert truth.faulty.tolist() == (~truth.normal).tolist() == [False, True, True]
    assert notes == []


def test_plus_and_minus_one_are_ambiguous_until_explained():
    labels = pd.Series([1, 1, -1])
    with pytest.raises(InputError, match="1 and -1"):
        column_truth(labels)
    assert column_truth(labels, ["1"], ["-1"])[0].faulty.tolist() == [False, False, True]


def test_a_column_of_measurements_is_refused_in_one_short_line():
    with pytest.raises(InputError, match=r"no label is understood: found 0.5 \(1\).* 95 more"):
        column_truth(pd.Series(np.arange(100) + 0.5))


def test_a_value_cannot_mean_both():
    with pytest.raises(InputError, match="2 is given as both"):
        column_truth(pd.Series([0, 2]), [2], ["2.0"])
