"""Download the public benchmark sets that are plain text, from their owners at pinned commits.

The data and its labels are the owners' work, under their licences:

  smd           Su et al., KDD 2019; MIT
  jumpstarter2  Ma et al., USENIX ATC 2021; MIT
  skab          Katser and Kozitsin 2020; GPL-3.0
  batadal       Taormina et al. 2018; CC BY 4.0
  tep           Downs and Vogel 1993; Russell, Chiang and Braatz 2000; University of Illinois

ASD (Li et al., KDD 2021) is left out: it is published as pickles, and loading one can run code.
"""

import argparse
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

import numpy as np
import pandas as pd

from benchmarks.datasets import write

BASE_URL = "https://raw.githubusercontent.com"
TIMEOUT_S = 60
SKAB_TRAINING_ROWS = 400
TEP_FAULT_ROW = 160
# The organisers' table of attacks, ends inclusive; the file's own ATT_FLAG marks only part of them.
BATADAL_ATTACKS = [
    ("2016-09-13 23:00", "2016-09-16 00:00"),
    ("2016-09-26 11:00", "2016-09-27 10:00"),
    ("2016-10-09 09:00", "2016-10-11 20:00"),
    ("2016-10-29 19:00", "2016-11-02 16:00"),
    ("2016-11-26 17:00", "2016-11-29 04:00"),
    ("2016-12-06 07:00", "2016-12-10 04:00"),
    ("2016-12-14 15:00", "2016-12-19 04:00"),
]

Fetch = Callable[[str], io.StringIO]
Files = Iterator[tuple[str, pd.DataFrame | list[dict[str, Any]]]]


def _smd(fetch: Fetch, series: Sequence[str]) -> Files:
    for name in series:
        causes = []
        for line in fetch(f"ServerMachineDataset/interpretation_label/{name}.txt").read().split():
            rows, sensors = line.split(":")
            start, end = map(int, rows.split("-"))
            metrics = [_metric(int(number)) for number in sensors.split(",")]
            causes.append({"start": start, "end": end, "sensors": metrics})
        yield f"{name}/causes.json", causes
        yield from _server(fetch, name, f"ServerMachineDataset/{{}}/{name}.txt")


def _jumpstarter(fetch: Fetch, series: Sequence[str]) -> Files:
    for name in series:
        yield from _server(fetch, name, f"dataset/Dataset2/{{}}/{name}.csv")


def _server(fetch: Fetch, name: str, pattern: str) -> Files:
    train, test, labels = (
        pd.read_csv(fetch(pattern.format(part)), header=None).rename(
            columns=lambda place: _metric(place + 1)
        )
        for part in ("train", "test", "test_label")
    )
    yield f"{name}/train.parquet", train
    yield f"{name}/test.parquet", test.assign(label=labels.iloc[:, 0].to_numpy())


def _metric(number: int) -> str:
    return f"m{number:02}"


def _skab(fetch: Fetch, series: Sequence[str]) -> Files:
    for name in series:
        file = fetch(f"data/{name.replace('-', '/')}.csv")
        frame = pd.read_csv(file, sep=";", parse_dates=["datetime"]).drop(columns="changepoint")
        frame = frame.rename(columns={"datetime": "timestamp", "anomaly": "label"})
        yield f"{name}/train.parquet", frame[:SKAB_TRAINING_ROWS].drop(columns="label")
        yield f"{name}/test.parquet", frame[SKAB_TRAINING_ROWS:]


def _batadal(fetch: Fetch, series: Sequence[str]) -> Files:
    def read(name: str) -> pd.DataFrame:
        frame = pd.read_csv(fetch(f"data/BATADAL_{name}.csv"), skipinitialspace=True)
        frame.insert(0, "timestamp", pd.to_datetime(frame["DATETIME"], format="%d/%m/%y %H"))
        return frame.drop(columns=["DATETIME", "ATT_FLAG"])

    yield "train.parquet", read("dataset03")
    for name in series:
        test = read(name)
        attacks = [test["timestamp"].between(start, end) for start, end in BATADAL_ATTACKS]
        yield f"{name}/test.parquet", test.assign(label=np.any(attacks, axis=0))


def _tep(fetch: Fetch, series: Sequence[str]) -> Files:
    columns = [f"XMEAS{n}" for n in range(1, 42)] + [f"XMV{n}" for n in range(1, 12)]
    yield "train.parquet", pd.DataFrame(np.loadtxt(fetch("d00.dat")).T, columns=columns)
    yield "normal.parquet", pd.DataFrame(np.loadtxt(fetch("d00_te.dat")), columns=columns)
    for name in series:
        test = pd.DataFrame(np.loadtxt(fetch(f"{name}_te.dat")), columns=columns)
        yield f"{name}/test.parquet", test.assign(label=test.index >= TEP_FAULT_ROW)


class Source(NamedTuple):
    """A set's home, the series in the documented table, and all of its series."""

    repository: str
    commit: str
    convert: Callable[[Fetch, Sequence[str]], Files]
    documented: list[str]
    every: list[str]


def _named(groups: dict[str, Sequence[int]]) -> list[str]:
    return [pattern.format(number) for pattern, numbers in groups.items() for number in numbers]


SOURCES = {
    "smd": Source(
        "NetManAIOps/OmniAnomaly",
        "7fb0e0acf89ea49908896bcc9f9e80fcfff6baf4",
        _smd,
        _named(
            {
                "machine-1-{}": (2, 4, 6, 8),
                "machine-2-{}": (2, 4, 7, 9),
                "machine-3-{}": (3, 5, 8, 11),
            }
        ),
        _named(
            {
                "machine-1-{}": range(1, 9),
                "machine-2-{}": range(1, 10),
                "machine-3-{}": range(1, 12),
            }
        ),
    ),
    "jumpstarter2": Source(
        "NetManAIOps/JumpStarter",
        "b77022f1ee0b37decfb848fb1ced4707573c2529",
        _jumpstarter,
        _named({"service{}": range(0, 20, 2)}),
        _named({"service{}": range(30)}),
    ),
    "skab": Source(
        "waico/SKAB",
        "b2c0d46c2971dcbfe71e26087b6d231998bb91c2",
        _skab,
        _named({"valve1-{}": range(0, 16, 2), "valve2-{}": (0, 2), "other-{}": range(1, 15, 2)}),
        _named({"valve1-{}": range(16), "valve2-{}": range(4), "other-{}": range(1, 15)}),
    ),
    "batadal": Source(
        "scy-phy/www.batadal.net",
        "68567278b7d7114c6c302697e148e55f4c7726dc",
        _batadal,
        ["dataset04"],
        ["dataset04"],
    ),
    "tep": Source(
        "camaramm/tennessee-eastman-profBraatz",
        "0643318858ce7c87292bd59820b459e12a13d009",
        _tep,
        _named({"d{:02}": range(1, 22, 2)}),
        _named({"d{:02}": range(1, 22)}),
    ),
}


def download(name: str, folder: Path, *, base_url: str, every: bool = False) -> None:
    """Write the set `name` under `folder`, from BASE_URL/OWNER/REPOSITORY/COMMIT/PATH."""
    source = SOURCES[name]
    fetch = partial(_fetch, f"{base_url.rstrip('/')}/{source.repository}/{source.commit}")
    for path, content in source.convert(fetch, source.every if every else source.documented):
        write(folder / name / path, content)


def _fetch(root: str, path: str) -> io.StringIO:
    try:
        with urlopen(f"{root}/{path}", timeout=TIMEOUT_S) as response:
            return io.StringIO(response.read().decode(), newline=None)
    except OSError as error:
        raise OSError(f"{root}/{path}: {error}") from error


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where to put the sets")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--all", action="store_true", help="every series, not only the table's")
    parser.add_argument("--base-url", default=BASE_URL, help="a mirror (default: %(default)s)")
    args = parser.parse_args(argv)
    for name in args.sets:
        print(f"{name} from {SOURCES[name].repository}", file=sys.stderr)
        try:
            download(name, args.folder, base_url=args.base_url, every=args.all)
        except OSError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
