"""A monitor's store, which may grow while it is shown."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gdn import Detector
from gdn.app.sources.base import MEMO_SIZE, Names, Part, Source
from gdn.app.sources.memo import Memo
from gdn.app.sources.sums import Sums
from gdn.charts.thinning import bucket_starts, envelope
from gdn.files import PathLike
from gdn.live import Store
from gdn.signals.columns import Columns

WHOLE_PIECES = 4  # a range with more pieces than this is never in memory at once
PIECE_BUCKETS = 256


class _Caches(NamedTuple):
    memo: Memo
    thinned: Memo
    columns: Memo
    sums: Sums


class StoreSource(Source):
    def __init__(self, path: PathLike) -> None:
        self.name, self.store, self._latest = Path(path).name, Store(path), Memo(1)
        self.sums.warm()

    @property
    def memo(self) -> Memo:
        return self._caches().memo

    @property
    def sums(self) -> Sums:
        return self._caches().sums

    @property
    def detector(self) -> Detector:
        return self.store.detector()

    @property
    def revision(self) -> Hashable:
        return self.store.status().revision

    def span(self) -> tuple[Any, Any] | None:
        return self.store.span()

    def incidents(self) -> pd.DataFrame:
        return self.store.incidents()

    def scores(self, start: Any, end: Any) -> pd.DataFrame:
        read = partial(self.store.scores, start, end)
        return read() if start == end else self._lately(("scores", start, end), read)

    def table(self, part: Part, start: Any, end: Any, sensors: Names = None) -> pd.DataFrame:
        read = partial(getattr(self.store, part), start, end, sensors)
        if sensors is None or len(sensors) > 2:
            rows = read()
        else:
            rows = self._lately((part, start, end, *sensors), read)
        if part != "readings" or rows.columns.empty:
            return rows
        columns = _only(self.detector.model_.columns, rows.columns)
        return pd.DataFrame(columns.select(rows)[0].T, rows.index, rows.columns, float)

    def rows_as_read(self, start: Any, end: Any) -> pd.DataFrame:
        return self.store.readings(start, end)

    def peaks(self, start: Any, end: Any) -> pd.DataFrame:
        pieces = list(self.store.pieces(start, end))
        if len(pieces) <= WHOLE_PIECES:
            return super().peaks(start, end)
        thinned = self._caches().thinned
        return pd.concat(thinned.get(piece, partial(self._thin, *piece)) for piece in pieces)

    def suspicion(self, start: Any, end: Any) -> pd.Series:
        return self.store.rank_sensors(start, end)

    def pieces(self, start: Any = None) -> Iterator[tuple[Any, Any]]:
        return self.store.pieces(start)

    def _caches(self) -> _Caches:
        """Empty ones, whenever the model changes or another store has taken this one's path."""
        identity, detector = self.store.status().revision[0], self.detector
        return self._latest.get(
            (identity, detector),
            lambda: _Caches(Memo(MEMO_SIZE), Memo(1024), Memo(12), Sums(self, detector)),
        )

    def _lately(self, key: Hashable, read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A few columns, which several parts of a page and the next page ask for again."""
        return self._caches().columns.get((key, self.revision), read)

    def _thin(self, start: Any, end: Any) -> pd.DataFrame:
        scores = self.store.sensor_scores(start, end)
        return envelope(scores, bucket_starts(scores.index, PIECE_BUCKETS))


def _only(columns: Columns, sensors: pd.Index) -> Columns:
    """These of a model's sensors, so that encoding a few costs no more than reading them."""
    places, blanks = columns.locate(sensors), columns.placeholders
    own = {name: getattr(blanks, name)[places] for name in ("applies", "seen", "low", "high")}
    return replace(
        columns,
        names=[columns.names[place] for place in places],
        units=[columns.units[place] for place in places],
        placeholders=replace(blanks, **own),
    )
