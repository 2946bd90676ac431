"""Any sensor against its expected value, and how well the model predicts each."""

from collections.abc import Hashable

import pandas as pd
import streamlit as st

from gdn.app import address, figures, parts, toolbar
from gdn.app.visit import Visit

ROLES = {"watched": "can raise alarms", "input": "informs, never alarms", "muted": "ignored"}


def show(visit: Visit) -> None:
    toolbar.header(visit, "Sensors", toolbar.range_text(visit))
    names = list(visit.info.index)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sensor = address.choose(
            st.selectbox,
            "Sensor",
            "sensor",
            names,
            visit.worst.index[0],
            width=340,
            label_visibility="collapsed",
        )
        address.put({"sensor": sensor})
        if st.button("Show in the graph", icon=":material/hub:"):
            visit.open("graph", view=None)
    _tiles(visit, sensor)
    if not toolbar.needs_rows(visit):
        caption = "The band is the range that the model expects. Its incidents are shaded."
        with st.card("Actual against expected", caption=caption):
            _chart(visit, sensor)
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
        relies = edges["source"].iloc[0], f"{edges['weight'].iloc[0]:.0%} of its attention"
    parts.tiles(
        [
            ("Variance explained", explained, "by its neighbours"),
            (
                "Typical error",
                parts.amount(float(f"{info['typical_error']:.2g}"), info["unit"]),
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
    parts.chart(figure, "sensor", "The sensor's actual and expected readings")


def _table(visit: Visit) -> None:
    info = visit.info.loc[visit.worst.index]
    table = pd.DataFrame(
        {
            "Sensor": info.index.astype(str),
            "Highest score": visit.worst,
            "Variance explained": 100 * info["r2"].clip(lower=0),
            "Typical error": info["typical_error"],
            "Unit": info["unit"],
            "Attention": info["attention"],
            "Kind": info["kind"],
            "Role": info["role"],
        }
    )
    columns = {
        "Highest score": st.column_config.NumberColumn(format="%.1f") if visit.has_rows else None,
        "Variance explained": st.column_config.ProgressColumn(
            format="%.1f%%", min_value=0, max_value=100
        ),
        "Typical error": st.column_config.NumberColumn(format="%.3g"),
    }
    row = parts.picked_row(table, "sensor_table", column_config=columns)
    if row is not None:
        address.put({"sensor": info.index[row]})
        st.rerun()
