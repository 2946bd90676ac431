"""Where the pages get their rows: scored files, a monitor's store, or a fleet folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gdn import Detector, read_table
from gdn import data as sample
from gdn.app.sources.base import Source
from gdn.app.sources.files import FileSource, score_table
from gdn.app.sources.fleet import FleetSite
from gdn.app.sources.store import StoreSource
from gdn.files import PathLike
from gdn.tables.origins import short_name

__all__ = ["FileSource", "FleetSite", "Site", "Source", "StoreSource", "open_site", "score_table"]

Site = Source | FleetSite  # what a server was started on; all of its visitors share it


def open_site(
    model: PathLike | None = None,
    data: Sequence[PathLike] = (),
    *,
    store: PathLike | None = None,
    fleet: PathLike | None = None,
    **reading: Any,
) -> Site:
    """The store, the fleet, or the data scored by the model; with none, the sample plant."""
    if store is not None:
        return StoreSource(store)
    if fleet is not None:
        return FleetSite(fleet)
    if model is None:
        history, recent = (read_table(p, timezone="UTC") for p in (sample.HISTORY, sample.RECENT))
        return score_table("Sample water plant", Detector().fit(history), recent, history)
    detector = Detector.load(model)
    if not data:
        return FileSource(Path(model).name, detector)
    table = read_table(list(data), model_step=detector.step_, **reading)
    return score_table(files_name(list(map(short_name, data))), detector, table)


def files_name(names: Sequence[str]) -> str:
    """What to call some files together."""
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
