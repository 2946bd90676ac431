"""How long the dashboard takes to answer, measured in a browser.

    python -m benchmarks.dashboard [--rows 1000000] [--sensors 50] [--repeats 3]

Each interaction is timed from the click until the script has ended and every chart is drawn.
Each repeat starts a new server, on a file and on a store, so no answer comes from an earlier
repeat's cache. The server first sums the attention of all rows, which is timed apart.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from gdn import Detector
from gdn.live.monitor import record
from tests.app import browser

HISTORY_ROWS = 20_000
FAULT_EVERY, FAULT_ROWS = 10_000, 120
LIMIT_SECONDS = 2.0
SUMMING = "(summing the attention)"


def plant(rows: int, sensors: int) -> pd.DataFrame:
    """Groups of related sensors and a change-over valve, with faults after the history."""
    rng = np.random.default_rng(0)
    total = HISTORY_ROWS + rows
    drivers = pd.DataFrame(rng.normal(size=(total, sensors // 5 + 2))).ewm(span=40).mean()
    columns = {
        f"unit_{n // 5}_sensor_{n % 5}": 6 * drivers[n // 5].to_numpy()
        + n % 3 * drivers[n // 5 + 1].to_numpy()
        + rng.normal(0, 0.1, total)
        for n in range(sensors)
    }
    first, second, valve, outlet = (list(columns)[n] for n in (0, -1, 1, 2))
    columns[valve] = (np.arange(total) // 700 % 2).astype(float)
    columns[outlet] = np.where(columns[valve], columns[first], columns[second])
    columns[outlet] += rng.normal(0, 0.05, total)
    for start in range(HISTORY_ROWS + FAULT_EVERY // 2, total, FAULT_EVERY):
        columns[rng.choice(list(columns))][start : start + FAULT_ROWS] += 4
    times = pd.date_range("2024-01-01", periods=total, freq="min", tz="UTC", name="time")
    return pd.DataFrame(columns, times)


def interactions(page: Page, live: bool) -> dict[str, Callable[[], object]]:
    """What a person does, in order. An entry that starts with "(" only prepares the next one."""

    def link(name: str) -> Callable[[], object]:
        return page.get_by_role("link", name=name).first.click

    def press(name: str, role: str = "button") -> Callable[[], object]:
        return page.get_by_role(role, name=name).first.click  # type: ignore[arg-type]

    def click_point(*where: object) -> Callable[[], object]:
        return lambda: browser.click_point(page, *where)

    sensitivity = {
        "(sensitivity": press("Sensitivity"),
        "highest sensitivity": page.get_by_test_id("stRadioOption").nth(1).click,
        "(close": lambda: page.keyboard.press("Escape"),
    }
    return {
        "open Overview": link("Overview"),
        "narrow the range": press("30 d", "radio"),
        "widen the range": press("All", "radio"),
        "drag on the chart": lambda: browser.drag(page, "timeline", 0.1, 0.9),
        **({} if live else sensitivity),
        "open an incident": press("Open incident"),
        "next incident": lambda: page.locator(".st-key-Previous-incident button:visible").click(),
        "open Health": link("Health"),
        "open the graph": link("Sensor graph"),
        "click a sensor": click_point("graph", "sensors", 3),
        "show the matrix": press("Matrix", "radio"),
        "show the changes": press("Changes", "radio"),
        "show the embeddings": press("Embeddings", "radio"),
        "open Sensors": link("Sensors"),
        "open Data and model": link("Data and model"),
        "back to Overview": link("Overview"),
    }


def measure(page: Page, url: str, live: bool, at_once: bool) -> dict[str, float]:
    """Seconds for each interaction."""
    start, seconds = time.perf_counter(), {}
    if not at_once:
        browser.go(page, f"{url}/graph?view=matrix")
        page.locator(".st-key-matrix").wait_for(timeout=600_000)
        seconds[SUMMING] = time.perf_counter() - start
    browser.go(page, f"{url}/data")  # loads Streamlit's own scripts, which a browser keeps
    for name, act in interactions(page, live).items():
        if name.startswith("("):
            act()
            page.wait_for_timeout(300)
            continue
        with browser.answered(page):
            start = time.perf_counter()
            act()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sensors", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--at-once", action="store_true", help="click while it is still summing")
    args = parser.parse_args()

    runs: dict[str, list[dict[str, float]]] = {"file": [], "store": []}
    with tempfile.TemporaryDirectory() as folder, browser.chromium() as chromium:
        model, data = Path(folder, "plant.gdn"), Path(folder, "plant.parquet")
        table, store = plant(args.rows, args.sensors), Path(folder, "monitor.db")
        detector = Detector().fit(table.iloc[:HISTORY_ROWS])
        detector.save(model)
        record(detector, table.iloc[HISTORY_ROWS:], store)
        table.iloc[HISTORY_ROWS:].to_parquet(data)
        del table
        for kind, source in [("file", (model, data)), ("store", ("--store", store))] * args.repeats:
            with browser.dashboard(*source) as url, browser.new_page(chromium) as page:
                runs[kind].append(measure(page, url, kind == "store", args.at_once))
    summaries = {kind: pd.DataFrame(own).agg(["median", "max"]).T for kind, own in runs.items()}
    seconds = pd.concat(summaries, axis=1)
    slowest = seconds.drop(SUMMING, errors="ignore").max(axis=None)
    print(f"{args.rows:,} rows of {args.sensors} sensors; seconds over {args.repeats} runs")
    print(seconds.round(2).to_string())
    print(f"slowest: {slowest:.2f} s (the limit is {LIMIT_SECONDS:g} s)")


if __name__ == "__main__":
    main()
