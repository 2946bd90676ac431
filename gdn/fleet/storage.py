"""Files on a disk or behind a URL, through fsspec."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from gdn.addresses import is_address
from gdn.errors import InputError
from gdn.files import PathLike, atomic_path

_LOGIN = re.compile(r"(?<=://)([^/:@]*:(?!\d+/)\S*|[^/\s]*)@")
_QUERY = re.compile(r"\?\S*=[^\s'\"]*")
_SECRET_VARIABLE = re.compile("SECRET|TOKEN|KEY|PASSWORD|CONNECTION_STRING")
Method = TypeVar("Method", bound=Callable[..., Any])


def _explained(method: Method) -> Method:
    """Give a remote failure as one line. Each filesystem has exceptions of its own."""

    @wraps(method)
    def explained(place: "Place", *arguments: Any) -> Any:
        try:
            return method(place, *arguments)
        except Exception as error:
            if place.is_local or isinstance(error, InputError | MemoryError):
                raise
            raise InputError(f"{place}: {_reason(error)}") from None

    return cast(Method, explained)


def _reason(error: Exception) -> str:
    text = str(error)
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "***")
    return " ".join(_public(text).split()) or type(error).__name__


def _public(text: str) -> str:
    """Without the logins and signatures of its URLs."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def is_server(given: PathLike) -> bool:
    """Whether this is an address that no filesystem answers to, such as a database's."""
    known = {*fsspec.available_protocols(), *fsspec.registry}
    return is_address(given) and given.partition("://")[0] not in known


@dataclass(frozen=True)
class Place:
    """A file or folder that means the same to every worker. Its path is never a pattern."""

    fs: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def of(cls, given: PathLike) -> "Place":
        text = os.fspath(given)
        if "://" not in text:
            return cls(LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        scheme = text.partition("://")[0]
        try:
            fs, path = fsspec.url_to_fs(text)
        except Exception as error:  # some filesystems connect at once
            raise InputError(f"cannot open {scheme}:// paths: {_reason(error)}") from None
        if (login := _LOGIN.search(text)) and ":" in login[1] and path.startswith(login[0]):
            raise InputError(f"{scheme}:// paths take no password; give it in the environment")
        fs.invalidate_cache()  # fsspec remembers listings for the life of the process
        return cls.of(path) if isinstance(fs, LocalFileSystem) else cls(fs, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def __str__(self) -> str:
        return self.path if self.is_local else _public(self.fs.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Place":
        return Place(self.fs, f"{self.path}/{name}")

    def is_within(self, other: "Place") -> bool:
        return f"{self}/".startswith(f"{other}/")

    @_explained
    def is_file(self) -> bool:
        return self.fs.isfile(self.path)

    @_explained
    def holds_files(self) -> bool:
        """Whether this is a folder with anything in it that is not hidden."""
        entries = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
        names = (entry[len(self.path) :].strip("/") for entry in entries)
        return any(name and not name.startswith(".") for name in names)

    @_explained
    def files(self) -> list[str]:
        """The relative paths of all files in and below this folder, in order."""
        if self.is_local:  # fsspec takes a link to a folder for a file
            walk = os.walk(self.path, followlinks=True)
            found = [Path(folder, name).as_posix() for folder, _, names in walk for name in names]
        else:
            found = self.fs.find(self.path)
        return sorted(path[len(self.path) :].lstrip("/") for path in found)

    @_explained
    def read(self) -> bytes | None:
        """The file's bytes, or None if there is no such file."""
        try:
            return self.fs.cat_file(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    @_explained
    def fetched(self, copy: Path) -> Path:
        """The file on this machine: itself, or else downloaded to `copy`."""
        if self.is_local:
            return Path(self.path)
        self.fs.get_file(self.path, str(copy))
        return copy

    @_explained
    def put(self, file: Path) -> None:
        """Become a copy of a local file."""
        if not _has_buckets(self.fs):  # those need no folders, and asking for one makes its bucket
            self.fs.makedirs(self.path.rpartition("/")[0], exist_ok=True)
        if self.is_local:
            with atomic_path(self.path) as scratch:
                shutil.copyfile(file, scratch)
        else:
            self.fs.put_file(str(file), self.path)

    def write(self, data: bytes) -> None:
        with scratch_folder() as scratch:
            (scratch / "file").write_bytes(data)
            self.put(scratch / "file")

    @_explained
    def remove(self) -> None:
        """Delete this file or folder, if it is there."""
        with suppress(FileNotFoundError):
            self.fs.rm(self.path, recursive=True)


def _has_buckets(fs: fsspec.AbstractFileSystem) -> bool:
    """Object stores have `split_path` to part the bucket from the key. A wrapper has `fs`."""
    return hasattr(fs, "split_path") or (hasattr(fs, "fs") and _has_buckets(fs.fs))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder on this machine, for the length of the block."""
    with TemporaryDirectory("-gdn") as folder:
        yield Path(folder)
