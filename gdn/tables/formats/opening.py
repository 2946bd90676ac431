"""Paths, folders, uploads, archives and addresses to raw files.

Whatever is not a plain UTF-8 or binary file is first copied to one in a private scratch folder,
so the readers can always seek.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import filetype
import pyarrow as pa

from gdn.addresses import is_address
from gdn.errors import InputError
from gdn.tables import options as limits
from gdn.tables.errors import NoRows, first_line, naming
from gdn.tables.formats.documents import read_json
from gdn.tables.formats.names import table_names
from gdn.tables.formats.parquet import ParquetFile
from gdn.tables.formats.raw import SAMPLE_BYTES, RawFile
from gdn.tables.formats.replies import Replies
from gdn.tables.formats.text import detect_encoding, read_text
from gdn.tables.formats.workbooks import read_workbook
from gdn.tables.labels import is_time_name
from gdn.tables.options import Options
from gdn.tables.origins import FolderFile, Source, is_table_file, origin_of, path_keys, source_name
from gdn.tables.servers import open_server

_UNPACKERS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_CALENDAR_KEYS = {"year", "month", "day", "hour", "week", "dt", "part"}


@contextmanager
def open_sources(
    source: Source | list[Source], options: Options, by: str | None = None
) -> Iterator[list[RawFile]]:
    """The files of a source, valid inside the block. Empty ones among several are passed over.

    `by` is a column that the caller needs, which a server may have to make from a label.
    """
    with ExitStack() as stack:
        opener = _Opener(options, stack)
        for one in source if isinstance(source, list | tuple) else [source]:
            opener.add(one, by)
        if not opener.files:
            raise opener.empty or InputError("no file was given to read")
        yield opener.files


class _Opener:
    def __init__(self, options: Options, stack: ExitStack) -> None:
        self.files: list[RawFile] = []
        self.empty: InputError | None = None
        self._options = options
        self._stack = stack
        self._scratch: Path | None = None
        self._copies = 0

    def add(self, source: Source, by: str | None) -> None:
        name = source_name(source)
        with naming(name):
            try:
                if isinstance(source, pa.Table):
                    table = source.rename_columns(table_names(source.column_names))
                    file, origin = RawFile(name, table), origin_of(source)
                    file.units, file.sep = origin.get("units", {}), origin.get("sep")
                    self.files.append(file)
                elif isinstance(source, FolderFile):
                    self._add_folder_file(source)
                elif is_address(source):
                    server = open_server(source, self._options)
                    self.files.append(Replies(server, by, self._new_path))
                elif not isinstance(source, str | os.PathLike):
                    if source.seekable():
                        source.seek(0)
                    self._add_file(name, self._copy(source))
                elif source == "-":
                    self._add_file(name, self._copy(sys.stdin.buffer))
                else:
                    self._add_path(name, Path(source).expanduser())
            except OSError as error:
                raise InputError(error.strerror or first_line(error)) from None

    def _add_path(self, name: str, path: Path) -> None:
        if path.is_file():
            self._add_file(name, path)
        elif not path.is_dir():  # a pipe, or nothing
            with path.open("rb") as pipe:
                self._add_file(name, self._copy(pipe))
        else:
            inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
            found = sorted(filter(is_table_file, inside))
            if not found:
                raise InputError("this folder holds no CSV, Parquet, JSON or Excel file")
            for file in found:
                shown = str(PurePath(name, file))
                self._add_folder_file(FolderFile(shown, path / file, path_keys(file)))

    def _add_folder_file(self, file: FolderFile) -> None:
        before = len(self.files)
        self._add_file(file.name, file.path)
        for added in self.files[before:]:
            added.folder_keys = {
                key: value
                for key, value in file.keys.items()
                if key.lower() not in _CALENDAR_KEYS and not is_time_name(key)
            }

    def _add_file(self, name: str, path: Path, layers: int = 2) -> None:
        try:
            with naming(name):
                self._open(name, path, layers)
        except NoRows as error:
            self.empty = self.empty or error

    def _open(self, name: str, path: Path, layers: int) -> None:
        with path.open("rb") as file:
            head = file.read(SAMPLE_BYTES)
        packing = getattr(filetype.archive_match(head), "extension", "")
        unpack = _UNPACKERS.get(packing)
        if (unpack or packing == "zip") and not layers:
            raise InputError("is an archive inside archives; unpack it first")
        if not head:
            raise NoRows("is empty")
        if unpack:
            with _unpacking(), unpack(path) as packed:
                plain = self._copy(packed, _unpacked_limit(path))
            self._open(name, plain, layers - 1)
        elif packing == "zip":
            with _unpacking():
                self._open_zip(name, path, layers - 1)
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            self.files.append(read_workbook(name, path, self._options))
        elif head.startswith(b"SQLite format 3\0"):
            raise InputError(f"is a database; give it as sqlite:///{name}, with --table or --query")
        elif head.startswith(b"PAR1") and b"\0" in head:
            self.files.append(ParquetFile(name, path))
        else:
            self.files.append(self._open_text(name, path, head))

    def _open_zip(self, name: str, path: Path, layers: int) -> None:
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(sum(m.file_size for m in archive.infolist()), _unpacked_limit(path))
            members = sorted(archive.namelist())
            if {"[Content_Types].xml", "mimetype"} & set(members):
                self.files.append(read_workbook(name, path, self._options))
                return
            tables = [member for member in members if is_table_file(PurePath(member))]
            if not tables:
                raise InputError("this archive holds no CSV, Parquet, JSON or Excel file")
            for member in tables:
                with archive.open(member) as packed:
                    self._add_file(f"{name}/{member}", self._copy(packed), layers)

    def _open_text(self, name: str, path: Path, head: bytes) -> RawFile:
        encoding = codecs.lookup(detect_encoding(head, self._options)).name
        if encoding != "utf-8" or b"\n" not in head or head.startswith(codecs.BOM_UTF8):
            source, path = path, self._new_path()
            try:
                with (
                    source.open(encoding=encoding, errors="replace") as text,
                    path.open("w", encoding="utf-8", errors="replace", newline="") as plain,
                ):
                    plain.write(text.read(1).removeprefix("\ufeff"))
                    shutil.copyfileobj(text, plain)
            except UnicodeError as error:
                raise InputError(f"is not {encoding} text: {first_line(error)}") from None
            with path.open("rb") as file:
                head = file.read(1000)
        if re.match(rb'\s*(\[\s*)?\{\s*["}]', head):
            return read_json(name, path)
        if re.match(rb"(?i)\s*<(!doctype|html|\?xml|table)", head):
            raise InputError("is a web page or XML, not a table; save it as CSV")
        text_file = read_text(name, path, self._options)
        text_file.notes[:0] = [f"{encoding} text"] * (encoding != "utf-8")
        return text_file

    def _new_path(self) -> Path:
        if self._scratch is None:
            self._scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory("-gdn")))
        self._copies += 1
        return self._scratch / str(self._copies)

    def _copy(self, stream: IO[Any], limit: float = float("inf")) -> Path:
        path = self._new_path()
        with path.open("wb") as copy:
            while part := stream.read(2**20):
                copy.write(part.encode() if isinstance(stream, io.TextIOBase) else part)
                _check_unpacked(copy.tell(), limit)
        return path


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, ValueError) as error:
        raise InputError(f"cannot be unpacked: {first_line(error)}") from None


def _unpacked_limit(path: Path) -> int:
    return max(limits.FREE_UNPACKED_BYTES, limits.MAX_PACKING * path.stat().st_size)


def _check_unpacked(size: int, limit: float) -> None:
    if size > limit:
        raise InputError(
            f"unpacks to over {limits.MAX_PACKING} times its size, which is the limit; "
            "if it is sound, unpack it first"
        )
