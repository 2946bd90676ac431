"""Learn normal operation from history, and save the model as one file.

No labels are needed. Several files train one model, and no window spans two of them.

  gdn fit history.csv --out plant.gdn
  gdn fit 2024/*.csv --out plant.gdn --false-alarm-every 7d --off-when 'pump_speed < 5'
  gdn fit history.csv --out plant.gdn --exclude 2024-03-01 2024-03-04 --input outdoor_temperature
"""

import argparse

from gdn.cli import modelling
from gdn.cli.reading import add_reading_arguments, print_notes, reading_options
from gdn.files import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="files or folders of history")
    parser.add_argument("--out", required=True, metavar="MODEL", help="the model file to write")
    modelling.add_period_argument(parser, "--exclude", "leave this period out")
    modelling.add_fitting_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_outputs([args.out], [*args.data, *modelling.period_files(args.exclude)])
    from gdn.detector import Detector
    from gdn.history import read_history
    from gdn.tables.errors import naming
    from gdn.tables.quality import inspect_table

    exclude = modelling.read_period_arguments(args.exclude, args)
    frames = read_history(args.data, **reading_options(args))
    for frame in {tuple(frame.attrs["notes"]): frame for frame in frames}.values():
        print_notes(frame)
    with naming(", ".join(args.data[:3])):
        detector = Detector(**modelling.detector_keywords(args)).fit(frames, exclude=exclude)
    detector.save(args.out)
    findings = inspect_table(max(frames, key=len)).summary()
    print(*findings, *detector.notes_, sep="\n")
    print(f"Wrote {args.out}. Next: gdn score {args.out} NEW_DATA --out scores.csv")
