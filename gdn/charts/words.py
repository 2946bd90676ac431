"""Times, lengths and incidents as the dashboard and the report write them."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from gdn.phrases import counted
from gdn.tables.time_axis import describe_duration

if TYPE_CHECKING:
    from gdn.detector import Detector

KINDS = {
    "process": "Process change",
    "frozen": "Frozen sensor",
    "spike": "Spike",
    "offset": "Offset",
    "missing": "Missing readings",
}
ATTENTION_CAVEAT = (
    "Attention shows which neighbours the model relied on to estimate a sensor. "
    "It does not show what causes what."
)


def moment(label: Any) -> str:
    """A time on the clock of its zone, or a row number."""
    if isinstance(label, pd.Timestamp):
        return label.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
    return f"row {label:,}"


def period(start: Any, end: Any) -> str:
    """Such as "2025-04-01 07:10 to 08:15"."""
    if start == end:
        return moment(start)
    if not isinstance(start, pd.Timestamp):
        return f"rows {start:,} to {end:,}"
    return f"{moment(start)} to {moment(end).removeprefix(moment(start)[:11])}"


def length(start: Any, end: Any) -> str:
    """How long an inclusive period is."""
    if start == end:
        return "1 row"
    timed = isinstance(start, pd.Timestamp)
    return describe_duration(end - start) if timed else f"{end - start + 1:,} rows"


def budget(detector: "Detector") -> str | None:
    """The false-alarm budget in force, such as "7 d" or "4,000 rows".

    A published network's own threshold has none.
    """
    model, every = detector.model_, detector.false_alarm_every
    if every is None and model.kind != "default":
        return None
    rows, step = model.alarm_rule(every).budget, detector.step_
    return counted(round(rows), "row") if step is None else describe_duration(rows * step)
