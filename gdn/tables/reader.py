"""The ways to read a source: whole, in blocks, or as a sample."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from gdn.tables.aligning.tabling import Target
from gdn.tables.assembly import Assembly
from gdn.tables.errors import naming
from gdn.tables.formats.opening import open_sources
from gdn.tables.options import Options
from gdn.tables.ordering import stack
from gdn.tables.origins import source_name

SAMPLE_PIECES = 16
SHORTEST_PIECE = 200  # rows


def read_table(source: Any, **options: Any) -> pd.DataFrame:
    """Read an export of sensor data: one column a sensor, with the time as the index if any.

    `source` is a path to a file or folder, "-" for standard input, a binary file object, an
    Arrow table, a server's address, or a list of these. Numbers become floats, state words
    categoricals and free text strings. `attrs` holds `units`, `notes` on what was understood, and
    the count of `invalid` cells by sensor. Each guess has an override:

    step, hold
        The step of the grid, and the longest that a reading is carried forward, such as "5min".
    start, end
        The first and the last time or row to give. A date alone includes its whole day.
    model_step
        A model's step. Finer data is brought to it and coarser data refused.
    time_column, time_format, dayfirst, year, timezone
        The column ("none" for row numbers); strftime codes, "s", "ms", "us", "ns" or "excel";
        whether 03/04 is 3 April; the oldest row's year if dates have none; the zone of local times.
    layout, tag_column, value_column, quality_column
        "wide" or "long", and the roles of a long table's columns.
    good_quality, suffix
        The good quality codes, such as "0,3", "opc-da" or "opc-ua"; whether the K of 1.2 K is a
        "multiplier" or a "unit".
    header, sep, decimal, encoding, sheet
        The line of the names (0 for none), the separator, the decimal mark, the text encoding,
        and a workbook's sheet by name or by number from 1.
    table, query, node
        What to read from a server: a database's table or query; one or more Prometheus queries;
        one or more OPC UA variables or folders.

    >>> import io
    >>> read_table(io.BytesIO(b"Zeit;Druck\\n21.10.2024 08:00;3,19 bar\\n")).attrs["units"]
    {'Druck': 'bar'}
    """
    (frame,) = _read(source, Options.checked(options), may_stream=False)
    return frame


def read_blocks(
    source: Any, *, target: Target | None = None, **options: Any
) -> Iterator[pd.DataFrame]:
    """The rows of `read_table` in blocks, each with `attrs["progress"]` from 0 to 1.

    Large, wide, time-ordered CSV and Parquet take bounded memory. Other sources come as one
    block. The notes of the last block cover the whole source. With a `target`, the rows are those
    that a monitor of its sensors would make, and may go on from an earlier source's.
    """
    return _read(source, Options.checked(options), may_stream=True, target=target)


def read_readings(source: Any, **options: Any) -> Iterator[list[tuple[pd.DataFrame, bool]]]:
    """A source's readings, not yet made into rows: ordered frames, and whether each is wide."""
    checked = Options.checked(options)
    with naming(source_name(source)), open_sources(source, checked) as files:
        assembly = Assembly(source_name(source), files, checked)
        for block in assembly.readings(assembly.can_stream()):
            wide = isinstance(block, pd.DataFrame)
            yield [(block, True)] if wide else [(own.to_frame(), False) for own in block]


def read_sample(source: Any, max_cells: int, **options: Any) -> list[pd.DataFrame]:
    """The whole table if it has at most `max_cells`, else runs of rows spread over its span."""
    blocks = read_blocks(source, **options)
    held, rows = [], 0
    for block in blocks:
        held.append(block)
        rows += len(block)
        if rows * block.shape[1] > max_cells:
            break
    else:
        table = stack(held)
        table.attrs = held[-1].attrs
        return [table]
    most = max(2, max_cells // held[0].shape[1])
    count = int(np.clip(most // SHORTEST_PIECE, 1, SAMPLE_PIECES))
    # The length is not known yet, so every second piece goes whenever there are too many.
    kept: list[pd.DataFrame] = []
    stride = 1
    for number, piece in enumerate(_pieces(_emptying(held, blocks), most // count)):
        attrs = piece.attrs
        if len(piece) < most // count:
            break
        latest = piece.copy()
        if number % stride == 0:
            kept.append(latest)
        if len(kept) == 2 * count:
            kept, stride = kept[::2], 2 * stride
    if kept[-1] is not latest:
        kept.append(latest)
    pieces = [kept[at] for at in np.linspace(0, len(kept) - 1, count).round().astype(int)]
    note = f"using {count * len(pieces[0]):,} of these rows, in {count} runs spread over the span"
    for piece in pieces:
        piece.attrs = {**attrs, "notes": [*attrs["notes"], note]}
    return pieces


def _read(
    source: Any, options: Options, may_stream: bool, target: Target | None = None
) -> Iterator[pd.DataFrame]:
    with naming(source_name(source)), open_sources(source, options) as files:
        assembly = Assembly(source_name(source), files, options)
        yield from assembly.tables(may_stream and assembly.can_stream(), target)


def _emptying(held: list[pd.DataFrame], rest: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    while held:
        yield held.pop(0)
    yield from rest


def _pieces(blocks: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    """The same rows in pieces of one length, then the remainder, which may be empty."""
    held: list[pd.DataFrame] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= rows:
            joined = _joined(held, block)
            whole = len(joined) // rows * rows
            yield from (joined.iloc[start : start + rows] for start in range(0, whole, rows))
            held = [joined.iloc[whole:]]
    yield _joined(held, block)


def _joined(held: list[pd.DataFrame], latest: pd.DataFrame) -> pd.DataFrame:
    """The blocks with the labels that they had, and the `latest` one's attributes."""
    joined = stack(held).set_axis(held[0].index.append([block.index for block in held[1:]]))
    joined.attrs = latest.attrs
    return joined
