"""Score data with a model: a row of output for each row of input, and the incidents.

DATA is files, folders, or - for standard input; files larger than memory are read in blocks.
Outputs are CSV, Parquet or JSON lines by their extension.

  gdn score plant.gdn today.csv --out scores.csv --incidents incidents.csv --report today.html
  gdn score plant.gdn today.csv --out scores.csv --state plant.state --fail-on-alarm
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import print_incidents, print_trends, printable
from gdn.cli.reading import PERIOD, READING, print_notes, reading_options
from gdn.errors import InputError
from gdn.files import atomic_path, check_outputs
from gdn.phrases import counted, listing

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


PARAMETERS = [
    Argument("model"),
    Argument("data", nargs=-1, required=True),
    Option("--out", "FILE", "the scores to write", required=True, own=True),
    Option("--incidents", "FILE", "also write the incidents", own=True),
    Option("--trends", "FILE", "also write each sensor's lasting departure and its rate"),
    Option("--report", "FILE.html", "also write an offline report"),
    *PERIOD,
    Option("--state", "FILE", "go on from the last run, skipping rows already scored"),
    Option(
        "--fail-on-alarm",
        None,
        f"exit with status {ALARM_STATUS} if a row is in alarm, an incident opens, "
        "a fault is still open, or no row could be scored",
    ),
    Option(
        "--accept",
        "ID",
        "take what this open incident reports as its sensors' new normal (--state)",
        type=int,
        multiple=True,
    ),
    Option(
        "--undo-accept",
        "ID",
        "go back to the old normal for this accepted incident (--state)",
        type=int,
        multiple=True,
    ),
    *modelling.BATCH,
    *READING,
]


def run(args: Args) -> int:
    inputs = [args.model, args.config.path, *args.data, *modelling.period_files(args.maintenance)]
    tables = [path for path in (args.out, args.incidents, args.trends) if path]
    check_outputs([*tables, args.report, args.state], inputs)
    resumed = bool(args.state) and Path(args.state).exists()
    if (args.accept or args.undo_accept) and not resumed:
        raise InputError("--accept and --undo-accept need the --state file of an earlier run")
    from gdn.batch import Batch
    from gdn.tables.errors import naming
    from gdn.tables.writing import check_extension, write_table

    for path in tables:
        check_extension(path)
    detector = modelling.load_detector(args)
    stream = detector.stream()
    if resumed:
        with naming(args.state):
            stream = detector.stream(Path(args.state).read_bytes())
    changes = _accept(stream, args)
    known = stream.incidents_opened
    maintenance = modelling.read_period_arguments(args.maintenance, args)
    batch = Batch(detector, stream, maintenance, goes_on=bool(args.state))

    _write_outputs(args, detector, batch)
    if args.trends:
        write_table(trends := batch.trends(), args.trends, index=False)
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
    print(f"Scored {counted(batch.statuses.total(), 'row')}{': ' if counts else ''}{counts}.{seen}")
    print_incidents(batch.incidents)
    if args.trends:
        print_trends(trends)
    print(f"Wrote {', '.join(filter(None, (*tables, args.report)))}.")
    if args.fail_on_alarm and (reasons := _alarm_reasons(batch, known)):
        print(f"Exit status {ALARM_STATUS}: {'; '.join(reasons)}.")
        return ALARM_STATUS
    return 0


def _accept(stream: "Stream", args: Args) -> list[str]:
    """Apply --undo-accept and then --accept, and say what changed."""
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


def _write_outputs(args: Args, detector: "Detector", batch: "Batch") -> None:
    from gdn.tables.errors import naming
    from gdn.tables.origins import short_name, source_name
    from gdn.tables.writing import table_writer, write_table

    report = None
    if args.report:
        from gdn.charts.report import Report

        report = Report(short_name(args.data[0]), detector)
    with table_writer(args.out) as writer, naming(source_name(args.data)):
        for result in batch.score(_blocks(args, batch)):
            writer.write(result.table(sensors=args.sensors))
            if report:
                report.add(result.scores, result.incidents, result.part)
    if args.incidents:
        write_table(batch.incidents, args.incidents, index=False)
    if report:
        report.add_incidents(batch.incidents)  # an earlier run's may still be open
        with atomic_path(args.report) as scratch:
            scratch.write_text(report.html(), encoding="utf-8")


def _blocks(args: Args, batch: "Batch") -> Iterator["pd.DataFrame"]:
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
