"""Quality marks."""

import numpy as np
import pytest

from gdn import InputError
from gdn.tables.formats import raw
from gdn.tables.marks import Quality, is_bad
from tests.tables.exports import as_long, plant, read

PLANT = plant()


def missing(marks, name="Quality", **options):
    long = as_long(PLANT).assign(**{name: np.resize(np.array(marks, object), 180)})
    return sum(read(long.to_csv(index=False), **options).attrs["invalid"].values())


def test_ua_codes_in_every_spelling():
    codes = {
        "Good": 0,
        "GoodSubscriptionTransferred": 0x002D0000,
        "GoodNoData": 0x00A50000,
        "UncertainLastUsableValue": 0x40900000,
        "Bad": 0x80000000,
        "BadNoCommunication": 0x80310000,
    }
    for name, code in codes.items():
        signed = code - 2**32 * (code >= 2**31)
        for mark in (name, code, float(code), hex(code), f"0x{code:08X}", signed, f"{code}.0"):
            assert is_bad(mark) == name.startswith("Bad"), mark


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (192, 0),
        (216, 28),
        (64, 24),
        ("0xC0", "0x18"),
        ("192.0", "0.0"),
        (0x400C0, 0x40000),
        (192, 500),
        (0, 0x80310000),
        ("00000000", "80000000"),
        (0x400, "2.15E+09"),
        (0x40000000, -(2**31)),
    ],
)
@pytest.mark.parametrize("share", [1, 5])
def test_codes_mean_the_same_however_common(good, bad, share):
    assert missing([good] * (6 - share) + [bad] * share) == 30 * share


@pytest.mark.parametrize("marks", [[0, 1], [0, 24], [1, 2, 3], [0, 192, 0x80000000]])
def test_doubtful_codes_need_the_option(marks):
    with pytest.raises(InputError, match="--good-quality"):
        missing(marks)
    assert missing(marks, good_quality=marks[0]) == 180 - 180 // len(marks)


def test_what_settles_a_zero():
    assert missing([0]) == missing([1]) == 0
    assert missing([0, 0, 1], "Valid") == 120
    assert missing([0, 0, 192], good_quality="opc-ua") == 0
    assert missing([0, 0, 192], good_quality="opc-da") == 120


def test_a_code_outside_the_sample_counts(monkeypatch):
    monkeypatch.setattr(raw, "SAMPLE_BYTES", 256)
    monkeypatch.setattr(raw, "SAMPLE_PIECES", 2)
    monkeypatch.setattr(raw, "BLOCK_BYTES", 256)
    roles = {"tag_column": "tag", "value_column": "value"}
    assert missing([0] * 40 + [192] * 100 + [0] * 40, **roles) == 80


def test_a_feed_may_show_its_scheme_late():
    quality = Quality(growing=True)
    assert quality.are_bad([0]) == [False]
    assert quality.are_bad([192, 0]) == [False, True]
    assert Quality(growing=True).are_bad([0, 24]) == [True, True]
