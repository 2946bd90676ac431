"""Fit a new model, with the old one's settings, on the history in a monitor's store.

Incidents are left out of training, except false alarms, accepted ones and those of kind missing.
The latest rows are held out. They begin no earlier than the old model's first use and, by default,
than halfway from the latest acceptance to the end, so that training sees the new normal.

Both models are replayed, the old one with its acceptances. The new one is written only if it

  - raises no more false alarms in the held-out rows than the old one, or than its budget allows,
  - falsely flags no more of those rows, give or take 1% of them,
  - finds every confirmed incident that the old one finds, and
  - reveals an injected fault on each sensor at no more than three times the old one's size
    (of over 40 sensors, those whose expected range grew most are tried).

Otherwise the exit status is 1. An incident without a verdict counts for neither model.

  gdn retrain plant.gdn --store monitor.db --out plant-2.gdn
  gdn watch plant-2.gdn feed.csv --store monitor.db --switch-model
"""

from typing import TYPE_CHECKING

from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import printable
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from gdn.live.blindness import Sight
    from gdn.live.retraining import Retraining

WORSE = 1
MOST_SHOWN = 10


PARAMETERS = [
    Argument("model"),
    Option("--store", "FILE", "a file from `gdn watch`", required=True),
    Option("--out", "MODEL", "the new model to write", required=True, own=True),
    Option(
        "--holdout", "SPAN", "compare on the last 7d, say, or a number of rows (default: a fifth)"
    ),
    Option("--start --from start", "TIME", "train only on rows from here on", own=True),
    Option("--force", None, "write the model even if it is worse", own=True),
    *modelling.SCORING,
]


def run(args: Args) -> int:
    check_outputs([args.out], [args.model, args.store, args.config.path])
    from gdn.live.retraining import retrain
    from gdn.live.store.axis import parse_span
    from gdn.live.store.reader import Store

    store, holdout = Store(args.store), parse_span(args.holdout)
    detector = modelling.load_detector(args)
    outcome = retrain(detector, store, holdout=holdout, start=args.start)
    print(*map(printable, _comparison(outcome) + _sight(outcome.sight)), sep="\n")
    if outcome.objections:
        print(printable(f"The new model {' and '.join(outcome.objections)}."))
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
    from gdn.phrases import counted, listing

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
        "An incident without a verdict counts for neither model.",
    ]
    if old.false_alarms < new.false_alarms <= outcome.allowed:
        lines.append(f"The budget allows {counted(outcome.allowed, 'false alarm')} in these rows.")
    if dropped := sorted(old.unreviewed - new.unreviewed):
        lines.append(
            f"Without a verdict, and flagged only by the old model: incident {listing(dropped)}. "
            "Confirm any real fault in the dashboard, and retrain again before you switch."
        )
    return lines


def _sight(sight: "Sight") -> list[str]:
    from gdn.live.blindness import TYPICAL_ERRORS

    if sight.sizes.empty:
        return []
    shown, words = sight.sizes.head(MOST_SHOWN), {"inf": "none", "nan": "-", "0": "state"}
    rows = [["smallest injected fault that alarms", "old", "new"]]
    for name, *sizes in shown.itertuples():
        rows.append([f"  {name}", *(words.get(f"{size:g}", f"{size:.3g}") for size in sizes)])
    lines = ["", *(f"{name:<36}{before:>8} {after:>7}" for name, before, after in rows), ""]
    if len(shown) < sight.watched:
        lines.append(
            f"Faults were tried on {len(sight.sizes):,} of {sight.watched:,} sensors; "
            f"these {len(shown)} lost the most."
        )
    if not sight.old_tried:
        lines.append(
            "The old model has no quiet rows to inject faults into, so its sizes are "
            f"{TYPICAL_ERRORS} times its typical errors."
        )
    if sight.blind:
        lines.append(
            "A model goes blind by learning from bad readings or from two levels of one sensor: "
            "check the incidents marked as false alarms, or train on later rows with --start."
        )
    return lines


def _period(index: "pd.Index") -> str:
    return f"{len(index):,} rows from {index[0]} to {index[-1]}"
