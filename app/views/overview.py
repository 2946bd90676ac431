"""The state now, the score through time, and the incidents."""

import pandas as pd
import streamlit as st

from gdn.app import parts, ranges, scripts, status, toolbar, wording
from gdn.app.parts import tag
from gdn.app.visit import Visit
from gdn.charts import plot_result, words
from gdn.phrases import counted

HEAT_ROWS = 16
PAGE = 6
CONTEXT_ROWS = 36  # at least, on each side of a cell that was clicked


def show(visit: Visit) -> None:
    facts = [counted(len(visit.info), "sensor")]
    if visit.has_rows:
        facts = [words.period(visit.start, visit.end), counted(len(visit.scores), "row"), *facts]
    toolbar.header(visit, visit.source.name, " · ".join(facts))
    if toolbar.needs_rows(visit):
        return
    for note in filter(None, map(wording.in_page_terms, visit.source.notes)):
        parts.notice("Note:", note, "warning")
    incidents = visit.incidents_in(visit.start, visit.end)
    _tiles(visit, incidents)

    left, right = st.container(key="overview").columns([2.35, 1])
    shown = "worst first" if len(visit.info) <= HEAT_ROWS else f"the {HEAT_ROWS} worst"
    caption = (
        f"Sensors: {shown}. Click an incident or a sensor's cell to open it. "
        "Drag to narrow the range; Back undoes it."
    )
    with left.card("Score and sensors", caption=caption):
        figure = visit.remember(
            "overview", lambda: plot_result(visit.scores, visit.peaks(), incidents, most=HEAT_ROWS)
        )
        description = "The score and each sensor's part"
        clicked = parts.chart(figure, "timeline", description, clicks=True, narrows=True)
    if isinstance(clicked, scripts.Cell):
        _open_cell(visit, clicked)
    elif clicked is not None:
        visit.open("incident", incident=clicked)
    with right.card("Incidents", caption="Open ones first, then the newest."):
        _incident_list(visit, incidents)


def _open_cell(visit: Visit, cell: scripts.Cell) -> None:
    """Show the cell's sensor around the cell's time."""
    time = ranges.parse_label(cell.column, visit.first)
    reach = visit.source.rows(max(CONTEXT_ROWS, len(visit.scores) / 40))
    reach = max(reach, (visit.end - visit.start) // 200)  # a cell may span a gap in the rows
    ends = max(time - reach, visit.start), min(time + reach, visit.end)
    visit.open("sensors", sensor=cell.row, **ranges.fixed(*ends))


def _tiles(visit: Visit, incidents: pd.DataFrame) -> None:
    headline = status.headline(visit)
    still_open = visit.incidents[visit.incidents["open"]]
    counts = visit.scores["status"].value_counts()
    alarm, drift = (counts.get(name, 0) / len(visit.scores) for name in ("alarm", "drift"))
    first = incidents["sensors"].map(lambda names: next(iter(names), None)).value_counts()
    since = "all clear" if headline.all_clear else "at the last row"
    if len(still_open):
        since = f"since {words.moment(still_open['start'].min())}"
    parts.tiles(
        [
            ("Status", headline.word, headline.remark),
            ("Open incidents", len(still_open), since),
            ("Incidents in range", f"{len(incidents):,}", _kinds(incidents)),
            ("Time in alarm", f"{alarm:.1%}", f"and {drift:.1%} in drift"),
            _suspect(visit, incidents, first),
        ],
        headline.kind,
    )


def _suspect(visit: Visit, incidents: pd.DataFrame, first: pd.Series) -> tuple[str, object, str]:
    """The first suspect of the gravest open incident; else the most frequent one in the range."""
    named = visit.incidents[visit.incidents["open"] & (visit.incidents["sensors"].map(len) > 0)]
    if len(named):
        worst = status.gravest(named)
        return "Look at", worst["sensors"][0], f"first suspect in open incident {worst['id']}"
    if first.empty:
        return "Top suspect", "None", "no sensor was blamed"
    if first.iloc[0] > 1:
        return "Top suspect", first.index[0], f"first in {first.iloc[0]:,} incidents"
    blamed = incidents[incidents["sensors"].map(len) > 0]
    worst = status.gravest(blamed)
    return "Top suspect", worst["sensors"][0], "in the gravest incident"


def _kinds(incidents: pd.DataFrame) -> str:
    counts = incidents["kind"].value_counts()
    return ", ".join(f"{count:,} {kind}" for kind, count in counts[:2].items()) + (
        ", …" if len(counts) > 2 else "" if len(counts) else "none"
    )


def _incident_list(visit: Visit, in_range: pd.DataFrame) -> None:
    every = visit.incidents
    listed = every[every["open"] | every["id"].isin(in_range["id"])]
    if listed.empty:
        more = "Widen the range" + (", or raise the sensitivity," if visit.budgets else "")
        parts.notice("No incidents in this range.", f"{more} to look further.")
        return
    listed = listed.sort_values(["open", "start"], ascending=False)
    cards, pages = st.container(gap="xsmall"), -(-len(listed) // PAGE)
    page = (
        st.pagination(pages, key=f"incident_page_{pages}", max_visible_pages=5) if pages > 1 else 1
    )
    with cards:
        for _, incident in listed.iloc[(page - 1) * PAGE : page * PAGE].iterrows():
            number, start = incident["id"], incident["start"]
            when = f"{words.moment(start)} · {words.length(start, incident['end'])}"
            top = tag(
                "div", "gdn-row", tag("strong", "", f"#{number}"), *parts.incident_pills(incident)
            )
            text = tag(
                "p",
                "",
                parts.wrappable(incident["summary"].split("; it normally")[0].rstrip(".") + "."),
            )
            when_row = tag("div", "gdn-row", tag("span", "gdn-soft", when))
            if parts.clickable(
                f"incident-{number}", f"Open incident {number}", top, text, when_row
            ):
                visit.open("incident", incident=number)
