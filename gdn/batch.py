"""Scoring files block by block, so that their size does not matter."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gdn.addresses import is_address
from gdn.detector import Detector
from gdn.result import Result
from gdn.signals.timeline import Periods
from gdn.storage.feeds import read_feed, write_feed
from gdn.stream import Stream
from gdn.tables import read_blocks
from gdn.tables.aligning.coding import Sensors
from gdn.tables.aligning.feed import FeedState
from gdn.tables.aligning.readings import NEVER
from gdn.tables.aligning.tabling import Target
from gdn.tables.ordering import stack

REREAD = pd.Timedelta(days=2)


@dataclass
class Batch:
    """Scores a source with a stream, and keeps what is reported at the end.

    With `goes_on`, a later source may follow, so a row that can yet change waits in the `state`.
    """

    detector: Detector
    stream: Stream
    maintenance: Periods | None = None
    goes_on: bool = False
    statuses: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)  # in order, each once
    _incidents: list[pd.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        sensors, stream = Sensors(list(map(str, self.detector.sensors_))), self.stream
        self._target = Target(sensors)
        if self.goes_on and stream.feed is not None:
            self._target.state, sensors.words = read_feed(stream.feed)
        elif self.goes_on:
            last = NEVER if stream.last_time is None else stream.last_time
            self._target.state = FeedState.after(len(sensors.names), last)

    @property
    def skipped(self) -> Counter[str]:
        """How many readings were `fresh`, `repeated`, too `late` or a `stray`."""
        return self._target.skipped

    @property
    def waits(self) -> bool:
        """Whether the last readings are kept for the next source."""
        state = self._target.state
        return state is not None and (
            len(state.sequencer.pending) > 0 or state.aligner.open_row != NEVER
        )

    def read(self, source: Any, **options: Any) -> Iterator[pd.DataFrame]:
        """The source's blocks at the model's step."""
        options["model_step"] = self.detector.step_
        if is_address(source) and self.goes_on and options.get("start") is None:
            options["start"] = self._reread_from(zoned=bool(options.get("timezone")))
        blocks = read_blocks(source, target=self._target, **options)
        if self.stream.rows and self.stream.last_time is None:
            # Without times, rows seen before are known only by their values in the whole table.
            parts = list(blocks)
            blocks, attrs = iter([whole := stack(parts)]), parts[-1].attrs
            whole.attrs = attrs
        return blocks

    def _reread_from(self, zoned: bool) -> pd.Timestamp | None:
        """Where to ask a server to begin: early enough to get past a mistaken last time."""
        if self.stream.last_time is None:
            return None
        last = pd.Timestamp(self.stream.last_time, unit="us", tz="UTC")
        if last > pd.Timestamp.now("UTC") + REREAD / 2:
            return None
        return last - REREAD if zoned else last.tz_localize(None) - REREAD

    def score(self, blocks: Iterable[pd.DataFrame]) -> Iterator[Result]:
        """The result of each block from `read`, without the rows that an earlier run scored."""
        resumed, target = self.stream.rows > 0, self._target
        for block in blocks:
            if target.revoked_after is not None:
                self.stream.go_back(target.revoked_after)
                self.notes["the last rows scored before had a mistaken time"] = None
                target.revoked_after = None
            if self.goes_on and not isinstance(block.index, pd.DatetimeIndex):
                fresh = len(self.stream.unseen(block) if resumed else block)
                target.skipped["repeated"] += len(block) - fresh
                block, resumed = _renumbered(block, fresh, self.stream.rows), False
            result = self.stream.update(block, maintenance=self.maintenance, check_rate=False)
            self.statuses.update(result.scores["status"].value_counts().to_dict())
            self.notes |= dict.fromkeys(result.notes)
            if not self._incidents:  # one from an earlier run may go untouched by these rows
                self._incidents.append(self.stream.open_incidents(block.index))
            self._incidents.append(result.incidents)
            yield result

    def trends(self) -> pd.DataFrame:
        """As `Result.trends`, with the rows of the earlier runs that the state remembers."""
        return self.stream.trends()

    def state(self) -> bytes:
        """For the next run."""
        target = self._target
        feed = None if target.state is None else write_feed(target.state, target.sensors.words)
        return self.stream.state(feed)

    @property
    def incidents(self) -> pd.DataFrame:
        """The latest version of each incident that the blocks touched, or that is still open."""
        table = pd.concat(self._incidents).drop_duplicates("id", keep="last")
        return table.sort_values("id", ignore_index=True)


def _renumbered(block: pd.DataFrame, rows: int, first: int) -> pd.DataFrame:
    """The last `rows` of a block without times, numbered from `first`, and its runs with them."""
    skipped = len(block) - rows
    fresh = block.iloc[skipped:].set_axis(pd.RangeIndex(rows) + first)
    if runs := block.attrs.get("runs"):
        shift = first - skipped - int(block.index[0])
        fresh.attrs["runs"] = {row + shift: name for row, name in runs.items()}
    return fresh
