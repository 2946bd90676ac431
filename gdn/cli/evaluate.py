"""Backtest a model on labelled faults, or find what size of fault each sensor would reveal.

  gdn evaluate plant.gdn march.csv --labels label --train history.csv
  gdn evaluate plant.gdn march.csv --labels faults.csv
  gdn evaluate plant.gdn march.csv

Labels are a column (0/1, Normal/Attack and the like) or a file of periods with the columns
start, end and, optionally, sensors. Without labels, faults are injected into a copy of the data.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gdn import InputError
from gdn.cli.reading import add_reading_arguments, print_notes, reading_options
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from gdn import Detector

WITH_LABELS = ("train", "normal", "faulty", "events")
WITHOUT_LABELS = ("sensors", "trials", "rows")
SHOWN_EVENTS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `gdn fit`")
    parser.add_argument("data", metavar="DATA", nargs="+", help="rows the model was not fitted on")
    parser.add_argument(
        "--out", metavar="FILE", help="also write the table: .csv, .parquet, .jsonl"
    )
    group = parser.add_argument_group("with labels")
    group.add_argument("--labels", metavar="COLUMN_OR_FILE", help="a column, or a file of periods")
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    group.add_argument("--train", metavar="DATA", **several, help="the history, for baselines")
    for meaning in ("normal", "faulty"):
        text = f"label values that mean {meaning}; 'blank' for empty cells"
        group.add_argument(f"--{meaning}", metavar="VALUE", **several, help=text)
    group.add_argument("--events", metavar="FILE", help="write a row for each labelled fault")
    group = parser.add_argument_group("without labels")
    group.add_argument("--sensors", metavar="NAME", **several, help="inject into these only")
    group.add_argument("--trials", type=int, metavar="N", help="places to inject at (default: 5)")
    group.add_argument("--rows", type=int, metavar="N", help="a fault's length (default: 30)")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gdn import Detector
    from gdn.tables.writing import check_extension, write_table

    labelled = args.labels is not None
    for name in _given(args, WITHOUT_LABELS if labelled else WITH_LABELS):
        raise InputError(f"--{name} {'does not go with' if labelled else 'needs'} --labels")
    outputs = [path for path in (args.out, args.events) if path]
    check_outputs(outputs, [args.model, *args.data, *(args.train or ()), args.labels])
    for path in outputs:
        check_extension(path)

    detector = Detector.load(args.model)
    data = _read(args.data, detector, args)
    table = _backtest(detector, data, args) if labelled else _probe(detector, data, args)
    if args.out:
        write_table(table, args.out)


def _backtest(
    detector: "Detector", data: "pd.DataFrame", args: argparse.Namespace
) -> "pd.DataFrame":
    from gdn.evaluation import evaluate, read_periods
    from gdn.evaluation.text import events_text, metrics_text
    from gdn.tables.writing import write_table

    labels = args.labels
    if labels not in data and (Path(labels).suffix or Path(labels).is_file()):
        labels = read_periods(labels, dayfirst=args.dayfirst, timezone=args.timezone)
    train = _read(args.train, detector, args) if args.train else None
    found = evaluate(detector, data, labels, train, **_given(args, ("normal", "faulty")))

    print(metrics_text(found.metrics))
    if len(found.events):
        print(f"\n{events_text(found.events[:SHOWN_EVENTS])}")
    if len(found.events) > SHOWN_EVENTS:
        print(f"and {len(found.events) - SHOWN_EVENTS:,} more; --events FILE writes them all")
    if train is None:
        found.notes.append("Add --train HISTORY to compare with three classical detectors.")
    print("", *found.notes, sep="\n")
    if args.events:
        write_table(found.events, args.events, index=False)
    return found.metrics


def _probe(detector: "Detector", data: "pd.DataFrame", args: argparse.Namespace) -> "pd.DataFrame":
    from gdn.evaluation import probe_faults
    from gdn.evaluation.text import probe_text
    from gdn.tables.labels import is_label

    for name in filter(is_label, data.columns):
        print(f"To backtest on the column {name!r}, give it as --labels.", file=sys.stderr)
    table = probe_faults(detector, data, **_given(args, WITHOUT_LABELS))
    print(f"The smallest injected fault that raises an alarm:\n\n{probe_text(table)}")
    return table


def _read(paths: list[str], detector: "Detector", args: argparse.Namespace) -> "pd.DataFrame":
    from gdn import read_table

    frame = read_table(paths, model_step=detector.step_, **reading_options(args))
    print_notes(frame)
    return frame


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
