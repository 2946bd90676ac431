"""What became of each asset, and the ranking by health."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

DONE, UNCHANGED, FAILED, ABSENT = "done", "unchanged", "failed", "absent"
FINISHED = (DONE, UNCHANGED)
Record = dict[str, Any]  # one row of a summary, as JSON holds it

_COLUMNS = {
    "fit": {
        "outcome": "str",
        "sensors": "Int64",
        "rows": "Int64",
        "message": "str",
        "notes": "str",
    },
    "score": {
        "outcome": "str",
        "health": "float64",
        "status": "str",
        "shortfall": "float64",
        "shortfall_sensor": "str",
        "weak": "boolean",
        "open_incidents": "Int64",
        "incidents": "Int64",
        "top_sensor": "str",
        "rows": "Int64",
        "last_row": "str",
        "message": "str",
        "notes": "str",
    },
}


def unfinished(asset: str, outcome: str, message: str) -> Record:
    """The record of an asset that this run gave no results for."""
    return {"asset": asset, "outcome": outcome, "message": " ".join(message.splitlines())}


def stray(name: str, message: str) -> Record:
    """The record of a file, or of rows, that failed before they were known as any asset's."""
    return unfinished(name, FAILED, message) | {"stray": True}


def condition(statuses: Counter[str], latest: pd.Series, incidents: pd.DataFrame) -> Record:
    """An asset's health, from its count of each status, its last scores and its incidents."""
    from gdn.explain.severity import SEVERITIES  # only a worker needs what this imports

    running = statuses.total() - statuses["off"]
    ranked = incidents.assign(level=incidents["severity"].map(SEVERITIES.index))
    order = ["open", "level", "peak_score"]
    worst = ranked.sort_values(order, na_position="first").tail(1).to_dict("records")
    return {
        "health": 100 * statuses["normal"] / running if running else None,
        "status": latest["status"],
        "open_incidents": int(incidents["open"].sum()),
        "incidents": len(incidents),
        "top_sensor": next((str(name) for row in worst for name in row["sensors"]), None),
        "rows": statuses.total(),
        "running_rows": running,
        "last_row": str(latest.name),
        "message": worst[0]["summary"] if worst else None,
    }


def summary_table(stage: str, records: Iterable[Record]) -> pd.DataFrame:
    """A row for each asset. Weak ones come first, then troubled ones; failures come last."""
    kinds = {"asset": "str", **_COLUMNS[stage]}
    table = pd.DataFrame(list(records), columns=list(kinds)).astype(kinds)
    keys = pd.DataFrame({"unfinished": ~table["outcome"].isin(FINISHED)})
    if stage == "score":
        table["weak"] = table["weak"].fillna(False).astype(bool)
        keys = keys.assign(
            strength=-table["shortfall"].where(table["weak"], 0),
            quiet=(table["open_incidents"].fillna(0) == 0) & (table["status"] != "no_data"),
            health=table["health"],
        )
    order = keys.assign(asset=table["asset"]).sort_values([*keys, "asset"]).index
    return table.loc[order].set_index("asset")
