"""Write the scores held in a monitor's store, in the form of `gdn score`.

The monitor may be running. Outputs are CSV, Parquet or JSON lines by their extension.

  gdn export monitor.db --out scores.csv --incidents incidents.csv
  gdn export monitor.db --out march.parquet --sensors --start 2025-03-01 --end 2025-03-31
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd


PARAMETERS = [
    Argument("store"),
    Option("--out", "FILE", "the scores to write", required=True, own=True),
    Option("--incidents", "FILE", "also the incidents, with feedback", own=True),
    Option("--readings", "FILE", "also the readings that were scored"),
    Option("--late", "FILE", "also those that came too late to score"),
    modelling.SENSORS,
    Option("--start --from start", "TIME", "the first time or row to write", own=True),
    Option("--end --to end", "TIME", "the last; a date includes its whole day", own=True),
]


def run(args: Args) -> None:
    outputs = [path for path in (args.out, args.incidents, args.readings, args.late) if path]
    check_outputs(outputs, [args.store])
    from functools import partial

    from gdn.live import Store
    from gdn.phrases import counted
    from gdn.tables.writing import check_extension, write_table

    for path in outputs:
        check_extension(path)
    store = Store(args.store)
    pieces = list(store.pieces(args.start, args.end)) or [(args.start, args.end)]
    rows = _write(args.out, partial(store.table, sensors=args.sensors), pieces)
    if args.readings:
        _write(args.readings, store.readings, pieces)
    if args.late:
        write_table(store.late(args.start, args.end), args.late)
    if args.incidents:
        write_table(store.incidents(args.start, args.end), args.incidents, index=False)
    print(f"Wrote {counted(rows, 'row')} to {', '.join(outputs)}.")


def _write(
    path: str, read: Callable[[Any, Any], "pd.DataFrame"], pieces: list[tuple[Any, Any]]
) -> int:
    from gdn.tables.writing import table_writer

    rows = 0
    with table_writer(path) as writer:
        for start, end in pieces:
            table = read(start, end)
            writer.write(table)
            rows += len(table)
    return rows
