"""Backtest a model on labelled faults, or find what size of fault each sensor would reveal.

  gdn evaluate plant.gdn march.csv --labels label --train history.csv
  gdn evaluate plant.gdn march.csv --labels faults.csv
  gdn evaluate plant.gdn year.csv --from 2025-04-01 --labels repairs.csv --warning 10d
  gdn evaluate plant.gdn march.csv

Labels are a column or a file of periods. Without them, faults are injected into a copy of the data.

In a column, case, spaces and underscores do not matter. Rows with other values than these are left
out of every figure unless --normal or --faulty names them; a column of 1 and -1 needs both.

  normal: 0, false, no, normal, nominal, ok, good, healthy, benign, no attack, no fault
  faulty: 1, true, yes, abnormal, alarm, anomalous, anomaly, attack, bad, failure, fault, faulty,
          outlier

A file has these columns, and every row outside its periods is normal. --day-first, --month-first
and --timezone apply to it too; give --timezone if only one of the two files has a zone.

  start (or begin, from, start_time)   a time, or a row number from 0
  end (or stop, to, until, end_time)   inclusive; in a file of bare dates, the whole day
  sensors (or tags)                    optional causes, separated by semicolons or commas

A log for --warning needs no end, and may call its start failure, date or time, or have both of
the last two. A date alone is the start of that day.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gdn import InputError
from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.reading import PERIOD, READING, print_notes, reading_options
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from gdn import Detector

WITH_LABELS = ("train", "normal", "faulty", "events", "warning")
WITHOUT_LABELS = ("sensors", "trials", "rows")


_LABELLED: dict[str, Any] = {"section": "With labels"}
_UNLABELLED: dict[str, Any] = {"section": "Without labels"}
PARAMETERS = [
    Argument("model"),
    Argument("data", nargs=-1, required=True),
    Option("--out", "FILE", "also write the table: .csv, .parquet, .jsonl", own=True),
    *PERIOD,
    Option("--labels", "COLUMN_OR_FILE", "a column, or a file of periods", **_LABELLED),
    Option(
        "--warning",
        "DURATION",
        "the labels are failures, and a flag this long (or so many rows) before one is a warning",
        **_LABELLED,
    ),
    Option(
        "--train",
        "DATA",
        "the history, for baselines; of DATA itself, the rows before --from",
        several=True,
        **_LABELLED,
    ),
    *(
        Option(
            f"--{meaning}",
            "VALUE...",
            f"label values that mean {meaning}; 'blank' for empty cells",
            several=True,
            **_LABELLED,
        )
        for meaning in ("normal", "faulty")
    ),
    Option("--events", "FILE", "write each fault's found_as, delay and suspects", **_LABELLED),
    Option("--sensors", "NAME...", "inject into these only", several=True, own=True, **_UNLABELLED),
    Option("--trials", "N", "places to inject at (default: 5)", type=int, **_UNLABELLED),
    Option("--rows", "N", "a fault's length (default: 30)", type=int, **_UNLABELLED),
    *modelling.SCORING,
    *READING,
]


def run(args: Args) -> None:
    from gdn.tables.writing import check_extension, write_table

    labelled = args.labels is not None
    for name in sorted(args.typed & set(WITHOUT_LABELS if labelled else WITH_LABELS)):
        raise InputError(f"--{name} {'does not go with' if labelled else 'needs'} --labels")
    outputs = [path for path in (args.out, args.events) if path]
    check_outputs(outputs, [args.model, *args.data, *args.train, args.labels])
    for path in outputs:
        check_extension(path)

    detector = modelling.load_detector(args)
    data = _read(args.data, detector, reading_options(args))
    table = _backtest(detector, data, args) if labelled else _probe(detector, data, args)
    if args.out:
        write_table(table, args.out)


def _backtest(detector: "Detector", data: "pd.DataFrame", args: Args) -> "pd.DataFrame":
    from gdn.evaluation import evaluate, read_periods
    from gdn.evaluation.text import report_text
    from gdn.tables.writing import write_table

    labels = args.labels
    if labels not in data and (Path(labels).suffix or Path(labels).is_file()):
        labels = read_periods(
            labels, dayfirst=args.dayfirst, timezone=args.timezone, log=bool(args.warning)
        )
    train = _history(detector, data, args) if args.train else None
    found = evaluate(detector, data, labels, train, **_given(args, ("normal", "faulty", "warning")))

    print(report_text(found))
    if train is None:
        found.notes.append("Add --train HISTORY to compare with three classical detectors.")
    print("", *found.notes, sep="\n")
    if args.events:
        write_table(found.events, args.events, index=False)
    return found.metrics


def _probe(detector: "Detector", data: "pd.DataFrame", args: Args) -> "pd.DataFrame":
    from gdn.evaluation import probe_faults
    from gdn.evaluation.text import probe_text
    from gdn.tables.labels import is_label

    for name in filter(is_label, data.columns):
        print(f"To backtest on the column {name!r}, give it as --labels.", file=sys.stderr)
    table = probe_faults(detector, data, **_given(args, WITHOUT_LABELS))
    print(f"The smallest injected fault that raises an alarm:\n\n{probe_text(table)}")
    return table


def _history(detector: "Detector", data: "pd.DataFrame", args: Args) -> "pd.DataFrame":
    """The rows of --train. If one file serves for both, they end where the evaluated rows begin."""
    same = {Path(path).resolve() for path in args.train} & {Path(p).resolve() for p in args.data}
    end = data.index[0] if same and args.start else None
    train = _read(args.train, detector, reading_options(args) | {"start": None, "end": end})
    return train if end is None else train[train.index < end]


def _read(paths: list[str], detector: "Detector", options: dict[str, Any]) -> "pd.DataFrame":
    from gdn import read_table

    frame = read_table(paths, model_step=detector.step_, **options)
    print_notes(frame)
    return frame


def _given(args: Args, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) not in (None, [])}
