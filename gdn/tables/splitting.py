"""A table of many assets to the raw rows of each, so that each is read, or fails, alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gdn.errors import InputError
from gdn.tables import options as limits
from gdn.tables.errors import NoRows, naming
from gdn.tables.formats.opening import open_sources
from gdn.tables.formats.raw import RawFile, column_of, find_column
from gdn.tables.origins import source_name
from gdn.tables.parsing.cells import as_text
from gdn.tables.parsing.long import group_rows
from gdn.tables.words import clean_text

SPLIT_BYTES = 128 * 2**20  # of rows are sorted by asset at a time
NO_ASSET = ""


def split_table(source: Any, by: str, **options: Any) -> Iterator[tuple[str, pa.Table]]:
    """Each value of the column `by` with some of its rows, in one pass and in bounded memory.

    A value comes again for each further piece of its rows; `joined` puts the pieces together for
    `read_table`. Rows that have readings but no value come under `NO_ASSET`.
    """
    with (
        naming(source_name(source)),
        open_sources(source, limits.Options.checked(options), by) as files,
    ):
        found = False
        for file in files:
            with naming(file.name):
                for block in _large_blocks(file, by):
                    found = True
                    yield from _split(file.marked(block), find_column(block, by))
        if not found:
            raise NoRows("has no rows")


def joined(pieces: list[pa.Table]) -> list[pa.Table]:
    """One asset's pieces as a table for each file that they came from."""
    files: dict[str, list[pa.Table]] = {}
    for piece in pieces:
        files.setdefault(source_name(piece), []).append(piece)
    return [pa.concat_tables(tables).combine_chunks() for tables in files.values()]


def _large_blocks(file: RawFile, by: str) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for block in file.blocks():
        find_column(block, by)
        # Dictionaries are decoded, or each asset's piece would carry the words of all.
        held.append(pa.table({name: column_of(block, name) for name in block.column_names}))
        if sum(table.nbytes for table in held) >= SPLIT_BYTES:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _are_headers(rows: pa.Table) -> bool:
    """Whether these rows only repeat the names of the columns, as joined files do."""
    cells = {
        name: as_text(column_of(rows, name)).unique().to_pylist() for name in rows.column_names
    }
    return any([clean_text(cell or "") for cell in seen] == [name] for name, seen in cells.items())


def _split(block: pa.Table, key: str) -> Iterator[tuple[str, pa.Table]]:
    if len(as_text(column_of(block, key)).unique()) > limits.MAX_COLUMNS:
        raise InputError(
            f"the column {key!r} has over {limits.MAX_COLUMNS:,} different values, which is the "
            "limit for one table; if each is an asset, give each a file or a folder"
        )
    groups = group_rows(block, [key])
    readings = block.drop_columns(key)
    filled = (column.is_valid().to_numpy() for column in readings.columns)
    unnamed = sum(filled, np.zeros(len(block), int)) > 1
    for rows in groups.values():
        unnamed[rows] = False
    if key in groups and _are_headers(readings.take(groups[key])):
        del groups[key]
    if unnamed.any():
        groups[NO_ASSET] = np.flatnonzero(unnamed)
    if groups:
        ordered, start = readings.take(np.concatenate(list(groups.values()))), 0
        for asset, rows in groups.items():
            yield asset, ordered.slice(start, len(rows))
            start += len(rows)
