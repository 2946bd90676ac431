"""An OPC UA server's history, as a long table."""

import threading
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager

import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables.aligning.feed import in_microseconds
from gdn.tables.options import Options
from gdn.tables.parsing.cells import raw_column
from gdn.tables.servers.base import Server, Window
from gdn.tables.servers.opcua_access import Access
from gdn.tables.servers.opcua_history import History, Reading
from gdn.tables.servers.opcua_nodes import Variable, find_variables
from gdn.tables.servers.opcua_session import EPOCH, Session, connected
from gdn.tables.servers.opcua_steady import Steady

_COLUMNS = ("time", "tag", "value", "quality", "unit")


class OpcUa(Server):
    def __init__(self, address: str, options: Options) -> None:
        super().__init__(address, options)
        if options.table or options.query:
            raise InputError("an OPC UA server takes --node, not --table or --query")
        self._access = Access.of(address)
        self.secrets.append(self._access.password)

    def session(self, closing: threading.Event) -> AbstractContextManager[Session]:
        return connected(self._access, self.refusal, closing)

    def read(self, window: Window, by: str | None = None) -> Generator[pa.Table, None, None]:
        if by is not None and by.lower() in _COLUMNS:
            raise InputError(f"--by names the folders below the node; call them other than {by!r}")
        with self.session(threading.Event()) as session:
            variables, others = find_variables(session, self.options.node, by is not None)
            if by is not None and not any(one.folder for one in variables):
                raise InputError(
                    f"--by needs a folder for each asset in {listing(self.options.node)}"
                )
            self.units |= {one.name: one.unit for one in variables if one.unit}
            history, (start, end) = History(session, variables), ends_of(window)
            steady = Steady(len(variables), in_microseconds(self.options.hold))
            starts, seen = dict.fromkeys(range(len(variables)), start), set[int]()
            for bound in history.before(starts).values():
                steady.carry(bound, start - 1)
            for block in history.blocks(starts, end or history.far_end()):
                block = steady.add(block, session.now())
                seen.update(one.sensor for one in block)
                yield as_table(block, variables, by)
        if len(history.unkept) == len(variables):
            reasons = listing(sorted(set(history.unkept.values())))
            raise InputError(f"gives no history of {listing(variables)}: {reasons}")
        for phrase, named in {
            "left out as an array or a structure": others,
            "left out for want of history": [variables[at] for at in starts if at not in seen],
            "taken to hold until the next change (see --hold)": [
                variables[at] for at in sorted(steady.prolonged)
            ],
        }.items():
            self.notes += [f"{listing(named)} {phrase}"] * bool(named)


def ends_of(window: Window) -> tuple[int, int | None]:
    """In microseconds since 1970, from which an open start counts."""
    window, epoch = window.in_utc(), pd.Timestamp(EPOCH)
    start, end = (in_microseconds(one and one - epoch) for one in (window.start, window.end))
    return start or 0, end


def as_table(
    readings: Sequence[Reading], variables: Sequence[Variable], by: str | None = None
) -> pa.Table:
    times, sensors, values, codes = zip(*readings, strict=True)
    places = pa.array(sensors)

    def of_each(field: str) -> pa.Array:
        return pa.array([getattr(one, field) for one in variables], pa.string()).take(places)

    cells = raw_column(values)
    columns = {
        "time": pa.array(times, pa.timestamp("us", "UTC")),
        "tag": of_each("name"),
        "value": cells.cast(pa.float64()) if cells.type == pa.null() else cells,
        "quality": pa.array(codes, pa.int64()),
    }
    if any(one.unit for one in variables):
        columns["unit"] = of_each("unit")
    return pa.table(columns | ({by: of_each("folder")} if by else {}))


ADAPTER = OpcUa
