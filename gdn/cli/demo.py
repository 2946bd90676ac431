"""Fit and score a simulated water plant, and write the results to a folder.

gdn demo
gdn demo --live
"""

import shlex
import shutil
import time
from pathlib import Path

from gdn.cli.command import Args
from gdn.cli.parameters import Option
from gdn.cli.printing import print_incidents
from gdn.errors import InputError
from gdn.files import atomic_path

FILES = ("history.csv", "recent.csv", "faults.csv")
RESULTS = ("plant.gdn", "scores.csv", "incidents.csv", "report.html")
MARKER = ".gdn-demo"


PARAMETERS = [
    Option("--out", "FOLDER", "(default: gdn-demo)", default="gdn-demo", own=True),
    Option("--live", None, "replay the plant through a monitor, with the dashboard"),
    Option("--port", "N", "the dashboard's port with --live", type=int, default=8501, own=True),
]


def run(args: Args) -> None:
    folder = _claim(Path(args.out))
    from gdn import Detector, data, read_table

    print("This plant is simulated: a water works with six faults in its last ten days.")
    history, recent = read_table(data.HISTORY), read_table(data.RECENT)
    detector = Detector()
    started = time.perf_counter()
    detector.fit(history)
    print(
        f"Learned {len(detector.sensors_)} sensors from {len(history):,} normal rows, "
        f"without labels, in {time.perf_counter() - started:.1f} s."
    )
    if args.live:
        from gdn.live.demo import run_live_demo

        run_live_demo(detector, recent, folder, args.port)
        return
    from gdn.charts.report import Report
    from gdn.tables.writing import write_table

    result = detector.detect(recent)
    print(f"Scored the {len(recent):,} rows that follow.\n")
    print_incidents(result.incidents)

    for name, source in zip(FILES, (data.HISTORY, data.RECENT, data.FAULTS), strict=True):
        with atomic_path(folder / name) as scratch:
            shutil.copyfile(source, scratch)
    model, scores, incidents, page = (folder / name for name in RESULTS)
    detector.save(model)
    write_table(result.scores, scores)
    write_table(result.incidents, incidents, index=False)
    report = Report("Simulated water plant", detector)
    report.add(result.scores, result.incidents, result.part)
    with atomic_path(page) as scratch:
        scratch.write_text(report.html(), encoding="utf-8")

    at = shlex.quote(str(folder))
    print(
        f"\nWrote {', '.join(RESULTS)} and the data to {folder}. Next:\n"
        "  gdn dashboard\n"
        f"  gdn evaluate {at}/plant.gdn {at}/recent.csv --labels {at}/faults.csv\n"
        "  gdn fit YOUR_HISTORY.csv --out your.gdn"
    )


def _claim(folder: Path) -> Path:
    """Make the folder, unless the demo would replace files there that it did not write."""
    if not (folder / MARKER).exists():
        for name in (*FILES, *RESULTS):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name} exists already; choose another folder with --out"
                )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    return folder
