"""Accuracy of scores and alarms against known faults. Nothing is point-adjusted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

MERGE_ROWS = 10  # false alarms this close together are one
GRACE_ROWS = 30  # an alarm may outlast a fault by this much without being a false alarm


class Event(NamedTuple):
    """A fault on the rows from `start` up to but not including `stop`, and its known causes."""

    start: int
    stop: int
    sensors: tuple[str, ...] = ()
    logged: tuple[Any, Any] | None = None  # a log's own times, which need not fall on a row


@dataclass(frozen=True)
class Truth:
    """Which rows are faulty and which normal; a row that is neither counts for nothing."""

    faulty: np.ndarray
    normal: np.ndarray
    events: Sequence[Event]
    breaks: Sequence[int] = ()  # rows that do not follow on from the one before, in order
    merge_rows: int = MERGE_ROWS

    @classmethod
    def from_flags(cls, faulty: np.ndarray, normal: np.ndarray | None = None) -> "Truth":
        """Each run of faulty rows is an event; by default every other row is normal."""
        return cls(faulty, ~faulty if normal is None else normal, runs(faulty))

    @classmethod
    def from_events(cls, events: Sequence[Event], rows: int) -> "Truth":
        """Every row outside the events is normal."""
        faulty = np.zeros(rows, bool)
        for event in events:
            faulty[event.start : event.stop] = True
        return cls(faulty, ~faulty, events)

    def parted(self, breaks: Sequence[int]) -> "Truth":
        """With each run of faulty rows as an event, and a new one at each of `breaks`."""
        return replace(self, events=runs(self.faulty, breaks))


def measure(truth: Truth, score: np.ndarray, alarm: np.ndarray) -> dict[str, float]:
    """Row and event metrics by name. One that these labels cannot give is NaN."""
    faulty, normal = truth.faulty, truth.normal
    known, two_sided = faulty | normal, faulty.any() and normal.any()
    hits, flagged = (alarm & faulty).sum(), (alarm & known).sum()
    delays = [row - event.start for event, row in _found(truth.events, alarm)]
    false_rows = alarm & normal & ~_prolong(faulty, GRACE_ROWS, truth.breaks)
    false_alarms = runs(_prolong(false_rows, truth.merge_rows, truth.breaks), truth.breaks)
    ranked = unscored_last(score)[known]
    return {
        "average_precision": (
            average_precision_score(faulty[known], ranked) if two_sided else np.nan
        ),
        "precision": _share(hits, flagged) if two_sided else np.nan,
        "recall": _share(hits, faulty.sum()),
        "f1": _share(2 * hits, flagged + faulty.sum()) if two_sided else np.nan,
        "events": len(truth.events),
        "events_found": len(delays),
        "delay_rows": float(np.median(delays)) if delays else np.nan,
        "false_rows": _share((alarm & normal).sum(), normal.sum()),
        "false_alarms": len(false_alarms) if normal.any() else np.nan,
    }


def first_alarm(event: Event, alarm: np.ndarray) -> int | None:
    """The first row of `event` that is in alarm."""
    inside = alarm[event.start : event.stop]
    return event.start + int(inside.argmax()) if inside.any() else None


def hit_rate(events: Iterable[Event], rank: Callable[[Event], Sequence[str]]) -> float:
    """HitRate@100%: the mean share of an event's n true sensors among the first n ranked."""
    hits = []
    for event in events:
        if causes := set(event.sensors):
            hits.append(len(causes.intersection(rank(event)[: len(causes)])) / len(causes))
    return _share(sum(hits), len(hits))


def unscored_last(score: np.ndarray) -> np.ndarray:
    """Finite scores in the same order, with NaN below all others."""
    score = np.asarray(score, float)
    return np.nan_to_num(score, nan=score[np.isfinite(score)].min(initial=0) - 1)


def runs(flags: np.ndarray, breaks: Sequence[int] = ()) -> list[Event]:
    """The stretches of consecutive true flags, none of which crosses a break."""
    found = []
    for first, last in pairwise([0, *breaks, len(flags)]):
        edges = first + np.flatnonzero(np.diff(flags[first:last], prepend=False, append=False))
        found += [Event(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    return found


def _found(events: Iterable[Event], alarm: np.ndarray) -> list[tuple[Event, int]]:
    return [(event, row) for event in events if (row := first_alarm(event, alarm)) is not None]


def _prolong(flags: np.ndarray, rows: int, breaks: Sequence[int]) -> np.ndarray:
    """True where any of the last `rows` flags since a break is."""
    parts = (part for part in np.split(flags, breaks) if len(part))
    return np.concatenate([np.convolve(part, np.ones(rows))[: len(part)] > 0 for part in parts])


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
