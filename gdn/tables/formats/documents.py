"""Parquet, workbooks and JSON as raw tables."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.formats import raw
from gdn.tables.formats.header import HEAD_ROWS, SAVED_INDEX, NoRows, find_header, unique_names
from gdn.tables.options import MAX_SHEET_CELLS, Options, check_columns
from gdn.tables.parsing.cells import cell_text, clean_text, raw_column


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
            raise InputError(f"is a damaged Parquet file: {raw.first_line(error)}") from None

    def _batches(self, size: int, groups: list[int] | None = None) -> Iterator[pa.Table]:
        with self._open() as file:
            try:
                for batch in file.iter_batches(max(16, size // self._row_bytes), groups):
                    batch.validate(full=True)
                    yield pa.table(batch.columns, names=self._names)
            except (OSError, ValueError) as error:
                raise InputError(f"is a damaged Parquet file: {raw.first_line(error)}") from None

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


def table_names(names: list[str]) -> list[str]:
    """The names of an Arrow table's columns, where pandas may have stored its index."""
    saved = (re.sub(r"^__index_level_(\d+)__$", SAVED_INDEX + r"\1", name) for name in names)
    return unique_names(list(map(clean_text, saved)))


def read_workbook(name: str, path: Path, options: Options) -> raw.RawFile:
    """The chosen sheet of an Excel or OpenDocument workbook, or the one with the most cells."""
    _check_extent(path)
    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            titles = _chosen_sheets(book.sheet_names, options.sheet)
            sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            others = [title for title in book.sheet_names if title != sheet.name]
            rows = sheet.to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        raise InputError(f"is a damaged or locked workbook: {raw.first_line(error)}") from None
    head = [[cell_text(cell) or "" for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(head, options.header)
    columns = zip(*rows[header.rows :], strict=True)
    cells = [raw_column([None if cell == "" else cell for cell in column]) for column in columns]
    book_file = raw.RawFile(name, pa.table(cells, names=header.names))
    book_file.units = header.units
    if others:
        book_file.notes.append(f"sheet {sheet.name!r} (--sheet picks {listing(others)})")
    book_file.notes += header.notes
    return book_file


def _chosen_sheets(titles: list[str], wanted: str | int | None) -> list[str]:
    if wanted is None:
        return titles
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    if title := (numbered | {title.casefold(): title for title in titles}).get(
        str(wanted).casefold()
    ):
        return [title]
    raise InputError(f"has no sheet {wanted!r}; it has {listing(titles, 8)}")


def _check_extent(path: Path) -> None:
    """Refuse a sheet with a stray cell far away: calamine would allocate all cells between."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, over "
                        f"the limit of {MAX_SHEET_CELLS:,} cells; delete stray cells or save as CSV"
                    )


def read_json(name: str, path: Path) -> raw.RawFile:
    """JSON lines, or one JSON list of records."""
    unfinished: list[str] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline().strip()
        if first.startswith("{") and first.endswith("}") and _listed(_loads(first, 1)) is None:
            file.seek(0)
            records: Iterable[Any] | None = _json_lines(file, unfinished)
        else:
            records = _listed(_loads(first + "\n" + file.read(), 1))
        if records is None:
            raise InputError("is JSON, but neither a list of records nor one record a line")
        json_file = raw.RawFile(name, records_table(records))
    json_file.cut_off = bool(unfinished)
    return json_file


def _listed(document: Any) -> list[Any] | None:
    """The records of a list, or of an object that wraps one list."""
    parts = document.values() if isinstance(document, dict) else [document]
    lists = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    return lists[0] if len(lists) == 1 else None


def _json_lines(lines: Iterable[str], unfinished: list[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _loads(line, number)
        except InputError:
            if line.endswith("\n"):
                raise
            unfinished.append(line)


def _loads(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise InputError(f"line {at} is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"line {line} holds JSON that is too deep or too long") from None


def records_table(records: Iterable[Any]) -> pa.Table:
    """Records as columns; {"pump": {"flow": 1}} gives the column pump.flow."""
    columns: dict[str, list[Any]] = {}
    rows = 0
    for record in records:
        if not isinstance(record, dict):
            raise InputError(f"record {rows + 1} is not a JSON object")
        for key, value in _flat(record).items():
            column = columns.get(key)
            if column is None:
                check_columns(len(columns) + 1)
                column = columns[key] = []
            if len(column) < rows:
                column += [None] * (rows - len(column))
            column.append(value)
        rows += 1
    cells = [raw_column(column + [None] * (rows - len(column))) for column in columns.values()]
    return pa.table(cells, names=table_names([cell_text(key) or "" for key in columns]))


def _flat(record: dict[str, Any], depth: int = 8) -> dict[str, Any]:
    if not depth or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat
