"""Frames to CSV, Parquet or JSON lines."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gdn.errors import InputError
from gdn.files import PathLike, atomic_path

# Spreadsheets run a cell that begins like this, so CSV puts an apostrophe before it.
FORMULA = r"'*[=+\-@\t\r]"
_CELLS_AT_ONCE = 1_000_000


class TableWriter:
    """Appends frames with the same columns to an open file."""

    def __init__(self, file: BinaryIO, index: bool) -> None:
        self._file = file
        self._index = index
        self._columns: list[str] | None = None

    def write(self, frame: pd.DataFrame) -> None:
        """Append the rows of `frame`."""
        flat = _flatten(frame, self._index)
        if self._columns is None:
            self._columns = list(flat.columns)
            self._begin(flat)
        elif list(flat.columns) != self._columns:
            raise ValueError("every block of a table must have the same columns")
        rows = max(1, _CELLS_AT_ONCE // max(1, flat.shape[1]))
        for start in range(0, len(flat), rows):
            self._append(flat.iloc[start : start + rows])

    def close(self) -> None:
        """Finish the file."""

    def _begin(self, flat: pd.DataFrame) -> None:
        pass

    def _append(self, flat: pd.DataFrame) -> None:
        raise NotImplementedError


class _CsvWriter(TableWriter):
    def _begin(self, flat: pd.DataFrame) -> None:
        names = _csv_text(pa.array(list(flat.columns), pa.string()))
        self._file.write((",".join(names.to_pylist()) + "\n").encode())

    def _append(self, flat: pd.DataFrame) -> None:
        # Arrow's own CSV writer quotes every text cell or none; this quotes where needed.
        cells = [_csv_cells(flat[name]) for name in flat]
        if len(cells) == 1:  # a blank line would not read back as a row
            cells = [cells[0].fill_null('""')]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        self._file.write(whole[0].as_buffer())
        self._file.write(b"\n")


class _JsonWriter(TableWriter):
    def _append(self, flat: pd.DataFrame) -> None:
        lines = flat.to_json(
            orient="records",
            lines=True,
            date_format="iso",
            date_unit="us",
            double_precision=15,
            force_ascii=False,
        )
        self._file.write(lines.encode())


class _ParquetWriter(TableWriter):
    _writer: pq.ParquetWriter | None = None
    _first = pd.DataFrame()

    def _begin(self, flat: pd.DataFrame) -> None:
        self._first = flat.iloc[:0]

    def _append(self, flat: pd.DataFrame) -> None:
        table = pa.table({name: _arrow(flat[name]) for name in flat})
        if self._writer is None:
            text = [field.name for field in table.schema if pa.types.is_string(field.type)]
            self._writer = pq.ParquetWriter(self._file, table.schema, use_dictionary=text)
        self._writer.write_table(table.cast(self._writer.schema))

    def close(self) -> None:
        if self._writer is None:
            self._append(self._first)
        if self._writer is not None:
            self._writer.close()


_WRITERS: dict[str, type[TableWriter]] = {
    ".csv": _CsvWriter,
    ".parquet": _ParquetWriter,
    ".pq": _ParquetWriter,
    ".jsonl": _JsonWriter,
    ".ndjson": _JsonWriter,
}


def check_extension(path: PathLike) -> None:
    """Refuse a path whose extension names no format that gdn writes."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: cannot write this format; end it in .csv, .parquet or .jsonl")


@contextmanager
def table_writer(path: PathLike, *, index: bool = True) -> Iterator[TableWriter]:
    """Yield a writer whose `write(frame)` appends; the file appears once the block succeeds."""
    check_extension(path)
    kind = _WRITERS[Path(path).suffix.lower()]
    with (
        atomic_path(path) as scratch,
        scratch.open("wb") as file,
        closing(kind(file, index)) as out,
    ):
        yield out


def write_table(frame: pd.DataFrame, path: PathLike, *, index: bool = True) -> None:
    """Write `frame` in the format of the path's extension, with its index as the first column."""
    with table_writer(path, index=index) as writer:
        writer.write(frame)


def csv_bytes(frame: pd.DataFrame, *, index: bool = True) -> bytes:
    """The CSV file that `write_table` would write."""
    file = io.BytesIO()
    _CsvWriter(file, index).write(frame)
    return file.getvalue()


def _flatten(frame: pd.DataFrame, index: bool) -> pd.DataFrame:
    flat = pd.DataFrame(frame).rename(columns=str)
    if not index:
        return flat
    default = "time" if isinstance(frame.index, pd.DatetimeIndex) else "row"
    name = str(frame.index.name or default)
    while name in flat.columns:
        name += "_"
    return pd.concat([pd.DataFrame({name: flat.index}), flat.reset_index(drop=True)], axis=1)


def _arrow(column: pd.Series) -> pa.Array:
    """A column in a type that does not depend on which values this block happens to hold."""
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # mixed types
        array = pa.array(column.astype("str"), from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type) or pa.types.is_large_string(array.type):
        return array.cast(pa.string())
    if array.type == pa.list_(pa.null()):
        return array.cast(pa.list_(pa.string()))
    return array


def _csv_cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "m":
        column = column.astype("str")
    array = _arrow(column)
    if pa.types.is_timestamp(array.type):
        return _csv_times(array)
    if pa.types.is_list(array.type):
        array = pc.binary_join(array.cast(pa.list_(pa.string())), "; ")
    if pa.types.is_string(array.type):
        coded = array.dictionary_encode()
        return _csv_text(coded.dictionary).take(coded.indices)
    return array.cast(pa.string())


def _csv_times(times: pa.Array) -> pa.Array:
    """ISO times with no more decimals than they need."""
    ticks = times.drop_null().cast(pa.int64()).to_numpy()
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
    for unit, count in per_second.items():
        if not np.any(ticks % (per_second[times.type.unit] // count)):
            times = times.cast(pa.timestamp(unit, times.type.tz))
            break
    if times.type.tz != "UTC":
        return times.cast(pa.string())
    plain = times.cast(pa.timestamp(times.type.unit)).cast(pa.string())  # far faster than zoned
    return pc.binary_join_element_wise(plain, "Z", "")


def _csv_text(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
