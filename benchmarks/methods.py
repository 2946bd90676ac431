"""The methods that the accuracy benchmark compares, and how each is measured on one series."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from benchmarks.datasets import read_frame, read_records
from gdn import Detector
from gdn.evaluation.backtest import cause_hit_rate
from gdn.evaluation.baselines import BASELINES, Baseline, Scorer
from gdn.evaluation.metrics import Event, Truth, first_alarm, measure, unscored_last

LONG_ROWS = 2000  # a shorter series says nothing about a rate per 10,000 rows

Fitted = Detector | Baseline

DETECTORS: dict[str, dict[str, Any]] = {
    "gdn": {},
    "paper": {"network": "paper"},
    "no-graph": {"neighbours": 0},
    "uniform-attention": {"weights": "uniform"},
    "peer-only": {"views": ("peer",)},
    "forecast-only": {"views": ("forecast",)},
    "level-only": {"views": ("level",)},
}


def _z_score(rows: np.ndarray, seed: int) -> Scorer:
    return lambda x: np.abs(x).max(axis=1)


def _nearest_neighbour(rows: np.ndarray, seed: int) -> Scorer:
    index = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(rows)
    return lambda x: index.kneighbors(x)[0][:, 0]


def _fit_detector(options: dict[str, Any], train: pd.DataFrame, seed: int) -> Detector:
    return Detector(random_state=seed, **options).fit(train)


_CLASSICAL = {"z-score": _z_score, **BASELINES, "nearest neighbour": _nearest_neighbour}
METHODS: dict[str, Callable[[pd.DataFrame, int], Fitted]] = {
    **{name: partial(_fit_detector, options) for name, options in DETECTORS.items()},
    **{name.lower().replace(" ", "-"): partial(Baseline, fit) for name, fit in _CLASSICAL.items()},
}


def measure_series(model: Fitted, folder: Path) -> dict[str, float]:
    """The benchmark's columns for the series in `folder`. The model never sees a label."""
    test = read_frame(folder / "test.parquet")
    truth = Truth.from_flags(test.pop("label").to_numpy(bool))
    score, status, result = _detect(model, test)
    alarm = status == "alarm"
    found = measure(truth, score, alarm)
    false_runs = 1e4 * found["false_alarms"] / truth.normal.sum()
    row = {
        "ap": found["average_precision"],
        "f1": found["f1"],
        "false_rows": found["false_rows"],
        "false_runs": false_runs if len(test) >= LONG_ROWS else np.nan,
        "events": found["events_found"] / found["events"] if found["events"] else np.nan,
        "drift_rows": np.mean(status[truth.normal] == "drift"),
        "unscored": np.mean(np.isnan(score) | np.isin(status, ["off", "no_data"])),
    }
    if (normal := folder.parent / "normal.parquet").exists():
        normal_score, normal_status, _ = _detect(model, read_frame(normal))
        limit = np.quantile(unscored_last(normal_score), 0.99, method="higher")
        row["normal_flagged"] = np.isin(normal_status, ["alarm", "drift"]).mean()
        row["detected_at_1pct"] = np.mean(score[truth.faulty] > limit)
    if folder.parent.name == "batadal":
        row["batadal_s"] = batadal_score(truth, alarm)
    if isinstance(model, Detector):
        causes = read_records(folder / "causes.json")
        events = [Event(cause["start"], cause["end"], tuple(cause["sensors"])) for cause in causes]
        row["hit"] = cause_hit_rate(result, [event for event in events if event.start < event.stop])
        if switches := read_records(folder / "switches.json"):
            row |= _wiring(model, test, truth, switches)
    return row


def batadal_score(truth: Truth, alarm: np.ndarray) -> float:
    """The competition's S: the mean of a score for the time to detection and balanced accuracy."""
    early = [
        0
        if (row := first_alarm(event, alarm)) is None
        else (event.stop - row) / (event.stop - event.start)
        for event in truth.events
    ]
    balanced_accuracy = (alarm[truth.faulty].mean() + 1 - alarm[truth.normal].mean()) / 2
    return float(np.mean(early) + balanced_accuracy) / 2


def _detect(model: Fitted, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, Any]:
    """Each row's score and status, and the `Result` if the model is a `Detector`."""
    if isinstance(model, Baseline):
        score = model.score(frame)
        return score, np.where(score > model.threshold, "alarm", "normal"), None
    result = model.detect(frame)
    return result.scores["score"].to_numpy(float), result.scores["status"].to_numpy(str), result


def _wiring(
    detector: Detector, test: pd.DataFrame, truth: Truth, switches: list[dict[str, str]]
) -> dict[str, float]:
    """The share of true edges in the graph, and of normal rows where attention is right."""
    edges = set(zip(detector.graph_["source"], detector.graph_["target"], strict=True))
    attention = detector.attention(test)
    present, right = [], []
    for switch in switches:
        target = switch["target"]
        present += [(switch[part], target) in edges for part in ("open", "closed", "valve")]
        weights = (
            attention[attention["target"] == target]
            .pivot(index="time", columns="source", values="attention")
            .reindex(index=test.index, columns=[switch["open"], switch["closed"]])
        )
        when_open, when_closed = weights.fillna(0).to_numpy().T
        follows = np.where(test[switch["valve"]], when_open > when_closed, when_open < when_closed)
        right.append(follows[truth.normal].mean())
    return {"true_edges": float(np.mean(present)), "attention_right": float(np.mean(right))}
