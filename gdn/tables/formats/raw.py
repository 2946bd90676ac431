"""A file's cells before they are understood, as Arrow tables."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gdn.errors import InputError
from gdn.phrases import listing

BLOCK_BYTES = 16 * 2**20
SAMPLE_BYTES = 2 * 2**20
SAMPLE_PIECES = 32


class RawFile:
    """One file's rows. This base class serves a table that is already in memory."""

    can_stream = False
    sep: str | None = None

    def __init__(self, name: str, table: pa.Table | None = None) -> None:
        self.name = name
        self.size = 0 if table is None else table.nbytes  # about its bytes when read
        self.done = 0.0  # the share that `blocks` has given
        self.cut_off = False  # whether an unfinished last line was left out
        self.miscount: tuple[int, int] | None = None  # the rows that it states, and that it has
        self.open_ended = False  # whether the last row has no line end, and so may yet grow
        self.units: dict[str, str] = {}
        self.notes: list[str] = []
        self.folder_keys: dict[str, str] = {}  # from folders such as asset=pump1
        self._table = table

    def sample(self) -> pa.Table:
        """Runs of rows from start to end, in file order; all rows of a small file."""
        return self._with_keys(self._sample())

    def blocks(self) -> Iterator[pa.Table]:
        """All rows, in file order."""
        for block in self._blocks():
            if block.num_rows:
                yield self._with_keys(block)
        self.done = 1.0

    def all_rows(self, decimal: str, names_as_text: list[str]) -> Iterator[pa.Table]:
        """`blocks` for a caller that keeps them all, with hints for reading them faster."""
        return self.blocks()

    def marked(self, rows: pa.Table) -> pa.Table:
        """Some of this file's rows, with what else it takes to read them apart from it."""
        origin = {"name": self.name, "units": self.units, "sep": self.sep}
        return rows.replace_schema_metadata({b"gdn": json.dumps(origin)})

    def _sample(self) -> pa.Table:
        assert self._table is not None
        return self._table

    def _blocks(self) -> Iterator[pa.Table]:
        yield self._sample()

    def _with_keys(self, table: pa.Table) -> pa.Table:
        for key, value in self.folder_keys.items():
            if key not in table.column_names:
                table = table.append_column(key, pa.repeat(value, table.num_rows))
        return table


def column_of(table: pa.Table, name: str) -> pa.Array:
    """One column in one piece; nulls if this block lacks it, as JSON records may."""
    at = table.schema.get_field_index(name)
    if at < 0:
        return pa.nulls(table.num_rows, pa.string())
    column = table.column(at)
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def find_column(table: pa.Table, wanted: str) -> str:
    """The column that an option names, in any case."""
    matches = [name for name in table.column_names if name.casefold() == wanted.strip().casefold()]
    if not matches:
        raise InputError(f"has no column {wanted!r}; it has {listing(table.column_names, 8)}")
    return wanted if wanted in matches else matches[0]


def spread(rows: pa.Table | pa.Array, most: int) -> pa.Table | pa.Array:
    """At most so many rows or cells, evenly from start to end."""
    return rows if len(rows) <= most else rows.take(np.linspace(0, len(rows) - 1, most).astype(int))
