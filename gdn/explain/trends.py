"""Each sensor's lasting departure from its expected value, as a table and in words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gdn.explain.trends_course import ROW_NUMBERS, ZONED_TIMES, Course
from gdn.explain.trends_fit import LASTING_ROWS, Errors, Line, fit_line
from gdn.fitted import Model

DAY = 86_400e6  # microseconds
SURE = 0.95  # the share of the draws that must agree on a direction
RANGE = [0.025, 0.975]
HORIZON = 20  # no date is given further off than this many times the departure's age
FURTHEST = 100 * 365 * DAY
PERIODS = {"a minute": DAY / 1440, "an hour": DAY / 24, "a day": DAY}
NUMBERS, TIMES = ["departure", "percent", "rate", "tolerance"], ["since", "earliest", "latest"]
COLUMNS = ["sensor", "trend", "departure", "unit", "percent", "since", "rate", "tolerance"]
COLUMNS += ["earliest", "latest", "summary"]


def trends(model: Model, course: Course, muted: np.ndarray) -> pd.DataFrame:
    """A row for each sensor, worst first: past its tolerance, soonest there, then by size."""
    columns, signals, band = model.columns, model.signals, model.causes.band
    stepwise = signals.switch | columns.mask(list(columns.states), "states")
    tolerance = np.zeros(len(band)) if model.tolerance is None else model.tolerance
    rows: list[dict[str, Any]] = []
    lines: dict[int, tuple[Errors, Line]] = {}
    for sensor, name in enumerate(columns.names):
        errors, trend, summary = _errors(model, course, sensor), "unknown", "no trend"
        if muted[sensor] or not model.watched[sensor]:
            summary = "not watched"
        elif stepwise[sensor]:
            summary = "has states, not a level"
        elif errors is None:
            summary = "too few readings"
        else:
            trend = "none"
            if line := fit_line(errors):
                lines[sensor] = errors, line
        rows.append(
            {"sensor": name, "trend": trend, "unit": columns.units[sensor], "summary": summary}
            | {"tolerance": tolerance[sensor] or np.nan}
        )

    own, sizes = np.zeros((2, len(band)))
    for sensor, (_, line) in lines.items():
        sizes[sensor] = np.median(line.levels)
    for sensor in sorted(lines, key=lambda sensor: -abs(sizes[sensor])):
        departure = sizes[sensor] * band[sensor]
        # A worse sensor that this one is estimated from drags its expected value along.
        dragged = -model.causes.gains[sensor] * own[model.causes.sources[sensor]] / departure
        if dragged.clip(min=0).sum() < 0.5:
            own[sensor] = departure
            rows[sensor] |= _finding(model, course, sensor, tolerance[sensor], *lines[sensor])

    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))
    for name in TIMES:
        table[name] = _labels(model, course, table[name].to_numpy(float))
    past = np.abs(own) / np.where(tolerance > 0, tolerance, np.inf)
    soonest = [row.get("earliest", np.inf) for row in rows]
    order = np.lexsort(
        [table["trend"] == "unknown", -abs(own) / band, soonest, -past * (past >= 1)]
    )
    return table.iloc[order].reset_index(drop=True)


def _errors(model: Model, course: Course, sensor: int) -> Errors | None:
    """None unless the sensor has enough readings, some of them among the later rows."""
    if course.sums is None:
        return None
    counts, sums, _ = course.sums[:, sensor].astype(float)
    known, sizes = counts > 0, course.sizes
    if counts.sum() < LASTING_ROWS or not known[-len(known) // 2 :].any():
        return None
    means = sums / counts.clip(1) * model.signals.spread[sensor] / model.causes.band[sensor]
    parts = means, counts, course.starts, sizes, course.first_times, course.time_sums / sizes
    return Errors(*parts)[known]


def _finding(
    model: Model, course: Course, sensor: int, tolerance: float, errors: Errors, line: Line
) -> dict[str, Any]:
    signals, timed, now = model.signals, course.axis != ROW_NUMBERS, errors.times[-1]
    levels, slopes = (part * model.causes.band[sensor] for part in (line.levels, line.slopes))
    departure, slope, age = np.median(levels), np.median(slopes), now - line.since
    side = np.sign(departure)
    moves = np.mean(slopes * slope > 0) >= SURE and abs(slope) * age > abs(departure) / 10
    trend = ("rising" if slope > 0 else "falling") if moves else "steady"
    unit = model.columns.units[sensor] + " a row" * bool(signals.counter[sensor])

    def amount(value: float) -> str:
        return f"{_rounded(abs(value))} {unit.strip()}".strip()

    def when(time: float) -> str:
        return _moment(_labels(model, course, np.array([time, now])), age)

    text = f"{model.title(sensor)} has {'counted' if signals.counter[sensor] else 'run'} "
    text += f"{amount(departure)} {'high' if side > 0 else 'low'} since {when(line.since)}"
    if moves:
        periods = PERIODS if timed else {"a row": 1, "every 100 rows": 100}
        period = [*periods][max(0, sum(length <= 2 * age for length in periods.values()) - 1)]
        text += f", and is {trend} {amount(slope * periods[period])} {period}"
    found = {"trend": trend, "departure": departure, "since": line.since}
    found |= {"rate": slope * (DAY if timed else 1) * moves, "summary": text + "."}
    found["percent"] = 100 * departure / _base(model, course, sensor, errors)

    if 0 < tolerance <= abs(departure):
        found["summary"] += f" It is past its tolerance of {amount(tolerance)}."
    elif tolerance and moves and side * slope > 0:
        waits = (tolerance - side * levels).clip(0) / (side * slopes).clip(abs(slope) / 1e6)
        soonest, longest = np.quantile(waits, RANGE)
        horizon = min(HORIZON * age, FURTHEST)
        if soonest <= horizon:
            first, last = (max(now + wait, course.now) for wait in (soonest, longest))
            found |= {"earliest": first, "latest": last if longest <= horizon else np.nan}
            span = f"from {when(first)} on"
            if longest <= horizon:
                same = when(first) == when(last)
                span = f"around {when(last)}" if same else f"between {when(first)} and {when(last)}"
            found["summary"] += f" At this rate it reaches its tolerance of {amount(tolerance)} "
            found["summary"] += f"{span}."
    return found


def _base(model: Model, course: Course, sensor: int, errors: Errors) -> float:
    """What a percentage is of; NaN for an angle, or where the sensor lies about zero."""
    signals = model.signals
    base, spread = signals.centre[sensor], signals.spread[sensor]
    if course.sums is not None and not signals.counter[sensor]:
        counts, _, sums = course.sums[:, sensor]
        base += spread * errors.latest(sums[counts > 0] / errors.counts)
    has_none = signals.angles.turn[sensor] or abs(base) < 3 * model.causes.band[sensor]
    return np.nan if has_none else abs(base)


def _labels(model: Model, course: Course, times: np.ndarray) -> Any:
    """Times or row numbers, as an array for a table."""
    if course.axis == ROW_NUMBERS:
        return pd.array(times.round(), "Int64")
    moments = pd.DatetimeIndex((times / 1e6).round().astype("m8[s]") + np.datetime64(0, "us"))
    if course.axis == ZONED_TIMES:
        moments = moments.tz_localize("UTC").tz_convert(model.timeline.zone or "UTC")
    return moments.array


def _moment(labels: Any, age: float) -> str:
    """The first of two labels in words, as seen from the second."""
    time, now = labels
    if not isinstance(time, pd.Timestamp):
        return f"row {time:,}"
    text = f"{time.day} {time.month_name()}" + f" {time.year}" * (time.year != now.year)
    return text + f" {time:%H:%M}" * bool(age < 5 * DAY)


def _rounded(value: float) -> str:
    """To two digits, or to a whole number."""
    places = max(0, 1 - math.floor(math.log10(value))) if value else 0
    if value >= 1e12 or places > 9:
        return f"{value:.2g}"
    return f"{round(value, places):,.12g}" if places < 5 else f"{value:.{places}f}"
