"""Files on a disk or behind a URL, through fsspec."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import fsspec
from fsspec.implementations.local import LocalFileSystem

from gdn.errors import InputError
from gdn.files import PathLike, atomic_path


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
        try:
            fs, path = fsspec.url_to_fs(text)
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot open {text.partition('://')[0]}:// paths: {error}") from None
        fs.invalidate_cache()  # fsspec remembers listings for the life of the process
        return cls.of(path) if isinstance(fs, LocalFileSystem) else cls(fs, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> "Place":
        return Place(self.fs, f"{self.path}/{name}")

    def is_within(self, other: "Place") -> bool:
        return f"{self}/".startswith(f"{other}/")

    def is_file(self) -> bool:
        return self.fs.isfile(self.path)

    def holds_files(self) -> bool:
        """Whether this is a folder with anything in it that is not hidden."""
        entries = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
        names = (entry[len(self.path) :].strip("/") for entry in entries)
        return any(name and not name.startswith(".") for name in names)

    def files(self) -> list[str]:
        """The relative paths of all files in and below this folder, in order."""
        if self.is_local:  # fsspec takes a link to a folder for a file
            walk = os.walk(self.path, followlinks=True)
            found = [Path(folder, name).as_posix() for folder, _, names in walk for name in names]
        else:
            found = self.fs.find(self.path)
        return sorted(path[len(self.path) :].lstrip("/") for path in found)

    def read(self) -> bytes | None:
        """The file's bytes, or None if there is no such file."""
        try:
            return self.fs.cat_file(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def fetched(self, copy: Path) -> Path:
        """The file on this machine: itself, or else downloaded to `copy`."""
        if self.is_local:
            return Path(self.path)
        self.fs.get_file(self.path, str(copy))
        return copy

    def put(self, file: Path) -> None:
        """Become a copy of a local file."""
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

    def remove(self) -> None:
        """Delete this file or folder, if it is there."""
        with suppress(FileNotFoundError):
            self.fs.rm(self.path, recursive=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder on this machine, for the length of the block."""
    with TemporaryDirectory("-gdn") as folder:
        yield Path(folder)
