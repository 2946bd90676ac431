"""Which files belong to which asset, going by their paths."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gdn.errors import InputError
from gdn.fleet.storage import Place
from gdn.tables.origins import FolderFile, is_table_file, path_keys, table_stem
from gdn.tables.splitting import NO_ASSET
from gdn.tables.words import clean_text

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # as Arrow, Hive and Spark name it


@dataclass(frozen=True)
class DataFile:
    """A file of the data, and the columns that its folders add."""

    place: Place
    keys: dict[str, str] = field(default_factory=dict)

    def fetch(self, copy: Path) -> FolderFile:
        return FolderFile(printable(str(self.place)), self.place.fetched(copy), self.keys)


@dataclass
class Files:
    """The files of one asset."""

    files: list[DataFile] = field(default_factory=list)

    def fetch(self, scratch: Path) -> tuple[list[FolderFile], str]:
        """A source for `read_table`, and a digest of what it holds."""
        sources = [file.fetch(scratch / f"input-{at}") for at, file in enumerate(self.files)]
        digest = hashlib.sha256()
        for source in sources:
            digest.update(json.dumps([PurePosixPath(source.name).name, source.keys]).encode())
            with source.path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return sources, digest.hexdigest()


def find_assets(data: Place, by: str | None) -> tuple[dict[str, Files], list[DataFile]]:
    """The assets that paths name, or else the files that must be split by the column `by`."""
    if data.is_file():
        if by is None:
            raise InputError(f"{data}: is one file; name its column of assets with --by")
        return {}, [DataFile(data)]
    paths = [path for path in map(PurePosixPath, data.files()) if is_table_file(path)]
    if not paths:
        raise InputError(
            f"{data}: is not a file, nor a folder of CSV, Parquet, JSON or Excel files"
        )
    places = [_asset_in(path, by) for path in paths]
    if not any(places):
        return {}, [DataFile(data / str(path), path_keys(path)) for path in paths]
    groups = defaultdict(list)
    for path, place in zip(paths, places, strict=True):
        if place is None:
            raise InputError(f"{data / str(path)}: lies in no {by}= folder, as the other files do")
        groups[place[0]].append((path, place[1]))
    return {asset: _files(data, members) for asset, members in groups.items()}, []


def printable(text: str) -> str:
    """A path whose bytes are not UTF-8 as text that any file can hold."""
    return text.encode(errors="backslashreplace").decode()


def _asset_in(path: PurePosixPath, by: str | None) -> tuple[str, int] | None:
    """The asset that a path names, and how many of its parts lead to that asset."""
    if by is None and len(path.parts) == 1:
        return clean_text(printable(table_stem(path))), 1
    for depth, part in enumerate(path.parent.parts, 1):
        for key, value in path_keys(PurePosixPath(part, path.name)).items():
            if by is None or key.casefold() == by.strip().casefold():
                return NO_ASSET if value == _NULL_PARTITION else clean_text(printable(value)), depth
        if by is None:
            return clean_text(printable(part)), depth
    return None


def _files(data: Place, members: list[tuple[PurePosixPath, int]]) -> Files:
    """Folder keys that only lead to the asset add no columns, as if its folder were read alone."""
    leading = [path_keys(PurePosixPath(*path.parts[:depth], path.name)) for path, depth in members]
    shared = {key for key, _ in set.intersection(*(set(keys.items()) for keys in leading))}
    return Files(
        [
            DataFile(
                data / str(path), {k: v for k, v in path_keys(path).items() if k not in shared}
            )
            for path, _ in members
        ]
    )
