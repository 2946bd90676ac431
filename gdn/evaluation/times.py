"""Where the rows are interrupted, and how much of each month is flagged."""

import numpy as np
import pandas as pd

from gdn.evaluation.metrics import MERGE_ROWS, Truth

DAY = pd.Timedelta(days=1)
PAUSE, PAUSE_STEPS = pd.Timedelta(hours=1), 3  # a longer pause, into another day, parts events


def overnight(index: pd.Index, step: pd.Timedelta | None) -> list[int]:
    """The rows at which the data resumes on another day, after a pause."""
    if step is None:
        return []
    after = np.flatnonzero(index[1:] - index[:-1] > max(PAUSE, PAUSE_STEPS * step)) + 1
    return after[index[after].date != index[after - 1].date].tolist()


def merge_rows(step: pd.Timedelta | None) -> int:
    """How far apart two flags may be and count as one: never more than a day."""
    return MERGE_ROWS if step is None else int(np.clip(DAY // step, 1, MERGE_ROWS))


def by_month(
    status: pd.Series, watched: np.ndarray, truth: Truth, step: pd.Timedelta | None
) -> pd.DataFrame:
    """The time watched, in alarm, in drift and flagged on normal rows; empty without times."""
    if step is None:
        return pd.DataFrame(columns=["watched", "alarm", "drift", "false", "flagged_share"])
    alarm, drift = (status == "alarm").to_numpy(), (status == "drift").to_numpy()
    marks = {"watched": watched, "alarm": alarm, "drift": drift}
    months = status.index.tz_localize(None).to_period("M").rename("month")
    rows = pd.DataFrame({**marks, "false": (alarm | drift) & truth.normal}).groupby(months).sum()
    times = pd.DataFrame({name: count * step for name, count in rows.items()})
    return times.assign(flagged_share=(rows["alarm"] + rows["drift"]) / rows["watched"]).rename(str)
