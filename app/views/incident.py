"""One incident: what happened, how much it matters, and whether it has happened before."""

import pandas as pd
import streamlit as st

from gdn.app import address, parts, toolbar
from gdn.app.parts import tag
from gdn.app.precedents import precedents
from gdn.app.status import gravest
from gdn.app.views import evidence, feedback
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.phrases import counted

LISTED = 200  # incidents on each side of the selected one
PRECEDENTS = 3
SEVERITIES = {
    "low": "a slow drift that has stayed slight.",
    "medium": "a clear departure, which has not grown very large or stayed strong for long.",
    "high": "a very large departure, or one that has stayed strong for long.",
}
VERDICTS = parts.VERDICT_WORDS | {"accepted": "Accepted"}
ABSENCES = {"medium": "some sensors cannot be watched.", "high": "nothing can be watched."}


def show(visit: Visit) -> None:
    incident = _selected(visit) if visit.has_rows else None
    if incident is None:
        toolbar.header(visit, "Incident", visit.source.name, with_range=False)
        return _nothing_to_show(visit)
    start, end = incident["start"], incident["end"]
    when = f"{words.period(start, end)} · {words.length(start, end)}"
    toolbar.header(
        visit, f"Incident {incident['id']}", f"{visit.source.name} · {when}", with_range=False
    )
    with st.container(border=True):
        text, picker = st.columns([2.35, 1], vertical_alignment="center")
        with text:
            _summary(incident)
        with picker:
            _picker(visit, incident)
    if visit.live:
        feedback.show(visit, incident)
    _precedents(visit, incident)
    evidence.show(visit, incident)


def _selected(visit: Visit) -> pd.Series | None:
    """The incident in the URL, if there is such a one; without any, the newest open or gravest."""
    incidents = visit.incidents
    if address.get("incident") is None and len(incidents):
        still_open = incidents[incidents["open"]]
        first = still_open.iloc[-1] if len(still_open) else gravest(incidents)
        address.put({"incident": first["id"]})
    found = incidents[incidents["id"].astype(str) == address.get("incident")]
    return found.iloc[0] if len(found) else None


def _nothing_to_show(visit: Visit) -> None:
    if not visit.has_rows:
        toolbar.needs_rows(visit)
    elif (asked := address.get("incident")) is not None:
        why = "The link may be for other data, or for another sensitivity."
        why = "The link may be for another store, or it was too old to keep." if visit.live else why
        parts.notice(f"There is no incident {asked}.", why, "warning")
        st.button("Show the incidents there are", on_click=address.put, args=[{"incident": None}])
    else:
        hint = "Raise the sensitivity above to look for smaller departures."
        parts.notice("There are no incidents.", hint if visit.budgets else "New ones appear here.")


def _summary(incident: pd.Series) -> None:
    peak, severity, worsened = incident["peak_score"], incident["severity"], incident["worsened"]
    height = (
        f"peak score {peak:,.1f} at {words.moment(incident['peak_time'])}" if pd.notna(peak) else ""
    )
    pills = tag("div", "gdn-row", *parts.incident_pills(incident), tag("span", "gdn-soft", height))
    meaning = (ABSENCES if incident["kind"] == "missing" else SEVERITIES)[severity]
    meaning += f" It has got much worse {counted(worsened, 'time')}." * bool(worsened)
    sentence = tag("p", "gdn-sentence", parts.wrappable(incident["summary"]))
    weight = tag("p", "gdn-soft", f"{severity.capitalize()} severity: {meaning}")
    st.html(tag("div", "gdn-lines", pills, sentence, weight))


def _picker(visit: Visit, incident: pd.Series) -> None:
    ids = visit.incidents["id"].tolist()
    at = ids.index(incident["id"])
    near = visit.incidents.iloc[max(0, at - LISTED) : at + LISTED]
    titles = {
        n: f"#{n} · {words.moment(t)}" for n, t in zip(near["id"], near["start"], strict=True)
    }

    def step(title: str, icon: str, to: int) -> None:
        there = {"incident": ids[to % len(ids)]}
        disabled = not 0 <= to < len(ids)
        st.button(
            "",
            key=title,
            help=title,
            icon=icon,
            disabled=disabled,
            on_click=address.put,
            args=[there],
        )

    with st.container(horizontal=True, gap="xsmall", wrap=False):
        step("Previous incident", ":material/chevron_left:", at - 1)
        address.choose(
            st.selectbox,
            "Incident",
            "incident",
            list(titles),
            ids[at],
            format_func=titles.get,
            label_visibility="collapsed",
        )
        step("Next incident", ":material/chevron_right:", at + 1)


def _precedents(visit: Visit, incident: pd.Series) -> None:
    found = precedents(visit, incident)
    if found.empty:
        return parts.paragraphs(["No earlier incident is like this one."])
    caption = "The same sensors read high, low or frozen. Click one to open it."
    caption = f"{PRECEDENTS} of {len(found)}. " * (len(found) > PRECEDENTS) + caption
    with st.card("Similar earlier incidents", caption=caption):
        for column, (number, other) in zip(st.columns(PRECEDENTS), found.iterrows(), strict=False):
            facts = f"{words.moment(other['start'])} · {other['similarity']:.0%} alike"
            title = [tag("strong", "", f"#{number}"), tag("span", "gdn-soft", facts)]
            if verdict := VERDICTS.get(other.get("verdict", "")):
                title.append(parts.pill(verdict, "info"))
            notes = [tag("p", "gdn-note", f"Note: {note}") for note in other.get("notes", [])[-1:]]
            sentence = tag("p", "", parts.wrappable(other["summary"]))
            content = tag("div", "gdn-row", *title), sentence, *notes
            with column:
                if parts.clickable(f"similar-{number}", f"Open incident {number}", *content):
                    visit.open("incident", incident=number)
