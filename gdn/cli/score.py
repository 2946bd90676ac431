"""Score data with a model: a row of output for each row of input, and the incidents.

Outputs are CSV, Parquet or JSON lines by their extension. Files larger than memory are
read in blocks.

  gdn score plant.gdn today.csv --out scores.csv --incidents incidents.csv --report today.html
  gdn score plant.gdn today.csv --out scores.csv --state plant.state --fail-on-alarm
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gdn.cli import modelling
from gdn.cli.printing import print_incidents, printable
from gdn.cli.reading import add_reading_arguments, print_notes, reading_options
from gdn.errors import InputError
from gdn.files import atomic_path, check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from gdn.batch import Batch
    from gdn.detector import Detector
    from gdn.stream import Stream

ALARM_STATUS = 1
SKIPPED = {
    "repeated": " Skipped {:,} rows scored before.",
    "late": " Did not score {:,} that came after later ones.",
    "stray": " Left out {:,} whose time lies far ahead.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `gdn fit`")
    parser.add_argument("data", nargs="+", metavar="DATA", help="files, folders, or - for stdin")
    parser.add_argument("--out", required=True, metavar="FILE", help="the scores to write")
    parser.add_argument("--incidents", metavar="FILE", help="also write the incidents")
    parser.add_argument("--report", metavar="FILE.html", help="also write an offline report")
    parser.add_argument(
        "--state", metavar="FILE", help="go on from the last run, skipping rows already scored"
    )
    parser.add_argument(
        "--fail-on-alarm",
        action="store_true",
        help=f"exit with status {ALARM_STATUS} if a row is in alarm, an incident opens, "
        "a fault is still open, or no row could be scored",
    )
    meanings = {
        "--accept": "take what this open incident reports as its sensors' new normal",
        "--undo-accept": "go back to the old normal for this accepted incident",
    }
    for flag, meaning in meanings.items():
        parser.add_argument(
            flag, action="append", type=int, default=[], metavar="ID", help=f"{meaning} (--state)"
        )
    modelling.add_batch_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    inputs = [args.model, *args.data, *modelling.period_files(args.maintenance)]
    check_outputs([args.out, args.incidents, args.report, args.state], inputs)
    resumed = bool(args.state) and Path(args.state).exists()
    if (args.accept or args.undo_accept) and not resumed:
        raise InputError("--accept and --undo-accept need the --state file of an earlier run")
    from gdn.batch import Batch
    from gdn.detector import Detector
    from gdn.tables.errors import naming
    from gdn.tables.writing import check_extension

    for path in filter(None, (args.out, args.incidents)):
        check_extension(path)
    detector = Detector.load(args.model, device=args.device)
    detector.set_params(**modelling.detector_keywords(args))
    stream = detector.stream()
    if resumed:
        with naming(args.state):
            stream = detector.stream(Path(args.state).read_bytes())
    changes = _accept(stream, args)
    known = stream.incidents_opened
    maintenance = modelling.read_period_arguments(args.maintenance, args)
    batch = Batch(detector, stream, maintenance, goes_on=bool(args.state))

    _write_outputs(args, detector, batch)
    if args.state:  # last, so that a run that fails is simply run again
        with atomic_path(args.state) as scratch:
            scratch.write_bytes(batch.state())

    for note in batch.notes:
        print(f"Note: {note}.", file=sys.stderr)
    for change in changes:
        print(printable(change))
    counts = ", ".join(
        f"{rows:,} {status}" for status, rows in batch.statuses.most_common() if rows
    )
    seen = "".join(words.format(n) for why, words in SKIPPED.items() if (n := batch.skipped[why]))
    seen += " The last readings may yet change, and wait for the next run." * batch.waits
    print(f"Scored {batch.statuses.total():,} rows{': ' if counts else ''}{counts}.{seen}")
    print_incidents(batch.incidents)
    print(f"Wrote {', '.join(filter(None, (args.out, args.incidents, args.report)))}.")
    if args.fail_on_alarm and (reasons := _alarm_reasons(batch, known)):
        print(f"Exit status {ALARM_STATUS}: {'; '.join(reasons)}.")
        return ALARM_STATUS
    return 0


def _accept(stream: "Stream", args: argparse.Namespace) -> list[str]:
    """Apply --undo-accept and then --accept, and say what changed."""
    from gdn.phrases import listing

    changes = []
    for number in dict.fromkeys(args.undo_accept):
        stream.undo_accept(number)
        changes.append(f"Incident {number} is no longer accepted.")
    for number in dict.fromkeys(args.accept):
        sensors = listing(list(map(str, stream.accept(number))))
        changes.append(f"Accepted incident {number} as the new normal of {sensors}.")
    return changes


def _alarm_reasons(batch: "Batch", known: int) -> list[str]:
    """Why all is not well, given that `known` incidents had opened before this run."""
    from gdn.phrases import counted, listing

    statuses, stream, reasons = batch.statuses, batch.stream, []
    if statuses["alarm"]:
        reasons.append(f"{counted(statuses['alarm'], 'row')} in alarm")
    if opened := stream.incidents_opened - known:
        reasons.append(counted(opened, "new incident"))
    if faults := stream.open_faults:
        reasons.append(f"incident{'s' * (len(faults) > 1)} {listing(faults)} still open")
    if 0 < statuses["no_data"] == statuses.total() - statuses["off"]:
        reasons.append("no row could be scored")
    if batch.skipped["late"]:
        reasons.append(f"{counted(batch.skipped['late'], 'late reading')} not scored")
    return reasons


def _write_outputs(args: argparse.Namespace, detector: "Detector", batch: "Batch") -> None:
    from gdn.tables.errors import naming
    from gdn.tables.writing import table_writer, write_table

    report = None
    if args.report:
        from gdn.charts.report import Report

        report = Report(Path(args.data[0]).name, detector.graph_, detector.sensor_info_)
    with table_writer(args.out) as writer, naming(", ".join(args.data[:3])):
        for result in batch.score(_blocks(args, batch)):
            writer.write(result.table(sensors=args.sensors))
            if report:
                tables = result.scores, result.sensor_scores, result.readings, result.expected
                report.add(*tables, result.incidents)
    if args.incidents:
        write_table(batch.incidents, args.incidents, index=False)
    if report:
        with atomic_path(args.report) as scratch:
            scratch.write_text(report.html(), encoding="utf-8")


def _blocks(args: argparse.Namespace, batch: "Batch") -> Iterator["pd.DataFrame"]:
    from gdn.progress import progress_bar

    source = args.data if len(args.data) > 1 else args.data[0]
    with progress_bar("scoring") as advance:
        for block in batch.read(source, **reading_options(args)):
            yield block
            advance(block.attrs.get("progress", 1))
    print_notes(block)
    if batch.skipped["late"] > batch.skipped["fresh"] + batch.skipped["repeated"]:
        raise InputError(
            f"its rows were never scored, but {args.state} has gone on to later ones; "
            "score it without --state"
        )
