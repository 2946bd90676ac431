"""The card with the learned curve of one edge, which several pages show."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from gdn.app import address, parts
from gdn.app.views import sensor_parts
from gdn.app.visit import Visit
from gdn.charts import style, words
from gdn.charts.curves import plot_curve
from gdn.explain.curves import curve_sources, learned_curve
from gdn.phrases import counted

CAPTION = (
    "The curve is what the model expects along this neighbour, with the others as they usually "
    "are there. Rows are adjusted for the others, so a row's distance from the curve is the "
    "model's own error. Grey dots show how densely the history lay."
)
NAME_LENGTH = 30
WEAK = 0.15  # of the attention


def card(visit: Visit, target: Hashable, period: tuple[Any, Any] | None) -> None:
    """Draw `target` along the source that the key `edge` names, or else along its strongest.

    The target's own name stands for the calendar. Without a `period` there are no rows on top.
    """
    sources = curve_sources(visit.detector.model_, target)
    with st.card("Learned curve"):
        if sources.empty:
            parts.notice("This sensor has no curve.", "It was constant, or has no neighbours.")
            return
        names = sensor_parts.full_names(visit)
        short = style.short_names(names.loc[sources.index], NAME_LENGTH)

        def describe(source: Hashable) -> str:
            name = "The time of day" if source == target else short[names[source]]
            return f"{sources[source]:.0%} · {name}"

        source = address.choose(
            st.selectbox,
            "Along the neighbour (with its share of the attention)",
            "edge",
            list(sources.index),
            sources.index[0],
            format_func=describe,
            width=sensor_parts.NAME_PIXELS,
        )
        period = period if visit.has_rows else None
        figure, notes = visit.remember(
            ("curve", visit.detector.fingerprint_, source, target, period),
            lambda: _drawn(visit, source, target, period),
        )
        if figure.data:
            parts.chart(
                figure, "curve", "The learned curve, with the history and the period's rows"
            )
        weak = "The model relies little on this neighbour, so the shape may be that of others."
        parts.paragraphs([CAPTION, *notes, *[weak] * bool(sources[source] < WEAK)])


def _drawn(
    visit: Visit, source: Hashable, target: Hashable, period: tuple[Any, Any] | None
) -> tuple[go.Figure, list[str]]:
    pair, scored = list(dict.fromkeys([source, target])), None
    if period:  # in the data's own zone, which is the calendar's if the model names none
        table = visit.source.table
        expected, high = (table(part, *period, [target]) for part in ("expected", "expected_high"))
        scored = table("readings", *period, pair), expected, high
    curve = learned_curve(visit.detector._chosen, source, target, scored)
    notes = list(curve.notes)
    if period and len(rows := curve.rows):
        below = int((rows["outside"] & (rows["reading"] < rows["expected"])).sum())
        notes.insert(
            0,
            f"Of {counted(len(rows), 'row')} ({words.period(*period)}), {below:,} lay below and "
            f"{int(rows['outside'].sum()) - below:,} above their own expected range.",
        )
        curve = replace(curve, rows=visit.local(rows))
    notes += [
        f"{visit.info.at[name, 'display_name']} is muted, so the model does not read it."
        for name in pair
        if visit.info.at[name, "role"] == "muted"
    ]
    return plot_curve(curve), notes
