"""Numbers, units, status words and states."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from tests.tables.exports import notes, read


def column(cells, name="x", sep="\t", **options):
    times = pd.date_range("2024-01-01", periods=len(cells), freq="h")
    return read(pd.DataFrame({name: cells}, times).to_csv(sep=sep, index_label="time"), **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,203.5", "998.1", "1,204"], [1203.5, 998.1, 1204]),
        (["1.203,5", "998,1", "1.204"], [1203.5, 998.1, 1204]),
        (["1 203,5", "1\u202f204,25", "0,125"], [1203.5, 1204.25, 0.125]),
        (["1'203.5", "12,34,567.5"], [1203.5, 1234567.5]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["3.188", "3.296"], [3.188, 3.296]),
        (["1,5E-3", "2,5e+2"], [0.0015, 250]),
        (["−1.5", "2.5-", "(3.5)", "+4", "5.", ".5"], [-1.5, -2.5, -3.5, 4, 5, 0.5]),
        (["１２.５", " 7 ", "'8"], [12.5, 7, 8]),
        (["1", "2", "3.000001"], [1, 2, 3.000001]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(column(cells)["x"], values)


def test_a_comma_before_three_digits_needs_the_option():
    cells = ["1,203", "2,456"]
    with pytest.raises(InputError, match=r"'1,203'.*'x'.*--decimal"):
        column(cells)
    assert column(cells, decimal=".")["x"].tolist() == [1203, 2456]
    assert column(cells, decimal=",")["x"].tolist() == [1.203, 2.456]
    assert column(cells, sep=";")["x"].tolist() == [1.203, 2.456]


def test_other_columns_settle_a_doubtful_comma():
    assert read("a\tb\n1,203\t0,5\n2,456\t0,7\n")["a"].tolist() == [1.203, 2.456]
    assert read("a\tb\n1,203\t0.5\n2,456\t0.7\n")["a"].tolist() == [1203, 2456]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["3.188 bar", "3.296 bar"], [3.188, 3.296], "bar"),
        (["21,5°C", "-2,5°C"], [21.5, -2.5], "°C"),
        (["12%", "99.5%"], [12, 99.5], "%"),
        (["5 m3", "6.5 m3"], [5, 6.5], "m3"),
        (["900 W", "1.2 kW", "950 W"], [900, 1200, 950], "W"),
        (["1 GiB", "512 MiB", "2 GiB"], [1, 0.5, 2], "GiB"),
        (["900 ms", "1.5 s", "800 ms"], [900, 1500, 800], "ms"),
    ],
)
def test_units_in_cells(cells, values, unit):
    got = column(cells)
    np.testing.assert_allclose(got["x"], values)
    assert got.attrs["units"] == {"x": unit}


def test_unrelated_units_are_refused():
    with pytest.raises(InputError, match="both in bar and in psi"):
        column(["3 bar"] * 6 + ["44 psi"] * 5)


def test_status_words_are_missing_and_counted():
    got = column(["1.5", "Bad Input", "", "#N/A", "Kalibrierung", "inf", "2.5", "NaN"])
    np.testing.assert_array_equal(got["x"], [1.5, *[np.nan] * 5, 2.5, np.nan])
    assert got.attrs["invalid"] == {"x": 4}
    assert "4 cells" in notes(got)


def test_a_mostly_broken_sensor_is_still_numbers():
    got = column(["Shutdown"] * 50 + ["1.5", "1.6", "1.7"])
    assert got["x"].dropna().tolist() == [1.5, 1.6, 1.7]
    assert column(["I/O Timeout"] * 3)["x"].dtype == float


def test_states_are_categoricals():
    got = column(["ON", "OFF", " on", "unavailable", "FAULT", "ON"])
    assert got["x"].cat.categories.tolist() == ["FAULT", "OFF", "ON"]
    assert got["x"].cat.codes.tolist() == [2, 1, 2, -1, 0, 2]
    assert got.attrs["invalid"] == {"x": 1}
    assert column(["AUTO", "AUTO", "1", "AUTO"])["x"].tolist() == ["AUTO", "AUTO", "1", "AUTO"]


def test_free_text_is_strings():
    assert column([f"batch no {at}" for at in range(40)])["x"].dtype == "str"
    assert column(["ok", "checked"], name="Comment")["Comment"].dtype == "str"


def test_labels_keep_their_values():
    assert column(["0", "-999", "1"], "ATT_FLAG")["ATT_FLAG"].tolist() == [0, -999, 1]
    assert column(["0", "0", "maybe"], "label")["label"].tolist() == ["0", "0", "maybe"]


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("x", ["950", "1.20 K", "2.5 Mil"], [950, 1200, 2.5e6], None),
        ("x", ["1.2K", "950", "990"], [1200, 950, 990], None),
        ("x", ["1.2k", "1.3k"], [1200, 1300], None),
        ("x", ["900 K", "1.1 M"], [9e5, 1.1e6], None),
        ("x", ["1.2K ops/s", "900 ops/s"], [1200, 900], "ops/s"),
        ("x", ["293.1 K", "293.4", "294 K"], [293.1, 293.4, 294], "K"),
        ("x", ["293.1 K", "294 K"], [293.1, 294], "K"),
        ("cold head temp", ["4.2 K", "4.3 K"], [4.2, 4.3], "K"),
        ("x", ["900 mK", "1.2 K"], [900, 1200], "mK"),
        ("x", ["512 B", "0", "1.2 kB"], [512, 0, 1200], "B"),
        ("x", ["1.5 T", "1.4 T"], [1.5, 1.4], "T"),
    ],
)
def test_short_numbers_and_true_units(name, cells, values, unit):
    got = column(cells, name)
    np.testing.assert_allclose(got[name], values)
    assert got.attrs["units"].get(name) == unit


def test_a_lone_k_needs_the_option():
    cells = ["1.2 K", "1.3 K"]
    with pytest.raises(InputError, match=r"thousands or kelvin.*--suffix"):
        column(cells)
    assert column(cells, suffix="multiplier")["x"].tolist() == [1200, 1300]
    assert column(cells, suffix="unit")["x"].tolist() == [1.2, 1.3]
