"""From frames of history to a fitted `Model`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.fitted import Model
from gdn.model.device import choose_device
from gdn.scoring.scorer import Progress, Scorer
from gdn.scoring.two_views import TwoViewScorer
from gdn.settings import Settings
from gdn.signals.columns import Columns, to_values
from gdn.signals.conditioning import NEVER, Conditioned, Rows, Signals
from gdn.signals.conditions import Condition
from gdn.signals.timeline import Periods, budget_rows, check_rate, running_rows, within
from gdn.tables.quality import FEWEST_ROWS, is_counter
from gdn.tables.time_axis import infer_step
from gdn.windows import thin

MOST_SENSORS = 5000
FIT_CELLS = 20_000_000  # a longer history is sampled in runs of rows from its whole span
RUNS = 40


def fit_model(
    frames: Sequence[pd.DataFrame],
    given: dict[str, Any],
    exclude: Periods | None,
    progress: Progress,
) -> Model:
    """`given` holds the detector's keywords."""
    if (rows := sum(map(len, frames))) < FEWEST_ROWS:
        raise InputError(f"found {rows} rows of history and need at least {FEWEST_ROWS}")
    columns = Columns.fit(frames)
    if len(columns.names) > MOST_SENSORS:
        raise InputError(
            f"found {len(columns.names):,} sensors, and one model takes up to {MOST_SENSORS:,}; "
            "fit one model for each asset or section"
        )
    device = choose_device(given["device"])
    settings = Settings.check(given, columns, device)
    step = infer_step(max(frames, key=len).index)
    if given["false_alarm_every"] is not None:
        budget_rows(given["false_alarm_every"], step)

    history = _history(frames, columns, step, Condition.parse(given["off_when"], columns), exclude)
    states = columns.mask(list(columns.states), "states")
    signals = Signals.fit(history, np.array([is_counter(row) for row in history.values]) & ~states)
    unjudged = states | (settings.network != "default")
    signals = replace(signals, frozen_after=np.where(unjudged, NEVER, signals.frozen_after))
    conditioned = signals.condition({"decimals": signals.decimals}, history)
    del history
    progress(0.1)

    scorer: Scorer
    if settings.network == "default":
        scorer, estimates, calibration = TwoViewScorer.fit(
            conditioned, signals, settings, device, progress
        )
    else:
        from gdn.scoring.published import PublishedScorer  # imports PyG, which takes seconds

        scorer, estimates, calibration = PublishedScorer.fit(
            conditioned, settings, device, progress
        )
    if not np.isfinite(estimates).all():
        raise InputError("training gave no finite estimates; check the history for wild values")
    quality = np.where(signals.grain > 0, _explained(conditioned, estimates), np.nan)
    progress(1.0)
    return Model(
        settings.network, columns, step, signals, scorer, calibration, settings.watched, quality
    )


def _history(
    frames: Sequence[pd.DataFrame],
    columns: Columns,
    step: pd.Timedelta | None,
    off_when: Condition,
    exclude: Periods | None,
) -> Rows:
    """The rows to train on as one series, in which each frame starts a new window."""
    periods = exclude if exclude is None or isinstance(exclude, pd.DataFrame) else list(exclude)
    share = FIT_CELLS / (len(columns.names) * sum(map(len, frames)))
    parts = []
    for frame in filter(len, frames):
        check_rate(frame.index, step)
        values = to_values(columns.select(frame)[0])
        skip = off_when.holds(values) | within(frame.index, periods)
        if share < 1:
            skip = _sampled(skip, share, runs=max(1, RUNS // len(frames)))
        rows = running_rows({}, values, frame.index, step, skip)
        parts.append(_without_blank_rows(rows))
    history = parts[0]
    if len(parts) > 1:
        fields = zip(*((part.values, part.restart, part.follows) for part in parts), strict=True)
        history = Rows(*(np.concatenate(field, axis=-1) for field in fields))
    if len(history.restart) < FEWEST_ROWS:
        raise InputError(
            f"{len(history.restart)} rows of history are left without the excluded, off and blank "
            f"ones, and at least {FEWEST_ROWS} are needed"
        )
    for sensor in np.flatnonzero(~np.isfinite(history.values).any(axis=1))[:1]:
        raise InputError(f"the sensor {columns.names[sensor]!r} has no readings in the rows used")
    return history


def _sampled(skip: np.ndarray, share: float, runs: int) -> np.ndarray:
    """`skip`, widened to leave `share` of all rows in evenly spread runs of the usable ones."""
    usable = ~skip
    kept = min(1, share / max(usable.mean(), 1e-9))
    phase = np.linspace(0, runs, usable.sum(), endpoint=False) % 1
    widened = skip.copy()
    widened[usable] = phase < 1 - kept
    return widened


def _without_blank_rows(rows: Rows) -> Rows:
    blank = ~np.isfinite(rows.values).any(axis=0)
    if not blank.any():
        return rows
    return replace(rows, restart=rows.restart | np.r_[False, blank[:-1]])[~blank]


def _explained(history: Conditioned, estimates: np.ndarray) -> np.ndarray:
    """R² of each sensor's estimates, with far-out readings clipped."""
    readings, estimates = (thin(part, 8000).clip(-10, 10) for part in (history.readings, estimates))
    known = True if history.unknown is None else ~thin(history.unknown, 8000)
    error = ((readings - estimates) ** 2 * known).sum(axis=1)
    return (1 - error / ((readings**2 * known).sum(axis=1) + 1e-9)).clip(0, 1)
