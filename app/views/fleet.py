"""A fleet's assets, ranked by health, with a way into each."""

import time
from typing import Any

import pandas as pd
import streamlit as st

from gdn.app import address, parts
from gdn.app.following import follow
from gdn.app.parts import tag
from gdn.app.sources import FleetSite, Source
from gdn.app.status import ASSET_STATES, ago, asset_state
from gdn.app.views import workbench
from gdn.app.visit import open_page
from gdn.errors import InputError
from gdn.fleet import Fleet
from gdn.fleet.folder import asset_folder
from gdn.fleet.standing import standing
from gdn.phrases import counted
from gdn.tables.time_axis import describe_duration

WORST, TABLE_ROWS = 3, 18
AGEING_SECONDS = 60  # between redraws that only make the data older
COLUMNS = {
    "asset": "Asset",
    "state": "Status",
    "age": st.column_config.TextColumn("Data age", help="The time since its last row"),
    "health": st.column_config.ProgressColumn(
        "Health",
        format="%.1f%%",
        min_value=0,
        max_value=100,
        help="The share of running rows that are normal",
    ),
    "shortfall": st.column_config.NumberColumn(
        "Shortfall", format="%.1f%%", help="How much less it yields than like assets"
    ),
    "open_incidents": "Open",
    "incidents": "Incidents",
    "top_sensor": "Top sensor",
    "sensors": "Sensors",
    "rows": st.column_config.NumberColumn("Rows", format="localized"),
    "last_row": "Last row",
    "outcome": "Last run",
    "message": st.column_config.TextColumn("What happened", width="large"),
}


def show(site: FleetSite, pages: dict[str, Any]) -> None:
    revision, drawn = site.revision, time.monotonic()
    follow(
        lambda: site.fleet,
        lambda _: site.revision != revision or time.monotonic() - drawn > AGEING_SECONDS,
        _describe_run,
    )
    fleet, openable = site.fleet, set(site.assets)
    summary = fleet.summary
    stage = "worst first" if fleet.scored else "models only: gdn fleet score adds results"
    parts.heading("Fleet", f"{site.name} · {counted(len(summary), 'asset')} · {stage}")

    chosen = None
    if fleet.scored and len(summary):
        summary = summary.join(standing(fleet, pd.Timestamp.now("UTC")))
        _tiles(summary, len(summary) - len(openable))
        troubled = (summary["incidents"] > 0) | summary["weak"] | (summary["status"] == "no_data")
        chosen = _worst(summary[summary.index.isin(openable) & troubled])
    with st.card("All assets", caption="Click an asset to open it."):
        row = _table(summary, revision)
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
        fresh = dict.fromkeys(("incident", "sensor", "plotted", "edge", "from", "to"))
        open_page(pages["overview" if fleet.scored else "graph"], fresh | {"asset": chosen})


def asset_source(site: FleetSite) -> Source:
    """The asset that the URL names; without one, the worst. Its page follows a new run."""
    revision, asset = site.revision, address.get("asset")
    if asset is None:
        asset = next(iter(site.assets), None)
        address.put({"asset": asset})

    def describe(fleet: Fleet) -> None:
        _describe_run(fleet)
        if fleet.scored and asset in site.assets:
            _warn_of(fleet, asset)

    def state(fleet: Fleet) -> str:
        return asset_state(fleet, asset)["state"] if fleet.scored and asset in site.assets else ""

    drawn = state(site.fleet)
    follow(
        lambda: site.fleet, lambda now: (site.revision, state(now)) != (revision, drawn), describe
    )
    if asset is None:
        raise InputError("No asset has results. The Fleet page gives the reason for each.")
    return site.source(asset)


def _describe_run(fleet: Fleet) -> None:
    text = f"The fleet's last finished run was {ago(fleet.written)}."
    if fleet.unfinished:
        text = "It is under way, or it failed or was cut off. " + text * bool(len(fleet.summary))
        parts.notice("A run has not finished.", text, "warning")
    else:
        parts.paragraphs([text])


def _warn_of(fleet: Fleet, asset: str) -> None:
    """What an asset's own rows do not show."""
    found = asset_state(fleet, asset)
    if found["weak"] or found["status"] == "no_data":
        parts.notice("Beside the other assets:", found["message"], "warning")
    if found["stale"]:
        age = (
            "Its run is old"
            if pd.isna(found["age"])
            else f"Its last row is {_age(found['age'])} old"
        )
        parts.notice("This data is stale.", f"{age}, so it does not tell how it is now.", "warning")


def _tiles(summary: pd.DataFrame, failed: int) -> None:
    states, health = summary["state"].value_counts(), summary["health"].median()
    fine = summary["state"].isin(["normal", "off"]) & (summary["open_incidents"].fillna(0) == 0)
    alarms, drifts, weak = states.get("alarm", 0), states.get("drift", 0), summary["weak"].sum()
    stale = summary["stale"] | (summary["state"] == "no_data")
    oldest = summary["age"].max()
    parts.tiles(
        [
            ("Need a look", f"{(~fine).sum():,}", f"of {counted(len(summary), 'asset')}"),
            (
                "In alarm",
                f"{alarms:,}",
                f"and {drifts:,} drifting" + f", {weak:,} weak" * bool(weak),
            ),
            (
                "Open incidents",
                f"{summary['open_incidents'].sum():,.0f}",
                f"of {summary['incidents'].sum():,.0f} in all",
            ),
            (
                "Stale or silent",
                f"{stale.sum():,}",
                "no row has a time" if pd.isna(oldest) else f"oldest data: {_age(oldest)}",
            ),
            ("Without results", f"{failed:,}", "failed or absent"),
            (
                "Median health",
                "n/a" if pd.isna(health) else f"{health:.1f}%",
                "of rows are normal",
            ),
        ],
        "alarm" if alarms else "normal" if fine.all() else "warning",
    )


def _worst(troubled: pd.DataFrame) -> str | None:
    chosen = None
    for rank, (column, (asset, row)) in enumerate(
        zip(st.columns(WORST), troubled.iterrows(), strict=False), 1
    ):
        kind, word = ASSET_STATES[row["state"]]
        facts = [f"health {row['health']:.1f}%"] * pd.notna(row["health"])
        facts += [f"data {_age(row['age'])} old"] * pd.notna(row["age"])
        title = tag("div", "gdn-row", tag("strong", "", asset), parts.pill(word, kind))
        about = tag("div", "gdn-row", tag("span", "gdn-soft", " · ".join(facts)))
        content = title, tag("p", "", row["message"] if pd.notna(row["message"]) else ""), about
        key = asset_folder(str(asset)).replace("/", "-")  # a new run may change the ranks
        with column:
            if parts.clickable(key, f"Open the asset ranked {rank}", *content):
                chosen = str(asset)
    return chosen


def _table(summary: pd.DataFrame, revision: str) -> int | None:
    table = summary.rename_axis("asset").reset_index()
    unused = {"shortfall"} - set(table.dropna(axis=1, how="all"))  # only a pool has it
    if "state" in table:
        table["state"] = [ASSET_STATES[state][1] for state in table["state"]]
        table["age"] = list(map(_age, table["age"]))
        unused.add("outcome")
    table = table[[name for name in COLUMNS if name in table and name not in unused]]
    height = "content" if len(table) <= TABLE_ROWS else 33 * TABLE_ROWS
    # A click gives a position, which means nothing in another run's ranking.
    key = f"assets_{revision}"
    return parts.picked_row(table, key, column_config=COLUMNS, height=height, placeholder="")


def _age(age: pd.Timedelta) -> str:
    return "" if pd.isna(age) else describe_duration(age.round("D" if age.days >= 10 else "min"))
