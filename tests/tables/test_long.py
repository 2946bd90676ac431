"""Long tables and their columns' roles."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from tests.tables.exports import as_long, assert_same, plant, read

PLANT = plant()


@pytest.mark.parametrize(
    ("tag", "value"), [("TagName", "Value"), ("entity_id", "state"), ("metric", "y"), ("was", "x")]
)
@pytest.mark.parametrize("by_time", [False, True])
def test_long_reads_like_wide(tag, value, by_time):
    long = as_long(PLANT, tag, value)
    long = long.sort_values("time", kind="stable") if by_time else long
    assert_same(read(long.to_csv(index=False, sep=";", decimal=",")), PLANT)


def test_each_tag_has_its_own_kind_and_unit():
    wide = PLANT.assign(door=pd.Categorical(["off", "on"] * 30))
    long = as_long(wide).assign(unit=np.repeat(["m3/h", "bar", "°C", ""], 60))
    got = read(long.to_csv(index=False))
    assert_same(got, wide)
    assert got.attrs["units"] == {"flow": "m3/h", "pressure": "bar", "temperature": "°C"}


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), (192, 24), (True, False)])
def test_bad_quality_is_missing(good, bad):
    long = as_long(PLANT).assign(Quality=good)
    long.loc[[5, 70], "Quality"] = bad
    want = PLANT.copy()
    want.iloc[5, 0] = want.iloc[10, 1] = np.nan
    got = read(long.to_csv(index=False))
    assert_same(got, want)
    assert got.attrs["invalid"] == {"flow": 1, "pressure": 1}
    assert_same(read(long.to_csv(index=False), quality_column="none"), PLANT)


@pytest.mark.parametrize("asset", ["host", "rack"])
@pytest.mark.parametrize("shape", [as_long, pd.DataFrame.reset_index])
def test_assets_become_prefixes(asset, shape):
    parts = {"a": PLANT, "b": PLANT + 1}
    rows = pd.concat(shape(frame).assign(**{asset: name}) for name, frame in parts.items())
    want = pd.concat([frame.add_prefix(f"{name}.") for name, frame in parts.items()], axis=1)
    assert_same(read(rows.to_csv(index=False)), want)


def test_numbered_assets_are_not_row_numbers():
    rows = pd.concat((PLANT + at).assign(id=at) for at in range(20)).sort_index(kind="stable")
    got = read(rows.to_csv())
    assert_same(got[["19.flow"]], (PLANT[["flow"]] + 19).add_prefix("19."))


def test_numeric_tags():
    wide = PLANT.set_axis(["007", "102", "103"], axis=1)
    assert_same(read(as_long(wide, "sensor_id").to_csv(index=False)), wide)


@pytest.mark.parametrize(
    "more", [{"pump": ["ON", "OFF"] * 30}, {"name": ["P1"] * 60, "state": ["ON", "OFF"] * 30}]
)
@pytest.mark.parametrize("sensors", [["flow"], ["flow", "pressure"]])
def test_wide_with_words_stays_wide(more, sensors):
    wide = PLANT[sensors].assign(**{name: pd.Categorical(words) for name, words in more.items()})
    assert_same(read(wide.to_csv()), wide)


def test_options_name_the_roles():
    text = as_long(PLANT, "what", "mean").assign(lowest=0.5).to_csv(index=False)
    assert_same(read(text, tag_column="what", value_column="mean"), PLANT)
    with pytest.raises(InputError, match="--tag-column"):
        read(PLANT.to_csv(), layout="long")


def test_a_time_beside_each_sensor():
    pairs = [PLANT["flow"].reset_index(), PLANT["pressure"][::2].reset_index()]
    got = read(pd.concat(pairs, axis=1).to_csv(index=False))
    assert_same(got, PLANT[["flow"]].assign(pressure=PLANT["pressure"][::2]).ffill())


@pytest.mark.parametrize("by_time", [False, True])
def test_jittered_tags_under_unknown_names(by_time):
    long = as_long(PLANT, "Bezeichnung", "Zahl")
    long["time"] -= pd.to_timedelta(np.random.default_rng(0).integers(1, 900, len(long)), "ms")
    assert_same(read((long.sort_values("time") if by_time else long).to_csv(index=False)), PLANT)


def test_an_irregular_sensor_and_a_lasting_state_stay_wide():
    wide = PLANT[["flow"]].assign(pump=pd.Categorical(np.repeat(["ON", "OFF", "ON"], 20)))
    wide.index += pd.to_timedelta(np.random.default_rng(0).integers(0, 3500, 60), "s")
    assert_same(read(wide.to_csv()), wide)


def test_a_unit_that_changes_is_scaled_or_refused():
    long = as_long(PLANT).assign(unit="W")
    long.loc[40:59, "value"] /= 1000
    long.loc[40:59, "unit"] = "kW"
    assert_same(read(long.to_csv(index=False)), PLANT)
    with pytest.raises(InputError, match="'flow' is given both in W and in hp"):
        read(long.replace("kW", "hp").to_csv(index=False))


def test_a_unit_column_beside_several_values():
    rows = pd.concat(PLANT.assign(sensor=name, unit="bar") for name in "ab")
    got = read(rows.to_csv())
    assert got.attrs["units"] == {f"{tag}.{name}": "bar" for tag in "ab" for name in PLANT}
    assert got.shape == (60, 6)


def test_the_marks_of_a_wincc_log_are_no_tags():
    text = as_long(PLANT, "VarName", "VarValue").assign(Validity=1).to_csv(index=False)
    assert_same(read(text + "2024-10-24 00:00:00,$RT_OFF$,0,2\n181,$RT_COUNT$,,\n"), PLANT)
