"""The pieces that pages are made of.

Streamlit reads Markdown in labels, alerts and metrics, so users' text only ever goes through the
escaping functions here, or into tables, select boxes and charts.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gdn.charts import words

STATUS_WORDS = {
    "normal": "Normal",
    "alarm": "Alarm",
    "drift": "Drift",
    "off": "Off",
    "no_data": "No data",
}
VERDICT_WORDS = {"confirmed": "Confirmed", "false_alarm": "False alarm", "accepted": "Accepted"}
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
            tag("div", "value long" if len(str(value)) > 15 else "value", value),
            tag("div", "remark", remark),
        )
        for number, (title, value, remark) in enumerate(facts)
    ]
    st.html(tag("div", "gdn-tiles", *cells))


def incident_pills(incident: pd.Series) -> list[Html]:
    """An incident's status and kind, and what the operator made of it."""
    pills = [pill(STATUS_WORDS[incident["status"]], incident["status"])]
    pills += [pill("Open", "open")] * bool(incident["open"])
    pills.append(pill(words.KINDS.get(incident["kind"], incident["kind"])))
    if verdict := VERDICT_WORDS.get(incident.get("verdict", "")):
        pills.append(pill(verdict, "normal"))
    elif incident.get("acknowledged"):
        pills.append(pill("Acknowledged", "normal"))
    return pills


def clickable(key: str, title: str, *content: object) -> bool:
    """A card that is one big button; `title` names it for screen readers."""
    with st.container(key=f"pick-{key}", gap=None):
        st.html(tag("div", "gdn-pick", *content))
        return st.button(title, key=f"open-{key}", type="tertiary", width="stretch")


def chart(
    figure: go.Figure, key: str, description: str, *, clicks: bool = False, narrows: bool = False
) -> Any:
    """Show a figure. With `clicks`, give the `customdata` of the point just clicked, or None."""
    common: dict[str, Any] = {"key": key, "alt": description, "config": _CHART_TOOLS}
    if not clicks:
        st.plotly_chart(figure, **common)
        return None
    event = st.plotly_chart(figure, on_select="rerun", selection_mode="points", **common)
    return next((p["customdata"] for p in event.selection.points if "customdata" in p), None)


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
    """A reading in about four digits, with its unit."""
    if pd.isna(value):
        return "no reading"
    return (
        f"{value:,.0f} {unit}".strip()
        if 1e4 <= abs(value) < 1e12
        else f"{value:,.4g} {unit}".strip()
    )
