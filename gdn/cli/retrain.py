"""Fit a new model, with the old one's settings, on the history in a monitor's store.

Incidents are left out of training unless they were marked as false alarms or accepted. Both
models are replayed, and the new one is written only if it is no worse on false alarms in the
latest rows, which neither trained on, and on confirmed incidents. Otherwise the exit status is 1.

  gdn retrain plant.gdn --store monitor.db --out plant-2.gdn
  gdn watch plant-2.gdn feed.csv --store monitor.db --switch-model
"""

import argparse
from typing import TYPE_CHECKING

from gdn.cli import modelling
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from gdn.live.retraining import Retraining

WORSE = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model to improve on")
    parser.add_argument("--store", required=True, metavar="FILE", help="a file from `gdn watch`")
    parser.add_argument("--out", required=True, metavar="MODEL", help="the new model to write")
    parser.add_argument(
        "--holdout",
        metavar="SPAN",
        help="compare on the last 7d, say, or a number of rows (default: a fifth)",
    )
    parser.add_argument("--start", metavar="TIME", help="train only on rows from here on")
    parser.add_argument("--force", action="store_true", help="write the model even if it is worse")
    modelling.add_scoring_arguments(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.out], [args.model, args.store])
    from gdn.detector import Detector
    from gdn.live.coding import parse_span
    from gdn.live.retraining import retrain
    from gdn.live.store import Store

    store, holdout = Store(args.store), parse_span(args.holdout)
    detector = Detector.load(args.model, device=args.device)
    detector.set_params(**modelling.detector_keywords(args))
    outcome = retrain(detector, store, holdout=holdout, start=args.start)
    print(*_comparison(outcome), sep="\n")
    if outcome.objections:
        print(f"The new model {' and '.join(outcome.objections)}.")
        if not args.force:
            print(f"{args.out} was not written; --force writes it all the same.")
            return WORSE
    outcome.detector.save(args.out)
    print(
        f"Wrote {args.out}. To use it, stop the monitor and run:\n"
        f"  gdn watch {args.out} SOURCE --store {args.store} --switch-model"
    )
    return 0


def _comparison(outcome: "Retraining") -> list[str]:
    from gdn.tables.raw import counted, listing

    old, new = outcome.old, outcome.new
    rows = [
        ("", "old", "new"),
        ("false alarms in the held-out rows", f"{old.false_alarms:,}", f"{new.false_alarms:,}"),
        ("held-out rows falsely flagged", f"{old.flagged_rows:,}", f"{new.flagged_rows:,}"),
        (f"confirmed incidents found, of {outcome.confirmed}", len(old.found), len(new.found)),
    ]
    left_out = counted(outcome.left_out, "incident")
    lines = [
        f"Trained on {_period(outcome.trained_on)}, leaving out {left_out}.",
        f"Held out {_period(outcome.held_out)}.",
        "",
        *(f"{name:<36}{before:>8}{after:>8}" for name, before, after in rows),
        "",
        "An incident that nobody has confirmed counts as a false alarm, for both models.",
    ]
    if dropped := sorted(old.unreviewed - new.unreviewed):
        lines.append(
            f"Without a verdict, and flagged only by the old model: incident {listing(dropped)}. "
            "Confirm any real fault in the dashboard, and retrain again before you switch."
        )
    return lines


def _period(index: "pd.Index") -> str:
    return f"{len(index):,} rows from {index[0]} to {index[-1]}"
