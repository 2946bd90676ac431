"""What only shows beside the other assets: one that falls short, and one that fell silent."""

import numpy as np
import pandas as pd

from gdn.fleet.summary import FINISHED, Record
from gdn.phrases import counted
from gdn.signals.timeline import Periods, within

FEWEST_PEERS = 3  # with fewer assets, the yardstick itself stands for the fleet
LEAST_SHORTFALL, DEVIATIONS = 0.03, 3  # a weak asset is short by more than both
SILENT_STEPS = 10
MOST_TIMES = 10_000  # of a silence, at which maintenance is looked up


def compared(records: list[Record], maintenance: Periods = ()) -> list[Record]:
    """The records of a scoring run, with what the others show of each."""
    done = {each["asset"]: dict(each) for each in records if each["outcome"] in FINISHED}
    _add_shortfalls(done)
    _mark_silent(list(done.values()), maintenance)
    for record in done.values():
        record.pop("yields", None)
    return [done.get(each["asset"], each) for each in records]


def _add_shortfalls(records: dict[str, Record]) -> None:
    rows = [
        (asset, sensor, *numbers, record["has_inputs"], record["rows"])
        for asset, record in records.items()
        for sensor, numbers in record.get("yields", {}).items()
    ]
    names = ["asset", "sensor", "share", "error", "tolerance", "has_inputs", "rows"]
    table = pd.DataFrame(rows, columns=names)
    if table.empty:
        return
    by_sensor = table.groupby("sensor")
    has_peers = by_sensor["share"].transform("size") >= FEWEST_PEERS
    usual = by_sensor["share"].transform("median").where(has_peers, 1)
    short = 1 - table["share"] / usual
    spread = 1.4826 * short.abs().groupby(table["sensor"]).transform("median") * has_peers
    # What the yardstick misses, it misses for all assets that cover the same time.
    same_time = has_peers & (table["rows"] / by_sensor["rows"].transform("median")).between(
        0.9, 1.1
    )
    doubt = np.maximum(spread, table["error"] * ~same_time)
    bar = np.maximum(DEVIATIONS * doubt, table["tolerance"].clip(lower=LEAST_SHORTFALL))
    table = table.assign(short=short, weak=short > bar)
    table = table[(has_peers | table["has_inputs"]) & (usual > 0)]
    worst = table.sort_values(["weak", "short"]).drop_duplicates("asset", keep="last")
    for row in worst.to_dict("records"):
        record, percent = records[row["asset"]], 100 * row["short"]
        record |= {"shortfall": percent, "shortfall_sensor": row["sensor"], "weak": row["weak"]}
        if row["weak"]:
            _lead(record, f"{row['sensor']} reads {percent:.1f}% less than on like assets.")
            record["top_sensor"] = row["sensor"]


def _mark_silent(records: list[Record], maintenance: Periods) -> None:
    """The rows that an asset lacks at the end count as ``no_data``, unless in `maintenance`."""
    ends = [(each, pd.Timestamp(each["last_row"])) for each in records if each.get("step")]
    latest: dict[bool, pd.Timestamp] = {}
    for _, end in ends:  # times with a zone and times without one cannot be compared
        latest[end.tz is None] = max(end, latest.get(end.tz is None, end))
    for record, end in ends:
        lacking = int((latest[end.tz is None] - end).total_seconds() / record["step"])
        if lacking > SILENT_STEPS and maintenance:
            steps = np.linspace(1, lacking, min(lacking, MOST_TIMES))
            times = end + pd.to_timedelta(steps * record["step"], "s")
            lacking = round(lacking * (1 - within(times, maintenance).mean()))
        if lacking > SILENT_STEPS:
            running = record["running_rows"]
            record["health"] = (record["health"] or 0) * running / (running + lacking)
            record["status"] = "no_data"
            _lead(record, f"Stopped reporting at {end}, and lacks {counted(lacking, 'row')}.")


def _lead(record: Record, sentence: str) -> None:
    record["message"] = f"{sentence} {record['message'] or ''}".strip()
