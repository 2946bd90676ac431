"""Files of periods, such as known faults or maintenance, and the rows that they cover."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.evaluation.lead import Span, first_within
from gdn.evaluation.metrics import Event, Truth
from gdn.phrases import counted, listing
from gdn.tables import dates
from gdn.tables.errors import naming
from gdn.tables.labels import plain_name
from gdn.tables.options import Options
from gdn.tables.ordering import localize
from gdn.tables.origins import source_name
from gdn.tables.plain import as_text, column_of, open_sources, parse_times

_HEADERS = {
    "start": r"(start|begin|from)(ed|s)?(at|time|date|datetime|timestamp|row)?",
    "end": r"(end|stop|to|until|finish)(ed|s)?(at|time|date|datetime|timestamp|row)?",
    "sensors": r"(cause)?(sensor|tag)s?",
}
_LOG_HEADERS = (
    r"fail(ed|ure)(at|on|time|date|datetime|timestamp|row)",
    r"datetime|timestamp|date|time|row",
    r"fail(ed|ure)",
)
_HALVES = "date", "time"  # a log may give each its own column
_WRITTEN_LIST = r"""\[(['"].*['"])?\]"""  # as JSON and pandas write one
_ROW_NUMBER = r"\s*(\d{1,7})(\.0*)?\s*"  # a longer number is a date or a time since 1970


def read_periods(
    source: Any, *, dayfirst: bool | None = None, timezone: str | None = None, log: bool = False
) -> pd.DataFrame:
    """The columns start, end (inclusive) and sensors (a list) from a path or binary file.

    Starts and ends are times in one format, or row numbers. If they are dates with no time of day,
    a period lasts to the end of its last day. The optional sensors are separated by semicolons
    or, in a cell with none, by commas. `dayfirst` and `timezone` are as in `read_table`.
    A `log` of failures needs no ends, and may call its starts "date", "time" or "failure".
    """
    options = Options.checked({"time_column": "none", "dayfirst": dayfirst, "timezone": timezone})
    with naming(source_name(source)), open_sources(source, options) as files:
        cells: dict[str, list[Any]] = {role: [] for role in _HEADERS}
        for block in (block for file in files for block in file.blocks()):
            for role, found in cells.items():
                found += _cells(block, role, log)
        rows = [row for row in zip(*cells.values(), strict=True) if any(row)]
        if log:
            rows = [(start, end or start, names) for start, end, names in rows]
        if not rows:
            raise InputError("has no periods")
        for number, (start, end, _) in enumerate(rows, 1):
            if not (start and end):
                raise InputError(f"period {number} has no {'end' if start else 'start'}")
        starts, ends, sensors = zip(*rows, strict=True)
        periods = _bounds([*starts, *ends], options)
        if len(backwards := np.flatnonzero(periods["end"] < periods["start"])):
            raise InputError(f"period {backwards[0] + 1} ends before it starts")
        return periods.assign(sensors=[_names(cell) for cell in sensors])


def period_truth(
    periods: pd.DataFrame, index: pd.Index, sensors: Sequence[str], warning: Span | None = None
) -> tuple[Truth, list[str]]:
    """Each period as an event on the rows of `index`, and notes on what was left out.

    With a duration for `warning`, a failure needs no row of its own: one in that time will do.
    """
    if absent := {"start", "end"} - set(periods.columns):
        raise InputError(f"the periods have no column {min(absent)!r}")
    for bounds in periods["start"], periods["end"]:
        if len(bounds) and _kind(bounds) != _kind(index):
            zones = "; give --timezone" if bounds.dtype.kind == index.dtype.kind == "M" else ""
            raise InputError(f"the periods have {_kind(bounds)}, the data {_kind(index)}{zones}")
    if not index.is_monotonic_increasing:
        raise InputError("the data's index must increase for periods to be matched to it")

    causes = [_names(cell) for cell in periods.get("sensors", [None] * len(periods))]
    events, notes = [], []
    for start, end, names in zip(periods["start"], periods["end"], causes, strict=True):
        rows = index.slice_indexer(start, end)
        known = tuple(name for name in names if name in sensors)
        event = Event(int(rows.start), int(rows.stop), known)
        first = event.start
        if isinstance(warning, pd.Timedelta):
            event, first = event._replace(logged=(start, end)), first_within(index, start, warning)
        if first < event.stop:
            events.append(event)
    if len(events) < len(periods):
        span = f"the data, which runs from {index[0]} to {index[-1]}"
        if not events:
            raise InputError(f"no period covers a row of {span}")
        notes.append(
            f"Left out {counted(len(periods) - len(events), 'period')} with no row in {span}."
        )
    if strangers := sorted({name for names in causes for name in names} - set(sensors)):
        notes.append(f"Left out causes that are not the model's sensors: {listing(strangers)}.")
    events.sort(key=lambda event: (event.start, event.logged, event))
    return Truth.from_events(events, len(index)), notes


def _cells(block: pa.Table, role: str, log: bool) -> list[Any]:
    headers = [_HEADERS[role], *(_LOG_HEADERS if log and role == "start" else ())]
    for header, name in product(headers, block.column_names):
        if re.fullmatch(header, plain_name(name)):
            column, named = column_of(block, name), {plain_name(n): n for n in block.column_names}
            own = plain_name(name)  # in text with spaces between cells, the reader names the clock
            parts = _HALVES if own in _HALVES else (own, f"{own}clock")
            if all(half in named for half in parts):
                halves = (as_text(column_of(block, named[half])).to_pylist() for half in parts)
                return [" ".join(filter(None, both)) for both in zip(*halves, strict=True)]
            return (column if pa.types.is_nested(column.type) else as_text(column)).to_pylist()
    if role == "start" or (role == "end" and not log):
        raise InputError(f"has no column {role!r}; it has {listing(block.column_names, 8)}")
    return [None] * block.num_rows


def _bounds(cells: list[str], options: Options) -> pd.DataFrame:
    """Starts then ends, read together so that one format fits them all."""
    if all(re.fullmatch(_ROW_NUMBER, cell) for cell in cells):
        starts, ends = np.array(cells, float).astype(int).reshape(2, -1)
        return pd.DataFrame({"start": starts, "end": ends})
    if options.dayfirst is None:
        # Faults do not follow each other day by day, so the reader may not guess from that.
        dates.date_order(dates.distinct_dates(pa.array(cells)), within_days=False)
    times, count = parse_times(cells, dayfirst=options.dayfirst), len(cells) // 2
    is_end = np.arange(len(times)) >= count
    if (times == times.normalize()).all() and not any(":" in cell for cell in cells):
        times = times.where(~is_end, times + pd.Timedelta(days=1) - pd.Timedelta(1, "us"))
    times = localize(pd.DataFrame(index=times), options.timezone, second=is_end).index
    return pd.DataFrame({"start": times[:count], "end": times[count:]})


def _names(cell: Any) -> list[str]:
    if isinstance(cell, str) and re.fullmatch(_WRITTEN_LIST, cell):
        cell = [name for _, name in re.findall(r"""(['"])(.*?)\1""", cell)]
    elif isinstance(cell, str):
        cell = cell.split(";" if ";" in cell else ",")
    names = [str(name).strip() for name in cell] if pd.api.types.is_list_like(cell) else []
    return list(dict.fromkeys(filter(None, names)))


def _kind(values: pd.Index | pd.Series) -> str:
    if values.dtype.kind != "M":
        return "row numbers" if values.dtype.kind in "iuf" else "text"
    zoned = isinstance(values.dtype, pd.DatetimeTZDtype)
    return f"times with {'a' if zoned else 'no'} time zone"
