"""The banner of a live store: how its monitor, its feed and its alerts are doing."""

from typing import cast

import streamlit as st

from gdn.app import parts
from gdn.app.following import follow
from gdn.app.parts import tag
from gdn.app.sources import StoreSource
from gdn.app.status import ago, outage
from gdn.app.visit import Visit
from gdn.errors import InputError
from gdn.live import Status, Store
from gdn.live.store.status import describe_skipped
from gdn.phrases import counted

MOST_REPLIES = 3


def banner(visit: Visit, refresh: bool) -> None:
    """Say how the monitor is doing. With `refresh`, redraw the page when the store changes."""
    store, revision = store_of(visit), cast(tuple[str, int, int], visit.revision)
    drawn = _condition(store.status())

    def outdated(status: Status) -> bool:
        if refresh or not visit.has_rows:
            return (status.revision, _condition(status)) != (revision, drawn)
        return status.revision[0] != revision[0]

    def show(status: Status) -> None:
        _describe(status)
        _undelivered(store, status)

    follow(store.status, outdated, show)


def store_of(visit: Visit) -> Store:
    return cast(StoreSource, visit.source).store


def _condition(status: Status) -> str:
    """A monitor stops or hangs without changing its store."""
    return found.word if (found := outage(status)) else ""


def _describe(status: Status) -> None:
    if found := outage(status):
        return parts.notice(found.title, found.text, found.kind)
    pill, facts = parts.pill("Waiting"), [status.source, "no reading yet"]
    if status.last_data is not None:
        pill, scored = parts.pill("● Live", "normal"), f"{counted(status.rows, 'row')} scored"
        facts = [status.source, f"last reading {ago(status.last_data)}", scored]
    if any(status.skipped.values()):
        why = f" ({status.problem})" if status.problem else ""
        facts.append(f"skipped {describe_skipped(status.skipped)}{why}")
    st.html(tag("div", "gdn-row gdn-live", pill, tag("span", "gdn-soft", " · ".join(facts))))


def _undelivered(store: Store, status: Status) -> None:
    """The alerts that wait, and the replies of receivers that reject them or are down."""
    if not (status.alerts_waiting or status.alerts_rejected):
        return
    replies = store.alert_replies()[:MOST_REPLIES]
    if status.alerts_waiting:
        text = " ".join(
            f"They are not reaching {receiver}: {reply.rstrip('.')}."
            for receiver, state, reply in replies.index
            if state == "waiting"
        )
        if not status.running:
            text += " They go out when the monitor runs again."
        title = f"{counted(status.alerts_waiting, 'alert')} waiting."
        parts.notice(title, text.strip(), "warning" if text else "info")
    for (receiver, state, reply), count in replies.items():
        if state == "rejected":
            parts.notice(f"{counted(count, 'alert')} rejected by {receiver}.", reply, "error")
    if status.alerts_rejected and st.button("Send rejected alerts again", icon=":material/send:"):
        try:
            store.resend_alerts()
        except InputError as error:
            return parts.notice("Not sent again:", error, "error")
        st.rerun()
