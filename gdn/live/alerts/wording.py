"""What an alert says of the most similar earlier incident."""

import html
from dataclasses import asdict
from typing import Any

from gdn.live.alerts.replies import one_line
from gdn.live.store.precedents import Precedent

NOTE_CHARACTERS = 300
VERDICTS = {
    "confirmed": ", which was confirmed",
    "false_alarm": ", which was a false alarm",
    "accepted": ", which was accepted as normal",
}


def with_precedent(alert: dict[str, Any], earlier: Precedent | None) -> dict[str, Any]:
    """The alert with `similar`, and a sentence on it at the end of its text."""
    if earlier is None:
        return {**alert, "similar": None}
    timed = not isinstance(earlier.start, int)
    when = earlier.start if timed else f"row {earlier.start}"
    text = f" Similar to incident {earlier.id} (from {when}){VERDICTS.get(earlier.verdict, '')}."
    if note := one_line(earlier.note):
        text += f" Its note: “{note[:NOTE_CHARACTERS]}{'…' * (len(note) > NOTE_CHARACTERS)}”"
    similar = asdict(earlier) | {"start": earlier.start.isoformat() if timed else earlier.start}
    return {**alert, "text": alert["text"] + html.escape(text, quote=False), "similar": similar}
