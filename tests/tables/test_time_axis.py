import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.tables.time_axis import describe_duration, infer_step, parse_duration


@pytest.mark.parametrize("step", ["100ms", "7s", "1min", "1D"])
@pytest.mark.parametrize("jitter", [0, 0.01, 0.2])
def test_step_through_jitter_and_gaps(step, jitter):
    step, rng = pd.Timedelta(step), np.random.default_rng(0)
    counts = np.delete(np.arange(600.0), np.r_[100:300, 400:500:9])
    index = pd.Timestamp("2024-01-01") + pd.Index(
        step * (counts + rng.uniform(0, jitter, len(counts)))
    )
    assert infer_step(index) / step == pytest.approx(1, abs=0.01 if step.seconds == 7 else 0)


@pytest.mark.parametrize("index", [pd.RangeIndex(5), pd.to_datetime(["2024-01-01"] * 2)])
def test_no_step(index):
    assert infer_step(index) is None


@pytest.mark.parametrize(
    ("text", "seconds", "shown"),
    [
        ("30d", 2_592_000, "30 d"),
        ("1w", 604_800, "7 d"),
        ("5min", 300, "5 min"),
        ("1H", 3600, "1 h"),
        ("1h 30m", 5400, "90 min"),
        ("0.25 s", 0.25, "250 ms"),
        (pd.Timedelta(hours=60), 216_000, "2.5 d"),
    ],
)
def test_durations(text, seconds, shown):
    assert parse_duration(text).total_seconds() == seconds
    assert describe_duration(parse_duration(text)) == shown


@pytest.mark.parametrize("text", ["6M", " 6 M ", "1y 6M", "6M2d"])
def test_a_lone_capital_m_is_neither_minutes_nor_months(text):
    with pytest.raises(InputError, match="ambiguous; write 6min for minutes or 6mo for months"):
        parse_duration(text)
    assert parse_duration("6Min") == parse_duration("6m") != parse_duration("6MO")


@pytest.mark.parametrize("text", ["", "5", 5, "0s", "-1h", "soon", "5 parsecs", "9" * 30 + "d"])
def test_bad_durations(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)
