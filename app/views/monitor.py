"""What only a live store has: the monitor's state, and the operator's feedback."""

from typing import cast

import pandas as pd
import streamlit as st

from gdn.app import parts
from gdn.app.parts import tag
from gdn.app.sources import StoreSource
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.errors import InputError
from gdn.live.store import LONGEST_NOTE, Status, Store, describe_skipped
from gdn.tables.raw import counted
from gdn.tables.time_axis import describe_duration

REFRESH_SECONDS = 4
ACTIONS = {
    "acknowledge": ("Acknowledge", "visibility", "Someone has seen it."),
    "confirm": ("Confirm", "check_circle", "A real fault: retraining leaves it out."),
    "false_alarm": ("False alarm", "block", "Nothing was wrong: retraining learns from it."),
    "accept": (
        "Accept as new normal",
        "trending_flat",
        "Re-centres the sensors that stand out now, and closes open alarms and drifts.",
    ),
}
DONE = {
    "acknowledge": "Acknowledged",
    "confirm": "Confirmed",
    "false_alarm": "Marked a false alarm",
    "accept": "Accepted as the new normal",
    "note": "Note",
}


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

    pulse()


def feedback(visit: Visit, incident: pd.Series) -> None:
    """The operator's actions on an incident, and those taken so far."""
    store, number = _store(visit), incident["id"]

    def give(action: str) -> None:
        try:
            store.add_feedback(number, action, st.session_state["note"] if action == "note" else "")
        except InputError as error:
            st.session_state["feedback_error"] = str(error)

    spent = {
        "acknowledge": incident["acknowledged"],
        "confirm": incident["verdict"] == "confirmed",
        "false_alarm": incident["verdict"] == "false_alarm",
        "accept": not incident["open"]
        or incident["kind"] == "missing"
        or incident["verdict"] == "accepted",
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
                    st.caption(f"{meaning} This cannot be undone.")
                    st.button(
                        "Accept",
                        type="primary",
                        disabled=bool(spent[action]),
                        on_click=give,
                        args=[action],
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
        log = store.feedback().query("incident == @number")
        zone = visit.zone or visit.own_zone or "UTC"
        parts.paragraphs(
            f"{words.moment(given.tz_convert(zone))} {zone} · {DONE[action]}"
            + (text and f": {text}")
            for action, text, given in log[["action", "text", "given"]].itertuples(index=False)
        )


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
