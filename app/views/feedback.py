"""The operator's actions on an incident in a store, and those taken so far."""

from collections.abc import Callable
from typing import Any, cast

import pandas as pd
import streamlit as st

from gdn.app import parts
from gdn.app.departures import in_words
from gdn.app.parts import tag
from gdn.app.views.monitor import store_of
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.errors import InputError
from gdn.live.store.feedback import LONGEST_NOTE, REQUESTS

VERDICTS = {
    "acknowledge": ("Acknowledge", "visibility", "Someone has seen it."),
    "confirm": ("Confirm", "check_circle", "A real fault: retraining leaves it out."),
    "false_alarm": ("False alarm", "block", "Nothing was wrong: retraining learns from it."),
}
DONE = {
    "acknowledge": "Acknowledged",
    "confirm": "Confirmed",
    "false_alarm": "Marked a false alarm",
    "accept": "Accepted as the new normal",
    "undo_accept": "Acceptance undone",
    "note": "Note",
}
ASKED = {"accept": "Asked to accept", "undo_accept": "Asked to undo the acceptance"}


def show(visit: Visit, incident: pd.Series) -> None:
    store, number, state = store_of(visit), incident["id"], st.session_state
    # In every key, so that no draft or click can land on another incident, or in another store.
    subject = f"{cast(tuple[str, ...], visit.revision)[0]}_{number}"
    draft = f"draft_{subject}"

    def give(action: str) -> None:
        state.pop("accepting", None)
        try:
            store.add_feedback(number, action, state[draft] if action == "note" else "")
        except InputError as error:
            state["feedback_error"] = str(error)
        else:
            state.update({draft: ""} if action == "note" else {})

    def button(action: str, title: str, **more: Any) -> None:
        st.button(title, key=f"{action}_{subject}", on_click=give, args=[action], **more)

    log = store.feedback().query("incident == @number")
    waiting = log["action"][log["action"].isin(REQUESTS) & log["row"].isna()].tolist()
    can_accept = bool(incident["open"]) and incident["kind"] != "missing" and not waiting
    spent = {
        "acknowledge": incident["acknowledged"],
        "confirm": incident["verdict"] == "confirmed",
        "false_alarm": incident["verdict"] == "false_alarm",
    }
    with st.container(border=True, key="feedback"):
        with st.container(horizontal=True, gap="xsmall"):
            for action, (title, icon, meaning) in VERDICTS.items():
                icon, disabled = f":material/{icon}:", bool(spent[action])
                button(action, title, icon=icon, help=meaning, disabled=disabled)
            if incident["acceptance"] == "in force":
                undo: dict[str, Any] = {"icon": ":material/undo:", "disabled": bool(waiting)}
                meaning = "Judge these sensors by their old normal again."
                button("undo_accept", "Undo acceptance", help=meaning, **undo)
            else:
                st.button(
                    "Accept as new normal",
                    key=f"preview_{subject}",
                    icon=":material/trending_flat:",
                    help="Shows what would change first. Only for an open alarm or drift.",
                    disabled=not can_accept,
                    on_click=state.update,
                    args=[{"accepting": subject}],
                )
            with st.container(horizontal=True, gap="xsmall", wrap=False, key="draft"):
                st.text_input(
                    "Note",
                    key=draft,
                    max_chars=LONGEST_NOTE,
                    placeholder="What was found or done",
                    label_visibility="collapsed",
                    persist_state="session",
                )
                button("note", "Add note")
        if can_accept and state.get("accepting") == subject:
            _confirmation(visit, number, button)
        if error := state.pop("feedback_error", None):
            parts.notice("Not recorded:", error, "error")
        _acceptance(incident, log, waiting)
        zone = visit.zone or visit.own_zone or "UTC"
        parts.paragraphs(
            f"{words.moment(entry.given.tz_convert(zone))} {zone} · {_outcome(entry)}"
            + (entry.text and f": {entry.text}")
            for entry in log.itertuples()
        )


def _confirmation(visit: Visit, number: int, button: Callable[..., None]) -> None:
    """What accepting would change, and the button that does it."""
    lines = []
    try:
        for sensor, old, new, frozen in store_of(visit).preview_accept(number).itertuples():
            after, before = in_words(visit, sensor, new, old)
            change = f"from about {before} to about {after}"
            change = f"staying frozen at {after} raises no alarm" if frozen else change
            lines.append(tag("li", "", tag("strong", "", parts.wrappable(sensor)), f": {change}"))
    except InputError as error:
        parts.notice("It cannot be accepted just now:", error, "warning")
    else:
        text = (
            "These are the values for how the plant runs now. The incident closes, and no other "
            "sensor is touched. It holds until they return to their old normal, or you undo it."
        )
        title = tag("strong", "", "Accepting changes what counts as normal for:")
        listed = tag("ul", "gdn-changes", *lines)
        st.html(tag("div", "gdn-notice info", title, listed, tag("span", "gdn-soft", text)))
    with st.container(horizontal=True, gap="xsmall"):
        button("accept", "Accept", type="primary", disabled=not lines)
        st.button("Cancel", on_click=st.session_state.pop, args=["accepting", None])


def _acceptance(incident: pd.Series, log: pd.DataFrame, waiting: list[str]) -> None:
    if waiting:
        title = "Not accepted yet." if waiting[0] == "accept" else "Not undone yet."
        parts.notice(title, "The request waits for a running monitor to apply it.", "warning")
    elif incident["acceptance"] == "refused":
        parts.notice("Not accepted:", log["reason"][log["reason"] != ""].iloc[-1], "warning")
    elif incident["acceptance"] == "lapsed":
        text = "Its sensors returned to their old normal, or the model was replaced."
        parts.notice("The acceptance has lapsed.", text)


def _outcome(entry: Any) -> str:
    if entry.reason:
        return f"{ASKED[entry.action]}, and refused ({entry.reason})"
    if entry.action in ASKED and pd.isna(entry.row):
        return f"{ASKED[entry.action]}; waiting for the monitor"
    return DONE[entry.action]
