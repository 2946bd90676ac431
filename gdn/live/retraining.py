"""Fitting a new model on a store's history, and comparing it with the old one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.explain.incidents import MERGE_ROWS
from gdn.live.replay import replay
from gdn.live.store import PIECE_ROWS, Store
from gdn.progress import progress_bar
from gdn.signals.timeline import locate_period
from gdn.tables.quality import FEWEST_ROWS
from gdn.tables.raw import listing

HOLDOUT_SHARE = 0.2
MOST_CELLS = 50_000_000  # a longer history is sampled in runs of rows
ROW_SLACK = 0.01  # the share of held-out rows that the new model may flag beyond the old one's
NORMAL_VERDICTS = ("false_alarm", "accepted")


@dataclass(frozen=True)
class Record:
    """How one model did in the replay."""

    false_alarms: int  # held-out incidents, other than the confirmed ones
    flagged_rows: int  # held-out rows in alarm or drift, outside confirmed incidents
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

    @property
    def objections(self) -> list[str]:
        """The ways in which the new model is worse."""
        old, new, found = self.old, self.new, []
        if new.false_alarms > old.false_alarms:
            found.append("raises more false alarms")
        if new.flagged_rows > old.flagged_rows + ROW_SLACK * len(self.held_out):
            found.append("spends longer in false alarm")
        if missed := sorted(old.found - new.found):
            found.append(f"misses confirmed incident{'s' * (len(missed) > 1)} {listing(missed)}")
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
            progress=lambda share: report(0.6 * share),
        )
        old_record = _judge(detector, store, index, split, incidents)
        report(0.8)
        new_record = _judge(new, store, index, split, incidents)
    confirmed = int((incidents["verdict"] == "confirmed").sum())
    return Retraining(
        new, trained_on, index[split:], len(faults), confirmed, old_record, new_record
    )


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
        accepted = max([-1, *store.feedback()["row"].dropna()]) - offset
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

    # Each row's stored incident, so that one raised in several bursts counts once.
    owner, is_real = np.zeros(len(index), int), np.zeros(len(index), bool)
    found, unreviewed = set(), set()
    for incident in known.itertuples():
        own = locate_period(index, incident.start, incident.end)
        near = slice(max(0, own.start - MERGE_ROWS), own.stop + MERGE_ROWS)
        owner[near] = incident.id
        if incident.verdict == "confirmed":
            is_real[near] = True
            if flagged[near].any():
                found.add(incident.id)
        elif not incident.verdict and own.stop > split and flagged[near].any():
            unreviewed.add(incident.id)
    false_alarms = set()
    for number, incident in enumerate(raised.itertuples(), 1):
        own = locate_period(index, incident.start, incident.end)
        if own.stop > split and not is_real[own].any():
            false_alarms.add(owner[own].max(initial=0) or -number)
    flagged_rows = int((flagged & ~is_real)[split:].sum())
    return Record(len(false_alarms), flagged_rows, frozenset(found), frozenset(unreviewed))
