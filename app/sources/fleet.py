"""A fleet folder: a ranking, and a source for each asset."""

from pathlib import Path
from typing import Any

from gdn.app.sources.files import FileSource
from gdn.app.sources.memo import Memo
from gdn.errors import InputError
from gdn.files import PathLike
from gdn.fleet import Fleet, is_fleet
from gdn.fleet.folder import MANIFEST


class AssetSource(FileSource):
    """An asset, with the run of the `fleet` that it belongs to."""

    def __init__(self, fleet: Fleet, *parts: Any) -> None:
        super().__init__(*parts)
        self.fleet = fleet


class FleetSite:
    """Follows the folder, so a new run shows without a restart."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._runs, self._assets = Path(path), Memo(1), Memo(4)
        self.name = self._path.resolve().name
        Fleet(path)  # refuses any other folder now

    @property
    def revision(self) -> str:
        """Changes with the manifest, even for a copy that keeps its time."""
        if not is_fleet(self._path):
            return ""
        found = (self._path / MANIFEST).stat()
        return f"{found.st_ino}-{found.st_ctime_ns}-{found.st_mtime_ns}-{found.st_size}"

    @property
    def fleet(self) -> Fleet:
        return self._run()[0]

    @property
    def assets(self) -> list[str]:
        """Those that can be opened, worst first."""
        return self._run()[1]

    def source(self, asset: str) -> AssetSource:
        fleet, assets = self._run()
        if asset not in fleet.summary.index:
            raise InputError(f"This fleet has no asset “{asset}”. The Fleet page lists them all.")
        if asset not in assets:
            raise InputError(f"{asset} has no results: {fleet.summary.loc[asset, 'message']}")

        def opened() -> AssetSource:
            rows = (fleet.result(asset), fleet.readings(asset)) if fleet.scored else ()
            return AssetSource(fleet, asset, fleet.detector(asset), *rows)

        return self._assets.get((fleet, asset), opened)

    def _run(self) -> tuple[Fleet, list[str]]:
        def read() -> tuple[Fleet, list[str]]:
            fleet = Fleet(self._path)
            return fleet, fleet.assets

        return self._runs.get(self.revision, read)
