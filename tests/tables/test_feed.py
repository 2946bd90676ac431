"""A live feed is read by the rules of a file."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables.growing import LineFormat, RecordFormat, TooEarly
from gdn.tables.ordering import stack
from tests.tables.exports import as_long, assert_same, plant

PLANT = plant(20).assign(Kühler=pd.Categorical(["AN", "AUS"] * 10))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_line_by_line_equals_the_file(encoding):
    text = "Station Süd\n" + PLANT.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    content = text.replace("\n", "\r\n").encode(encoding)
    form = LineFormat(content[:130])
    lines = content[form.offset :].splitlines(keepends=True)
    assert_same(stack([form.parse(line)[0][0] for line in lines]), PLANT)
    assert form.parse(b"")[0][0].empty


@pytest.mark.parametrize("head", [b"", b"time,a", b"time,a\n", b"time,a\n2024-01-01,1"])
def test_too_early(head):
    with pytest.raises(TooEarly):
        LineFormat(head)


def test_malformed_lines_are_counted_and_late_ones_kept():
    form = LineFormat(b"time,a,b\n2024-01-02,1,2\n")
    (got,), skipped = form.parse(
        b"2024-01-03,1,Calibrating\nnonsense\n2024-13-45,1,2\n2024-01-04,1,2,3\n"
        b'time,a,b\n2024-01-05,"1,2\n2024-01-01,5,6\n'
    )
    assert got.index.day.tolist() == [3, 1]
    np.testing.assert_array_equal(got, [[1, np.nan], [5, 6]])
    assert skipped == 4


def test_long_lines_give_a_frame_a_sensor():
    content = as_long(PLANT).sort_values("time", kind="stable").to_csv(index=False).encode()
    form = LineFormat(content[:200])
    assert_same(pd.concat(form.parse(content[form.offset :])[0], axis=1), PLANT)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/Dublin"])
def test_a_repeated_hour_is_always_its_first_pass(zone):
    rows = plant(2, "2024-10-27 00:30", "1h").tz_localize("UTC").tz_convert(zone)
    content = rows.tz_localize(None).to_csv().encode()
    form = LineFormat(content, timezone=zone)
    (got,), _ = form.parse(content[form.offset :])
    assert got.index.tolist() == [rows.index[0]] * 2


def test_records():
    form = RecordFormat()
    first = form.parse([{"ts": 1729468800, "flow": 1.5, "pump": "ON"}, "junk", {"flow": 2}])
    assert first.index.tolist() == [pd.Timestamp("2024-10-21", tz="UTC")]
    assert first.to_dict("list") == {"flow": [1.5], "pump": ["ON"]}
    assert first.attrs["skipped"] == 2
    later = form.parse([{"ts": 1729468860, "flow": "Bad", "level": "2.5 m", "on": True}])
    np.testing.assert_array_equal(later[["flow", "level", "on"]], [[np.nan, 2.5, 1]])
    assert form.parse([{"ts": 1729468920}]).shape == (1, 0)
    assert form.parse([]).empty


def test_records_without_a_time_are_numbered():
    assert RecordFormat().parse([{"a": 1}, {"a": 2}]).index.tolist() == [0, 1]


def test_an_ambiguous_first_day_names_the_option():
    with pytest.raises(InputError, match="--day-first"):
        LineFormat(b"time,a\n03/04/2024 10:00,1\n")
