"""Several files' blocks to one table, whole or as a stream."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.aligning.tabling import PROBE_ROWS, Block, Tabling, Target
from gdn.tables.errors import AmbiguousDates, NoRows, naming
from gdn.tables.formats import raw
from gdn.tables.formats.raw import RawFile, spread
from gdn.tables.notes import Notes
from gdn.tables.options import Options
from gdn.tables.ordering import (
    gathered,
    has_coarse_times,
    in_order,
    merge_repeats,
    same_clock,
    stack,
    tidy,
)
from gdn.tables.origins import table_stem
from gdn.tables.parsing.cells import Cells
from gdn.tables.parsing.layout import Layout
from gdn.tables.parsing.time_columns import order_of
from gdn.tables.periods import describe_period, locate_period
from gdn.tables.time_axis import HOUR, microseconds

STREAM_BYTES = 64 * 2**20  # a smaller source is read whole, which puts any disorder right


@dataclass
class _Glance:
    """What a file's sample shows."""

    layout: Layout
    sensors: list[str]
    ticks: np.ndarray  # some of its times, in file order


class Assembly:
    """Works out each file's layout, then reads the files in those layouts."""

    def __init__(self, name: str, files: list[RawFile], options: Options) -> None:
        self._options = options
        self._cells = Cells()
        self._notes = Notes(name, self._cells.invalid)
        self._runs: dict[int, str] = {}  # the first row of each file without times
        self._numbered = 0
        self._glances = self._work_out(files)
        self._name_after_files()
        self._cells.invalid.clear()

    def can_stream(self) -> bool:
        """Whether the source is large, and its samples show one wide table in time order."""
        layouts = self._layouts()
        if sum(layout.file.size for layout in layouts) <= STREAM_BYTES:
            return False
        if not all(layout.is_wide and layout.file.can_stream for layout in layouts):
            return False
        steps = np.diff(np.concatenate([glance.ticks for glance in self._glances]))
        ordered = np.all(steps >= -HOUR) and np.sum(steps < 0) <= len(steps) / 20
        return bool(ordered) and _alike(self._glances)

    def tables(self, stream: bool, target: Target | None) -> Iterator[pd.DataFrame]:
        """The rows, in one frame or, with `stream`, in blocks."""
        blocks, options = self.readings(stream), self._options
        held, tabling, given = next(blocks), None, 0
        if isinstance(held, list) or isinstance(held.index, pd.DatetimeIndex):
            tabling = Tabling(held, options, target)
        elif options.step is not None:
            raise InputError("--step needs a column of dates, and none was found")
        for block in chain(blocks, [None]):  # one behind, so that the last block is known
            if tabling is not None:
                open_ended = (
                    self._layouts()[-1].file.open_ended and not self._layouts()[-1].file.cut_off
                )
                table = tabling.push(held, block is None, open_ended)
                self._notes.rates = tabling.describe()
            else:
                table = held if block is not None else self._numbered_end(held, target)
            if options.start is not None or options.end is not None:
                table = table.iloc[locate_period(table.index, options.start, options.end)]
                if block is None and not (given or len(table) or (target and target.state)):
                    period = describe_period(options.start, options.end)
                    raise NoRows(f"has no rows in the period {period}")
            given += len(table)
            if len(table) or block is None:
                yield self._described(table)
            held = block

    def readings(self, stream: bool) -> Iterator[Block]:
        """What the files hold, in time order."""
        if not stream:
            yield self._whole()
            return
        frames = (
            frame for layout in self._layouts() for frame in self._frames(layout, streaming=True)
        )
        sensors = self._glances[0].sensors
        rows = max(raw.BLOCK_BYTES // (16 * len(sensors)), 1)
        ordered = in_order(gathered(frames, rows), self._options.timezone, self._notes.events)
        first = next(gathered(ordered, PROBE_ROWS), None)
        if first is None:
            raise NoRows("has no rows with a time that can be read")
        yield from (block[sensors] for block in chain([first], ordered))

    def _whole(self) -> Block:
        frames = [frame for layout in self._layouts() for frame in self._tidy_frames(layout)]
        if not frames:
            raise NoRows("has no rows with both a time and a sensor")
        frames, events = same_clock(frames), self._notes.events
        shared = set.intersection(*(set(frame.columns) for frame in frames))
        alike = 2 * len(shared) > min(frame.shape[1] for frame in frames)
        if not isinstance(frames[0].index, pd.DatetimeIndex):
            if not alike:
                raise InputError("files of different sensors need times to be joined on")
            return stack(frames)
        if alike and all(layout.is_wide for layout in self._layouts()):
            return merge_repeats(stack(frames), events)
        parts = defaultdict(list)
        for frame in frames:
            for name in frame:
                parts[name].append(frame[[name]] if frame.shape[1] > 1 else frame)
        return [merge_repeats(stack(one), events)[name] for name, one in parts.items()]

    def _numbered_end(self, block: pd.DataFrame, target: Target | None) -> pd.DataFrame:
        """Spreadsheets save empty rows after the data, which without times look like readings."""
        file = self._layouts()[-1].file
        if target and target.state and file.open_ended and not file.cut_off and len(block) > 1:
            block = block.iloc[:-1]  # its last number may be half written
        filled = block.notna().any(axis=1).to_numpy()
        return block.iloc[: len(block) - filled[::-1].argmax()]

    def _layouts(self) -> list[Layout]:
        return [glance.layout for glance in self._glances]

    def _work_out(self, files: list[RawFile]) -> list[_Glance]:
        glances, doubtful, stamps = [], [], []
        empty = NoRows("has no rows")
        for file in files:
            try:
                with naming(file.name):
                    sample = file.sample()
                    layout = Layout(sample, file, self._options, self._cells)
                    glances.append(_glance(layout, sample))
            except NoRows as error:
                empty = error
            except AmbiguousDates:
                if len(files) == 1:
                    raise
                doubtful.append(layout)
                stamps += [spread(time.text(sample), 50) for time in layout.times()]
        if doubtful:  # one day's file may be ambiguous where a run of such files is not
            known = {time.order for one in glances for time in one.layout.times()} - {None}
            order = known.pop() if len(known) == 1 else order_of(pa.concat_arrays(stamps))
            for layout in doubtful:
                for time in layout.times():
                    time.order = order
                with naming(layout.file.name):
                    glances.append(_glance(layout, layout.file.sample()))
        if not glances:
            raise empty
        return (
            sorted(glances, key=lambda glance: glance.ticks.min()) if _alike(glances) else glances
        )

    def _name_after_files(self) -> None:
        """Files that hold the same one column for the same period are a sensor each."""
        glances = self._glances
        if not _alike(glances) or len(glances[0].sensors) != 1 or not glances[0].ticks.any():
            return
        spans = [(glance.ticks.min(), glance.ticks.max()) for glance in glances]
        if not any(later[0] < (span[0] + span[1]) / 2 for span, later in pairwise(spans)):
            return
        paths = [PurePath(glance.layout.file.name) for glance in glances]
        names = list(map(table_stem, paths))
        if max(Counter(names).values()) > 1:  # such as flow/2024.csv and level/2024.csv
            names = [path.parent.name or name for path, name in zip(paths, names, strict=True)]
        for glance, name in zip(glances, names, strict=True):
            if unit := glance.layout.file.units.get(glance.sensors[0]):
                self._cells.units[name] = unit
            glance.layout.sensor_name, glance.sensors = name, [name]
        glances.sort(key=lambda glance: glance.sensors)
        self._notes.events["named"] += 1

    def _frames(self, layout: Layout, streaming: bool) -> Iterator[pd.DataFrame]:
        first = self._numbered
        with naming(layout.file.name):
            for block in layout.file.blocks() if streaming else layout.all_rows():
                for frame in filter(len, layout.frames(block)):
                    if not isinstance(frame.index, pd.DatetimeIndex):
                        self._runs[first] = layout.file.name
                        self._numbered += len(frame)
                    yield frame

    def _tidy_frames(self, layout: Layout) -> list[pd.DataFrame]:
        parts = defaultdict(list)
        for frame in self._frames(layout, streaming=False):
            parts[tuple(frame.columns)].append(frame)
        zone, events = self._options.timezone, self._notes.events
        frames = [stack(parts.pop(key)) for key in list(parts)]
        with naming(layout.file.name):
            coarse = len(frames) > 1 and any(map(has_coarse_times, frames))
            return [tidy(frames.pop(0), zone, events, coarse) for _ in range(len(frames))]

    def _described(self, block: pd.DataFrame) -> pd.DataFrame:
        files = [layout.file for layout in self._layouts()]
        size = sum(file.size for file in files)
        names = set(block.columns)
        invalid = {name: count for name, count in self._cells.invalid.items() if name in names}
        block.attrs = {
            "units": {name: unit for name, unit in self._cells.units.items() if name in names},
            "invalid": invalid,
            "notes": self._notes.after(block, self._layouts(), invalid),
            "progress": sum(file.done * file.size for file in files) / size if size else 1.0,
        }
        if (
            self._runs and len(files) > 1 and len(block)
        ):  # all so far, as a block may begin within a file
            last = block.index[-1]
            block.attrs["runs"] = {row: name for row, name in self._runs.items() if row <= last}
        return block


def _glance(layout: Layout, sample: pa.Table) -> _Glance:
    """Read the sample, which settles the order of dates and the kind of each sensor."""
    frames = layout.frames(sample)
    layout.skipped, layout.file.done = 0, 0.0
    ticks = np.zeros(1, np.int64)
    if layout.is_wide and layout.time and len(frames[0]):
        ticks = microseconds(frames[0].index)
        ticks = ticks[np.linspace(0, len(ticks) - 1, min(len(ticks), 200)).astype(int)]
    return _Glance(layout, [name for frame in frames for name in frame], ticks)


def _alike(glances: list[_Glance]) -> bool:
    return len({frozenset(glance.sensors) for glance in glances}) == 1
