"""A fleet's assets, ranked by health, with a way into each."""

from typing import Any

import pandas as pd
import streamlit as st

from gdn.app import address, parts
from gdn.app.parts import tag
from gdn.app.sources import FleetSite, Source
from gdn.app.views import workbench
from gdn.app.visit import open_page
from gdn.errors import InputError
from gdn.phrases import counted

WORST, TABLE_ROWS = 3, 18
COLUMNS = {
    "asset": "Asset",
    "health": st.column_config.ProgressColumn(
        "Health",
        format="%.1f%%",
        min_value=0,
        max_value=100,
        help="The share of running rows that are normal",
    ),
    "status": "Status",
    "shortfall": st.column_config.NumberColumn(
        "Shortfall", format="%.1f%%", help="How much less it yields than like assets"
    ),
    "open_incidents": "Open",
    "incidents": "Incidents",
    "top_sensor": "Top sensor",
    "sensors": "Sensors",
    "rows": st.column_config.NumberColumn("Rows", format="localized"),
    "outcome": "Last run",
    "message": st.column_config.TextColumn("What happened", width="large"),
}


def show(site: FleetSite, pages: dict[str, Any]) -> None:
    fleet, openable = site.fleet, set(site.assets)
    summary = fleet.summary
    stage = "worst first" if fleet.scored else "models only: gdn fleet score adds results"
    parts.heading("Fleet", f"{site.name} · {counted(len(summary), 'asset')} · {stage}")

    chosen = None
    if fleet.scored:
        _tiles(summary, len(summary) - len(openable))
        troubled = (summary["incidents"] > 0) | summary["weak"] | (summary["status"] == "no_data")
        chosen = _worst(summary[summary.index.isin(openable) & troubled])
    with st.card("All assets", caption="Click an asset to open it."):
        table = summary.rename_axis("asset").reset_index()
        unused = {"shortfall"} - set(table.dropna(axis=1, how="all"))  # only a pool has it
        table = table[[name for name in COLUMNS if name in table and name not in unused]]
        height = "content" if len(table) <= TABLE_ROWS else 33 * TABLE_ROWS
        row = parts.picked_row(
            table, "assets", column_config=COLUMNS, height=height, placeholder=""
        )
    if row is not None and summary.index[row] not in openable:
        parts.notice(
            f"{summary.index[row]} has no results.",
            f"Fix this and run the fleet again: {summary['message'].iloc[row]}",
            "warning",
        )
    elif row is not None:
        chosen = summary.index[row]
    if chosen is not None:
        workbench.forget()
        fresh = dict.fromkeys(("incident", "sensor", "from", "to"))
        open_page(pages["overview" if fleet.scored else "graph"], fresh | {"asset": chosen})


def asset_source(site: FleetSite) -> Source:
    """The asset that the URL names; else the worst."""
    if not site.assets:
        raise InputError("No asset has results. The Fleet page gives the reason for each.")
    asset = address.chosen("asset", site.assets, site.assets[0])
    address.put({"asset": asset})
    return site.source(asset)


def _tiles(summary: pd.DataFrame, failed: int) -> None:
    alarms, drifts = ((summary["status"] == status).sum() for status in ("alarm", "drift"))
    health = summary["health"].median()
    parts.tiles(
        [
            ("In alarm", f"{alarms:,}", "at their last row"),
            ("Drifting", f"{drifts:,}", "at their last row"),
            (
                "Open incidents",
                f"{summary['open_incidents'].sum():,.0f}",
                f"of {summary['incidents'].sum():,.0f} in all",
            ),
            (
                "Median health",
                "n/a" if pd.isna(health) else f"{health:.1f}%",
                "of running rows are normal",
            ),
            ("Without results", f"{failed:,}", "failed or absent in the last run"),
        ],
        "alarm" if alarms else "normal",
    )


def _worst(troubled: pd.DataFrame) -> str | None:
    chosen = None
    for number, (column, (asset, row)) in enumerate(
        zip(st.columns(WORST), troubled.iterrows(), strict=False)
    ):
        status = parts.pill(parts.STATUS_WORDS.get(row["status"], row["status"]), row["status"])
        health = tag(
            "span",
            "gdn-soft last",
            "" if pd.isna(row["health"]) else f"health {row['health']:.1f}%",
        )
        with column:
            title = tag("div", "gdn-row", tag("strong", "", asset), status, health)
            if parts.clickable(
                f"asset-{number}",
                f"Open the asset ranked {number + 1}",
                title,
                tag("p", "", row["message"]),
            ):
                chosen = str(asset)
    return chosen
