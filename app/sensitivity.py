"""The false-alarm budgets on offer, and the incident that stays selected when one is chosen."""

from typing import Any

import pandas as pd
import streamlit as st

from gdn.app import address
from gdn.charts import words
from gdn.errors import InputError
from gdn.signals.timeline import budget_rows
from gdn.tables.time_axis import describe_duration

TIMES = ("1 h", "6 h", "1 d", "3 d", "7 d", "14 d", "30 d", "90 d", "365 d")
ROWS = ("100", "300", "1000", "3000", "10000", "30000", "100000", "1000000")
MOST_FALSE_ALARMS = 1000  # over all rows; nobody reads a longer list
SHORTEST, LONGEST = 50, 4e7  # rows


def usual(step: pd.Timedelta | None, rows: int) -> dict[float, str]:
    """The budgets that make sense for this many rows, by their length, from the most sensitive."""
    lengths = {budget_rows(text, step): text for text in (ROWS if step is None else TIMES)}
    fewest = max(SHORTEST, rows / MOST_FALSE_ALARMS)
    return {length: text for length, text in lengths.items() if fewest <= length <= LONGEST}


def budgets(step: pd.Timedelta | None, rows: int) -> list[str]:
    """The `usual` ones, with the URL's own."""
    fewest, offered = rows / MOST_FALSE_ALARMS, usual(step, rows)
    if wanted := address.get("every"):
        try:
            length = budget_rows(wanted, step)
        except (InputError, ValueError):
            address.refuse("every", f"is not {'a duration such as 7d' if step else 'a row count'}")
        else:
            if fewest <= length <= LONGEST:
                offered[length] = wanted
            else:
                address.refuse(
                    "every", f"is too {'short' if length < fewest else 'long'} for these rows"
                )
    return [offered[length] for length in sorted(offered)]


def describe(budget: Any, step: pd.Timedelta | None) -> str:
    """A budget in one spelling, such as "7 d" or "1,000 rows"."""
    rows = budget_rows(budget, step)
    if step is None or str(budget).isdigit():
        return f"{rows:,.0f} rows"
    return describe_duration(rows * step)


def carry_incident(before: pd.DataFrame, after: pd.DataFrame) -> None:
    """Each budget numbers its incidents afresh, so select the same event among those `after`.

    Where there is none, the selection is a time that names no incident, until a budget finds one.
    """
    selected = address.get("incident")
    known = before[before["id"].astype(str) == selected]
    event = known.iloc[0] if len(known) else st.session_state.get(f"incident {selected}")
    if event is None:
        return
    if (number := counterpart(event, after)) is None:
        gone = f"at {words.moment(event['start'])}"
        st.session_state[f"incident {gone}"] = event
        address.put({"incident": gone})
        title = f"Incident {selected} is not found at this sensitivity."
        address.tell("incident", title, f"It covered {words.period(event['start'], event['end'])}.")
        return
    address.put({"incident": number})
    if len(known) and str(number) != selected:
        title = f"Incident {selected} is incident {number} at this sensitivity."
        address.tell("incident", title, "Each sensitivity numbers its incidents in time order.")


def counterpart(event: pd.Series, incidents: pd.DataFrame) -> int | None:
    """The id of the incident that is most like `event`, among those that overlap it in time.

    Faults on other sensors may run at the same time, so it shares a suspect or most of its period.
    """
    start, end = event["start"], event["end"]
    likeness = {}
    for other in incidents[(incidents["end"] >= start) & (incidents["start"] <= end)].itertuples():
        first, opened, closed, last = sorted([start, end, other.start, other.end])
        share = (closed - opened) / (last - first) if last > first else 1
        same_suspect = not set(event["sensors"]).isdisjoint(other.sensors)
        if same_suspect or share > 0.5:
            likeness[other.id] = same_suspect + share
    return max(likeness, key=likeness.__getitem__, default=None)
