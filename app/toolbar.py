"""The top of each page: its title, and the range, sensitivity and zone."""

from datetime import date

import streamlit as st

from gdn.app import address, parts, ranges, sensitivity
from gdn.app.visit import Visit, zones
from gdn.charts import words
from gdn.tables.quality import DEFAULT_BUDGET

MODELS_OWN = "As trained"
FIELD_PIXELS = 215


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
    if with_range and visit.live and address.get("to"):
        parts.notice("This range is fixed.", "Choose a preset to follow new rows and incidents.")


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
    address.control(
        st.segmented_control,
        "Range",
        "preset",
        visit.range.presets,
        visit.range.preset,
        lambda preset: address.put({"range": preset, "from": None, "to": None}),
        required=True,
        label_visibility="collapsed",
    )
    with st.popover(
        "Custom",
        icon=":material/date_range:",
        type="secondary" if visit.range.preset else "primary",
        key="custom",
        size="small",
        on_change="rerun",
    ) as popover:
        if popover.open:  # so the fields start from the range of that moment
            _ends(visit)
            _moves(visit)


def _ends(visit: Visit) -> None:
    # New rows leave the keys as they are, and so do not disturb what is being typed.
    selection = [address.get(key) for key in ("range", "from", "to", "zone")]
    keys = {title: f"{title} {selection}" for title in ("From", "To")}

    def apply() -> None:
        start, end = (ranges.parse_label(st.session_state[k], visit.first) for k in keys.values())
        if start is None or end is None:
            st.session_state["range_fault"] = "Fill in both From and To."
        elif fault := ranges.fault(start, end, visit.first, visit.last):
            st.session_state["range_fault"] = fault
        else:
            address.put(ranges.fixed(start, end))
            st.session_state["custom"] = False

    # In one row, so that a field's calendar covers neither the other field nor the button.
    form = st.form("ends", border=False)
    with form.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        if visit.timed:
            start, end = (time.tz_localize(None) for time in (visit.start, visit.end))
            for title, time in (("From", start.floor("min")), ("To", end.ceil("min"))):
                st.datetime_input(
                    title,
                    time.to_pydatetime(),
                    date(visit.first.year - 1, 1, 1),
                    date(visit.last.year + 1, 12, 31),
                    key=keys[title],
                    format="YYYY-MM-DD",
                    step=60,
                    width=FIELD_PIXELS,
                )
        else:
            for title, row in (("From", visit.start), ("To", visit.end)):
                st.number_input(f"{title} row", value=row, key=keys[title], width=FIELD_PIXELS)
        st.form_submit_button("Apply", type="primary", on_click=apply)
    if fault := st.session_state.pop("range_fault", None):
        parts.notice("Not applied.", fault, "error")


def _moves(visit: Visit) -> None:
    start, end = visit.start, visit.end
    quarter = (end - start) // 4
    half = max(2 * quarter, visit.source.rows(1))
    earlier, later = min(half, start - visit.first), min(half, visit.last - end)
    inward = quarter if quarter >= visit.source.rows(1) else 0 * quarter
    moves = {
        "Earlier": (start - earlier, end - earlier),
        "Zoom in": (start + inward, end - inward),
        "Zoom out": (start - earlier, end + later),
        "Later": (start + later, end + later),
    }
    with st.container(horizontal=True, gap="xsmall"):
        for title, ends in moves.items():
            there = [ranges.fixed(*ends)]
            st.button(title, on_click=address.put, args=there, disabled=ends == (start, end))


def _sensitivity(visit: Visit) -> None:
    step = visit.detector.step_

    def describe(budget: str) -> str:
        if budget != MODELS_OWN:
            return sensitivity.describe(budget, step)
        if visit.trained_budget is None and visit.detector.network != "default":
            return budget  # a published network's threshold has no budget
        return f"{budget} ({sensitivity.describe(visit.trained_budget or DEFAULT_BUDGET, step)})"

    def changed(choice: str) -> None:
        budget = None if choice == MODELS_OWN else choice
        address.put({"every": budget})
        sensitivity.carry_incident(visit.incidents, visit.judged(budget).incidents())

    title = f"1 false alarm in {describe(visit.budget)}" if visit.budget else "Sensitivity"
    with st.popover(title, icon=":material/tune:", key="sensitivity", size="small"):
        address.control(
            st.radio,
            "Allow one false alarm every",
            "choose_every",
            [MODELS_OWN, *visit.budgets],
            visit.budget or MODELS_OWN,
            changed,
            format_func=describe,
        )
        st.caption("Shorter finds smaller faults. The scores stay the same; nothing is refitted.")


def _zone(visit: Visit) -> None:
    zone = visit.zone or visit.own_zone
    title = zone.rpartition("/")[2].replace("_", " ") if zone else "No zone"
    with st.popover(title, icon=":material/public:", key="zone", size="small"):
        if visit.own_zone is None:
            st.caption(
                "These times name no zone, so they are shown as written. To convert them, read the "
                "data with its zone: under Reading options on Data and model."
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
