"""A fleet folder: its layout, and reading it back. Nothing here needs Dask or fsspec."""

import hashlib
import io
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gdn import __version__
from gdn.errors import InputError
from gdn.files import PathLike
from gdn.fleet.summary import FINISHED, Record, summary_table
from gdn.tables.errors import naming

if TYPE_CHECKING:
    from gdn.detector import Detector
    from gdn.result import Result

FORMAT_VERSION = 1
MANIFEST, SUMMARY, ALL_INCIDENTS = "fleet.json", "summary.csv", "incidents.csv"
MODEL, YARDSTICK, RECEIPT = "model.gdn", "yardstick.gdn", "receipt.json"
SCORES, INCIDENTS, READINGS = "scores.parquet", "incidents.parquet", "readings.parquet"


def asset_folder(asset: str) -> str:
    """Where an asset's files lie in a fleet folder.

    Only plain lower-case characters of the name are kept, so no name can leave the folder, and a
    hash of the whole name keeps apart those that differ in any other way.
    """
    plain = "-".join(re.findall("[a-z0-9]+", asset.lower()))[:40] or "asset"
    return f"assets/{plain}-{hashlib.sha256(asset.encode()).hexdigest()[:16]}"


def model_path(asset: str, pooled: bool) -> str:
    """Where an asset's model lies in a folder of models."""
    return MODEL if pooled else f"{asset_folder(asset)}/{MODEL}"


@dataclass
class Manifest:
    """What the latest run in a folder did."""

    stage: str  # "fit" or "score"
    assets: list[Record] = field(default_factory=list)
    maintenance: list[list[str | None]] = field(default_factory=list)
    pooled: bool = False
    shared: list[str] = field(default_factory=list)  # the columns joined to every asset
    unfinished: bool = False  # a later run has begun

    def to_bytes(self) -> bytes:
        header = {"kind": "gdn fleet", "format": FORMAT_VERSION, "written_by": __version__}
        return json.dumps(header | asdict(self), indent=1).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None, folder: str) -> "Manifest":
        """Read the manifest of `folder`; `data` is None if it has none."""
        if data is None:
            raise InputError(f"{folder}: is not a folder written by `gdn fleet`")
        try:
            facts = json.loads(data)
            if facts["format"] <= FORMAT_VERSION:
                summary_table(facts["stage"], facts["assets"])
                pooled, shared = bool(facts.get("pooled")), list(facts.get("shared", ()))
                parts = facts["stage"], facts["assets"], facts["maintenance"], pooled, shared
                return cls(*parts, bool(facts.get("unfinished")))
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{folder}: its {MANIFEST} is damaged or not from gdn") from None
        raise InputError(f"{folder}: was written by a newer gdn, so upgrade gdn")


def is_fleet(path: PathLike) -> bool:
    """Whether `path` is a folder written by `gdn fleet fit` or `gdn fleet score`."""
    return Path(path, MANIFEST).is_file()


def incidents_from(data: bytes) -> pd.DataFrame:
    """An asset's file of incidents as `Result.incidents` gives them."""
    table = pd.read_parquet(io.BytesIO(data))
    if "severity" not in table:  # from gdn 0.1: the least that its status means
        severity = table["status"].map({"alarm": "medium", "drift": "low"}).astype("str")
        table = table.assign(severity=severity, worsened=0)
    return table.assign(sensors=table["sensors"].map(list).astype(object))


class Fleet:
    """A local folder written by `gdn fleet fit` or `gdn fleet score`.

    `summary` has a row for each asset. `scored` says whether the folder holds readings and
    results, or only models, and `pooled` whether one model serves all assets. `written` is when
    its run ended, and `unfinished` says that a later one is under way or was cut off.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        data = (self.path / MANIFEST).read_bytes() if is_fleet(path) else None
        manifest = Manifest.from_bytes(data, str(path))
        self.scored, self.pooled = manifest.stage == "score", manifest.pooled
        self.summary = summary_table(manifest.stage, manifest.assets)
        self.maintenance = [(start, end) for start, end in manifest.maintenance]
        self.steps = {row["asset"]: row.get("step") for row in manifest.assets}  # in seconds
        self.unfinished = manifest.unfinished
        # A run writes the manifest at its start too, and the summary only at its end.
        dated = self.path / (SUMMARY if (self.path / SUMMARY).is_file() else MANIFEST)
        self.written = pd.Timestamp(dated.stat().st_mtime_ns, tz="UTC").as_unit("us")

    @property
    def assets(self) -> list[str]:
        """The assets that can be opened, in the order of `summary`."""
        if self.scored:
            return list(self.summary.index[self.summary["outcome"].isin(FINISHED)])
        return [name for name in self.summary.index if self._file(name, MODEL).is_file()]

    def folder(self, asset: str) -> Path:
        """The folder of an asset's files."""
        if asset not in self.summary.index:
            raise InputError(f"{self.path}: has no asset {asset!r}")
        return self.path / asset_folder(asset)

    def detector(self, asset: str, *, device: str = "auto") -> "Detector":
        """The asset's model; in a scored folder, with the settings that it was scored with."""
        from gdn.detector import Detector

        return Detector.from_bytes(self._read(asset, MODEL), device=device, name=asset)

    def readings(self, asset: str) -> pd.DataFrame:
        """The rows that were scored, as `read_table` gave them."""
        readings = self._rows(asset, READINGS)
        if readings.index.dtype.kind != "M" and "file" in (scores := self.scores(asset)):
            files = scores["file"]
            readings.attrs["runs"] = files[files != files.shift()].to_dict()
        return readings

    def scores(self, asset: str) -> pd.DataFrame:
        """score, threshold, status and top_sensor for each row, as stored."""
        return self._rows(asset, SCORES)

    def incidents(self, asset: str) -> pd.DataFrame:
        """The asset's incidents, as stored."""
        with naming(asset):
            return incidents_from(self._read(asset, INCIDENTS))

    def result(self, asset: str) -> "Result":
        """The asset's whole `Result`, worked out again from its model and readings."""
        stream = self.detector(asset).stream()
        return stream.update(self.readings(asset), maintenance=self.maintenance, check_rate=False)

    def _rows(self, asset: str, name: str) -> pd.DataFrame:
        with naming(asset):
            table = pd.read_parquet(io.BytesIO(self._read(asset, name)))
        table = table.set_index(table.columns[0])
        return table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))

    def _file(self, asset: str, name: str) -> Path:
        own = self.folder(asset)
        return (self.path if self.pooled and not self.scored else own) / name

    def _read(self, asset: str, name: str) -> bytes:
        path = self._file(asset, name)
        if not self.scored and name != MODEL:
            raise InputError(f"{self.path}: holds only models; `gdn fleet score` gives results")
        outcome, message = self.summary.loc[asset, ["outcome", "message"]]
        if outcome not in FINISHED and (self.scored or not path.is_file()):
            raise InputError(f"has no results ({outcome}): {message}")
        try:
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
