"""Time one-row updates, a monitor's catching up against `gdn score`, and its memory.

python -m benchmarks.live [--rows 1000000] [--updates 2000]

The plant has 50 sensors. Both commands read the same CSV file,
and their times include starting Python. Memory is the monitor's, sampled as it catches up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import readings, write_readings
from gdn import Detector, InputError
from gdn.live import Store
from gdn.live.monitor import Monitor
from gdn.live.sources.base import FrameSource

HISTORY_ROWS = 10_000


def one_row_times(detector: Detector, store: Path, updates: int) -> dict[str, list[float]]:
    """Seconds for each row, through a stream alone and through a monitor into its store."""
    frame = readings(HISTORY_ROWS, updates)
    rows = [frame.iloc[at : at + 1] for at in range(updates)]
    stream, updating, storing = detector.stream(), [], []
    for row in rows:
        start = time.perf_counter()
        stream.update(row)
        updating.append(time.perf_counter() - start)
    with Monitor(detector, FrameSource(rows), store) as monitor:
        for _ in rows:
            start = time.perf_counter()
            monitor.poll()
            storing.append(time.perf_counter() - start)
    return {"`stream.update`": updating, "Scored and committed to the store": storing}


def command(*words: object, store: Path | None = None) -> tuple[float, list[tuple[int, float]]]:
    """Its seconds, and samples of (rows in `store`, MB of memory)."""
    start, samples = time.perf_counter(), []
    line = [sys.executable, "-m", "gdn", *map(str, words), "--device", "cpu"]
    with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            time.sleep(0.05)
            try:
                if store is not None:
                    samples.append((Store(store).status().rows, child.memory_info().rss / 2**20))
            except (InputError, psutil.NoSuchProcess):  # not started yet, or just ended
                continue
    if child.returncode:
        raise SystemExit(f"{' '.join(line)} failed")
    return time.perf_counter() - start, samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--updates", type=int, default=2000)
    args = parser.parse_args()
    detector = Detector(device="cpu").fit(readings(0, HISTORY_ROWS))
    with tempfile.TemporaryDirectory() as scratch:
        model, feed, store, out = (Path(scratch, n) for n in ("m.gdn", "f.csv", "m.db", "s.csv"))
        print("| One row | Median, ms | 99th percentile, ms |\n|---|---|---|")
        for name, seconds in one_row_times(detector, Path(scratch, "1.db"), args.updates).items():
            median, tail = 1e3 * np.quantile(seconds, [0.5, 0.99])
            print(f"| {name} | {median:.2f} | {tail:.2f} |")

        detector.save(model)
        write_readings(feed, HISTORY_ROWS, args.rows)
        batch, _ = command("score", model, feed, "--out", out)
        live, samples = command("watch", model, feed, "--store", store, "--once", store=store)
        print(f"\n| {args.rows:,} rows | s | Rows a second | Relative speed |\n|---|---|---|---|")
        for name, took in (("`gdn score`", batch), ("`gdn watch --once`", live)):
            print(f"| {name} | {took:.1f} | {args.rows / took:,.0f} | {batch / took:.2f} |")

        print("\n| Rows stored | Peak MB so far |\n|---|---|")
        for share in (0.1, 0.25, 0.5, 1):
            peak = max((mb for rows, mb in samples if rows <= share * args.rows), default=np.nan)
            print(f"| {share * args.rows:,.0f} | {peak:.0f} |")

        start = time.perf_counter()
        Store(store).scores()
        print(
            f"\nThe store takes {store.stat().st_size / args.rows:,.0f} bytes a row, and all its "
            f"scores read in {time.perf_counter() - start:.2f} s."
        )


if __name__ == "__main__":
    main()
