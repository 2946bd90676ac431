"""Fitting a new model on a store's history, and comparing it with the old one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import poisson
from sklearn.base import clone

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.explain.incidents import MERGE_ROWS
from gdn.live.blindness import Sight, compare_sight
from gdn.live.replay import replay
from gdn.live.store.reader import PIECE_ROWS, Store
from gdn.phrases import listing
from gdn.progress import progress_bar
from gdn.signals.timeline import budget_rows
from gdn.tables.periods import locate_period
from gdn.tables.quality import FEWEST_ROWS

HOLDOUT_SHARE = 0.2
MOST_CELLS = 50_000_000  # a longer history is sampled in runs of rows
ROW_SLACK = 0.01  # the share of held-out rows that the new model may flag beyond the old one's
PROBED_ROWS = (300, 20_000)  # the fewest and the most of the latest rows, to inject faults into
PROBED_CELLS = 5_000_000
NORMAL_VERDICTS = ("false_alarm", "accepted")


@dataclass(frozen=True)
class Record:
    """How one model did in the replay."""

    # Incidents that are confirmed or have no verdict count in neither of these two.
    false_alarms: int  # held-out incidents
    flagged_rows: int  # held-out rows in alarm or drift
    found: frozenset[int]  # the confirmed incidents that it flags
    unreviewed: frozenset[int]  # the held-out incidents without a verdict that it flags


@dataclass(frozen=True)
class Retraining:
    detector: Detector
    trained_on: pd.Index
    held_out: pd.Index
    left_out: int  # incidents
    confirmed: int
    old: Record
    new: Record
    allowed: int  # the false alarms that the budget may bring by chance
    sight: Sight

    @property
    def objections(self) -> list[str]:
        """The ways in which the new model is worse."""
        old, new, found = self.old, self.new, []
        if new.false_alarms > max(old.false_alarms, self.allowed):
            found.append("raises more false alarms")
        if new.flagged_rows > old.flagged_rows + ROW_SLACK * len(self.held_out):
            found.append("spends longer in false alarm")
        if missed := sorted(old.found - new.found):
            found.append(f"misses confirmed incident{'s' * (len(missed) > 1)} {listing(missed)}")
        if not self.sight.new_tried:
            found.append("has no quiet rows to inject faults into")
        if blind := self.sight.blind:
            found.append(f"needs far larger faults on {listing(blind)}")
        return found


def retrain(
    detector: Detector,
    store: Store,
    *,
    holdout: pd.Timedelta | int | None = None,
    start: Any = None,
    progress: Callable[[float], None] | bool | None = None,
) -> Retraining:
    """Fit with `detector`'s settings on the rows from `start` to the last `holdout` of them."""
    if absent := [name for name in detector.sensors_ if name not in store.detector().sensors_]:
        raise InputError(f"{store.path}: has no readings of the model's {listing(absent)}")
    labels, incidents = store.labels(), store.incidents()
    index = pd.Index(labels)
    first = locate_period(index, start, None).start
    split = _split(detector, store, labels, first, holdout)
    trained_on = index[first:split]
    # A sensor that was absent says nothing against the readings of the others.
    incidents = incidents[incidents["kind"] != "missing"]
    faults = incidents[~incidents["verdict"].isin(NORMAL_VERDICTS)]
    faults = faults[(faults["end"] >= trained_on[0]) & (faults["start"] <= trained_on[-1])]
    with progress_bar("retraining", progress) as report:
        new = clone(detector).fit(
            _history(store, trained_on, detector),
            exclude=list(zip(faults["start"], faults["end"], strict=True)),
            progress=lambda share: report(0.5 * share),
        )
        old_record = _judge(detector, store, index, split, incidents)
        report(0.6)
        new_record = _judge(new, store, index, split, incidents)
        latest = _latest(store, index, split, detector)
        sight = compare_sight(detector, new, latest, lambda share: report(0.7 + 0.3 * share))
    return Retraining(
        new,
        trained_on,
        held_out=index[split:],
        left_out=len(faults),
        confirmed=int((incidents["verdict"] == "confirmed").sum()),
        old=old_record,
        new=new_record,
        allowed=_allowed(new, len(index) - split),
        sight=sight,
    )


def _allowed(detector: Detector, rows: int) -> int:
    """The false alarms that a model within its budget stays under, 19 times in 20."""
    every = detector.false_alarm_every or detector.model_.scorer.calibration.budget
    return int(poisson.ppf(0.95, rows / budget_rows(every, detector.step_)))


def _latest(store: Store, index: pd.Index, split: int, detector: Detector) -> pd.DataFrame:
    """The held-out readings, cut short or extended backwards to a length that suits probing."""
    rows = np.clip(min(len(index) - split, PROBED_CELLS // detector.n_features_in_), *PROBED_ROWS)
    return store.readings(index[max(0, len(index) - rows)], index[-1], detector.sensors_)


def _split(
    detector: Detector,
    store: Store,
    labels: pd.Series,
    first: int,
    holdout: pd.Timedelta | int | None,
) -> int:
    """The position of the first held-out row."""
    rows, offset = len(labels), labels.index.start
    if holdout is None:
        split = rows - max(int(HOLDOUT_SHARE * (rows - first)), FEWEST_ROWS)
        # Training must see some of the latest normal that the operator accepted.
        given, incidents = store.feedback(), store.incidents()
        holds = given["incident"].isin(incidents["id"][incidents["verdict"] == "accepted"])
        accepted = max([-1, *given["row"][holds & (given["action"] == "accept")].dropna()]) - offset
        if accepted >= 0:
            split = max(split, min((accepted + rows) // 2, rows - FEWEST_ROWS))
    elif isinstance(holdout, int):
        split = rows - holdout
    elif labels.dtype.kind == "M":
        split = int((labels <= labels.max() - holdout).sum())
    else:
        raise InputError("the store's rows have no times, so give --holdout as a number of rows")
    if min(split - first, rows - split) < FEWEST_ROWS:
        train = np.clip(split - first, 0, rows - first)
        raise InputError(
            f"{store.path}: has {train:,} rows to train on and {rows - first - train:,} to hold "
            f"out, and each needs at least {FEWEST_ROWS}"
        )
    # The old model may have trained on any row from before it came into use.
    models = store.models()
    since = models["first_row"][models["fingerprint"] == detector.fingerprint_]
    split = max([split, *(since[:1] - offset)])
    if rows - split < FEWEST_ROWS:
        raise InputError(
            f"{store.path}: this model has scored {rows - split} rows, and a comparison needs at "
            f"least {FEWEST_ROWS} that it cannot have trained on"
        )
    return split


def _history(store: Store, index: pd.Index, detector: Detector) -> list[pd.DataFrame]:
    """The readings, or pieces spread over them that end with the latest."""
    sensors = detector.sensors_
    if len(index) * len(sensors) <= MOST_CELLS:
        return [store.readings(index[0], index[-1], sensors)]
    size = min(PIECE_ROWS, MOST_CELLS // len(sensors) // 16)
    starts = np.linspace(0, len(index) - size, MOST_CELLS // len(sensors) // size).astype(int)
    return [store.readings(index[at], index[at + size - 1], sensors) for at in starts]


def _judge(
    detector: Detector, store: Store, index: pd.Index, split: int, known: pd.DataFrame
) -> Record:
    flags, touched = [], []
    for result in replay(store, detector):
        flags.append(result.scores["status"].isin(["alarm", "drift"]).to_numpy())
        touched.append(result.incidents)
    flagged = np.concatenate(flags)[: len(index)]  # the monitor may have added rows meanwhile
    raised = pd.concat(touched).drop_duplicates(["id", "start"], keep="last")
    raised = raised[(raised["kind"] != "missing") & (raised["start"] <= index[-1])]

    stored = list(known.itertuples())
    spans = [locate_period(index, incident.start, incident.end) for incident in stored]
    starts = np.array([max(0, span.start - MERGE_ROWS) for span in spans], int)
    stops = np.array([span.stop + MERGE_ROWS for span in spans], int)
    for at in np.flatnonzero(~known["verdict"].isin(NORMAL_VERDICTS)):
        flagged[starts[at] : stops[at]] = False

    # By stored incident, so that one raised in several bursts counts once.
    false_alarms, found, unreviewed = set(), set(), set()
    for number, incident in enumerate(raised.itertuples(), 1):
        own = locate_period(index, incident.start, incident.end)
        near = [stored[at] for at in np.flatnonzero((starts < own.stop) & (stops > own.start))]
        same = _same_cause(incident.sensors, near)
        found |= {other.id for other in same if other.verdict == "confirmed"}
        if own.stop > split:
            unreviewed |= {other.id for other in same if not other.verdict}
            if all(other.verdict in NORMAL_VERDICTS for other in same):
                false_alarms.add(same[-1].id if same else -number)
    flagged_rows = int(flagged[split:].sum())
    return Record(len(false_alarms), flagged_rows, frozenset(found), frozenset(unreviewed))


def _same_cause(suspects: Any, near: list[Any]) -> list[Any]:
    """Of the stored incidents at the same time, those whose first suspect fits best."""
    for likeliest in (suspects[:1], suspects):
        if fitting := [other for other in near if set(other.sensors[:1]) & set(likeliest)]:
            return fitting
    return near
