"""The top of each page: its title, and the range, sensitivity and zone."""

from datetime import date
from typing import Any

import streamlit as st

from gdn.app import address, parts, ranges
from gdn.app.visit import Visit, zones
from gdn.charts import words
from gdn.signals.timeline import budget_rows
from gdn.tables.quality import DEFAULT_BUDGET
from gdn.tables.time_axis import describe_duration

MODELS_OWN = "As trained"


def header(visit: Visit, title: object, subtitle: object, *, with_range: bool = True) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="header"):
        parts.heading(title, subtitle)
        if not visit.has_rows:
            return
        with st.container(
            horizontal=True,
            width="content",
            gap="xsmall",
            vertical_alignment="center",
            key="toolbar",
        ):
            if with_range:
                _range(visit)
            if visit.budgets:
                _sensitivity(visit)
            if visit.timed:
                _zone(visit)


def needs_rows(visit: Visit) -> bool:
    """Whether there is nothing to show; if so, says what to do."""
    if visit.has_rows and len(visit.scores):
        return False
    if visit.has_rows:
        parts.notice("No rows in this range.", "Choose a wider range above.")
    elif visit.live:
        parts.notice(
            "No readings yet.", "This page fills in when the monitor scores its first row."
        )
    else:
        parts.notice("This model has no data yet.", "Upload data for it to score.")
        if st.button("Go to Data and model", type="primary"):
            visit.open("data")
    return True


def _range(visit: Visit) -> None:
    def preset_chosen() -> None:
        address.put({"range": st.session_state["preset"], "from": None, "to": None})

    st.session_state["preset"] = visit.range.preset
    st.segmented_control(
        "Range",
        visit.range.presets,
        key="preset",
        on_change=preset_chosen,
        label_visibility="collapsed",
    )
    custom = visit.range.preset is None
    with st.popover(
        "Custom",
        icon=":material/date_range:",
        type="primary" if custom else "secondary",
        key="custom",
        size="small",
    ):
        _ends(visit)
        length = visit.end - visit.start
        quarter = length / 4 if visit.timed else length // 4
        earlier, later = (
            min(2 * quarter, visit.start - visit.first),
            min(2 * quarter, visit.last - visit.end),
        )
        moves = {
            "Earlier": (visit.start - earlier, visit.end - earlier),
            "Zoom in": (visit.start + quarter, visit.end - quarter),
            "Zoom out": (visit.start - 2 * quarter, visit.end + 2 * quarter),
            "Later": (visit.start + later, visit.end + later),
        }
        with st.container(horizontal=True, gap="xsmall"):
            for title, ends in moves.items():
                st.button(title, on_click=address.put, args=[ranges.fixed(*ends)])


def _ends(visit: Visit) -> None:
    def changed() -> None:
        ends = [ranges.parse_label(st.session_state[key], visit.first) for key in ("From", "To")]
        if None not in ends:
            address.put(ranges.fixed(*ends))

    for title, value in (("From", visit.start), ("To", visit.end)):
        common: dict[str, Any] = {"key": title, "on_change": changed}
        if visit.timed:
            st.session_state[title] = value.tz_localize(None).to_pydatetime(warn=False)
            common |= {
                "min_value": date(visit.first.year - 1, 1, 1),
                "max_value": date(visit.last.year + 1, 12, 31),
            }
            st.datetime_input(title, None, format="YYYY-MM-DD", step=60, **common)
        else:
            st.session_state[title] = value
            st.number_input(f"{title} row", visit.first, visit.last, None, **common)


def _sensitivity(visit: Visit) -> None:
    def describe(budget: str) -> str:
        if budget == MODELS_OWN:
            return budget + _trained_budget(visit)
        return f"{int(budget):,} rows" if budget.isdigit() else budget

    title = f"1 false alarm in {describe(visit.budget)}" if visit.budget else "Sensitivity"
    with st.popover(title, icon=":material/tune:", key="sensitivity", size="small"):
        address.choose(
            st.radio,
            "Allow one false alarm every",
            "every",
            [MODELS_OWN, *visit.budgets],
            MODELS_OWN,
            format_func=describe,
        )
        st.caption("Shorter finds smaller faults. The scores stay the same; nothing is refitted.")


def _trained_budget(visit: Visit) -> str:
    """The model's own budget in brackets; a published network's threshold has none."""
    detector, step = visit.detector, visit.detector.step_
    if visit.trained_budget is None and detector.network != "default":
        return ""
    rows = budget_rows(visit.trained_budget or DEFAULT_BUDGET, step)
    return f" ({describe_duration(rows * step)})" if step else f" ({rows:,.0f} rows)"


def _zone(visit: Visit) -> None:
    zone = visit.zone or visit.own_zone
    title = zone.rpartition("/")[2].replace("_", " ") if zone else "No zone"
    with st.popover(title, icon=":material/public:", key="zone", size="small"):
        if visit.own_zone is None:
            st.caption(
                "These times name no zone, so they are shown as written. To convert them, read the "
                "data with its zone: under Reading options on Data and model, or with `--timezone`."
            )
            return
        local = [st.context.timezone] if st.context.timezone in zones() else []
        options = list(dict.fromkeys([visit.own_zone, *local, *zones()]))
        address.choose(st.selectbox, "Show times in", "zone", options, visit.own_zone, width=300)


def range_text(visit: Visit) -> str:
    """The source's name and the range, for a subtitle."""
    if not visit.has_rows:
        return visit.source.name
    return f"{visit.source.name} · {words.period(visit.start, visit.end)}"
