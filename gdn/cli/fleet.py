"""Keep one model per asset, on local worker processes or a Dask cluster.

DATA is a wide or long table, a folder of such tables, a server or a partitioned Parquet folder
(name its column or label of assets with --by), or a folder with a file or subfolder for each asset.
Paths may be URLs such as s3://. A second run skips the assets whose data has not changed.

The exit status is 3 if any asset failed, 2 if the run did not finish, and 1 for --fail-on-alarm.

  gdn fleet fit history.csv --by pump --out models
  gdn fleet score models today.csv --by pump --out results
  gdn dashboard results
"""

import logging
import shlex
import sys
from typing import TYPE_CHECKING, Any

from gdn.cli import modelling
from gdn.cli.command import Args, Command
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import printable
from gdn.cli.reading import PERIOD, READING, reading_options
from gdn.cli.score import ALARM_STATUS
from gdn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FAILED_ASSET_STATUS = 3
MOST_SHOWN = 15


_STATUS = f"The exit status is {FAILED_ASSET_STATUS} if any asset failed."
_SHARED = [
    Option(
        "--by",
        "COLUMN",
        "the column or partition key of assets (default: each file or subfolder is one)",
    ),
    Option("--with shared", "FILE", "join these columns, such as the weather, to every asset"),
    Option("--force", None, "redo unchanged assets too", own=True),
    Option("--workers", "N", "local processes (one a core)", type=int),
    Option("--scheduler", "ADDRESS", "use this Dask cluster instead"),
    *PERIOD,
]
FIT = [
    Argument("data"),
    Option("--out", "FOLDER", "the folder of models to write", required=True, own=True),
    Option("--pooled", None, "fit one model on all assets, which watches new ones too"),
    *_SHARED,
    modelling.EXCLUDE,
    *modelling.FITTING,
    *READING,
]
SCORE = [
    Argument("models"),
    Argument("data"),
    Option("--out", "FOLDER", "the folder of results to write", required=True, own=True),
    *_SHARED,
    Option(
        "--fail-on-alarm",
        None,
        f"exit with status {ALARM_STATUS} if any asset has an incident, is weak, is absent, "
        "has stopped reporting, or has no row that could be scored",
    ),
    *modelling.BATCH,
    *READING,
]


def stages() -> list[Command]:
    return [
        Command(
            "fit", "fit a model for each asset", f"Fit a model for each asset. {_STATUS}", FIT, run
        ),
        Command(
            "score",
            "score and rank the assets",
            f"Score and rank the assets with the MODELS of `gdn fleet fit`.\n{_STATUS}",
            SCORE,
            run,
        ),
    ]


def run(args: Args) -> int:
    if args.workers is not None and args.scheduler:
        raise InputError("--workers does not go with --scheduler")
    from gdn.fleet import fit_fleet, score_fleet

    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # tracebacks on a lost link
    common: dict[str, Any] = {
        "by": args.by,
        "shared": args.shared,
        "settings": modelling.detector_keywords(args),
        "reading": reading_options(args),
        "client": args.scheduler,
        "workers": args.workers,
        "force": args.force,
    }
    reasons: list[str] = []
    if "models" not in vars(args):
        exclude = modelling.read_period_arguments(args.exclude, args)
        summary = fit_fleet(
            args.data,
            args.out,
            exclude=exclude,
            pooled=args.pooled,
            **common,
        )
        by = f" --by {shlex.quote(args.by)}" if args.by else ""
        by += " --with NEW_FILE" * bool(args.shared)
        following = f"gdn fleet score {shlex.quote(args.out)} NEW_DATA{by} --out results"
    else:
        periods = modelling.read_period_arguments(args.maintenance, args)
        summary = score_fleet(
            args.models, args.data, args.out, maintenance=periods, sensors=args.sensors, **common
        )
        _print_ranking(summary)
        following = f"gdn dashboard {shlex.quote(args.out)}"
        reasons = _alarm_reasons(summary) if args.fail_on_alarm else []
    failed = summary["outcome"] == "failed"
    _print_remarks("Note on", summary["notes"])
    _print_remarks("Absent:", summary["message"][summary["outcome"] == "absent"])
    _print_remarks("Failed:", summary["message"][failed])
    counts = ", ".join(f"{n:,} {word}" for word, n in summary["outcome"].value_counts().items())
    print(f"Assets: {counts}. All are listed in summary.csv in {args.out}.")
    if summary["rows"].notna().any():
        print(f"Next: {following}")
    status = FAILED_ASSET_STATUS if failed.any() else ALARM_STATUS if reasons else 0
    if status == ALARM_STATUS:
        print(printable(f"Exit status {status}: {'; '.join(reasons)}."))
    return status


def _alarm_reasons(summary: "pd.DataFrame") -> list[str]:
    from gdn.phrases import listing

    troubled = summary["incidents"].fillna(0) > 0
    groups = {
        "incidents on": troubled,
        "no row could be scored for": ~troubled & (summary["health"] == 0),
        "a shortfall on": summary["weak"],
        "no last readings from": (summary["status"] == "no_data") & (summary["health"] > 0),
        "no rows came for": summary["outcome"] == "absent",
    }
    return [f"{why} {listing(list(summary.index[at]))}" for why, at in groups.items() if at.any()]


def _print_ranking(summary: "pd.DataFrame") -> None:
    scored = summary[summary["rows"].notna()]
    rows = [("asset", "health", "status", "open", "incidents", "look at")]
    for asset, row in scored.head(MOST_SHOWN).fillna({"top_sensor": ""}).iterrows():
        health = f"{row['health']:.1f}%".replace("nan%", "-")
        counts = str(row["open_incidents"]), str(row["incidents"])
        rows.append(
            (printable(asset), health, row["status"], *counts, printable(row["top_sensor"]))
        )
    width = max(len(row[0]) for row in rows)
    for row in rows if len(scored) else ():
        print(
            "{0:<{width}}  {1:>6}  {2:<7}  {3:>4}  {4:>9}  {5}".format(*row, width=width).rstrip()
        )
    if len(scored) > MOST_SHOWN:
        print(f"and {len(scored) - MOST_SHOWN:,} more")
    weak = scored[scored["weak"]]
    for asset, row in weak.head(MOST_SHOWN).iterrows():
        less = f"{row['shortfall_sensor']} reads {row['shortfall']:.1f}% less than on like assets"
        print(printable(f"Weak: {asset}: {less}."))
    for asset, last in scored["last_row"][scored["status"] == "no_data"][:MOST_SHOWN].items():
        print(printable(f"No data: {asset}: its last row is {last}."))


def _print_remarks(title: str, remarks: "pd.Series") -> None:
    """Each different remark once, with the assets that it is about."""
    from gdn.phrases import listing

    groups = list(remarks.groupby(remarks.to_numpy(), sort=False))
    for remark, about in groups[:MOST_SHOWN]:
        print(printable(f"{title} {listing(list(about.index))}: {remark}"), file=sys.stderr)
    if len(groups) > MOST_SHOWN:
        print(f"and {len(groups) - MOST_SHOWN:,} more of these", file=sys.stderr)
