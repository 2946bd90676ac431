"""Following a growing file from its start, through rotation and restarts.

A place in a file is its offset and a checksum of the bytes before it. That tells a file that was
replaced from one that grew, and finds the old one under its new name.
"""

import os
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from gdn.errors import InputError
from gdn.live.sources.base import Context, Delivery, Source, log
from gdn.live.sources.lines import HEAD_BYTES, Lines
from gdn.live.sources.neighbours import StoreFiles, is_of_a_store, is_text
from gdn.tables.growing import TooEarly

READ_BYTES = 4 * 2**20
MARK_BYTES = 2**14


def mark(file: BinaryIO, offset: int) -> int | None:
    """A checksum of the bytes just before `offset`; None if the file is shorter."""
    before = _read(file, max(0, offset - MARK_BYTES), min(offset, MARK_BYTES))
    return zlib.crc32(before) if len(before) == min(offset, MARK_BYTES) else None


class FileSource(Source):
    """A CSV or JSON lines file. A last line counts once its line end is there."""

    def __init__(self, path: Path, **options: Any) -> None:
        self._path, self._options, self.name = path, options, str(path)
        self._file: BinaryIO | None = None
        self._lines: Lines | None = None
        self._offset = 0
        self._mark: int | None = None
        self._saved_head: bytes | None = None

    def open(self, context: Context) -> None:
        self._sensors = context.sensors
        self._store, positions = StoreFiles(context.store_path), context.positions
        if place := positions.get("file"):
            head, settled = positions["file head"].encode("latin-1"), positions.get("file options")
            self._lines = self._format(head, settled)
            self._offset, self._mark = place
            self._find_place()
            if settled is None and self._file is not None:
                self._find_header(self._file, self._lines)
        elif not self._path.exists():
            raise InputError(f"{self._path}: no such file or folder")

    def poll(self) -> Delivery | None:
        if self._file is not None and mark(self._file, self._offset) != self._mark:
            self._find_place()
        self.trouble = "" if self._path.exists() else "the file is not there"
        delivery = Delivery()
        if not (self._advance(delivery) or self._move_on(delivery)):
            return None
        delivery.positions["file"] = [self._offset, self._mark]
        if self._lines is not None and self._lines.head is not self._saved_head:
            self._saved_head = self._lines.head
            delivery.positions["file head"] = self._lines.head.decode("latin-1")
            delivery.positions["file options"] = self._lines.settled
        return delivery

    def close(self) -> None:
        rest = _read(self._file, self._offset, HEAD_BYTES) if self._file else b""
        if rest.strip() and b"\n" not in rest:
            log.info("the last line of %s waits for its line end", self.name)
        self._let_go()

    def _let_go(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _format(self, head: bytes, settled: dict[str, Any] | None = None) -> Lines:
        return Lines(head, self.name, self._sensors, self._options, settled)

    def _open(self, path: Path) -> BinaryIO:
        if path in self._store:
            raise InputError(f"{path}: is the store, or one of its files; name another store")
        return path.open("rb", buffering=0)

    def _find_header(self, file: BinaryIO, lines: Lines) -> None:
        """Go through the headers before the place, as a store of 0.1 knows only the first."""
        at = 0
        while data := _read(file, at, min(READ_BYTES, self._offset - at)):
            at += lines.read(data[: data.rfind(b"\n") + 1], None) or len(data)

    def _advance(self, delivery: Delivery) -> bool:
        """Take the next complete lines of the open file."""
        if self._file is None or self._lines is None:
            return False
        data = _read(self._file, self._offset, READ_BYTES)
        lines = data[: data.rfind(b"\n") + 1]
        if not lines and len(data) < READ_BYTES:
            return False
        if mark(self._file, self._offset) != self._mark:  # replaced while it was being read
            return False
        taken = self._lines.read(lines, delivery)
        if not taken and len(data) < READ_BYTES:
            return False
        if not taken:
            delivery.skip(1, f"no line of data ends within {READ_BYTES:,} bytes")
            taken = len(lines or data)
        before = _read(self._file, max(0, self._offset - MARK_BYTES), min(self._offset, MARK_BYTES))
        delivery.drained = len(data) < READ_BYTES and self._is_current()
        self._offset += taken
        self._mark = zlib.crc32((before + data[max(0, taken - MARK_BYTES) : taken])[-MARK_BYTES:])
        return True

    def _is_current(self) -> bool:
        """Whether the open file still has the watched name."""
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return self._file is not None and os.path.samestat(os.fstat(self._file.fileno()), named)

    def _move_on(self, delivery: Delivery) -> bool:
        """At the end of a file that was rotated away, start on the next once it has a line."""
        if self._is_current():
            return False
        try:
            file = self._open(self._successor())
        except FileNotFoundError:
            return False
        try:
            if self._mark is None or mark(file, self._offset) != self._mark:  # else, saved anew
                self._start(file, delivery)
        except InputError as error:
            file.close()
            if isinstance(error, TooEarly):
                return False
            raise
        self._let_go()
        self._file = file
        return True

    def _start(self, file: BinaryIO, delivery: Delivery) -> None:
        head = _read(file, 0, HEAD_BYTES)
        rest = _read(self._file, self._offset, HEAD_BYTES) if self._file else b""
        waiting, _, broken = rest.rpartition(b"\n")  # a header whose data has not come
        lines = self._lines
        offset = lines.offset_in(head) if lines else None
        waiting = waiting + b"\n" if waiting and offset == 0 else b""
        if lines is None or offset is None:
            lines = self._format(head)
            offset = lines.offset
        # The place must lie past a line of data, or any file with this header would match it.
        end, taken = offset, 0
        while taken <= len(waiting):
            if not (end := head.find(b"\n", end) + 1):
                raise TooEarly("has no complete line of data yet")
            taken = lines.read(waiting + head[offset:end], delivery)
        if broken.strip():
            delivery.skip(1, "the file was rotated in the middle of a line")
        self._lines, self._offset = lines, offset + taken - len(waiting)
        self._mark = mark(file, self._offset)

    def _find_place(self) -> None:
        """Open the file that holds the place, under its own name or a rotated one."""
        self._let_go()
        for path in [self._path, *self._rotated()]:
            try:
                file = self._open(path)
            except FileNotFoundError:
                continue
            if mark(file, self._offset) == self._mark:
                self._file = file
                return
            file.close()
        log.info("%s was replaced; reading it from its start", self.name)

    def _rotated(self) -> list[Path]:
        """Such as feed.csv.1, feed.csv.old and feed-2024-03-01.csv, oldest first."""
        name, stem, suffix = map(re.escape, (self._path.name, self._path.stem, self._path.suffix))
        pattern = re.compile(rf"{name}[-_.].+|{stem}[-_.].+{suffix}")
        found = (path for path in self._path.parent.glob("*") if pattern.fullmatch(path.name))
        files = (p for p in found if p.is_file() and p not in self._store and not is_of_a_store(p))
        return sorted(filter(is_text, files), key=lambda path: path.stat().st_mtime_ns)

    def _successor(self) -> Path:
        """The file after the open one, as it may have been rotated several times since."""
        if self._file is None:
            return self._path
        own, rotated = os.fstat(self._file.fileno()), self._rotated()
        shapes = [_shape(path) for path in rotated if os.path.samestat(path.stat(), own)]
        later = (
            path
            for path in rotated
            if _shape(path) in shapes
            and path.stat().st_mtime_ns > own.st_mtime_ns
            and _has_data(path, self._lines.offset if self._lines else 0)
        )
        return next(later, self._path)


def _shape(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name)


def _has_data(path: Path, offset: int) -> bool:
    with path.open("rb") as file:
        return b"\n" in _read(file, offset, HEAD_BYTES)


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
