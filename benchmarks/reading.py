"""Time `read_table` against a bare `pandas.read_csv`.

python -m benchmarks.reading [--megabytes 100]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import best_of, readings
from gdn.tables import read_table
from gdn.tables.writing import write_table

SENSORS = 50
BYTES_A_CELL = 8.0
BYTES_A_LONG_ROW = 38


def write_cases(folder: Path, size: float) -> dict[Path, dict[str, str]]:
    """Files of about `size` bytes, each with what `read_csv` must be told about it."""
    wide = readings(0, int(size / BYTES_A_CELL / SENSORS))
    write_table(wide, folder / "clean.csv")
    bad = np.random.default_rng(0).random(wide.shape) < 0.02
    write_table(wide.astype(str).mask(bad, "Bad Input"), folder / "status-words.csv")
    long = wide.iloc[: int(size / BYTES_A_LONG_ROW / SENSORS)].stack().rename("value")
    write_table(long.rename_axis(["time", "tag"]).reset_index(), folder / "long.csv", index=False)
    wide.to_csv(folder / "european.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
    cases = {folder / f"{name}.csv": dict[str, str]() for name in ("clean", "status-words", "long")}
    return cases | {folder / "european.csv": {"sep": ";", "decimal": ","}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        print("| File | MB | pandas.read_csv, s | read_table, s | Ratio |\n|---|---|---|---|---|")
        for path, options in write_cases(Path(scratch), args.megabytes * 1e6).items():
            bare = best_of(args.repeats, pd.read_csv, path, **options)
            ours = best_of(args.repeats, read_table, path)
            size = path.stat().st_size / 1e6
            print(f"| {path.stem} | {size:.0f} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} |")


if __name__ == "__main__":
    main()
