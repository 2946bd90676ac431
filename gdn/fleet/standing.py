"""How each asset of a scored fleet stands today, which may be long after its run."""

import pandas as pd

from gdn.fleet.folder import Fleet
from gdn.fleet.peers import SILENT_STEPS
from gdn.fleet.summary import FINISHED

STALE = pd.Timedelta(2, "D")  # outlasts a nightly run, and any zone that times may be meant in


def standing(fleet: Fleet, now: pd.Timestamp) -> pd.DataFrame:
    """The `age` of each asset's last row, whether that is `stale`, and its `state`.

    The state is failed or absent; else alarm, drift or no_data; else stale or weak; else the last
    row's status. Times without a zone count as UTC, and rows without times are as old as the run.
    """
    summary, now = fleet.summary, now.as_unit("us")
    times = summary["last_row"].mask(summary["last_row"].str.fullmatch(r"-?\d+"))
    last = pd.to_datetime(times, utc=True, format="ISO8601", errors="coerce")
    age = (now - last).clip(lower=pd.Timedelta(0))
    steps = pd.to_timedelta(pd.Series(fleet.steps, summary.index, float).fillna(0), unit="s")
    finished = summary["outcome"].isin(FINISHED)
    stale = finished & (age.fillna(now - fleet.written) > (SILENT_STEPS * steps).clip(lower=STALE))
    state = summary["status"].case_when(
        [
            (~finished, summary["outcome"]),
            (summary["status"].isin(["alarm", "drift", "no_data"]), summary["status"]),
            (stale, "stale"),
            (summary["weak"], "weak"),
        ]
    )
    return pd.DataFrame({"age": age, "stale": stale, "state": state})
