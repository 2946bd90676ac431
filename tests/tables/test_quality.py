import numpy as np
import pandas as pd
import pytest

from gdn.tables.kinds import kind_of
from gdn.tables.quality import inspect_table
from tests.tables.exports import plant, read

RNG = np.random.default_rng(0)
TOTAL = np.cumsum(RNG.random(400))


def test_each_finding():
    frame = plant(400)
    frame = frame.assign(
        copy=frame["flow"],
        stuck=frame["pressure"].mask((np.arange(400) // 50) == 2, 3.05),
        stopped=frame["flow"].mask(np.arange(400) < 200, 0),
        patchy=frame["temperature"].astype(str).mask(np.arange(400) < 40, "Bad Input"),
        setpoint=5,
        coded=frame["flow"].mask(np.arange(400) == 9, -9999),
        energy=TOTAL,
        running=[0, 1] * 200,
        mode=["AUTO", "HAND"] * 200,
        spare=np.nan,
        comment="checked",
        anomaly=0,
    )
    inspection = inspect_table(read(frame.to_csv()))
    expected = {
        "flow": ("good", "number", ""),
        "copy": ("check", "number", "The same as flow"),
        "stuck": ("check", "number", "Frozen at 3.05 for 2.1 d from 2024-10-25 04:00"),
        "stopped": ("good", "number", ""),
        "patchy": ("check", "number", "10.0% missing (40 invalid cells)"),
        "setpoint": ("check", "constant", "Always 5: still watched"),
        "coded": ("good", "number", "Holds -9999"),
        "energy": ("good", "counter", "Keeps rising: modelled by its increase"),
        "running": ("good", "on/off", ""),
        "mode": ("good", "states", "States AUTO, HAND"),
        "spare": ("left out", "empty", "Empty"),
        "comment": ("left out", "comments", "Comments"),
        "anomaly": ("left out", "label", "A label"),
    }
    for name, (grade, kind, start) in expected.items():
        row = inspection.sensors.loc[name]
        assert (row["grade"], row["kind"], row["findings"][: len(start) or None]) == (
            grade,
            kind,
            start,
        )
    assert inspection.sensors.loc["patchy", ["missing", "invalid"]].tolist() == [0.1, 0.1]
    named = [line.split(" (")[0] for line in inspection.summary()]
    assert named == [
        "Often missing: patchy",
        "Constant: setpoint",
        "Frozen: stuck",
        "Duplicate: copy",
    ]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (0, "at least 50"),
        (49, "at least 50"),
        (299, "from 300"),
        (300, "extrapolated"),
        (50_000, "measure"),
    ],
)
def test_enough_history(rows, said):
    assert said in inspect_table(plant(rows)).findings[-1]


def test_gaps():
    frame = plant(500)
    assert inspect_table(frame).summary() == []
    (line,) = inspect_table(frame.drop(frame.index[np.r_[10:19, 100:147]])).summary()
    assert line.startswith("1 gap of over 10 steps, the longest 2 d after 2024-10-25 03:00")


def test_row_numbers():
    assert "counted in rows" in inspect_table(pd.DataFrame(RNG.random((400, 2)))).findings[0]


@pytest.mark.parametrize(
    ("values", "counter"),
    [
        (TOTAL, True),
        (TOTAL % 50, True),
        (np.floor(TOTAL / 4), True),
        (np.where(RNG.random(400) < 0.1, np.nan, TOTAL), True),
        (20 + TOTAL % 50, False),
        (RNG.random(400), False),
        (np.ones(400), False),
        (np.arange(400) > 200, False),
        (np.array([]), False),
    ],
)
def test_is_counter(values, counter):
    assert (kind_of("x", np.asarray(values, float)) == "counter") is counter
