"""Grading the sensors of a table, and saying what gdn does about each finding."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gdn.phrases import counted, listing
from gdn.tables.kinds import (
    ANGLE,
    CODES,
    COUNTER,
    STATES,
    kind_of,
    matches,
    placeholder_codes,
    why_not_watched,
)
from gdn.tables.time_axis import GAP_STEPS, describe_duration, describe_span, infer_step

DEFAULT_BUDGET = 4000  # rows between false alarms
ENOUGH_PERIODS = 10  # with fewer budget periods of history, the threshold is an extrapolation
FEWEST_ROWS = 50
COMFORTABLE_ROWS = 300
FROZEN_ROWS = 20
GRADES = ("good", "check", "poor", "left out")

# Each kind of finding: the grade that it gives, and what gdn does about it.
_FINDINGS = {
    "left out": ("left out", "left out of the model"),
    "mostly missing": ("poor", "blanks are skipped, so the model learns little about it"),
    "often missing": ("check", "estimated from its neighbours; a long absence opens an incident"),
    "missing": ("good", "skipped and estimated from its neighbours"),
    "constant": ("check", "still watched, and alarms if it moves"),
    "frozen": ("check", "taken as normal unless excluded; a far longer stretch opens an incident"),
    "placeholder": ("good", "taken as no reading"),
    "duplicate": ("check", "both are kept, and each checks the other"),
    "counter": ("good", "modelled by its increase per row"),
    "angle": ("good", "wraps round at a full turn"),
    "states": ("good", "coded by name; a state not seen in training is reported"),
}
_SIGNS = {COUNTER: "keeps rising", ANGLE: "a direction"}
_IN_SUMMARY = (
    "mostly missing",
    "often missing",
    "constant",
    "frozen",
    "duplicate",
)


@dataclass
class Inspection:
    """What `inspect_table` found.

    `sensors` has a row for each column: grade, kind, unit, the missing and invalid shares, and
    its findings as one text. `findings` are sentences about the table as a whole.
    """

    sensors: pd.DataFrame
    findings: list[str]
    _warnings: list[str] = field(repr=False)
    _by_finding: dict[str, list[str]] = field(repr=False)

    def summary(self) -> list[str]:
        """A few lines on what needs attention; none for a sound table."""
        lines = [
            f"{kind.capitalize()}: {listing(names)} ({_FINDINGS[kind][1]})."
            for kind in _IN_SUMMARY
            if (names := self._by_finding.get(kind))
        ]
        return self._warnings + lines


def inspect_table(frame: pd.DataFrame) -> Inspection:
    """Grade each column of a frame from `read_table`, and the table as a history to fit on."""
    units, invalid = frame.attrs.get("units", {}), frame.attrs.get("invalid", {})
    frame = pd.DataFrame(frame)  # without attrs, which pandas would copy for each column
    step = infer_step(frame.index)
    seen: dict[int, str] = {}
    by_finding, rows = defaultdict(list), []
    for name, column in frame.items():
        column, codes = _without_placeholders(column)
        missing = float(column.isna().mean()) if len(column) else 1.0
        unreadable = min(missing, invalid.get(name, 0) / max(1, len(column)))
        kind, found = _examine(column, step, seen)
        if codes:
            found["placeholder"] = f"holds {codes}"
        if missing and "left out" not in found:
            level = (
                "mostly missing"
                if missing > 0.5
                else "often missing"
                if missing > 0.05
                else "missing"
            )
            cause = f" ({counted(invalid[name], 'invalid cell')})" if name in invalid else ""
            found[level] = f"{_percent(missing)} missing{cause}"
        for finding in found:
            by_finding[finding].append(str(name))
        grade = max((_FINDINGS[finding][0] for finding in found), key=GRADES.index, default="good")
        text = " ".join(
            f"{what[0].upper()}{what[1:]}: {_FINDINGS[f][1]}." for f, what in found.items()
        )
        rows.append((grade, kind, units.get(name, ""), missing, unreadable, text))
    columns = ["grade", "kind", "unit", "missing", "invalid", "findings"]
    sensors = pd.DataFrame(rows, pd.Index(frame.columns, name="sensor"), columns)
    facts, warnings = _table_findings(
        frame.index, step, int((sensors["grade"] != "left out").sum())
    )
    return Inspection(sensors, facts + warnings, warnings, dict(by_finding))


def _without_placeholders(column: pd.Series) -> tuple[pd.Series, str]:
    if column.dtype.kind not in "iuf":
        return column, ""
    values = column.to_numpy(float, na_value=np.nan)
    codes = CODES[placeholder_codes(values)[1]]
    shown = listing([f"{code:.10g}" for code in codes])
    return column.mask(matches(values, codes).any(axis=1)) if shown else column, shown


def _examine(
    column: pd.Series, step: pd.Timedelta | None, seen: dict[int, str]
) -> tuple[str, dict[str, str]]:
    """A column's kind, and what was found in it by kind of finding."""
    worded, reason = column.dtype == "category", why_not_watched(column)
    if not reason and not worded and not pd.api.types.is_numeric_dtype(column):
        reason = "free text"
    if reason:
        return reason.removeprefix("a "), {"left out": reason}
    present = column.dropna()
    values = (present.cat.codes if worded else present).to_numpy(float)
    if values.min() == values.max():
        shown = present.iloc[0] if worded else f"{values[0]:g}"
        return "constant", {"constant": f"always {shown}"}
    kind, found = STATES if worded else kind_of(column.name, values), {}
    if worded:
        found["states"] = "states " + listing(sorted(present.unique()), 6)
    elif kind in _SIGNS:
        found[kind] = _SIGNS[kind]
    elif frozen := _longest_freeze(values):
        start, rows = frozen
        length = describe_duration(rows * step) if step else counted(rows, "row")
        found["frozen"] = f"frozen at {values[start]:g} for {length} from {present.index[start]}"
    cells = pd.util.hash_array(column.array) if worded else column.to_numpy(float)
    twin = seen.setdefault(hash(cells.tobytes()), str(column.name))
    if twin != str(column.name):
        found["duplicate"] = f"the same as {twin}"
    return kind, found


def _longest_freeze(values: np.ndarray) -> tuple[int, int] | None:
    """The start and length of a stretch without change in a sensor that otherwise moves."""
    starts = np.flatnonzero(np.append(True, np.diff(values) != 0))
    lengths = np.diff(starts, append=len(values))
    level = values[starts]
    # Resting at zero or at a limit is how a stopped pump or a full tank looks.
    lengths[(level == 0) | (level == level.min()) | (level == level.max())] = 1
    longest = int(lengths.argmax())
    usual = np.quantile(lengths, 0.9)
    if len(starts) < FROZEN_ROWS or lengths[longest] < FROZEN_ROWS * usual:
        return None
    return int(starts[longest]), int(lengths[longest])


def _table_findings(
    index: pd.Index, step: pd.Timedelta | None, sensors: int
) -> tuple[list[str], list[str]]:
    """Plain facts about the table, and warnings."""
    rows, warnings = len(index), []
    size = f"{counted(rows, 'row')} of {counted(sensors, 'sensor')}"
    if step is None:
        facts = [f"{size}, with no step in time: durations are counted in rows."]
    else:
        facts = [f"{size}, {describe_span(index.min(), index.max(), step)}."]
        pauses = index[1:] - index[:-1]
        if gaps := int((pauses > GAP_STEPS * step).sum()):
            at = pauses.argmax()
            warnings.append(
                f"{counted(gaps, 'gap')} of over {GAP_STEPS} steps, the longest "
                f"{describe_duration(pauses[at])} after {index[at]}: each starts a new window."
            )
    if sensors < 2:
        warnings.append("Too few sensors: the model compares sensors, so it needs at least 2.")
    if rows < FEWEST_ROWS:
        warnings.append(f"Too little history: fit needs at least {FEWEST_ROWS} rows.")
    elif rows < COMFORTABLE_ROWS:
        warnings.append(f"Little history: fit works, but is reliable from {COMFORTABLE_ROWS} rows.")
    elif rows < ENOUGH_PERIODS * DEFAULT_BUDGET:
        facts.append(
            f"Enough history to fit. The default budget of one false alarm in {DEFAULT_BUDGET:,} "
            f"rows is extrapolated, as there are fewer than {ENOUGH_PERIODS * DEFAULT_BUDGET:,}."
        )
    else:
        facts.append("Enough history to fit, and to measure the default false-alarm budget.")
    return facts, warnings


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}"
