"""What only a live store has: the monitor's state, and the operator's feedback."""

from typing import Any, cast

import pandas as pd
import streamlit as st

from gdn.app import parts
from gdn.app.parts import tag
from gdn.app.sources import StoreSource
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.errors import InputError
from gdn.live import Status, Store
from gdn.live.store.feedback import LONGEST_NOTE, REQUESTS
from gdn.live.store.status import describe_skipped
from gdn.phrases import counted
from gdn.tables.time_axis import describe_duration

REFRESH_SECONDS = 4
MOST_REPLIES = 3
ACTIONS = {
    "acknowledge": ("Acknowledge", "visibility", "Someone has seen it."),
    "confirm": ("Confirm", "check_circle", "A real fault: retraining leaves it out."),
    "false_alarm": ("False alarm", "block", "Nothing was wrong: retraining learns from it."),
    "accept": (
        "Accept as new normal",
        "trending_flat",
        "Takes what this incident's sensors read now as normal, until they return to their old "
        "normal or you undo it. Other sensors and incidents are not touched.",
    ),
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


def banner(visit: Visit, refresh: bool) -> None:
    """Say how the monitor is doing. With `refresh`, redraw the page when the store changes."""
    st.session_state["page_is_fresh"] = True

    @st.fragment(run_every=REFRESH_SECONDS)
    def pulse() -> None:
        status = _store(visit).status()
        fresh = st.session_state.pop("page_is_fresh", False)
        if not fresh and status.revision != visit.revision and (refresh or not visit.has_rows):
            st.rerun()
        _describe(status)
        _undelivered(_store(visit), status)

    pulse()


def feedback(visit: Visit, incident: pd.Series) -> None:
    """The operator's actions on an incident, and those taken so far."""
    store, number = _store(visit), incident["id"]

    def give(action: str) -> None:
        try:
            store.add_feedback(number, action, st.session_state["note"] if action == "note" else "")
        except InputError as error:
            st.session_state["feedback_error"] = str(error)

    log = store.feedback().query("incident == @number")
    is_asked = (log["action"].isin(REQUESTS) & log["row"].isna()).any()
    spent = {
        "acknowledge": incident["acknowledged"],
        "confirm": incident["verdict"] == "confirmed",
        "false_alarm": incident["verdict"] == "false_alarm",
        "accept": not incident["open"] or incident["kind"] == "missing" or is_asked,
    }
    with st.container(border=True):
        with st.container(horizontal=True, gap="xsmall"):
            for action, (title, icon, meaning) in ACTIONS.items():
                if action != "accept":
                    st.button(
                        title,
                        icon=f":material/{icon}:",
                        help=meaning,
                        disabled=bool(spent[action]),
                        on_click=give,
                        args=[action],
                    )
                    continue
                with st.popover(title, icon=f":material/{icon}:", disabled=bool(spent[action])):
                    st.caption(meaning)
                    st.button(
                        "Accept",
                        type="primary",
                        disabled=bool(spent[action]),
                        on_click=give,
                        args=[action],
                    )
            if incident["acceptance"] == "in force":
                st.button(
                    "Undo acceptance",
                    icon=":material/undo:",
                    help="Judge these sensors by their old normal again.",
                    disabled=bool(is_asked),
                    on_click=give,
                    args=["undo_accept"],
                )
            with (
                st.form("note_form", clear_on_submit=True, border=False),
                st.container(horizontal=True, gap="xsmall", wrap=False),
            ):
                st.text_input(
                    "Note",
                    key="note",
                    max_chars=LONGEST_NOTE,
                    placeholder="What was found or done",
                    label_visibility="collapsed",
                )
                st.form_submit_button("Add note", on_click=give, args=["note"])
        if error := st.session_state.pop("feedback_error", None):
            parts.notice("Not recorded:", error, "error")
        if incident["acceptance"] == "refused":
            parts.notice("Not accepted:", log["reason"][log["reason"] != ""].iloc[-1], "warning")
        elif incident["acceptance"] == "lapsed":
            text = "Its sensors returned to their old normal, or the model was replaced."
            parts.notice("The acceptance has lapsed.", text)
        zone = visit.zone or visit.own_zone or "UTC"
        parts.paragraphs(
            f"{words.moment(entry.given.tz_convert(zone))} {zone} · {_outcome(entry)}"
            + (entry.text and f": {entry.text}")
            for entry in log.itertuples()
        )


def _outcome(entry: Any) -> str:
    if entry.reason:
        return f"{ASKED[entry.action]}, and refused ({entry.reason})"
    if entry.action in ASKED and pd.isna(entry.row):
        return f"{ASKED[entry.action]}; waiting for the monitor"
    return DONE[entry.action]


def _undelivered(store: Store, status: Status) -> None:
    """The replies of receivers that reject alerts or are down."""
    if not (status.alerts_waiting or status.alerts_rejected):
        return
    for (receiver, state, reply), count in store.alert_replies()[:MOST_REPLIES].items():
        if state == "rejected":
            parts.notice(f"{counted(count, 'alert')} rejected by {receiver}.", reply, "error")
        else:
            parts.notice(f"Alerts are not reaching {receiver}.", reply, "warning")
    if status.alerts_rejected and st.button("Send rejected alerts again", icon=":material/send:"):
        try:
            store.resend_alerts()
        except InputError as error:
            return parts.notice("Not sent again:", error, "error")
        st.rerun()


def _store(visit: Visit) -> Store:
    return cast(StoreSource, visit.source).store


def _describe(status: Status) -> None:
    if not status.running:
        parts.notice(
            "The monitor has stopped.",
            f"It was last active {_ago(status.last_active)}. No alerts go out. "
            "Start gdn watch on this store again; it goes on where it left off.",
            "error",
        )
        return
    if status.silent:
        text = f"The last reading came {_ago(status.last_data)}. Check the source: {status.source}"
        parts.notice("The feed is silent.", text, "warning")
        return
    facts = [
        status.source,
        f"last reading {_ago(status.last_data)}",
        counted(status.rows, "row") + " scored",
    ]
    facts += [f"skipped {describe_skipped(status.skipped)}"] * any(status.skipped.values())
    facts += [counted(status.alerts_waiting, "alert") + " waiting"] * bool(status.alerts_waiting)
    st.html(
        tag(
            "div",
            "gdn-row",
            parts.pill("● Live", "normal"),
            tag("span", "gdn-soft", " · ".join(facts)),
        )
    )


def _ago(time: pd.Timestamp | None) -> str:
    if time is None:
        return "never"
    elapsed = (pd.Timestamp.now("UTC") - time).round("s")
    return f"{describe_duration(elapsed)} ago" if elapsed.total_seconds() >= 2 else "just now"
