import html
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.charts import style
from gdn.charts.names import short_names, width

PARTS = ["Site", "North", "Train14", "Train15", "PV", "flow", "1", "2", "冷却水", "온도", "…", "#1"]
SEPARATORS = ["", ".", "_", " ", '{job="', '",', '"}', "\n"]
tags = st.lists(st.sampled_from(PARTS + SEPARATORS), max_size=24).map("".join)


def tag(train, side, quantity):
    return f"SiteNorth.Area3.CompressorTrain{train}.{side}{quantity}.PV"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(tags | st.text() | st.integers(0, 2), max_size=12), st.integers(4, 40))
def test_labels_are_distinct_and_fit(names, length):
    short = short_names(names, length)
    assert list(short) == list(dict.fromkeys(names))
    assert len(set(short.values())) == len(short)
    assert all(width(text) <= length for text in short.values())


def test_a_name_that_fits_is_whole_and_equal_spellings_are_numbered():
    assert short_names(["flow", 1, "1"], 8) == {"flow": "flow", 1: "1#1", "1": "1#2"}


def test_five_thousand_tags_keep_what_tells_them_apart():
    parts = list(product(range(840), ["Discharge", "Suction"], ["Flow", "Pressure", "Level"]))
    short = short_names([tag(*own) for own in parts], 32)
    for train, side, quantity in parts:
        assert f"Train{train}.{side}{quantity}" in short[tag(train, side, quantity)]
    assert not any("Area3" in text for text in short.values())


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ('node_cpu_seconds_total{{{},instance="plant:9100",job="node"}}', ['cpu="0"', 'cpu="1"']),
        ("北工場第一製造ライン{}圧縮機吐出圧力計測値", ["1号", "2号"]),
        ("plant_north_{}_bearing_temperature_drive_end", ["pump", "fan"]),
    ],
)
def test_a_difference_in_the_middle_is_kept(pattern, values):
    short = short_names([pattern.format(value) for value in values], 20)
    assert all(value in text for value, text in zip(values, short.values(), strict=True))


def test_a_label_tells_its_name_from_those_that_are_not_shown():
    names = [tag(train, "Discharge", "Flow") for train in (14, 15)]
    assert "Train14" in short_names(names[:1], 16, among=names)[names[0]]


def test_axes_and_nodes_have_distinct_labels():
    names = [tag(train, "Discharge", "<b>Flow") for train in range(20)]
    for labels in (style.name_axis(names)["ticktext"], style.node_labels(names).values()):
        assert len(set(map(html.unescape, labels))) == len(names)
        assert not any("<b>" in text for text in labels)
