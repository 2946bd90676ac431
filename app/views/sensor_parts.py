"""What the Health and Sensors pages share: choosing a sensor, and what the model can see of it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from gdn.app import address, parts
from gdn.app.visit import Visit
from gdn.charts import style
from gdn.explain.curves import quantity
from gdn.explain.describing import BARELY
from gdn.explain.sight import BRIEF_ROWS, LASTING_ROWS
from gdn.tables.time_axis import describe_duration

NAME_LENGTH, NAME_PIXELS, LETTER_PIXELS = 40, 400, 7
SIGHT_COLUMNS = {
    "Tolerance": st.column_config.NumberColumn(format="%.4g"),
    "Sees briefly": st.column_config.NumberColumn(
        format="%.3g", help=f"The smallest offset that is flagged within {BRIEF_ROWS} rows."
    ),
    "Sees if lasting": st.column_config.NumberColumn(
        format="%.3g", help=f"The smallest offset that is flagged within {LASTING_ROWS} rows."
    ),
}


def full_names(visit: Visit) -> pd.Series:
    """Each sensor's display name, with its tag if that is another."""
    shown, tags = visit.info["display_name"], visit.info.index.astype(str)
    return shown.where(shown == tags, shown + " (" + tags + ")")


def short_names(visit: Visit) -> dict[Hashable, str]:
    """Distinct labels that fit a select box."""

    def shortened() -> dict[Hashable, str]:
        names = full_names(visit)
        short = style.short_names(names.tolist(), NAME_LENGTH)
        return {sensor: short[name] for sensor, name in names.items()}

    return visit.of_model("short names", shortened)


def choose(visit: Visit, default: Hashable) -> Hashable:
    """The select box of sensors. Its choice stays when the page's ranking changes."""
    names = list(visit.info.index)
    sensor = address.chosen("sensor", names, default)
    address.put({"sensor": sensor})
    looks = {"width": NAME_PIXELS, "label_visibility": "collapsed"}
    label = short_names(visit).get
    address.control(
        st.selectbox, "Sensor", "choose_sensor", names, sensor, select, format_func=label, **looks
    )
    return sensor


def select(sensor: Hashable) -> None:
    """Its curve opens along its own strongest neighbour."""
    address.put({"sensor": sensor, "edge": None})


def table(visit: Visit, rows: pd.DataFrame, key: str, columns: dict[str, Any]) -> None:
    """Show a row for each sensor in the index of `rows`. A click chooses that sensor."""
    seen = parts.as_last_drawn(key, rows.index)
    names = full_names(visit)[rows.index]
    width = int(np.clip(LETTER_PIXELS * names.str.len().max() + 24, 100, 560))
    columns = {"Sensor": st.column_config.TextColumn(width=width)} | columns
    shown = pd.concat([names.rename("Sensor"), rows], axis=1).reset_index(drop=True)
    if st.session_state.get(f"{key}_chose", chosen := address.get("sensor")) != chosen:
        del st.session_state[f"{key}_chose"]  # a cell that stays selected takes no second click
        st.session_state[key] = {"selection": {"cells": []}}
    row = parts.picked_row(shown, key, column_config=columns, placeholder="")
    if row is not None:
        select(seen[row])
        st.session_state[f"{key}_chose"] = address.get("sensor")
        st.rerun()


def unit(visit: Visit, sensor: Hashable) -> str:
    """That of its departures and offsets; a counter's are of its increase."""
    return quantity(visit.detector.model_, visit.info.index.get_loc(sensor)).unit


def sight_table(visit: Visit) -> pd.DataFrame:
    """SIGHT_COLUMNS, with their unit and what limits the watch."""
    info = visit.info
    limits = {
        "Muted": info["role"] == "muted",
        "Input": info["role"] == "input",
        "Barely watched": info["barely_watched"],
        "Like weather": info["like_weather"],
    }
    sizes = info[["tolerance", "smallest_brief", "smallest_lasting"]].replace(np.inf, np.nan)
    marks = np.array(list(limits))
    return sizes.set_axis(list(SIGHT_COLUMNS), axis=1).assign(
        Unit=[unit(visit, sensor) for sensor in info.index],
        Limits=[", ".join(marks[row]) for row in np.column_stack(list(limits.values()))],
    )


def sight(visit: Visit, sensor: Hashable) -> list[str]:
    """What the model can and cannot see of a sensor, in sentences."""
    info, step = visit.info.loc[sensor], visit.detector.step_
    if info["role"] == "muted":
        return ["It is muted: the model does not read it, and no fault of it would show."]
    if info["role"] == "input":
        return ["It is an input: it informs other sensors' expected values, and never alarms."]

    def offset(size: float, rows: int) -> str:
        within = f"within {describe_duration(rows * step) if step else f'{rows} rows'}"
        if np.isinf(size):
            return f"no offset {within}"
        return f"an offset of about {rough(size, unit(visit, sensor))} {within}"

    lines = ["It has states, not a level: an unexpected state can alarm, but it has no trend."]
    if pd.notna(info["smallest_brief"]):
        lines = [
            f"The model would flag {offset(info['smallest_brief'], BRIEF_ROWS)}, and "
            f"{offset(info['smallest_lasting'], LASTING_ROWS)}.",
            "It has no tolerance, so no date can be given for reaching one.",
        ]
    if pd.notna(info["tolerance"]):
        tolerance = parts.amount(info["tolerance"], unit(visit, sensor))
        lines[1:] = [f"Its tolerance is {tolerance}: only a departure beyond that is scored."]
    if info["kind"] == "constant":
        lines.append("It was constant in the history, so the model expects it to stay so.")
    if info["barely_watched"]:
        lines.append(
            f"It is barely watched: even a lasting offset must be over {BARELY} times its standard "
            "deviation in the history."
        )
    if info["like_weather"]:
        lines.append(
            "It looks like weather, so the seasons may read as a departure. If it is, train with "
            "it as an input."
        )
    return lines


def rough(size: float, unit: str) -> str:
    """To two digits."""
    return parts.amount(float(f"{size:.2g}"), unit)
