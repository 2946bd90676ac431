"""The files at the top of a fleet folder: checked before a run, and written after it."""

from datetime import date
from typing import Any

import pandas as pd

from gdn.errors import InputError
from gdn.fleet import folder
from gdn.fleet.folder import Manifest, asset_folder, model_path
from gdn.fleet.storage import Place
from gdn.fleet.summary import ABSENT, Record, summary_table, unfinished
from gdn.fleet.tasks import Job
from gdn.tables.writing import csv_bytes


def read_manifest(place: Place, stage: str) -> Manifest:
    """The manifest of a folder that this stage must have written."""
    manifest = Manifest.from_bytes((place / folder.MANIFEST).read(), str(place))
    if manifest.stage != stage:
        raise InputError(
            f"{place}: was written by `gdn fleet {manifest.stage}`; "
            "models and scores each need a folder of their own"
        )
    return manifest


def earlier_run(job: Job, data: Place | None) -> Manifest:
    """What the output folder holds. One that holds anything but such a run is refused."""
    if data is not None and job.out.is_within(data):
        raise InputError(f"{job.out}: lies in the input; write the output elsewhere")
    if (job.out / folder.MANIFEST).is_file():
        earlier = read_manifest(job.out, job.stage)
        if job.stage == "fit" and earlier.pooled != job.pooled:
            held = "one pooled model" if earlier.pooled else "a model for each asset"
            raise InputError(f"{job.out}: holds {held}; name another folder")
        return earlier
    if job.out.is_file() or job.out.holds_files():
        raise InputError(f"{job.out}: holds other data; name a new or empty folder")
    return Manifest(job.stage, pooled=job.pooled)


def absent(job: Job, known: list[Record], records: list[Record]) -> list[Record]:
    """The `known` assets that have a model, but had no rows in this run."""
    missing = {row["asset"] for row in known if not row.get("stray")}
    missing -= {row["asset"] for row in records}
    models = job.models or job.out
    return [
        unfinished(asset, ABSENT, "has a model, but no rows in this data")
        for asset in missing
        if (models / model_path(asset, job.pooled)).is_file()
    ]


def write_summary(job: Job, records: list[Record]) -> pd.DataFrame:
    """Write the summary, all incidents and the manifest, and return the summary."""
    summary = summary_table(job.stage, records)
    ordered = sorted(records, key=lambda record: record["asset"])
    manifest = Manifest(job.stage, ordered, pooled=job.pooled)
    manifest.shared = job.shared.columns if job.shared else []
    if job.stage == "score":
        manifest.maintenance = [list(map(_label, period)) for period in job.periods]
        (job.out / folder.ALL_INCIDENTS).write(csv_bytes(_all_incidents(job.out, summary)))
    is_pool = job.pooled and job.stage == "fit"
    located = summary.assign(folder="." if is_pool else summary.index.map(asset_folder))
    (job.out / folder.SUMMARY).write(csv_bytes(located))
    (job.out / folder.MANIFEST).write(manifest.to_bytes())
    return summary


def _all_incidents(out: Place, summary: pd.DataFrame) -> pd.DataFrame:
    """Every asset's incidents, in the order of the ranking."""
    counts = summary["incidents"].dropna()
    if counts.empty:
        return summary.iloc[:0, :0]
    tables = {
        asset: folder.incidents_from((out / asset_folder(asset) / folder.INCIDENTS).read() or b"")
        for asset in list(counts.index[counts > 0]) or counts.index[:1]  # one gives the columns
    }
    return pd.concat(tables, names=["asset"]).droplevel(1)


def _label(end: Any) -> str | None:
    """One end of a period as text that means the same."""
    if isinstance(end, date):
        return pd.Timestamp(end).isoformat(timespec="microseconds")
    return None if end is None else str(end)
