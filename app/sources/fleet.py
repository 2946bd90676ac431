"""A fleet folder: a ranking, and a source for each asset."""

from pathlib import Path

from gdn.app.sources.files import FileSource
from gdn.app.sources.memo import Memo
from gdn.files import PathLike
from gdn.fleet import Fleet
from gdn.fleet.folder import MANIFEST


class FleetSite:
    """Follows the folder, so a new run shows without a restart."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._runs, self._assets = Path(path), Memo(1), Memo(4)
        self.name = self._path.resolve().name
        Fleet(path)  # refuses any other folder now

    @property
    def fleet(self) -> Fleet:
        return self._run()[0]

    @property
    def assets(self) -> list[str]:
        """Those that can be opened, worst first."""
        return self._run()[1]

    def source(self, asset: str) -> FileSource:
        fleet = self.fleet

        def opened() -> FileSource:
            if not fleet.scored:
                return FileSource(asset, fleet.detector(asset))
            return FileSource(
                asset, fleet.detector(asset), fleet.result(asset), fleet.readings(asset)
            )

        return self._assets.get((fleet, asset), opened)

    def _run(self) -> tuple[Fleet, list[str]]:
        def read() -> tuple[Fleet, list[str]]:
            fleet = Fleet(self._path)
            return fleet, fleet.assets

        manifest = self._path / MANIFEST
        return self._runs.get(manifest.is_file() and manifest.stat().st_mtime_ns, read)
