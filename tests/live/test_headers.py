"""Readings go to the sensors that the latest header names, however the file is cut."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import InputError
from gdn.live.sources.base import Context
from gdn.live.sources.tail import FileSource
from tests.live.plants import append, lines, plant

FRAME = plant(12).drop(columns="fan")
SENSORS = FRAME.columns
UNITS = {"flow": "m3/h", "pressure": "bar", "power": "kW", "speed": "rpm", "temperature": "°C"}


def taken(feed, positions, **options):
    """The parts of one run, which moves `positions` on."""
    source, parts = FileSource(feed, **options), []
    source.open(Context(SENSORS, dict(positions), "", True))
    try:
        while delivery := source.poll():
            parts += [part for part in delivery.parts if len(part.frame)]
            positions |= delivery.positions
    finally:
        source.close()
    return parts


def followed(feed, pieces, **options):
    positions, parts = {}, []
    for piece in pieces:
        append(feed, piece)
        parts += taken(feed, positions, **options)
    return pd.concat([part.frame for part in parts])


def assert_rows(got, want):
    assert list(got.index) == list(want.index)
    np.testing.assert_array_equal(got.reindex(columns=SENSORS), want.reindex(columns=SENSORS))


section = st.tuples(
    st.permutations([*SENSORS, "extra"]),
    st.integers(2, 6),
    st.sampled_from([b"", b"Logger 7, north hall\n\n", b"Started,2024-03-20 00:00\n"]),
    st.booleans(),
    st.integers(0, 3),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(section, min_size=2, max_size=4), st.lists(st.floats(0, 1), max_size=8))
def test_any_headers_and_cuts(sections, cuts):
    header, row = lines(FRAME[:1])
    content, want = header + row, [FRAME[:1]]
    for names, width, title, units, count in sections:
        start = sum(map(len, want))
        rows = plant(20).assign(extra=1.5)[names[: width + 1]][start : start + count]
        header, *body = lines(rows)
        below = "," + ",".join(UNITS.get(name, "V") for name in rows) + "\n"
        content += b"".join([title, header, below.encode() * units, *body])
        want.append(rows)
    ends = [0, *sorted(int(cut * len(content)) for cut in cuts), len(content)]
    with tempfile.TemporaryDirectory() as folder:
        got = followed(Path(folder, "f.csv"), map(content.__getitem__, map(slice, ends, ends[1:])))
    assert_rows(got, pd.concat(want))


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({"index": False}, {}),
        ({"sep": ";", "decimal": ","}, {}),
        ({"sep": "\t", "lineterminator": "\r\n"}, {}),
        ({"quoting": 1}, {}),
        ({"index_label": ""}, {}),
        ({"date_format": "%s"}, {}),
        ({}, {"header": 1}),
    ],
)
def test_other_dialects_line_by_line(tmp_path, written, options):
    text = FRAME[:3].to_csv(**written) + FRAME.iloc[3:6, ::-1].to_csv(**written)
    got = followed(tmp_path / "f.csv", text.encode().splitlines(keepends=True), **options)
    np.testing.assert_array_equal(got[SENSORS], FRAME[:6])


def test_sensors_that_are_named_by_numbers(tmp_path):
    pieces = [b"time,101,102\n2024-03-20,1.5,2.5\n", b"time,102,101\n2024-03-21,2.5,1.5\n"]
    assert followed(tmp_path / "f.csv", pieces)["101"].tolist() == [1.5, 1.5]


def test_a_first_header_without_rows(tmp_path):
    content = b"".join([lines(FRAME.iloc[:, ::-1])[0], *lines(FRAME)])
    assert_rows(followed(tmp_path / "f.csv", [content]), FRAME)


def test_the_order_of_day_and_month_outlasts_a_header(tmp_path):
    rows = plant(20, start="2024-03-20", step="1D")[SENSORS]
    parts = rows[:13], rows.iloc[13:14, ::-1], rows.iloc[14:, ::-1]
    pieces = [
        part.to_csv(date_format="%d/%m/%Y", header=part is not parts[2]).encode() for part in parts
    ]
    assert_rows(followed(tmp_path / "f.csv", pieces), rows)


def test_words_between_rows_are_no_header(tmp_path):
    header, *rows = lines(FRAME)
    junk = [b"time, was adjusted\n", b"a,b,c,d,e,f\n", b",m3/h,bar,kW,rpm,K\n", b"flow is low\n"]
    pieces = [header, rows[0], *map(bytes.__add__, junk, rows[1:]), *rows[5:]]
    assert_rows(followed(tmp_path / "f.csv", pieces), FRAME)


def test_renamed_columns_are_not_the_old_sensors(tmp_path):
    got = followed(tmp_path / "f.csv", [*lines(FRAME[:2]), *lines(FRAME[2:4].add_prefix("new "))])
    assert got[SENSORS].count().tolist() == [2] * 5


def test_a_header_that_ends_a_rotated_file(tmp_path):
    feed, positions = tmp_path / "f.csv", {}
    header, *rows = lines(FRAME.iloc[4:, ::-1])
    append(feed, *lines(FRAME[:4]), header)
    taken(feed, positions)
    feed.rename(tmp_path / "f.csv.1")
    append(feed, *rows)
    assert_rows(pd.concat([part.frame for part in taken(feed, positions)]), FRAME[4:])


def test_a_position_of_0_1_past_a_second_header(tmp_path):
    feed, positions = tmp_path / "f.csv", {}
    first, second = lines(FRAME[:4]), lines(FRAME.iloc[4:, ::-1])
    append(feed, *first, *second[:3])
    taken(feed, positions)
    old = {"file": positions["file"], "file head": b"".join(first).decode()}
    append(feed, *second[3:])
    assert_rows(taken(feed, old)[0].frame, FRAME[6:])


def test_rows_before_an_unreadable_header_are_kept(tmp_path):
    feed, positions = tmp_path / "f.csv", {}
    append(feed, *lines(FRAME), b"time,flow,power\n", b'2024-03-21,"1,234","2,345"\n')
    with pytest.raises(InputError, match="--decimal"):
        taken(feed, positions)
    assert positions["file"][0] == len(b"".join(lines(FRAME)))


def test_a_bad_long_reading_is_a_named_blank(tmp_path):
    append(
        tmp_path / "f.csv",
        b"time,tag,value,quality\n2024-03-20 00:00,flow,1,Good\n2024-03-20 00:00,power,2,Good\n",
        b"2024-03-20 00:01,flow,7,Bad\n2024-03-20 00:01,other,5,Good\n",
        b"tag,quality,value,time\nflow,Good,I/O Timeout,2024-03-20 00:02\n",
        b"flow,Good,3,2024-03-20 00:03\n",
    )
    parts = taken(tmp_path / "f.csv", {})
    flow = [part for part in parts if "flow" in part.frame]
    np.testing.assert_array_equal(pd.concat(p.frame for p in flow)["flow"], [1, np.nan, np.nan, 3])
    assert all((part.named == (SENSORS == "flow")).all() for part in flow)
    assert not any("other" in part.frame for part in parts)
