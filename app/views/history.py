"""What to train on: the normal period, and the sensors' parts.

The choices are kept as times and names, so that they outlast another reading of the files.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from gdn import Detector
from gdn.app import parts
from gdn.app.uploads import Upload
from gdn.app.wording import CONTROLS
from gdn.charts import style, words
from gdn.tables.periods import locate_period

SLIDER_STOPS = 500
NAME_LENGTH = 32


@dataclass(frozen=True)
class NormalPeriod:
    """`origin` is the first label of the table that it was chosen in."""

    start: Any
    end: Any
    origin: Any

    def rows(self, index: pd.Index) -> tuple[int, int] | None:
        """Its first and last position in `index`, if it has rows there. None is an open end."""
        timed, ends = isinstance(index, pd.DatetimeIndex), [self.start, self.end]
        if timed != isinstance(self.origin, pd.Timestamp):
            return None
        if timed and str(index.tz) != str(self.origin.tz) and index[0] != self.origin:
            ends = [end and end.tz_localize(None) for end in ends]  # the same clock, rezoned
        rows = locate_period(index, *ends)
        return (rows.start, rows.stop - 1) if rows.start < rows.stop else None


def choices(history: Upload) -> tuple[Detector, pd.DataFrame]:
    """Show the controls, and give the detector to fit and its rows."""
    table, grades = history.table, history.inspection.sensors["grade"]
    usable = [
        name for name, grade in zip(table.columns, grades, strict=True) if grade != "left out"
    ]
    first, last = _period(history)
    left_out = _sensors(history, "--drop", usable, "None: use them all")
    inputs = _sensors(history, "--input", usable, "None: such as setpoints, which never alarm")
    detector = Detector(inputs=[name for name in inputs if name not in left_out] or None)
    return detector, table.iloc[first : last + 1].drop(columns=left_out)


def _period(history: Upload) -> tuple[int, int]:
    index, key = history.table.index, f"normal_period_{history.key}"
    whole = 0, len(index) - 1

    def keep(first: int, last: int) -> None:
        start = None if first == whole[0] else index[first]
        end = None if last == whole[1] else index[last]
        chosen = NormalPeriod(start, end, index[0])
        st.session_state["normal_period"] = None if (first, last) == whole else chosen

    kept: NormalPeriod | None = st.session_state.get("normal_period")
    rows = kept.rows(index) if kept else whole
    if st.session_state.get("period_stops", [None])[0] != key:  # fixed for the slider's life
        even = range(0, len(index), max(1, len(index) // SLIDER_STOPS))
        st.session_state["period_stops"] = key, sorted({*even, *whole, *(rows or ())})
    if len(stops := st.session_state["period_stops"][1]) > 1:
        st.select_slider(
            "Normal period",
            stops,
            rows or whole,
            format_func=lambda row: words.moment(index[row]),
            key=key,
            on_change=lambda: keep(*st.session_state[key]),
        )
    if rows is None:
        parts.notice(
            "All rows are selected.",
            "The normal period that you chose has none in the history as it is read here.",
            "warning",
        )
    return rows or whole


def _sensors(history: Upload, flag: str, usable: list[Hashable], hint: str) -> list[Hashable]:
    kept: set[Hashable] = st.session_state.setdefault(f"sensors{flag}", set())
    key = f"sensors{flag}_{history.key}"

    def keep() -> None:
        kept.difference_update(usable)
        kept.update(st.session_state[key])

    chosen = [name for name in usable if name in kept]
    shown = style.short_names(usable, NAME_LENGTH).__getitem__
    st.multiselect(CONTROLS[flag], usable, chosen, shown, placeholder=hint, key=key, on_change=keep)
    return chosen
