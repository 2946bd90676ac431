"""Evaluation tables as aligned text for a terminal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gdn.tables.time_axis import describe_duration

BLANK = "-"


def _delay(delay: pd.Timedelta | float) -> str:
    return describe_duration(delay) if isinstance(delay, pd.Timedelta) else f"{delay:g} rows"


def _significant(number: float) -> str:
    return np.format_float_positional(number, precision=2, fractional=False, trim="-")


_METRICS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "average_precision": ("average precision", "{:.3f}".format),
    "precision": ("precision", "{:.3f}".format),
    "recall": ("recall", "{:.3f}".format),
    "f1": ("F1", "{:.3f}".format),
    "found_of": ("events found", str),
    "delay": ("median delay", _delay),
    "delay_rows": ("median delay", _delay),
    "false_alarms": ("false alarms", "{:,.0f}".format),
    "false_alarms_per_day": ("false alarms a day", _significant),
    "false_alarms_per_10000_rows": ("false alarms in 10,000 rows", _significant),
    "false_rows": ("normal rows flagged", "{:.1%}".format),
    "cause_hit_rate": ("cause hit rate", "{:.2f}".format),
}


def metrics_text(metrics: pd.DataFrame) -> str:
    """`Evaluation.metrics`, with a column for each method."""
    found_of = metrics["events_found"].astype(str) + " of " + metrics["events"].astype(str)
    metrics = metrics.assign(found_of=found_of).rename_axis(None)
    lines = {
        title: _cells(metrics[name], show)
        for name, (title, show) in _METRICS.items()
        if name in metrics
    }
    return pd.DataFrame(lines).T.to_string()


def events_text(events: pd.DataFrame) -> str:
    """`Evaluation.events`, a line for each labelled fault."""
    table = pd.DataFrame(
        {
            "fault from": events["start"],
            "to": events["end"],
            "alarm after": _cells(events["delay"], _delay, "missed"),
        }
    )
    suspects = ["suspects", *(", ".join(names) for names in events["suspects"])]
    lines = table.to_string(index=False).splitlines()
    return "\n".join(f"{line}  {names}" for line, names in zip(lines, suspects, strict=True))


def probe_text(table: pd.DataFrame) -> str:
    """The table from `probe_faults`, a line for each sensor."""
    offsets = (_cells(table["size"], _significant) + " " + table["unit"]).str.strip()
    offsets = offsets.mask(np.isinf(table["size"]), "not revealed")
    lines = {
        "fault": offsets.where(table["fault"] == "offset", table["fault"]),
        "std devs": _cells(table["size_in_std"].replace(np.inf, np.nan), _significant),
        "revealed": _cells(table["revealed"], "{:.0%}".format),
        "named first": _cells(table["named_first"], "{:.0%}".format),
    }
    return pd.DataFrame(lines).rename_axis(None).to_string()


def _cells(column: pd.Series, show: Callable[[Any], str], blank: str = BLANK) -> pd.Series:
    cells = [blank if pd.isna(value) else show(value) for value in column]
    return pd.Series(cells, index=column.index, dtype=str)
