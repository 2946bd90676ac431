"""A detector's alarms against labelled faults, beside baselines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from shlex import quote
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.evaluation.baselines import BASELINES, Baseline
from gdn.evaluation.labels import column_truth
from gdn.evaluation.lead import Windows, parse_warning
from gdn.evaluation.metrics import Event, Truth, first_alarm, hit_rate, measure
from gdn.evaluation.names import check_names
from gdn.evaluation.periods import period_truth
from gdn.evaluation.times import by_month, merge_rows, overnight
from gdn.phrases import counted
from gdn.signals.columns import as_frame
from gdn.signals.timeline import run_starts
from gdn.tables.time_axis import infer_step

if TYPE_CHECKING:
    from gdn import Detector, Result

SUSPECTS = 3
FLAGGED = ["alarm", "drift"]
NOT_WATCHED = ["off", "no_data"]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found.

    `metrics` has a row for each method, "gdn" first. `events` has a row for each labelled fault:
    start, end, found, found_as ("alarm" or "drift"), delay, sensors (as labelled), suspects (as
    ranked) and, with a warning, lead_time. `notes` are sentences on what was left out and on what
    these labels cannot tell. `months` has the time flagged in each month, and `drifts` the
    incidents that ended as drift, or still are.
    """

    metrics: pd.DataFrame
    events: pd.DataFrame
    notes: list[str]
    months: pd.DataFrame
    drifts: pd.DataFrame


def evaluate(
    detector: "Detector",
    data: pd.DataFrame,
    labels: str | pd.Series | np.ndarray | pd.DataFrame,
    train: pd.DataFrame | None = None,
    *,
    normal: Iterable[object] = (),
    faulty: Iterable[object] = (),
    result: "Result | None" = None,
    warning: Any = None,
) -> Evaluation:
    """Backtest `detector` on `data` at its own threshold.

    `labels` is a column's name, a label for each row, or periods as `read_periods` gives them.
    `normal` and `faulty` list label values beyond the usual ones, such as 0/1 and Normal/Attack.
    With `train`, the detector's history, the baselines are fitted on it and shown too. `result`
    stands in for ``detector.detect(data)``, to save scoring again or to try another sensitivity.

    With `warning`, a duration such as "10d" or, for data without times, a number of rows, the
    labels are a log of failures: a flag in that time before one is a warning, not a false alarm.
    """
    data, sensors = as_frame(data), list(map(str, detector.sensors_))
    if not len(data):
        raise InputError("the data has no rows")
    span = None if warning is None else parse_warning(warning, data.index)
    step, begins = infer_step(data.index), [row for row in run_starts(data) if row > 0]
    breaks = sorted([*begins, *overnight(data.index, step)])
    if isinstance(labels, pd.DataFrame):
        truth, notes = period_truth(labels, data.index, sensors, span)
    else:
        truth, notes = column_truth(_label_column(labels, data, sensors), normal, faulty)
        truth = truth.parted(breaks)
    truth = replace(truth, breaks=breaks, merge_rows=merge_rows(step))
    if result is None:
        result = detector.detect(data.drop(columns=labels) if isinstance(labels, str) else data)
    elif not result.scores.index.equals(data.index):
        raise InputError("the result is not for these rows; pass the result of scoring this data")
    status = result.scores["status"]
    flag, watched = status.isin(FLAGGED).to_numpy(), ~status.isin(NOT_WATCHED).to_numpy()
    windows = None if span is None else Windows.before(truth, data.index, watched, begins, span)
    truth = windows.excused() if windows else truth

    methods = {"gdn": _measure(truth, windows, result.scores["score"].to_numpy(float), flag)}
    if train is not None:
        for name, score, threshold in _baseline_scores(detector, train, data):
            score = np.where(watched, score, np.nan)
            methods[name] = _measure(truth, windows, score, score > threshold)
    methods["flag every row"] = _measure(truth, windows, np.zeros(len(data)), np.ones_like(flag))

    metrics = pd.DataFrame(methods.values(), index=pd.Index(methods, name="method"))
    metrics = _in_time(metrics, step, int(truth.normal.sum()))
    with_rows = [event for event in truth.events if event.start < event.stop]
    metrics["cause_hit_rate"] = pd.Series({"gdn": cause_hit_rate(result, with_rows)})
    notes += _caveats(truth, windows, flag, watched)
    incidents = result.incidents
    return Evaluation(
        metrics,
        _events(truth, windows, result, flag),
        notes,
        by_month(status, watched, truth, step),
        incidents[incidents["status"] == "drift"],
    )


def cause_hit_rate(result: "Result", events: Iterable[Event]) -> float:
    """HitRate@100% of `Result.rank_sensors` over the events that name their causes."""
    return hit_rate(events, lambda event: _ranked(result, event))


def _label_column(labels: Any, data: pd.DataFrame, sensors: Sequence[str]) -> pd.Series:
    if isinstance(labels, str):
        check_names([labels], list(data.columns), "column of labels called")
        if labels in sensors:
            raise InputError(
                f"{labels!r} is one of the model's sensors, so the model would see the answers; "
                f"fit it with --drop {quote(labels)} (in Python, drop={[labels]})"
            )
        return data[labels]
    if np.shape(labels) != (len(data),):
        raise InputError(
            f"expected {len(data):,} labels, one a row; found shape {np.shape(labels)}"
        )
    if isinstance(labels, pd.Series) and not labels.index.equals(data.index):
        raise InputError("the labels' index differs from the data's; align them, or pass an array")
    return pd.Series(labels)


def _baseline_scores(
    detector: "Detector", train: pd.DataFrame, data: pd.DataFrame
) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each baseline's name, scores and threshold, without off rows or muted sensors."""
    watched = ~detector.detect(train).scores["status"].isin(NOT_WATCHED).to_numpy()
    history, readings = detector.encode(train)[watched], detector.encode(data)
    history = history.loc[:, detector.sensor_info_["role"] != "muted"]
    for name, method in BASELINES.items():
        baseline = Baseline(method, history)
        yield name, baseline.score(readings), baseline.threshold


def _measure(
    truth: Truth, windows: Windows | None, score: np.ndarray, flag: np.ndarray
) -> dict[str, Any]:
    """`measure`, in which a warning finds its event too."""
    if windows is None:
        return measure(truth, score, flag)
    leads = windows.lead_times(flag)
    during = np.array([first_alarm(event, flag) is not None for event in truth.events], bool)
    return {
        **measure(truth, score, flag),
        "events_found": int((leads.notna() | during).sum()),
        "events_warned": int(leads.count()),
        "lead_time": leads.dropna().median(),
    }


def _in_time(metrics: pd.DataFrame, step: pd.Timedelta | None, normal_rows: int) -> pd.DataFrame:
    """The delay and the rate of false alarms by the clock, or else by rows."""
    per_row = metrics["false_alarms"] / max(normal_rows, 1)
    if step is None:
        return metrics.assign(false_alarms_per_10000_rows=1e4 * per_row)
    return metrics.assign(
        delay_rows=metrics["delay_rows"] * step,
        false_alarms_per_day=per_row * (pd.Timedelta(days=1) / step),
    ).rename(columns={"delay_rows": "delay"})


def _events(
    truth: Truth, windows: Windows | None, result: "Result", flag: np.ndarray
) -> pd.DataFrame:
    index, status, rows = result.scores.index, result.scores["status"], []
    warnings = windows.warnings(flag) if windows else [None] * len(truth.events)
    for event, warned in zip(truth.events, warnings, strict=True):
        start, end = event.logged or (index[event.start], index[event.stop - 1])
        row = first_alarm(event, flag)
        delay = None if row is None else index[row] - start
        first = row if warned is None else warned
        found_as = None if first is None else status.iloc[first]
        seen = event if warned is None else event._replace(start=warned)
        ranked = _ranked(result, seen) if seen.start < seen.stop else []
        suspects = ranked[: max(SUSPECTS, len(event.sensors))]
        rows.append((start, end, first is not None, found_as, delay, list(event.sensors), suspects))
    columns = ["start", "end", "found", "found_as", "delay", "sensors", "suspects"]
    events = pd.DataFrame(rows, columns=columns)
    if windows:
        events.insert(columns.index("delay"), "lead_time", windows.lead_times(flag))
    return events


def _ranked(result: "Result", event: Event) -> list[str]:
    index = result.scores.index
    suspicion = result.rank_sensors(index[event.start], index[event.stop - 1])
    return list(map(str, suspicion.index))


def _caveats(
    truth: Truth, windows: Windows | None, flag: np.ndarray, watched: np.ndarray
) -> Iterator[str]:
    if not truth.events:
        yield "No row is labelled faulty, so only false alarms can be measured."
    if not truth.normal.any():
        where = " outside the warning time" if windows else ""
        yield f"No row{where} is labelled normal, so precision and false alarms cannot be measured."
    if windows and (early := windows.cut_short(flag)):
        yield (
            f"{counted(early, 'warning')} began before the warning time. The earlier part counts "
            "as a false alarm, not as lead time; a longer --warning takes it in."
        )
    faulty, normal = (~watched & truth.faulty).sum(), (~watched & truth.normal).sum()
    if faulty or normal:
        rows = f"{faulty:,} faulty and {normal:,} normal rows"
        yield f"{rows} are off or without data, so not flagged."
