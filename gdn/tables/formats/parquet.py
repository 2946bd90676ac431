"""Parquet files as raw tables."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gdn.errors import InputError
from gdn.tables.errors import NoRows, first_line
from gdn.tables.formats import raw
from gdn.tables.formats.names import table_names


class ParquetFile(raw.RawFile):
    """A Parquet file, read a batch at a time however large its row groups are."""

    can_stream = True

    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name)
        self._path = path
        with self._open() as file:
            self._names = table_names(file.schema_arrow.names)
            self._rows = file.metadata.num_rows
            self._groups = file.num_row_groups
        self._row_bytes = 8 * max(1, len(self._names))
        self.size = self._rows * self._row_bytes

    def _open(self) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(self._path, buffer_size=2**16, pre_buffer=False)
        except (OSError, ValueError) as error:
            raise InputError(f"is a damaged Parquet file: {first_line(error)}") from None

    def _batches(self, size: int, groups: list[int] | None = None) -> Iterator[pa.Table]:
        with self._open() as file:
            try:
                for batch in file.iter_batches(max(16, size // self._row_bytes), groups):
                    batch.validate(full=True)
                    yield pa.table(batch.columns, names=self._names)
            except (OSError, ValueError) as error:
                raise InputError(f"is a damaged Parquet file: {first_line(error)}") from None

    def _sample(self) -> pa.Table:
        if self.size <= raw.SAMPLE_BYTES:
            pieces = list(self._batches(raw.SAMPLE_BYTES))
        else:
            groups = np.unique(np.linspace(0, self._groups - 1, 8).astype(int)).tolist()
            size = raw.SAMPLE_BYTES // len(groups)
            pieces = [p for group in groups for p in islice(self._batches(size, [group]), 1)]
        if not pieces:
            raise NoRows("has no rows")
        return pa.concat_tables(pieces)

    def _blocks(self) -> Iterator[pa.Table]:
        rows = 0
        for block in self._batches(raw.BLOCK_BYTES):
            rows += block.num_rows
            self.done = rows / max(1, self._rows)
            yield block
