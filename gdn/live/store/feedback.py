"""What the operator's feedback makes of each incident."""

import sqlite3
from dataclasses import dataclass, field

import pandas as pd

REQUESTS = ("accept", "undo_accept")  # the actions that the monitor must apply
ACTIONS = ("acknowledge", "confirm", "false_alarm", "note", *REQUESTS)
VERDICTS = {"confirm": "confirmed", "false_alarm": "false_alarm"}
LONGEST_NOTE = 10_000
REFUSED = -1  # the row of a request that the monitor turned down


@dataclass
class Review:
    acknowledged: bool = False
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    acceptance: str = ""


def acceptances(db: sqlite3.Connection, only: int | None = None) -> dict[int, str]:
    """Each incident's acceptance, or `only` one's: waiting, refused, in force, lapsed or undone."""
    states: dict[int, str] = {}
    for number, action, row, lapsed in db.execute(
        "SELECT incident, action, row, lapsed FROM feedback JOIN incidents"
        f" ON incidents.id = incident WHERE action IN {REQUESTS} AND {_among(only)}"
        " ORDER BY feedback.id"
    ):
        if row not in (None, REFUSED):
            states[number] = "undone" if action != "accept" else "lapsed" if lapsed else "in force"
        elif action == "accept" and states.get(number) in (None, "refused"):
            states[number] = "waiting" if row is None else "refused"
    return states


def reviews(db: sqlite3.Connection, only: int | None = None) -> dict[int, Review]:
    """The review of each incident with feedback, or of `only` one."""
    found = {number: Review(acceptance=state) for number, state in acceptances(db, only).items()}
    for number, action, text, row in db.execute(
        f"SELECT incident, action, text, row FROM feedback WHERE {_among(only)} ORDER BY id"
    ):
        review = found.setdefault(number, Review())
        review.acknowledged |= action != "note"
        review.verdict = VERDICTS.get(action, review.verdict)
        applied = action == "accept" and row not in (None, REFUSED)
        if applied and review.acceptance in ("in force", "lapsed"):
            review.verdict = "accepted"
        if text:
            review.notes.append(text)
    return found


def reviewed(incidents: pd.DataFrame, found: dict[int, Review]) -> pd.DataFrame:
    """`incidents` with the fields of their reviews."""
    own = [found.get(number) or Review() for number in incidents["id"]]
    kinds = {"acknowledged": "bool", "verdict": "str", "notes": "object", "acceptance": "str"}
    return incidents.assign(
        **{n: pd.Series([getattr(one, n) for one in own], dtype=kind) for n, kind in kinds.items()}
    )


def _among(only: int | None) -> str:
    return "1" if only is None else f"incident = {only:d}"
