"""What the operator's feedback makes of each incident."""

import sqlite3

import pandas as pd

REQUESTS = ("accept", "undo_accept")  # the actions that the monitor must apply
ACTIONS = ("acknowledge", "confirm", "false_alarm", "note", *REQUESTS)
VERDICTS = {"confirm": "confirmed", "false_alarm": "false_alarm"}
LONGEST_NOTE = 10_000
REFUSED = -1  # the row of a request that the monitor turned down


def acceptances(db: sqlite3.Connection) -> dict[int, str]:
    """Each incident's acceptance: waiting, refused, in force, lapsed or undone."""
    states: dict[int, str] = {}
    for number, action, row, lapsed in db.execute(
        "SELECT incident, action, row, lapsed FROM feedback JOIN incidents"
        f" ON incidents.id = incident WHERE action IN {REQUESTS} ORDER BY feedback.id"
    ):
        if row not in (None, REFUSED):
            states[number] = "undone" if action != "accept" else "lapsed" if lapsed else "in force"
        elif action == "accept" and states.get(number) in (None, "refused"):
            states[number] = "waiting" if row is None else "refused"
    return states


def reviewed(incidents: pd.DataFrame, given: pd.DataFrame, states: dict[int, str]) -> pd.DataFrame:
    """`incidents` with acknowledged, verdict, notes and acceptance."""
    ids = incidents["id"]
    holds = given["incident"].map(states).isin(["in force", "lapsed"])
    applied = (given["action"] == "accept") & (given["row"].fillna(REFUSED) != REFUSED)
    verdicts = given["action"].map(VERDICTS).astype("str").mask(holds & applied, "accepted")
    notes = given[given["text"] != ""].groupby("incident")["text"].agg(list).to_dict()
    return incidents.assign(
        acknowledged=ids.isin(given["incident"][given["action"] != "note"]),
        verdict=ids.map(verdicts.groupby(given["incident"]).last()).astype("str").fillna(""),
        notes=pd.Series([notes.get(number, []) for number in ids], dtype=object),
        acceptance=ids.map(states).astype("str").fillna(""),
    )
