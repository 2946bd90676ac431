"""The file of a stream's state."""

from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.incidents import Incident, TrackerState
from gdn.explain.trends_course import Course
from gdn.explain.verdicts import Ledger
from gdn.fitted import Model, ScoringState
from gdn.scoring.alarms import AlarmState
from gdn.storage.archive import pack, unpacking
from gdn.storage.migrations import state_from_format_1
from gdn.storage.records import flatten, rebuild


def write_state(
    state: ScoringState, ledger: Ledger, course: Course, model: Model, feed: bytes | None
) -> bytes:
    arrays = flatten("scoring", state) | flatten("alarms", ledger.alarms)
    arrays |= flatten("tracker", ledger.tracker) | flatten("course", course)
    for incident in (*ledger.open, *ledger.closed):
        arrays |= flatten(f"incident.{incident.id}", incident)
    arrays |= {} if feed is None else {"feed": np.frombuffer(feed, np.uint8)}
    facts = {
        "model": model.fingerprint,
        "rows": ledger.rows,
        "open": [incident.id for incident in ledger.open],
        "closed": [incident.id for incident in ledger.closed],
        "labels": [[row, *_encode(label)] for row, label in sorted(ledger.labels.items())],
    }
    return pack("stream state", facts, arrays)


def read_state(data: bytes, model: Model) -> tuple[ScoringState, Ledger, Course, bytes | None]:
    with unpacking("stream state", data, "the saved state") as (version, facts, arrays):
        if facts["model"] != model.fingerprint:
            raise InputError("the saved state belongs to another model; start a new state")
        if version == 1:
            arrays = state_from_format_1(arrays, model) | flatten("course", Course())
        fresh = model.start()
        kinds = {"network": type(fresh.network), "scorer": type(fresh.scorer)}
        still_open, closed = (
            tuple(rebuild(f"incident.{number}", Incident, arrays) for number in facts[key])
            for key in ("open", "closed")
        )
        ledger = Ledger(
            facts["rows"],
            rebuild("alarms", AlarmState, arrays),
            rebuild("tracker", TrackerState, arrays),
            still_open,
            closed,
            {row: pd.Timestamp(label) if timed else label for row, timed, label in facts["labels"]},
        )
        feed = arrays["feed"].tobytes() if "feed" in arrays else None
        course = rebuild("course", Course, arrays)
        return rebuild("scoring", ScoringState, arrays, **kinds), ledger, course, feed


def _encode(label: Any) -> tuple[bool, Any]:
    """Whether an index label is a time, and the label as JSON holds it."""
    if isinstance(label, pd.Timestamp):
        return True, label.isoformat()
    value = label.item() if isinstance(label, np.generic) else label
    return False, value if isinstance(value, int | float) else str(value)
