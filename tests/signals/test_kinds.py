"""What `fit` takes each column for, and how the user overrules it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from gdn import Detector, InputError
from gdn.cli.main import main
from gdn.tables.kinds import CODES, kind_of, placeholder_codes, why_not_watched
from gdn.tables.quality import inspect_table
from tests.plant import added, process, replaced, statuses

QUICK = {"false_alarm_every": 100_000, "epochs": 1}
RANDOM = np.random.default_rng(0)


def wander(rows, seed=0, memory=0.9):
    noise = np.random.default_rng(seed).normal(size=rows)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def fit_and_rest(frame, rows=3000, **keywords):
    detector = Detector(**QUICK, **keywords).fit(frame[:rows])
    return Detector.from_bytes(detector.to_bytes()), frame[rows:]


def causes(result):
    return [(row.kind, row.sensors[0]) for row in result.incidents.itertuples()]


@pytest.mark.parametrize(
    ("readings", "code", "is_placeholder"),
    [
        (RANDOM.uniform(2, 1400, 100).round(), -200, True),
        (RANDOM.uniform(0, 25, 999).round(1), 99, True),
        (RANDOM.uniform(0, 360, 999).round(), 999, True),
        (RANDOM.normal(20, 1, 999), np.float32(-999.9), True),
        (RANDOM.uniform(20, 95, 999).round(1), 99, False),
        (RANDOM.uniform(-300, 300, 999).round(), -200, False),
        (np.r_[RANDOM.integers(0, 9, 99_999), [97, 98, 100] * 100], 99, False),
        (np.zeros(999), 99, False),
    ],
)
def test_a_placeholder_is_far_from_the_readings(readings, code, is_placeholder):
    seen = placeholder_codes(np.r_[readings, [code] * 400].astype(float))[1]
    assert CODES[seen].tolist() == pytest.approx([code] * is_placeholder)


@pytest.mark.parametrize("in_history", [True, False])
@pytest.mark.parametrize("code", [-9999, 99])
def test_placeholders_are_missing_in_fitting_and_scoring(code, in_history):
    clean = replaced(process(3600), "s1", 500, 500 + 900 * in_history, np.nan)
    clean = replaced(replaced(clean, "s1", 3100, 3105, np.nan), "s1", 3300, 3400, np.nan)
    (detector, rest), (twin, blank) = (
        fit_and_rest(frame, off_when="s1 < 1") for frame in (clean.fillna(code), clean)
    )
    result = detector.detect(rest)
    pd.testing.assert_frame_equal(result.scores, twin.detect(blank).scores)
    assert causes(result) == [("missing", "s1")] and rest["s1"].notna().all()
    assert (f"{code} in s1" in " ".join(detector.notes_)) == in_history


def test_inspect_counts_placeholders_as_missing():
    frame = replaced(process(1000), "s1", 0, 900, -200)
    assert inspect_table(frame).sensors.loc["s1", ["grade", "missing"]].tolist() == ["poor", 0.9]


@pytest.mark.parametrize("spread", [25, 300])
def test_an_angle_wraps_in_any_direction(spread):
    wind = spread * wander(4000, memory=0.999 if spread > 90 else 0.98)
    noise = np.random.default_rng(1).normal(0, 2, (2, 4000))
    frame = process(4000).assign(wind_dir=(wind + noise[0]) % 360, yaw=(wind + 20 + noise[1]) % 360)
    detector, rest = fit_and_rest(frame)
    result = detector.detect(rest)
    assert result.incidents.empty and (result.readings - result.expected)["yaw"].abs().mean() < 5
    turned = added(rest, "yaw", 300, 500, 60).assign(yaw=lambda rows: rows["yaw"] % 360)
    assert (statuses(detector.detect(turned))[300:500] == "alarm").mean() > 0.8


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", 40 * wander(3000) % 360, "angle"),
        ("x", (wander(3000) + 2 * np.pi) % (2 * np.pi) - np.pi, "angle"),
        ("x", np.where(wander(3000) > 0, 350 + 10 * RANDOM.random(3000), 0), "number"),
        ("x", RANDOM.uniform(0, 360, 3000), "number"),
        ("flow direction", RANDOM.integers(0, 2, 99), "on/off"),
        ("x", RANDOM.choice([0, 100], 99), "on/off"),
        ("x", RANDOM.choice([21.6, 21.61], 99), "number"),
        ("x", RANDOM.choice([20, 21], 99), "number"),
        ("x", np.where(np.arange(999) == 500, 0, 4e4 + np.arange(999)), "counter"),
        ("x", np.where(np.arange(999) == 500, 1480, 1e3 + np.arange(999)), "counter"),
        ("x", np.arange(999) % 24, "counter"),
    ],
)
def test_kinds(name, values, kind):
    assert kind_of(name, values) == kind


def test_a_total_survives_dips_resets_and_zeros():
    frame = process(4000)
    frame["total"] = (4e4 + frame["s0"].cumsum()).round(2)
    for start, end in ((900, 901), (3100, 3101), (3300, 3302)):
        frame = replaced(frame, "total", start, end, 0)
    frame = added(added(frame, "total", 3500, 3501, -40), "total", 3700, 4000, -7e4)
    detector, rest = fit_and_rest(frame)
    result = detector.detect(rest)
    assert np.nanmax(np.abs(result.readings - result.expected)["total"]) < 15
    assert not (statuses(result) == "alarm")[np.r_[:300, 330:1000]].any()


@pytest.mark.parametrize(
    ("level", "stuck_at", "start", "frozen"),
    [(20, 20, 0, True), (20, 21, 300, True), (1.5, 0, 300, True), (96, 100, 300, False)],
)
def test_stuck_is_frozen_and_saturated_is_not(level, stuck_at, start, frozen):
    frame = process(4500).assign(lone=(level + wander(4500)).clip(0, 99.9).round(3))
    detector, rest = fit_and_rest(frame)
    found = causes(detector.detect(replaced(rest, "lone", start, 1500, stuck_at)))
    assert (("frozen", "lone") in found) == frozen


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("entry_id", np.arange(99), "entry numbers"),
        ("run hours", np.arange(99), ""),
        ("Comment", ["filter changed", *[None] * 98], "comments"),
        ("Lid Opened", ["Logged", *[None] * 98], "logger events"),
        ("Hour", np.arange(99) % 24, "part of the time"),
        ("Day of week", ["Mon"] * 50 + ["Tue"] * 49, "part of the time"),
        ("hour", 5000 + np.arange(99), ""),
        ("EVENT", np.zeros(99), "a label"),
        ("Fault Detection Ground Truth", np.zeros(99), "a label"),
        ("events", np.zeros(99), ""),
    ],
)
def test_bookkeeping(name, cells, reason):
    assert why_not_watched(pd.Series(cells, process(99).index, name=name)) == reason


def test_the_user_overrules_each_decision(tmp_path, capsys):
    frame = replaced(replaced(process(600), "s1", 9, 99, -9999), "s2", 9, 99, 10)
    frame.assign(entry=np.arange(600), gear=np.arange(600) % 5).to_csv(tmp_path / "rows.csv")
    words = "--kind entry=counter --kind gear=states --placeholder s1=none --placeholder s2=10,0"
    fit = ["fit", str(tmp_path / "rows.csv"), "--out", str(tmp_path / "m"), "--epochs", "1"]
    assert main([*fit, *words.split(), "--drop", "s3"]) == 0
    assert "Counters: entry." in capsys.readouterr().out
    detector = Detector.load(tmp_path / "m")
    info = detector.sensor_info_
    assert info.loc[["s1", "s2"], "placeholders"].tolist() == [(), (0, 10)]
    assert (info.loc["gear", "states"], detector.left_out_) == (tuple("01234"), {"s3": "dropped"})
    with pytest.raises(InputError, match="nearest name is 's1'"):
        Detector(kinds={"S_1": "angle"}).fit(frame)


def test_a_sensor_muted_at_fit_can_be_unmuted():
    detector, rest = fit_and_rest(process(3600), mute=["s1"])
    faulty = added(rest, "s1", 300, 400, 2)
    assert detector.detect(faulty).incidents.empty and "s1" not in set(detector.graph_["source"])
    detector.set_params(mute=None)
    assert detector.sensor_info_.loc["s1", "role"] == "watched"
    assert causes(detector.detect(faulty)) == [("offset", "s1")]
