"""Time a fleet on two worker processes against one single-threaded worker.

python -m benchmarks.fleet [--assets 40] [--repeats 3]

Each asset is the simulated water plant with a seed of its own. The times are those of the whole
command, from the start of the cluster to the summary.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measuring import gdn
from gdn.data import simulate
from gdn.tables.writing import write_table

WORKERS = (1, 2)


def write_fleet(folder: Path, assets: int) -> None:
    """History and recent rows, each as a folder with a Parquet file for each asset."""
    for seed in range(assets):
        plant = simulate(seed)
        for name, frame in (("history", plant.history), ("recent", plant.recent)):
            (folder / name).mkdir(exist_ok=True)
            write_table(frame, folder / name / f"plant-{seed}.parquet")


def seconds(*words: object) -> float:
    """The time that `gdn fleet` takes with these arguments."""
    return gdn("fleet", *words, "--device", "cpu")[0]


def run_once(folder: Path, workers: int) -> dict[str, float]:
    """Fit, fit again with nothing changed, and score, into new folders."""
    with tempfile.TemporaryDirectory() as scratch:
        models, results, where = Path(scratch, "m"), Path(scratch, "r"), ("--workers", workers)
        fit = ("fit", folder / "history", "--out", models, *where)
        return {
            "fit": seconds(*fit),
            "fit again, unchanged": seconds(*fit),
            "score": seconds("score", models, folder / "recent", "--out", results, *where),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=3, help="the shortest time counts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_fleet(Path(scratch), args.assets)
        runs = [run_once(Path(scratch), n) for _ in range(args.repeats) for n in WORKERS]
    best = pd.DataFrame(runs, WORKERS * args.repeats).groupby(level=0).min()
    print(f"| {args.assets} assets | One worker, s | Two workers, s | Ratio |\n|---|---|---|---|")
    for step, (one, two) in best.items():
        print(f"| {step} | {one:.1f} | {two:.1f} | {one / two:.2f} |")


if __name__ == "__main__":
    main()
