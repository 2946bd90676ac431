import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.signals.columns import Columns
from gdn.signals.conditions import Condition
from gdn.signals.timeline import within

FRAME = pd.DataFrame(
    {
        "pump speed": [0, 4, 9, np.nan],
        "in or out <1>": [1, 0, 1, 0],
        "mode": ["STOP", "Run", "STOP", None],
    }
)
COLUMNS = Columns.fit([FRAME], {}, {}, ())


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("pump speed < 5", [0, 1]),
        ("pump speed!=4", [0, 2]),
        ("pump speed >= -1e3 AND mode == stop", [0, 2]),
        ("mode = 'Run' or pump speed > 5 and `in or out <1>` == 1", [1, 2]),
        (None, []),
    ],
)
def test_conditions(text, rows):
    holds = Condition.parse(text, COLUMNS).holds(COLUMNS.select(FRAME)[0])
    assert np.flatnonzero(holds).tolist() == rows


@pytest.mark.parametrize(
    "text",
    ["", "mode", "mode == STOP and", "pump speed < x", "mode == FAST", "speed < 1", "0 < mode < 2"],
)
def test_bad_conditions(text):
    with pytest.raises(InputError, match="off_when"):
        Condition.parse(text, COLUMNS)


def test_a_condition_is_never_run(tmp_path):
    with pytest.raises(InputError):
        Condition.parse(f"open('{tmp_path / 'ran'}', 'w') == 1", COLUMNS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("period", "rows"),
    [
        (("2024-03-02", "2024-03-02"), (24, 47)),
        ((pd.Timestamp("2024-03-01 05:00"), None), (5, 71)),
        (("2024-03-01T05:00Z", "2024-03-01 09:00+01:00"), (6, 9)),
    ],
)
def test_periods_are_inclusive_and_in_the_zone_of_the_data(period, rows):
    index = pd.date_range("2024-03-01", periods=72, freq="h", tz="Europe/Berlin")
    assert tuple(np.flatnonzero(within(index, [period]))[[0, -1]]) == rows


@pytest.mark.parametrize(
    "period", [("01/03/2024", "02/03/2024"), (3, 5), ("2024-03-03", "2024-03-01"), "x"]
)
def test_bad_periods(period):
    with pytest.raises(InputError, match="period"):
        within(pd.date_range("2024-03-01", periods=72, freq="h"), [period])
