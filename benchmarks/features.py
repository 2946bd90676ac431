"""Every feature at several sizes, through the API and the command line."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import digits, gauged, gdn, print_table, readings, write_readings
from gdn import Detector, read_table
from gdn.charts.report import Report
from gdn.evaluation import evaluate
from gdn.tables.quality import inspect_table
from gdn.tables.writing import write_table

SIZES = [(8, 1000), (8, 1_000_000), (51, 10_000), (51, 100_000), (51, 1_000_000)]
SIZES += [(127, 100_000), (1000, 5000), (1000, 50_000)]
STREAM_ROWS = 500
Figures = dict[str, tuple[float, float]]


def print_features(sizes: list[tuple[int, int]]) -> None:
    """Each size runs in a new process, so that its memory is its own."""
    columns = {}
    for sensors, rows in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            columns[f"{sensors:,} × {rows:,}"] = pool.submit(_measure, sensors, rows).result()
    for place, title in enumerate(("Seconds", "Peak MB")):
        names = next(iter(columns.values()))
        table = (
            [name, *(digits(each[name][place]) for each in columns.values())] for name in names
        )
        print_table([f"{title}; sensors × rows", *columns], table)


def print_larger_than_memory(rows: int) -> None:
    """`gdn fit` and `gdn score` on files of 50 sensors."""
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in ("csv", "parquet"):
            data, out, model = (Path(scratch, n) for n in (f"d.{suffix}", f"s.{suffix}", "m.gdn"))
            write_readings(data, 0, rows)
            size = f"{suffix}, {data.stat().st_size / 2**30:.1f} GB"
            table.append(["`gdn fit`", size, *map(digits, gdn("fit", data, "--out", model))])
            table.append(
                ["`gdn score`", size, *map(digits, gdn("score", model, data, "--out", out))]
            )
            data.unlink()
    print_table([f"50 × {rows:,}", "File", "Seconds", "Peak MB"], table)


def _measure(sensors: int, rows: int) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_readings(folder / "history.csv", 0, rows, sensors)
        data = readings(rows, rows, sensors)
        data["label"] = np.arange(rows) % (rows // 10) >= rows // 10 - 30
        data["sensor_05"] += 30 * data["label"]
        write_table(data, folder / "data.csv")
        del data
        commands = _commands(folder)
        return _api(folder) | commands


def _api(folder: Path) -> Figures:
    figures: Figures = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        answers = []
        figures[name] = gauged(lambda: answers.append(work()))
        return answers[0]

    history = timed("`read_table`", lambda: read_table(folder / "history.csv"))
    timed("`inspect_table`", lambda: inspect_table(history))
    detector = timed("`fit`", lambda: Detector().fit(history))
    timed("`save` and `load`", lambda: detector.save(folder / "a") or Detector.load(folder / "a"))
    history = None
    data = read_table(folder / "data.csv")
    result = timed("`detect`", lambda: detector.detect(data))
    timed("`incidents`", lambda: result.incidents)
    timed("`with_sensitivity`", lambda: result.with_sensitivity(false_alarm_every=50_000).incidents)
    timed("`attention`, one target", lambda: detector.attention(data, targets=["sensor_03"]))
    timed("`evaluate`", lambda: evaluate(detector, data, "label", result=result))
    report = Report("Benchmark", detector)
    tables = result.scores, result.incidents, result.part
    timed("Report", lambda: report.add(*tables) or report.html())
    stream, some = detector.stream(), pd.DataFrame(result.readings[:STREAM_ROWS])
    singles = [some[row : row + 1] for row in range(STREAM_ROWS)]
    timed(f"Stream, {STREAM_ROWS} single rows", lambda: [stream.update(row) for row in singles])
    return figures


def _commands(folder: Path) -> Figures:
    history, data, model = (folder / name for name in ("history.csv", "data.csv", "model.gdn"))
    score = ("score", model, data, "--out", folder / "s.csv", "--incidents", folder / "i.csv")
    return {
        "`gdn inspect`": gdn("inspect", history),
        "`gdn fit`": gdn("fit", history, "--out", model),
        "`gdn score`": gdn(*score),
        "`gdn score --report`": gdn(*score, "--report", folder / "r.html"),
        "`gdn evaluate`": gdn("evaluate", model, data, "--labels", "label"),
        "`gdn graph`": gdn("graph", model, "--out", folder / "g.csv"),
    }
