"""A driver's rows, to a raw table."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from gdn.tables.formats.names import table_names
from gdn.tables.parsing.cells import raw_column
from gdn.tables.parsing.numbers import try_cast

# By PostgreSQL's numbers for them. Its driver gives these as text.
STAMP_TYPES = {1114: pa.timestamp("us"), 1184: pa.timestamp("us", "UTC")}


def raw_table(cells: list[Any], names: list[str], stamps: list[pa.DataType | None]) -> pa.Table:
    """From cells row by row. `stamps` has the type of each column of times that came as text."""
    columns = [
        _times(cells[at :: len(names)], stamp) if stamp else _column(cells[at :: len(names)])
        for at, stamp in enumerate(stamps)
    ]
    return pa.table(columns, names=table_names(names))


def _times(values: list[str | None], kind: pa.DataType) -> pa.Array:
    if (times := try_cast(pa.array(values, pa.string()), kind)) is not None:
        return times
    # Some are no times that a reading could have, such as infinity.
    read = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    return pa.array(read).cast(kind)


def _column(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({float}, {str}, {bool}, {date}):
        return pa.array(values)
    if kinds == {datetime}:
        times = pa.array(values)
        return times.cast(pa.timestamp("us", times.type.tz and "UTC"))
    return raw_column(values if kinds <= {int, float} else list(map(_plain, values)))


def _plain(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return f"\\x{value.hex()}"
    return float(value) if isinstance(value, Decimal) else value
