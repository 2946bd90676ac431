"""Where rows come from: the files of a folder that are tables, and what a source is called."""

import json
import os
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

import pyarrow as pa

from gdn.addresses import is_address, public


@dataclass(frozen=True)
class FolderFile:
    """One file out of a folder, with its name in messages and the columns that its path adds."""

    name: str
    path: Path
    keys: dict[str, str]


Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | pa.Table | FolderFile
TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".lvm",
    ".parquet",
    ".pq",
    ".jsonl",
    ".ndjson",
    ".json",
}
TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"}


def is_table_file(relative: PurePath) -> bool:
    """Whether a file in a folder is data, and not hidden, a lock file or a read-me."""
    hidden = any(part.startswith((".", "_", "~$")) for part in relative.parts)
    about = relative.stem.lower() in ("readme", "license", "licence")
    return relative.suffix.lower() in TABLE_SUFFIXES and not hidden and not about


def table_stem(path: PurePath) -> str:
    """A file's name without extensions such as .csv.gz."""
    while path.suffix.lower() in TABLE_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def path_keys(relative: PurePath) -> dict[str, str]:
    """The keys and values of the folders such as asset=pump1 that a file lies in."""
    return dict(unquote(part).split("=", 1) for part in relative.parent.parts if "=" in part)


def source_name(source: Source | list[Source]) -> str:
    """How messages name a source."""
    if isinstance(source, list | tuple):
        more = f" and {len(source) - 1} more" if len(source) > 1 else ""
        return source_name(source[0]) + more if source else "the input"
    if is_address(source):
        return public(source)
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    if isinstance(source, pa.Table):
        return origin_of(source).get("name", "table")
    return str(getattr(source, "name", "upload"))


def short_name(source: str | os.PathLike[str]) -> str:
    """How a page names a source: a file without its folders."""
    return public(source) if is_address(source) else PurePath(source).name


def origin_of(table: pa.Table) -> dict[str, Any]:
    """What `RawFile.marked` said about these rows, if anything."""
    return json.loads((table.schema.metadata or {}).get(b"gdn", "{}"))
