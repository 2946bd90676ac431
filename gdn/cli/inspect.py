"""Say how an export is read, grade each sensor, and say what gdn will do about each finding.

DATA is files, folders, or - for standard input. --write-config fits a model to make its
guesses, and drafts sensors that look like weather as inputs, so check those.

  gdn inspect history.csv
  gdn inspect history.xlsx --sheet 2 --step 5min --out grades.csv
  gdn inspect history.csv --write-config plant.toml
"""

from pathlib import Path
from typing import TYPE_CHECKING

from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.reading import PERIOD, READING, reading_options
from gdn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 50_000_000  # a larger table is graded on a sample


PARAMETERS = [
    Argument("data", nargs=-1, required=True),
    Option("--out", "FILE", "also write the grades (.csv, .parquet, .jsonl)", own=True),
    Option("--write-config", "FILE", "draft a settings file with gdn's guesses"),
    *PERIOD,
    *READING,
]


def run(args: Args) -> None:
    from gdn.files import check_outputs
    from gdn.tables import read_sample
    from gdn.tables.ordering import stack
    from gdn.tables.quality import inspect_table
    from gdn.tables.writing import check_extension, write_table

    if args.out:
        check_extension(args.out)
    check_outputs([args.out, args.write_config], args.data)
    if args.write_config and Path(args.write_config).exists():
        raise InputError(
            f"{args.write_config} exists already, and may hold your edits; name another"
        )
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
    if args.write_config:
        from gdn.cli.drafting import write_draft

        write_draft(args.write_config, pieces, inspection.sensors, reading_options(args))


def _grade_lines(sensors: "pd.DataFrame") -> list[str]:
    rows = [("sensor", "grade", "kind", "unit", "findings")]
    rows += sensors[["grade", "kind", "unit", "findings"]].itertuples(name=None)
    widths = [max(len(row[at]) for row in rows) for at in range(4)] + [0]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
