"""From frames of history to a fitted `Model`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from gdn.errors import InputError
from gdn.explain.curves_history import Curves
from gdn.fitted import Model
from gdn.model.device import choose_device
from gdn.model.estimates import Estimates, Network
from gdn.model.features import VIEWS
from gdn.model.graph import EdgeRules
from gdn.model.learning import Plan, Progress, learn
from gdn.model.training import Schedule
from gdn.scoring.evidence import EvidenceScorer
from gdn.scoring.published import MaximumScorer
from gdn.scoring.scorer import Scorer
from gdn.settings import Keywords, column_choices, edge_masks, for_each_sensor, resolved, tolerances
from gdn.signals.columns import Columns
from gdn.signals.conditioning import Signals, error_floor
from gdn.signals.conditions import Condition
from gdn.signals.rows import Conditioned, Rows
from gdn.signals.timeline import (
    Clock,
    Periods,
    Timeline,
    budget_rows,
    check_rate,
    run_starts,
    within,
)
from gdn.storage.models import fingerprinted
from gdn.tables.kinds import STATES, kind_of
from gdn.tables.quality import FEWEST_ROWS
from gdn.windows import runs, thin

MOST_SENSORS = 5000
FIT_CELLS = 12_000_000  # a longer history is sampled in runs of rows from its whole span
MOST_STRETCHES = 100
RUNS, RUN_ROWS = 40, 500  # at most so many, and none much shorter than this


def fit_model(
    frames: Sequence[pd.DataFrame], keywords: Keywords, exclude: Periods | None, progress: Progress
) -> Model:
    if (rows := sum(map(len, frames))) < FEWEST_ROWS:
        raise InputError(f"found {rows} rows of history and need at least {FEWEST_ROWS}")
    columns = Columns.fit(frames, *column_choices(keywords))
    if len(columns.names) > MOST_SENSORS:
        raise InputError(
            f"found {len(columns.names):,} sensors, and one model takes up to {MOST_SENSORS:,}; "
            "fit one model for each asset or section"
        )
    given, device = resolved(keywords, len(columns.names)), choose_device(keywords.device)
    is_input = columns.mask(given.inputs, "inputs")
    watched, muted = ~is_input, columns.mask(given.mute, "mute")
    if not (watched & ~muted).any():
        raise InputError("every sensor is an input or muted, so nothing is left to watch")
    rules = EdgeRules(
        given.neighbours, *(torch.from_numpy(m).to(device) for m in edge_masks(given, columns))
    )
    timeline = Timeline.fit(max(frames, key=len).index)
    if given.false_alarm_every is not None:
        budget_rows(given.false_alarm_every, timeline.step)

    tolerances(given, columns)
    for name in ("display_names", "groups"):
        for_each_sensor(given, name, columns, "")
    roles = "off_when", "exclude_when"
    skip = Condition(
        [g for r in roles for g in Condition.parse(getattr(given, r), columns, r).groups]
    )
    raw, labels = _history(frames, columns, timeline, skip, exclude)
    chosen = {str(name): kind for name, kind in (given.kinds or {}).items()}
    chosen |= dict.fromkeys(columns.states, STATES)
    pairs, default = (
        zip(map(str, columns.names), raw.values, strict=True),
        given.network == "default",
    )
    signals, history = Signals.fit(
        raw,
        pd.Timedelta("1D") / timeline.step if timeline.step and default else 0,
        kinds=np.array([chosen.get(name) or kind_of(name, row) for name, row in pairs]),
        may_freeze=default,
        doubted=watched & default,
        muted=muted,
    )
    weekday = raw.weekday
    del raw, pairs
    progress(0.1)

    def report(done: float) -> None:
        progress(0.2 + 0.6 * done)

    if default:
        plan = _plan(given, columns, signals, rules, is_input)
        network, scorer, seen, faulty = _fit_default(
            history, plan, given.views, watched, muted, report
        )
    else:
        network, scorer, seen = _fit_published(history, given, rules, watched, muted, report)
        faulty = np.zeros(history.readings.shape, bool)
    if not np.isfinite(seen.mean).all():
        raise InputError("training gave no finite estimates; check the history for wild values")
    quality = np.where(signals.resolution > 0, _explained(history, seen.mean[0]), np.nan)
    curves = Curves.of_history(history, weekday, signals, network.outline.sources, seen, faulty)
    progress(1.0)
    model = fingerprinted(
        Model(
            given.network, columns, timeline, signals, network, scorer, watched, is_input, quality
        )
    )
    faults = _stretches(faulty & (watched & ~muted)[:, None], labels)
    return replace(model, faults=faults, curves=curves)


def _stretches(faulty: np.ndarray, labels: pd.Index) -> list[list[Any]]:
    """The longest stretches in which any sensor is faulty, in the order of the history."""
    spans = runs(np.any(faulty, axis=0))
    longest = np.sort(np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[:MOST_STRETCHES])
    found = []
    for start, stop in spans[longest].tolist():
        ends = labels[[start, stop - 1]].tolist()
        counts = faulty[:, start:stop].sum(axis=1)
        sensors = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        found.append([*(end if isinstance(end, int) else str(end) for end in ends), sensors])
    return found


def _schedule(given: Keywords) -> Schedule:
    return Schedule(bool(given.concat), given.epochs, given.patience or given.epochs)


def _plan(
    given: Any, columns: Columns, signals: Signals, rules: EdgeRules, is_input: np.ndarray
) -> Plan:
    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(rules.allowed.device)

    varies = tensor(signals.resolution > 0)  # a constant has no relations
    return Plan(
        rules=replace(rules, allowed=rules.allowed & varies & varies[:, None]),
        schedule=_schedule(given) if given.weights == "attention" else None,
        heads=given.heads,
        dimensions=given.dimensions,
        seed=given.random_state,
        is_input=tensor(is_input | signals.switch),
        calendar=tensor(signals.calendar.used),
        floor=tensor(error_floor(signals.resolution)[:, None]),
        rank=tensor(np.argsort(np.argsort([str(name) for name in columns.names]))),
    )


def _fit_default(
    history: Conditioned,
    plan: Plan,
    views: Sequence[str],
    watched: np.ndarray,
    muted: np.ndarray,
    progress: Progress,
) -> tuple[Network, Scorer, Estimates, np.ndarray]:
    network, estimates, faulty = learn(history, plan, progress)
    z = estimates.errors(history)
    seen = Estimates(estimates.mean[:1].copy(), estimates.deviation[:1].copy())
    del estimates
    normal = ~faulty if history.unknown is None else ~(faulty | history.unknown)
    used = np.outer(np.isin(VIEWS, views), watched)
    return network, EvidenceScorer.fit(z, history.restart, normal, used, muted), seen, faulty


def _fit_published(
    history: Conditioned,
    given: Any,
    rules: EdgeRules,
    watched: np.ndarray,
    muted: np.ndarray,
    progress: Progress,
) -> tuple[Network, Scorer, Estimates]:
    from gdn.model.published.network import GDN, PublishedNetwork  # PyG takes seconds to import

    shape = {name: getattr(given, name) for name in ("dimensions", "heads", "concat")}
    module = GDN(len(watched), layer=given.network, **shape, **vars(rules)).to(rules.allowed.device)
    network, split = PublishedNetwork.fit(
        history, module, _schedule(given), given.random_state, progress
    )
    estimates = network.step(network.start(), history)
    scaling = network.scaling
    scorer = MaximumScorer.of(
        scaling.unit, scaling.median, scaling.quartile_range, watched[:, None]
    )
    z = estimates.errors(history) * ~muted[:, None]
    return network, scorer.calibrated(z, history, split), estimates


def _history(
    frames: Sequence[pd.DataFrame],
    columns: Columns,
    timeline: Timeline,
    unwanted: Condition,
    exclude: Periods | None,
) -> tuple[Rows, pd.Index]:
    """The rows to train on as one series, in which each frame starts a window, and their labels."""
    periods = exclude if exclude is None or isinstance(exclude, pd.DataFrame) else list(exclude)
    room = FIT_CELLS / len(columns.names)
    share, pieces = room / sum(map(len, frames)), min(RUNS, int(room // RUN_ROWS))
    parts, labels = [], []
    for frame in filter(len, frames):
        check_rate(frame.index, timeline.step)
        values = columns.select(frame)[0]
        skip = unwanted.holds(values) | within(frame.index, periods)
        if share < 1:
            skip = _sampled(skip, share, runs=max(1, pieces // len(frames)))
        skip |= ~np.isfinite(values).any(axis=0)
        begins = [place for place in run_starts(frame) if place > 0]
        parts.append(timeline.running(Clock(), values, frame.index, skip, begins))
        labels.append(frame.index[~skip])
    history = parts[0]
    if len(parts) > 1:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        history = Rows(*(np.concatenate(field, axis=-1) for field in fields))
    if len(history.restart) < FEWEST_ROWS:
        raise InputError(
            f"{len(history.restart)} rows of history are left without the excluded, off and blank "
            f"ones, and at least {FEWEST_ROWS} are needed"
        )
    for sensor in np.flatnonzero(~np.isfinite(history.values).any(axis=1))[:1]:
        raise InputError(f"the sensor {columns.names[sensor]!r} has no readings in the rows used")
    return history, labels[0].append(labels[1:])


def _sampled(skip: np.ndarray, share: float, runs: int) -> np.ndarray:
    """`skip`, widened to leave `share` of all rows in evenly spread runs of the usable ones."""
    usable = ~skip
    kept = min(1, share / max(usable.mean(), 1e-9))
    phase = np.linspace(0, runs, usable.sum(), endpoint=False) % 1
    widened = skip.copy()
    widened[usable] = phase < 1 - kept
    return widened


def _explained(history: Conditioned, estimates: np.ndarray) -> np.ndarray:
    """R² of each sensor's estimates, with far-out readings clipped."""
    readings, estimates = (thin(part, 8000).clip(-10, 10) for part in (history.readings, estimates))
    known = True if history.unknown is None else ~thin(history.unknown, 8000)
    error = ((readings - estimates) ** 2 * known).sum(axis=1)
    return (1 - error / ((readings**2 * known).sum(axis=1) + 1e-9)).clip(0, 1)
