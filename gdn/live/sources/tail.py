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
from gdn.live.sources.lines import Lines
from gdn.tables.growing import TooEarly

READ_BYTES = 4 * 2**20
HEAD_BYTES = 2**20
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
        self._new_head = False

    def open(self, context: Context) -> None:
        self._sensors = context.sensors
        if place := context.positions.get("file"):
            self._lines = self._format(context.positions["file head"].encode("latin-1"))
            self._offset, self._mark = place
            self._find_place()
            if self._file is not None:
                self._recall(self._file, self._lines)
        elif not self._path.exists():
            raise InputError(f"{self._path}: no such file or folder")

    def poll(self) -> Delivery | None:
        if self._file is not None and mark(self._file, self._offset) != self._mark:
            self._find_place()
        delivery = Delivery()
        if not (self._advance(delivery) or self._move_on(delivery)):
            return None
        delivery.positions["file"] = [self._offset, self._mark]
        if self._lines is not None and self._new_head:
            delivery.positions["file head"] = self._lines.head.decode("latin-1")
            self._new_head = False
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

    def _format(self, head: bytes) -> Lines:
        return Lines(head, self.name, self._sensors, self._options)

    def _recall(self, file: BinaryIO, lines: Lines) -> None:
        """Read the last lines again, which tells the format which pass of a repeated hour it is."""
        start = max(lines.offset, self._offset - HEAD_BYTES)
        if "timezone" in self._options and start < self._offset:
            lines.read(_read(file, start, self._offset - start).partition(b"\n")[2], Delivery())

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
        if lines:
            self._lines.read(lines, delivery)
        else:
            delivery.skip(1, f"a line is longer than {READ_BYTES:,} bytes")
        before = _read(self._file, max(0, self._offset - MARK_BYTES), min(self._offset, MARK_BYTES))
        delivery.drained = len(data) < READ_BYTES and self._is_current()
        self._offset += len(lines or data)
        self._mark = zlib.crc32((before + (lines or data)[-MARK_BYTES:])[-MARK_BYTES:])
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
            file = self._successor().open("rb", buffering=0)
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
        offset = self._lines.offset_in(head) if self._lines else None
        if offset is None:
            self._lines, self._new_head = self._format(head), True
            offset = self._lines.offset
        # The place must lie past a line of data, or any file with this header would match it.
        end = head.find(b"\n", offset) + 1
        if not end or self._lines is None:
            raise TooEarly("has no complete line of data yet")
        if self._file is not None and _read(self._file, self._offset, 2).strip():
            delivery.skip(1, "the file was rotated in the middle of a line")
        self._lines.read(head[offset:end], delivery)
        self._offset, self._mark = end, mark(file, end)

    def _find_place(self) -> None:
        """Open the file that holds the place, under its own name or a rotated one."""
        self._let_go()
        for path in [self._path, *self._rotated()]:
            try:
                file = path.open("rb", buffering=0)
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
        return sorted(filter(Path.is_file, found), key=lambda path: path.stat().st_mtime_ns)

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
