"""Fitting and scoring a whole fleet."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from uuid import uuid4

import pandas as pd

from gdn.errors import InputError
from gdn.files import PathLike
from gdn.fleet.assets import DataFile, Files, find_assets, printable
from gdn.fleet.cluster import Client, Failure, connected, default_workers, run_tasks, worker_places
from gdn.fleet.folder import MANIFEST
from gdn.fleet.outputs import absent, earlier_run, read_manifest, write_summary
from gdn.fleet.peers import compared
from gdn.fleet.pool import fit_pool
from gdn.fleet.shared import Shared
from gdn.fleet.split import Pieces, sort_by_asset
from gdn.fleet.storage import Place, is_server
from gdn.fleet.summary import FAILED, Record, stray, unfinished
from gdn.fleet.tasks import Job, run_asset
from gdn.phrases import listing
from gdn.progress import progress_bar
from gdn.signals.timeline import Periods
from gdn.tables.options import Options
from gdn.tables.origins import source_name
from gdn.tables.splitting import NO_ASSET

Progress = Callable[[float], None] | bool | None
_SORTED = ".sorted"  # in the output folder, which every worker can reach, while a run lasts


def fit_fleet(
    data: PathLike,
    out: PathLike,
    *,
    by: str | None = None,
    pooled: bool = False,
    shared: PathLike | pd.DataFrame | None = None,
    settings: dict[str, Any] | None = None,
    reading: dict[str, Any] | None = None,
    exclude: Periods | None = None,
    client: Client | str | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Progress = None,
) -> pd.DataFrame:
    """Fit a model for each asset into the folder `out`, and return a row for each.

    `data` and `out` are paths or fsspec URLs; `data` may be a server's address too. `by` is the
    column, label or partition key that names the asset; without it, each file or subfolder of
    `data` is one. `settings` are keywords of `Detector`, and `reading` those of `read_table`.
    `client` is a Dask client or a scheduler's address; without one, so many local `workers` start.
    Assets whose data and settings have not changed are skipped, unless `force`. One that fails
    raises nothing: see the column ``outcome``.

    With `pooled`, one model serves all assets, even those that come later. The columns of `shared`,
    a path or a frame with times, are joined to every asset as inputs.
    """
    job = Job(Place.of(out), settings or {}, reading or {}, _pairs(exclude), force=force)
    return _run(replace(job, pooled=pooled), data, by, shared, client, workers, progress)


def score_fleet(
    models: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    by: str | None = None,
    shared: PathLike | pd.DataFrame | None = None,
    settings: dict[str, Any] | None = None,
    reading: dict[str, Any] | None = None,
    maintenance: Periods | None = None,
    sensors: bool = False,
    client: Client | str | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Progress = None,
) -> pd.DataFrame:
    """Score each asset with its model from `fit_fleet`, and return the ranking by health.

    `settings` override the models' own, and `sensors` adds each sensor's score and expected value
    to the stored scores. The other arguments are those of `fit_fleet`.
    """
    periods = _pairs(maintenance)
    job = Job(
        Place.of(out), settings or {}, reading or {}, periods, Place.of(models), sensors, force
    )
    return _run(job, data, by, shared, client, workers, progress)


def _run(
    job: Job,
    data: PathLike,
    by: str | None,
    shared: PathLike | pd.DataFrame | None,
    client: Client | str | None,
    workers: int | None,
    progress: Progress,
) -> pd.DataFrame:
    Options.checked(job.reading)
    if workers is not None and (client is not None or workers < 1):
        raise InputError("the number of workers must be at least 1, and is only for a local run")
    fitted = None if job.models is None else read_manifest(job.models, "fit")
    if fitted is not None:
        job = replace(job, pooled=fitted.pooled)
        if fitted.shared and shared is None:
            raise InputError(
                f"{job.models}: was fitted with shared columns ({listing(fitted.shared)}); "
                "give their table with --with"
            )
    place = None if is_server(data) else Place.of(data)
    name = str(place or source_name(data))
    if place is None and by is None:
        raise InputError(f"{name}: name its column or label of assets with --by")
    found, tables = ({}, []) if place is None else find_assets(place, by)
    earlier = earlier_run(job, place)
    if found:
        workers = min(workers or default_workers(), len(found))
    assets: dict[str, Files | Pieces] = dict(found)
    records: list[Record] = []
    with connected(client, workers) as dask, progress_bar(job.stage, progress) as advance:
        begun = replace(earlier, unfinished=True)
        (job.out / MANIFEST).write(begun.to_bytes())  # so that a cut-off run can go on
        try:
            if shared is not None:
                copy = job.out / _SORTED / uuid4().hex
                job = replace(job, shared=Shared.copy(shared, job.reading, copy))
            if by is not None and tables:
                pieces, records = _split(dask, job, tables, by)
                assets |= pieces
            elif by is not None and place is None:
                assets |= _fetch(job, str(data), by)
            if assets.pop(NO_ASSET, None):
                records.append(stray("(no name)", "some rows name no asset"))
            job = replace(job, places=worker_places(dask))
            if job.pooled and fitted is None:
                records += fit_pool(dask, job, assets, job.out / _SORTED / uuid4().hex, advance)
            else:
                records += _each(dask, job, assets, advance)
        finally:
            (job.out / _SORTED).remove()
    if not records:
        raise InputError(f"{name}: has no rows")
    known = earlier.assets
    if fitted is not None:
        records = compared(records, job.periods)
        # A pool also serves assets that it never saw, which only earlier results know of.
        known = fitted.assets + known * job.pooled
    return write_summary(job, records + absent(job, known, records))


def _each(
    client: Client, job: Job, assets: dict[str, Files | Pieces], advance: Callable[[float], None]
) -> Iterator[Record]:
    calls = {asset: (job, asset, rows) for asset, rows in assets.items()}
    for count, (asset, outcome) in enumerate(run_tasks(client, run_asset, calls), 1):
        failed = isinstance(outcome, Failure)
        yield unfinished(asset, FAILED, printable(outcome.message)) if failed else outcome
        advance(count / len(calls))


def _split(
    client: Client, job: Job, tables: list[DataFile], by: str
) -> tuple[dict[str, Pieces], list[Record]]:
    """Each asset's rows, and a record for each file that could not be read."""
    copies = [job.out / _SORTED / uuid4().hex for _ in tables]
    calls = {at: (file, by, job.reading, copies[at]) for at, file in enumerate(tables)}
    assets: dict[str, Pieces] = defaultdict(Pieces)
    failures = []
    for at, outcome in sorted(run_tasks(client, sort_by_asset, calls)):
        if isinstance(outcome, Failure):
            name = printable(str(tables[at].place))
            failures.append(stray(name, printable(outcome.message)))
            continue
        for asset, spans in outcome.items():
            assets[asset].spans.append((copies[at], spans))
    if failures and not assets:
        hint = "; if each file is one asset, leave out --by" * (len(tables) > 1)
        raise InputError(failures[0]["message"] + hint)
    return assets, failures


def _fetch(job: Job, address: str, by: str) -> dict[str, Pieces]:
    """Each asset's rows from a server. This process reads them, so no worker sees the login."""
    copy = job.out / _SORTED / uuid4().hex
    found = sort_by_asset(address, by, job.reading, copy)
    return {asset: Pieces([(copy, spans)]) for asset, spans in found.items()}


def _pairs(periods: Periods | pd.DataFrame | None) -> list[tuple[Any, Any]]:
    if isinstance(periods, pd.DataFrame):
        return list(zip(periods["start"], periods["end"], strict=True))
    return list(periods or ())
