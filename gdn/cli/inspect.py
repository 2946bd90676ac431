"""Say how an export is read, grade each sensor, and say what gdn will do about each finding.

examples:
  gdn inspect history.csv
  gdn inspect history.xlsx --sheet 2 --step 5min --out grades.csv
"""

import argparse
from typing import TYPE_CHECKING

from gdn.cli.reading import add_reading_arguments, reading_options

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 50_000_000  # a larger table is graded on a sample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="files, folders, or - for standard input"
    )
    parser.add_argument(
        "--out", metavar="FILE", help="also write the grades (.csv, .parquet, .jsonl)"
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gdn.files import check_outputs
    from gdn.tables import read_sample
    from gdn.tables.ordering import stack
    from gdn.tables.quality import inspect_table
    from gdn.tables.writing import check_extension, write_table

    if args.out:
        check_extension(args.out)
        check_outputs([args.out], args.data)
    pieces = read_sample(args.data, MAX_CELLS, **reading_options(args))
    frame = stack(pieces)
    frame.attrs = pieces[0].attrs
    inspection = inspect_table(frame)
    print(*frame.attrs["notes"], "", *_grade_lines(inspection.sensors), "", sep="\n")
    if len(pieces) > 1:
        print(
            "The grades and the lines below describe the sample, whose runs have gaps between them."
        )
    print(*inspection.findings, sep="\n")
    if args.out:
        write_table(inspection.sensors, args.out)


def _grade_lines(sensors: "pd.DataFrame") -> list[str]:
    rows = [("sensor", "grade", "kind", "unit", "findings")]
    rows += sensors[["grade", "kind", "unit", "findings"]].itertuples(name=None)
    widths = [max(len(row[at]) for row in rows) for at in range(4)] + [0]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
