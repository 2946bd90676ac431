"""Scoring files block by block, so that their size does not matter."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from gdn.result import Result
from gdn.signals.timeline import Periods
from gdn.stream import Stream


@dataclass
class Batch:
    """Feeds blocks to a stream, and keeps what is reported at the end."""

    stream: Stream
    maintenance: Periods | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    skipped: int = 0  # rows that the stream had seen before
    notes: dict[str, None] = field(default_factory=dict)  # in order, each once
    _incidents: list[pd.DataFrame] = field(default_factory=list)

    def score(self, blocks: Iterable[pd.DataFrame]) -> Iterator[Result]:
        """The result of each block, without the rows that an earlier run scored."""
        resumed = self.stream.rows > 0
        for block in blocks:
            fresh = self.stream.unseen(block) if resumed else block
            self.skipped += len(block) - len(fresh)
            resumed = resumed and fresh.empty
            if not isinstance(fresh.index, pd.DatetimeIndex):
                fresh = _renumbered(block, len(fresh), self.stream.rows)
            result = self.stream.update(fresh, maintenance=self.maintenance, check_rate=False)
            self.statuses.update(result.scores["status"].value_counts().to_dict())
            self.notes |= dict.fromkeys(result.notes)
            if not self._incidents:  # one from an earlier run may go untouched by these rows
                self._incidents.append(self.stream.open_incidents(fresh.index))
            self._incidents.append(result.incidents)
            yield result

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
