"""A detector's alarms against labelled faults, beside baselines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.evaluation.baselines import BASELINES, Baseline
from gdn.evaluation.labels import column_truth
from gdn.evaluation.metrics import Event, Truth, first_alarm, hit_rate, measure
from gdn.evaluation.names import check_names
from gdn.evaluation.periods import period_truth
from gdn.signals.columns import as_frame
from gdn.tables.time_axis import infer_step

if TYPE_CHECKING:
    from gdn import Detector, Result

SUSPECTS = 3
NOT_WATCHED = ["off", "no_data"]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found.

    `metrics` has a row for each method, "gdn" first. `events` has a row for each labelled fault:
    start, end, found, delay, sensors (as labelled) and suspects (as ranked). `notes` are
    sentences on what was left out and on what these labels cannot tell.
    """

    metrics: pd.DataFrame
    events: pd.DataFrame
    notes: list[str]


def evaluate(
    detector: "Detector",
    data: pd.DataFrame,
    labels: str | pd.Series | np.ndarray | pd.DataFrame,
    train: pd.DataFrame | None = None,
    *,
    normal: Iterable[object] = (),
    faulty: Iterable[object] = (),
    result: "Result | None" = None,
) -> Evaluation:
    """Backtest `detector` on `data` at its own threshold.

    `labels` is a column's name, a label for each row, or periods as `read_periods` gives them.
    `normal` and `faulty` list label values beyond the usual ones, such as 0/1 and Normal/Attack.
    With `train`, the detector's history, the baselines are fitted on it and shown too. `result`
    stands in for ``detector.detect(data)``, to save scoring again or to try another sensitivity.
    """
    data, sensors = as_frame(data), list(map(str, detector.sensors_))
    if isinstance(labels, pd.DataFrame):
        truth, notes = period_truth(labels, data.index, sensors)
    else:
        truth, notes = column_truth(_label_column(labels, data, sensors), normal, faulty)
    if result is None:
        result = detector.detect(data.drop(columns=labels) if isinstance(labels, str) else data)
    elif not result.scores.index.equals(data.index):
        raise InputError("the result is not for these rows; pass the result of scoring this data")
    status = result.scores["status"]
    alarm, watched = (status == "alarm").to_numpy(), ~status.isin(NOT_WATCHED).to_numpy()

    methods = {"gdn": measure(truth, result.scores["score"].to_numpy(float), alarm)}
    if train is not None:
        for name, score, threshold in _baseline_scores(detector, train, data):
            score = np.where(watched, score, np.nan)
            methods[name] = measure(truth, score, score > threshold)
    methods["flag every row"] = measure(truth, np.zeros(len(data)), np.ones(len(data), bool))

    metrics = pd.DataFrame(methods.values(), index=pd.Index(methods, name="method"))
    metrics = _in_time(metrics, infer_step(data.index), int(truth.normal.sum()))
    metrics["cause_hit_rate"] = pd.Series({"gdn": cause_hit_rate(result, truth.events)})
    return Evaluation(metrics, _events(truth, result, alarm), [*notes, *_caveats(truth, status)])


def cause_hit_rate(result: "Result", events: Iterable[Event]) -> float:
    """HitRate@100% of `Result.rank_sensors` over the events that name their causes."""
    return hit_rate(events, lambda event: _ranked(result, event))


def _label_column(labels: Any, data: pd.DataFrame, sensors: Sequence[str]) -> pd.Series:
    if isinstance(labels, str):
        check_names([labels], list(data.columns), "column of labels called")
        if labels in sensors:
            raise InputError(
                f"{labels!r} is one of the model's sensors, so the model would see the answers; "
                "fit it without that column"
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


def _in_time(metrics: pd.DataFrame, step: pd.Timedelta | None, normal_rows: int) -> pd.DataFrame:
    """The delay and the rate of false alarms by the clock, or else by rows."""
    per_row = metrics["false_alarms"] / max(normal_rows, 1)
    if step is None:
        return metrics.assign(false_alarms_per_10000_rows=1e4 * per_row)
    return metrics.assign(
        delay_rows=metrics["delay_rows"] * step,
        false_alarms_per_day=per_row * (pd.Timedelta(days=1) / step),
    ).rename(columns={"delay_rows": "delay"})


def _events(truth: Truth, result: "Result", alarm: np.ndarray) -> pd.DataFrame:
    index, rows = result.scores.index, []
    for event in truth.events:
        start, end, row = index[event.start], index[event.stop - 1], first_alarm(event, alarm)
        delay = None if row is None else index[row] - start
        suspects = _ranked(result, event)[: max(SUSPECTS, len(event.sensors))]
        rows.append((start, end, row is not None, delay, list(event.sensors), suspects))
    return pd.DataFrame(rows, columns=["start", "end", "found", "delay", "sensors", "suspects"])


def _ranked(result: "Result", event: Event) -> list[str]:
    index = result.scores.index
    suspicion = result.rank_sensors(index[event.start], index[event.stop - 1])
    return list(map(str, suspicion.index))


def _caveats(truth: Truth, status: pd.Series) -> Iterator[str]:
    if not truth.faulty.any():
        yield "No row is labelled faulty, so only false alarms can be measured."
    if not truth.normal.any():
        yield "No row is labelled normal, so precision and false alarms cannot be measured."
    for what, names in ("in drift", ["drift"]), ("off or without data", NOT_WATCHED):
        rows = status.isin(names).to_numpy()
        faulty, normal = (rows & truth.faulty).sum(), (rows & truth.normal).sum()
        if faulty or normal:
            yield f"{faulty:,} faulty and {normal:,} normal rows are {what}, so not flagged."
