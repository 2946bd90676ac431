"""What the speed benchmarks share: a plant of any size, a stopwatch and a memory gauge."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from gdn.tables.writing import table_writer

CHUNK_CELLS = 5_000_000


def readings(first: int, rows: int, sensors: int = 50, gated: bool = False) -> pd.DataFrame:
    """Rows `first` onwards, one a second, with three decimals.

    Groups of ten sensors follow slow hidden signals, linearly. If `gated`, the plant switches
    among six modes with gains of their own, so that every sensor needs attention.
    """
    numbers, plant = np.arange(first, first + rows), np.random.default_rng(0)
    groups = sensors // 10 + 3
    hidden = np.sin(numbers / plant.uniform(20, 300, (groups + 1, 1)))
    values = np.random.default_rng(first + 1).standard_normal((sensors, rows))
    modes = np.digitize(hidden[-1], [-0.9, -0.5, 0, 0.5, 0.9]) * gated
    for sensor, gains in enumerate(plant.normal(0, 20, (sensors, 6, 4))):
        terms = np.vstack([hidden[sensor // 10 : sensor // 10 + 3], np.full(rows, 3.0)])
        values[sensor] += 500 + np.take_along_axis(gains @ terms, modes[None], axis=0)[0]
    times = pd.Timestamp("2024-01-13") + pd.to_timedelta(numbers, "s")
    return pd.DataFrame(values.round(3).T, times, [f"sensor_{at:02}" for at in range(sensors)])


def write_readings(path: Path, first: int, rows: int, sensors: int = 50) -> None:
    """`readings` as a file, which may be larger than memory."""
    size = CHUNK_CELLS // sensors
    with table_writer(path) as writer:
        for done in range(0, rows, size):
            writer.write(readings(first + done, min(size, rows - done), sensors))


def best_of(repeats: int, work: Callable[..., object], *args: object, **options: object) -> float:
    """The shortest of several timings, in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*args, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def gauged(
    work: Callable[[], object], process: psutil.Process | None = None
) -> tuple[float, float]:
    """The seconds that `work` takes, and the peak MB of this or another process meanwhile."""
    watched, done, sizes = process or psutil.Process(), threading.Event(), [0]

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            sizes.append(watched.memory_info().rss)
            while not done.wait(0.02):
                sizes.append(watched.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        seconds = best_of(1, work)
    finally:
        done.set()
        sampler.join()
    return seconds, max(sizes) / 2**20


def python(*words: object) -> tuple[float, float]:
    """The seconds and the peak MB of a whole Python process."""
    line = [sys.executable, *map(str, words)]
    with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        said: list[bytes] = []
        figures = gauged(lambda: said.append(child.communicate()[1]), child)
    if child.returncode:
        raise SystemExit(f"{' '.join(line)} failed:\n{said[0].decode()}")
    return figures


def gdn(*words: object) -> tuple[float, float]:
    """The seconds and the peak MB of a `gdn` command."""
    return python("-m", "gdn", *words)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, row by row as the figures come."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def digits(number: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,f}".rstrip("0").rstrip(".")
