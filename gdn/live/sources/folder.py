"""A folder that files drop into, in any format that `read_table` takes."""

import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Context, Delivery, Source
from gdn.live.sources.lines import as_parts
from gdn.live.sources.neighbours import StoreFiles, is_of_a_store
from gdn.live.sources.progress import Counts, Progress, Reordered
from gdn.live.sources.tail import mark
from gdn.tables import read_blocks, read_readings
from gdn.tables.errors import AmbiguousDates, NoRows
from gdn.tables.origins import is_table_file
from gdn.tables.time_axis import microseconds

QUIET_SECONDS = 2.0  # a file that has changed since may still be being written
LONGEST_WAIT_SECONDS = 10.0  # for the folder to be quiet
UNFINISHED_SECONDS = 60.0  # of quiet, before a last line without a line end counts
SCAN_SECONDS = 1.0
SCAN_SHARE = 0.1  # of the time; a folder of very many files is listed less often
TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".dat"}
KEY = "folder:"

Version = list[int]  # a file's size, and when it last changed


@dataclass
class _Change:
    """A file that holds more than has been taken from it."""

    version: Version
    seen: float  # when this version was first seen
    waiting_since: float
    lines_taken: bool = False  # all but a last line without its end

    def quiet_for(self, now: float) -> float:
        return now - min(self.seen, self.version[1] / 1e9)  # the share's clock may run ahead


class FolderSource(Source):
    """New files are taken in the order of their first times. A file that grows is read on."""

    def __init__(self, path: Path, **options: Any) -> None:
        self._path, self._options, self.name = path, options, str(path)
        self._work: Iterator[Delivery] = iter(())
        self._changes: dict[str, _Change] = {}
        self._next_scan = 0.0
        self._settled = False  # whether what was there at the start has been read

    def open(self, context: Context) -> None:
        self._sensors = context.sensors
        self._store = StoreFiles(context.store_path)
        self._taken = {key: v for key, v in context.positions.items() if key.startswith(KEY)}
        self.pause = context.positions.get("folder pause", 0.0)

    def poll(self) -> Delivery | None:
        delivery = next(self._work, None)
        if delivery is None and time.monotonic() >= self._next_scan:
            self._work = self._scan()
            delivery = next(self._work, None)
        return delivery

    def close(self) -> None:
        self._work = iter(())

    def _scan(self) -> Iterator[Delivery]:
        began, versions, now = time.monotonic(), self._versions(), time.time()
        self._next_scan = began + max(SCAN_SECONDS, (time.monotonic() - began) / SCAN_SHARE)
        self.trouble = "" if self._path.is_dir() else "the folder is not there"
        # An empty listing may be a share that is not mounted, whose files will come back.
        if versions and (gone := dict.fromkeys(self._taken.keys() - versions.keys())):
            self._taken = {key: place for key, place in self._taken.items() if key in versions}
            yield Delivery(positions=gone)
        self._changes = {
            key: self._change(key, version, now)
            for key, version in sorted(versions.items())
            if self._taken.get(key, {}).get("done") != version
        }
        due = {
            key: change
            for key, change in self._changes.items()
            if not change.lines_taken or change.quiet_for(now) >= UNFINISHED_SECONDS
        }
        moving = {key for key, change in due.items() if change.quiet_for(now) < QUIET_SECONDS}
        # Of files that are copied in together, the oldest data may land last.
        if moving and all(now - c.waiting_since < LONGEST_WAIT_SECONDS for c in due.values()):
            self.busy = not self._settled
            return
        self.busy, self._settled = False, True
        ready = [key for key in due if key not in moving or _is_text(self._file(key))]
        for key in sorted(ready, key=self._first_time) if len(ready) > 1 else ready:
            yield from self._read(key, due[key], due[key].quiet_for(now))

    def _change(self, key: str, version: Version, now: float) -> _Change:
        known = self._changes.get(key)
        if known is not None and known.version == version:
            return known
        return _Change(version, now, now if not known or known.lines_taken else known.waiting_since)

    def _versions(self) -> dict[str, Version]:
        versions = {}
        for path in self._path.rglob("*"):
            name = path.relative_to(self._path)
            try:
                if is_table_file(name) and path.is_file() and not self._is_store(path):
                    stat = path.stat()
                    versions[KEY + name.as_posix()] = [stat.st_size, stat.st_mtime_ns]
            except FileNotFoundError:
                continue
        return versions

    def _is_store(self, path: Path) -> bool:
        return path in self._store or is_of_a_store(path)

    def _file(self, key: str) -> Path:
        return self._path / key.removeprefix(KEY)

    def _first_time(self, key: str) -> int:
        try:
            block = next(read_readings(self._file(key), **self._options), [])
        except (InputError, OSError):
            return 0
        return min(_ends(frame for frame, _ in block), default=0)

    def _read(self, key: str, change: _Change, quiet: float) -> Iterator[Delivery]:
        """Each block of a file that has not been taken yet, and then the note that it is done."""
        path, place, size = self._file(key), self._taken.get(key, {}), change.version[0]
        source: Path | io.BytesIO = path
        try:
            with path.open("rb") as file:
                grown = place.get("mark") is not None and mark(file, place["size"]) == place["mark"]
                if grown and "rows" in place:
                    place = {"counts": self._counts_from_0_1(path, file, place)}
                counts = place["counts"] if grown else {}
                place = {"size": size, "mark": mark(file, size), "counts": counts}
                if _is_text(path) and quiet < UNFINISHED_SECONDS:
                    source = _finished_lines(path, file, moving=quiet < QUIET_SECONDS)
            yield from self._blocks(key, source, place)
        except NoRows:
            pass
        except AmbiguousDates:  # going on with later files would make these rows late for good
            raise
        except (InputError, OSError) as error:
            self._taken[key] = {**place, "done": change.version}  # unsaved, so a restart retries
            yield Delivery(malformed=1, problem=f"a file is passed over: {error}")
            return
        change.lines_taken = True
        self._taken[key] = {**place, "done": change.version if source is path else None}
        yield Delivery(positions={key: self._taken[key], "folder pause": self.pause})

    def _blocks(
        self, key: str, source: Path | io.BytesIO, place: dict[str, Any]
    ) -> Iterator[Delivery]:
        progress, span = Progress(place["counts"]), 0.0
        if isinstance(source, io.BytesIO):
            source.seek(0)
        for block in read_readings(source, **self._options):
            block = [pair for pair in block if self._sensors.isin(pair[0].columns).any()]
            if not block:
                raise InputError(f"{self._file(key)}: holds none of the model's sensors")
            try:
                new = [(rows, wide) for frame, wide in block if len(rows := progress.new(frame))]
            except Reordered as error:  # the monitor tells the late rows from the repeated
                place["counts"] = {k: v for k, v in place["counts"].items() if k != error.args[0]}
                yield from self._blocks(key, source, place)
                return
            if new:
                ends = _ends(frame for frame, _ in new)
                span += (max(ends, default=0) - min(ends, default=0)) / 1e6
                place["counts"] = dict(progress.counts)
                yield Delivery(as_parts(new, self._sensors), positions={key: dict(place)})
        self.pause = span or self.pause  # files that each hold an hour come an hour apart

    def _counts_from_0_1(
        self, path: Path, file: io.BufferedReader, place: dict[str, Any]
    ) -> Counts:
        """The readings behind a position of 0.1, which counted rows at the model's step."""
        progress = Progress({})
        if not place["rows"]:
            return progress.counts
        file.seek(0)
        data = file.read(place["size"])
        if _is_text(path) and not place.get("done"):
            data = data[: data.rfind(b"\n") + 1]
        blocks = read_blocks(_named(data, path), **self._options)
        first, *later = (block.index for block in blocks)
        last = first.append(later)[: place["rows"]][-1]
        for block in read_readings(_named(data, path), **self._options):
            for frame, _ in block:
                progress.new(frame[frame.index <= last])
        return progress.counts


def _ends(frames: Iterable[pd.DataFrame]) -> list[int]:
    """The first and last time of each."""
    timed = (f.index for f in frames if len(f) and isinstance(f.index, pd.DatetimeIndex))
    return [int(end) for index in timed for end in microseconds(index)[[0, -1]]]


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES


def _finished_lines(path: Path, file: io.BufferedReader, moving: bool) -> Path | io.BytesIO:
    """The file, or a copy of its complete lines if the last is or may soon be without its end."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - 1))
    if not moving and file.read(1) in (b"\n", b"\r", b"\0"):  # UTF-16 ends a line with a zero
        return path
    file.seek(0)
    data = file.read()
    return _named(data[: data.rfind(b"\n") + 1], path)


def _named(data: bytes, path: Path) -> io.BytesIO:
    copy = io.BytesIO(data)
    copy.name = str(path)
    return copy
