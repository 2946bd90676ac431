import numpy as np
import pandas as pd
import pytest

from gdn import Detector, InputError
from tests.plant import mixers, replaced


@pytest.fixture(scope="module")
def case():
    data = replaced(mixers(1200, 1)[0], "a0", 560, 700, np.nan)
    return Detector(heads=2).fit(mixers(4000)[0]), replaced(data, "b1", 400, 800, 0.123456789)


def test_contributions_add_up_to_the_expected_value(case):
    detector, data = case
    table = detector.attention(data)
    assert list(table) == ["time", "source", "target", "attention", "contribution"]
    sums = table.groupby(["time", "target"])[["attention", "contribution"]].sum()
    np.testing.assert_allclose(sums["attention"], 1, atol=1e-5)
    total = sums["contribution"].unstack()[list(data)] + detector.baseline_
    np.testing.assert_allclose(total, detector.detect(data).expected, atol=1e-4)


def test_a_part_equals_that_part_of_the_whole(case):
    detector, data = case
    whole = detector.attention(data).query("target == 'mixer0' and 600 <= time <= 900")
    part = detector.attention(data, targets=["mixer0"], start=600, end=900, every=50)
    pd.testing.assert_frame_equal(part, whole[whole["time"] % 50 == 0].reset_index(drop=True))


def test_heads_differ_and_average_to_the_default(case):
    detector, data = case
    first, second, mean = (detector.attention(data[:50], head=h)["attention"] for h in (0, 1, None))
    assert not np.allclose(first, second)
    np.testing.assert_allclose((first + second) / 2, mean, atol=1e-6)


def test_only_the_forecast_view_attends_to_the_target_itself(case):
    detector, data = case
    for view, loops in (("peer", 0), ("forecast", 8)):
        assert len(detector.attention(data[:1], view=view).query("source == target")) == loops


@pytest.mark.parametrize(
    "options", [{"view": "level"}, {"head": 2}, {"targets": ["x"]}, {"every": 0}]
)
def test_bad_options(case, options):
    with pytest.raises(InputError, match=next(iter(options))):
        case[0].attention(case[1], **options)
