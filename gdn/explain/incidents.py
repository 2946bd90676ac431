"""What is known of one incident, and what the trackers carry from block to block."""

from dataclasses import dataclass, field

import numpy as np

from gdn.windows import Tail

MERGE_ROWS = 24  # alarms this close together are one incident
LONG_AGO = -(2**40)


@dataclass(eq=False)
class Incident:
    """Rows are counted from the stream's start; `*_count` fields count only scored rows."""

    declared: int  # the row that opened it
    start: int
    end: int
    peak: int
    status: int
    began: int  # its first status
    peak_score: float = float("nan")
    id: int = 0
    open: bool = True
    # An alarm or a drift
    members: list[int] = field(default_factory=list)  # its sensors; the first is its lead
    evidence: np.ndarray = field(default_factory=lambda: np.empty(0))
    first_count: int = 0
    last_count: int = 0
    alarm_count: int = LONG_AGO  # its last row in alarm
    onset_count: int = 0  # when it last began, flared up or got worse
    held_count: int = 0  # when its lead last read wrong, flagged or not
    wait: int = MERGE_ROWS  # how long it stays open while it is slight
    # Its severity
    rows: int = 0  # flagged
    force: int = 0  # grows with the rows in which it is far over the threshold
    size: float = 0.0  # its largest error, in bands
    told: np.ndarray = field(default_factory=lambda: np.empty(0))  # each sensor's at its onsets
    leaps: int = 0  # how often it has got much worse
    first_severity: int = 0
    # An absence
    missing: list[int] = field(default_factory=list)  # one past the last sensor is the whole feed
    waiting: list[int] = field(default_factory=list)  # those of them that have not returned


@dataclass
class TrackerState:
    last_id: int = 0
    scored_rows: int = 0
    scores_before: Tail = field(default_factory=Tail)
    errors_before: Tail = field(default_factory=Tail)
    last_led: np.ndarray | None = None  # the count at which each sensor's last incident ended
    absent_rows: np.ndarray | None = None  # how long each sensor, and the feed, has been absent
    absent_since: np.ndarray | None = None
