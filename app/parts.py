"""The pieces that pages are made of.

Streamlit reads Markdown in labels, alerts and metrics, so users' text only ever goes through the
escaping functions here, or into tables, select boxes and charts.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, TypeVar

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gdn.app import scripts
from gdn.charts import words

T = TypeVar("T")

STATUS_WORDS = {
    "normal": "Normal",
    "alarm": "Alarm",
    "drift": "Drift",
    "off": "Off",
    "no_data": "No data",
}
VERDICT_WORDS = {"confirmed": "Confirmed", "false_alarm": "False alarm"}
ACCEPTANCE_PILLS = {
    "waiting": ("Acceptance waiting", "warning"),
    "refused": ("Acceptance refused", "warning"),
    "in force": ("Accepted", "normal"),
    "lapsed": ("Acceptance lapsed", "plain"),
    "undone": ("Acceptance undone", "plain"),
}
SEVERITY_TONES = {"low": "plain", "medium": "warning", "high": "alarm"}
_CHART_TOOLS = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "resetScale2d"]],
    "toImageButtonOptions": {"scale": 2},
}


class Html(str):
    """Markup that is already safe."""


def tag(name: str, kind: str, *content: object, style: str = "") -> Html:
    """An element of class `kind`. Content that is not `Html` is escaped."""
    inside = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    styled = f' style="{escape(style)}"' if style else ""
    return Html(f'<{name} class="{escape(kind)}"{styled}>{inside}</{name}>')


def wrappable(name: object) -> Html:
    """A long tag, which may go on to the next line after any of its separators."""
    return Html("<wbr>".join(map(escape, re.split(r"(?<=[._/:])(?=[^\W\d])", str(name)))))


def heading(title: object, subtitle: object = "") -> None:
    st.html(tag("div", "gdn-heading", tag("h1", "", title), tag("p", "", subtitle)))


def paragraphs(lines: Iterable[object], kind: str = "gdn-soft") -> None:
    """Plain sentences, a line each."""
    if shown := [tag("p", kind, line) for line in lines]:
        st.html(tag("div", "gdn-lines", *shown))


def notice(title: str, text: object, kind: str = "info") -> None:
    """What is the matter, and what to do next. `kind` is info, warning or error."""
    st.html(tag("div", f"gdn-notice {kind}", tag("strong", "", title), " ", text))


def pill(text: object, kind: str = "plain") -> Html:
    return tag("span", f"gdn-pill {kind}", text)


def tiles(facts: Sequence[tuple[str, object, object]], status: str = "") -> None:
    """A row of (title, value, remark). The first takes the colour of `status`."""
    cells = [
        tag(
            "div",
            f"gdn-tile {'' if number else status}",
            tag("div", "name", title),
            tag("div", "value long" if len(str(value)) > 12 else "value", wrappable(value)),
            tag("div", "remark", remark),
        )
        for number, (title, value, remark) in enumerate(facts)
    ]
    st.html(tag("div", "gdn-tiles", *cells))


def incident_pills(incident: pd.Series) -> list[Html]:
    """An incident's status, severity and kind, and what the operator made of it."""
    pills = [pill(STATUS_WORDS[incident["status"]], incident["status"])]
    pills += [pill("Open", "open")] * bool(incident["open"])
    if tone := SEVERITY_TONES.get(incident["severity"]):
        pills.append(pill(f"{incident['severity'].capitalize()} severity", f"outlined {tone}"))
    pills.append(pill(words.KINDS.get(incident["kind"], incident["kind"])))
    acceptance = ACCEPTANCE_PILLS.get(incident.get("acceptance", ""))
    if verdict := VERDICT_WORDS.get(incident.get("verdict", "")):
        pills.append(pill(verdict, "normal"))
    elif incident.get("acknowledged") and not acceptance:
        pills.append(pill("Acknowledged", "normal"))
    return [*pills, pill(*acceptance)] if acceptance else pills


def clickable(key: str, title: str, *content: object) -> bool:
    """A card that is one big button; `title` names it for screen readers."""
    with st.container(key=f"pick-{key}", gap=None):
        st.html(tag("div", "gdn-pick", *content))
        return st.button(title, key=f"open-{key}", type="tertiary", width="stretch")


def chart(
    figure: go.Figure, key: str, description: str, *, clicks: bool = False, narrows: bool = False
) -> Any:
    """Show a figure. With `narrows`, a drag along its time axis selects that range.

    With `clicks`, give the `customdata` of the point just clicked, a `scripts.Cell` for a heat map
    that has none, or None.
    """
    if narrows:
        figure.update_layout(dragmode="zoom").update_yaxes(fixedrange=True)
    with st.container(gap=None):
        st.plotly_chart(figure, key=key, alt=description, config=_CHART_TOOLS)
        if clicks or narrows:
            return scripts.watch_pointer(key, clicks=clicks, narrows=narrows)
    return None


def as_last_drawn(key: str, content: T) -> T:
    """What a chart held before this run. A click means that, though new rows may have come."""
    before = st.session_state.get(f"drawn_{key}", content)
    st.session_state[f"drawn_{key}"] = content
    return before


def picked_row(table: pd.DataFrame, key: str, **options: Any) -> int | None:
    """Show a table, and give the position of a row that has just been clicked."""

    def remember() -> None:
        cells = st.session_state[key].selection.cells
        st.session_state[f"{key}_clicked"] = cells[0][0] if cells else None

    st.dataframe(
        table, key=key, on_select=remember, selection_mode="single-cell", hide_index=True, **options
    )
    return st.session_state.pop(f"{key}_clicked", None)


def amount(value: float, unit: str = "") -> str:
    """A reading with its unit, in four digits, or up to seven to keep a large one's hundredths."""
    if pd.isna(value):
        return "no reading"
    whole = len(f"{abs(value):.0f}")
    digits = max(4, min(whole + 2, 7), whole) if whole <= 12 else 7
    return f"{value:,.{digits}g} {unit}".strip()
