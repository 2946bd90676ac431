"""Evaluation tables as aligned text for a terminal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gdn.evaluation.backtest import Evaluation
from gdn.tables.time_axis import describe_duration

BLANK = "-"
SHOWN_EVENTS, SHOWN_DRIFTS = 20, 5


def _delay(delay: pd.Timedelta | float) -> str:
    return describe_duration(delay) if isinstance(delay, pd.Timedelta) else _rows(delay)


def _rows(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,g} rows"


def _significant(number: float) -> str:
    return np.format_float_positional(number, precision=2, fractional=False, trim="-")


_METRICS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "average_precision": ("average precision", "{:.3f}".format),
    "precision": ("precision", "{:.3f}".format),
    "recall": ("recall", "{:.3f}".format),
    "f1": ("F1", "{:.3f}".format),
    "found_of": ("events found", str),
    "warned_of": ("events warned of", str),
    "lead_time": ("median lead time", _delay),
    "delay": ("median delay", _delay),
    "delay_rows": ("median delay", _delay),
    "false_alarms": ("false alarms", "{:,.0f}".format),
    "false_alarms_per_day": ("false alarms a day", _significant),
    "false_alarms_per_10000_rows": ("false alarms in 10,000 rows", _significant),
    "false_rows": ("normal rows flagged", "{:.1%}".format),
    "cause_hit_rate": ("cause hit rate", "{:.2f}".format),
}


def report_text(found: Evaluation) -> str:
    """All of an evaluation but its notes: the figures, the events, the drifts and the months."""
    parts = [metrics_text(found.metrics)]
    if len(found.events):
        rest = _more(found.events, SHOWN_EVENTS, "--events FILE writes them all")
        parts.append(events_text(found.events[:SHOWN_EVENTS]) + rest)
    if len(found.drifts):
        rest = _more(found.drifts, SHOWN_DRIFTS, "gdn score lists them all")
        drifts = found.drifts[:SHOWN_DRIFTS].itertuples()
        parts.append("\n".join(f"Drift from {d.start}: {d.summary}" for d in drifts) + rest)
    if len(found.months):
        parts.append(months_text(found.months))
    return "\n\n".join(parts)


def metrics_text(metrics: pd.DataFrame) -> str:
    """`Evaluation.metrics`, with a column for each method."""
    metrics = metrics.rename_axis(None)
    for what in "found", "warned":
        if (counts := metrics.get(f"events_{what}")) is not None:
            metrics[f"{what}_of"] = counts.astype(str) + " of " + metrics["events"].astype(str)
    lines = {
        title: _cells(metrics[name], show)
        for name, (title, show) in _METRICS.items()
        if name in metrics
    }
    return pd.DataFrame(lines).T.to_string()


def events_text(events: pd.DataFrame) -> str:
    """`Evaluation.events`, a line for each labelled fault."""
    table = pd.DataFrame({"fault from": events["start"], "to": events["end"]})
    if "lead_time" in events:
        table["lead time"] = _cells(events["lead_time"], _delay, "no warning")
    table["flagged after"] = _cells(events["delay"], _delay).where(events["found"], "missed")
    table["as"] = _cells(events["found_as"], str)
    suspects = ["suspects", *(", ".join(names) for names in events["suspects"])]
    lines = table.to_string(index=False).splitlines()
    return "\n".join(f"{line}  {names}" for line, names in zip(lines, suspects, strict=True))


def months_text(months: pd.DataFrame) -> str:
    """`Evaluation.months`, a line for each month."""
    titles = {"watched": "watched", "alarm": "in alarm", "drift": "in drift", "false": "false"}
    lines = {
        title: _cells(months[name].where(months[name] > pd.Timedelta(0)), describe_duration)
        for name, title in titles.items()
    }
    lines["flagged"] = _cells(months["flagged_share"], "{:.1%}".format)
    return pd.DataFrame(lines).reset_index().to_string(index=False)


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


def _more(table: pd.DataFrame, shown: int, advice: str) -> str:
    return f"\nand {len(table) - shown:,} more; {advice}" if len(table) > shown else ""


def _cells(column: pd.Series, show: Callable[[Any], str], blank: str = BLANK) -> pd.Series:
    cells = [blank if pd.isna(value) else show(value) for value in column]
    return pd.Series(cells, index=column.index, dtype=str)
