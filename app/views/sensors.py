"""Any sensor against its expected value and its neighbours, and how well the model knows it."""

from collections.abc import Hashable

import pandas as pd
import streamlit as st

from gdn.app import figures, parts, toolbar
from gdn.app.views import curve, sensor_parts
from gdn.app.visit import Visit

ROLES = {"watched": "can raise alarms", "input": "informs, never alarms", "muted": "ignored"}


def show(visit: Visit) -> None:
    toolbar.header(visit, "Sensors", toolbar.range_text(visit))
    with st.container(horizontal=True, vertical_alignment="center"):
        sensor = sensor_parts.choose(visit, visit.worst.index[0])
        if st.button("Show in the graph", icon=":material/hub:"):
            visit.open("graph", view=None)
        if st.button("Show its health", icon=":material/health_metrics:"):
            visit.open("health")
    name = sensor_parts.full_names(visit)[sensor]
    if name != sensor_parts.short_names(visit)[sensor]:
        parts.paragraphs([name], "gdn-model")
    _tiles(visit, sensor)
    parts.paragraphs([" ".join(sensor_parts.sight(visit, sensor))])
    period = None if toolbar.needs_rows(visit) else (visit.start, visit.end)
    if period:
        caption = (
            "The band is the range that the model expects. Its incidents are shaded. "
            "Drag to narrow the range."
        )
        with st.card("Actual against expected", caption=caption):
            _chart(visit, sensor)
    curve.card(visit, sensor, period)
    with st.card(
        "All sensors", caption="Measured on held-out rows of the history. Click one to show it."
    ):
        _table(visit)


def _tiles(visit: Visit, sensor: Hashable) -> None:
    info = visit.info.loc[sensor]
    edges = visit.graph[visit.graph["target"] == sensor]
    dynamic = info["attention"] == "dynamic"
    explained = "n/a" if pd.isna(info["r2"]) else f"{max(info['r2'], 0):.1%}"
    relies = ("None", "it has no neighbours")
    if len(edges):
        source, weight = edges[["source", "weight"]].iloc[0]
        relies = sensor_parts.short_names(visit)[source], f"{weight:.0%} of its attention"
    parts.tiles(
        [
            ("Variance explained", explained, "by its neighbours"),
            (
                "Typical error",
                sensor_parts.rough(info["typical_error"], sensor_parts.unit(visit, sensor)),
                "of the expected value",
            ),
            (
                "Attention",
                info["attention"].capitalize(),
                "moves with the plant" if dynamic else "the same at all times",
            ),
            ("Relies most on", *relies),
            ("Role", info["role"].capitalize(), ROLES[info["role"]]),
        ]
    )


def _chart(visit: Visit, sensor: Hashable) -> None:
    incidents = visit.incidents_in(visit.start, visit.end)
    own = incidents[incidents["sensors"].map(lambda names: sensor in names).astype(bool)]
    figure = figures.sensors(visit, [sensor], (visit.start, visit.end), own, panel=260)
    parts.chart(figure, "sensor", "The sensor's actual and expected readings", narrows=True)


def _table(visit: Visit) -> None:
    info = visit.info.loc[visit.worst.index]
    table = pd.DataFrame(
        {
            "Highest score": visit.worst,
            "Variance explained": 100 * info["r2"].clip(lower=0),
            "Typical error": info["typical_error"],
        }
    ).join(sensor_parts.sight_table(visit))
    table = table.assign(Attention=info["attention"], Kind=info["kind"])
    columns = {
        "Highest score": st.column_config.NumberColumn(format="%.1f") if visit.has_rows else None,
        "Variance explained": st.column_config.ProgressColumn(
            format="%.1f%%", min_value=0, max_value=100
        ),
        "Typical error": st.column_config.NumberColumn(format="%.3g"),
    }
    sensor_parts.table(visit, table, "sensor_table", columns | sensor_parts.SIGHT_COLUMNS)
