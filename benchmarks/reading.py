"""Time `read_table` against a bare `pandas.read_csv`, and measure the memory of `read_blocks`.

python benchmarks/reading.py [--megabytes 100] [--stream-rows 10000000]
"""

import argparse
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from gdn.tables import read_blocks, read_table
from gdn.tables.writing import table_writer, write_table

SENSORS = 50
BYTES_A_CELL = 8.3
BYTES_A_LONG_ROW = 38


def readings(rows: int, first: int = 0) -> pd.DataFrame:
    """Random readings with three decimals, one row a second."""
    values = np.random.default_rng(first).normal(500, 100, (rows, SENSORS)).round(3)
    times = pd.Timestamp("2024-01-13") + pd.to_timedelta(np.arange(first, first + rows), "s")
    return pd.DataFrame(values, times, [f"sensor_{at:02}" for at in range(SENSORS)])


def write_cases(folder: Path, size: float) -> dict[Path, dict[str, str]]:
    """Files of about `size` bytes, each with what `read_csv` must be told about it."""
    wide = readings(int(size / BYTES_A_CELL / SENSORS))
    write_table(wide, folder / "clean.csv")
    bad = np.random.default_rng(0).random(wide.shape) < 0.02
    write_table(wide.astype(str).mask(bad, "Bad Input"), folder / "status-words.csv")
    long = wide.iloc[: int(size / BYTES_A_LONG_ROW / SENSORS)].stack().rename("value")
    write_table(long.rename_axis(["time", "tag"]).reset_index(), folder / "long.csv", index=False)
    wide.to_csv(folder / "european.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
    cases = {folder / f"{name}.csv": dict[str, str]() for name in ("clean", "status-words", "long")}
    return cases | {folder / "european.csv": {"sep": ";", "decimal": ","}}


def best_of(repeats: int, read: Callable[..., object], path: Path, **options: str) -> float:
    """The shortest of several timings, in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        read(path, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def stream(path: Path) -> tuple[int, float, float]:
    """Rows, seconds and the process's peak memory in MB for one pass over `path`."""
    start = time.perf_counter()
    rows = sum(len(block) for block in read_blocks(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rows, time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--stream-rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    # The workers start now, while this process is small: a child inherits its parent's peak.
    pools = {kind: ProcessPoolExecutor(1, get_context("spawn")) for kind in ("csv", "parquet")}
    for pool in pools.values():
        pool.submit(int).result()
    with tempfile.TemporaryDirectory() as scratch:
        print("| File | MB | pandas.read_csv, s | read_table, s | Ratio |\n|---|---|---|---|---|")
        for path, options in write_cases(Path(scratch), args.megabytes * 1e6).items():
            bare = best_of(args.repeats, pd.read_csv, path, **options)
            ours = best_of(args.repeats, read_table, path)
            size = path.stat().st_size / 1e6
            print(f"| {path.stem} | {size:.0f} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} |")
        print(f"\n| read_blocks, {SENSORS} sensors | Rows | s | Peak MB |\n|---|---|---|---|")
        for kind, pool in pools.items():
            path = Path(scratch, f"large.{kind}")
            with table_writer(path) as writer:
                for first in range(0, args.stream_rows, 200_000):
                    writer.write(readings(min(200_000, args.stream_rows - first), first))
            with pool:
                rows, seconds, peak = pool.submit(stream, path).result()
            print(f"| {kind} | {rows:,} | {seconds:.1f} | {peak:.0f} |")
            path.unlink()


if __name__ == "__main__":
    main()
