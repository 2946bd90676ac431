"""Print the accuracy tables, as Markdown, for the labelled series in a data folder.

`python -m benchmarks.download FOLDER` fills the folder. Every series gets the same settings, no
method sees a label, and nothing is point-adjusted. A figure is the mean over a set's series and
the seeds; the last table is the mean over the public sets. A row is flagged if it is in alarm.

  ap                average precision of the score, row by row
  f1                row-by-row F1 of the method's own alarms
  false_rows        share of normal rows flagged
  false_runs        separate false alarms per 10,000 normal rows, on series of 2,000 rows or more
  events            share of labelled events with an alarm in them
  drift_rows        share of normal rows with the status drift
  unscored          share of rows with no score
  hit               share of an event's n true sensors among the first n ranked
  normal_flagged    share of normal.parquet in alarm or drift
  detected_at_1pct  share of faulty rows found at 1% false alarms on normal.parquet
  batadal_s         the BATADAL competition's score
  true_edges        share of the true wiring in the graph
  attention_right   share of normal rows where the live source has more attention than the idle one
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchmarks.datasets import read_frame, series_folders, training_file
from benchmarks.methods import METHODS, measure_series
from gdn import InputError
from gdn.files import check_outputs
from gdn.tables.writing import check_extension, write_table

MEANS = ["ap", "f1", "false_rows", "false_runs", "events", "drift_rows", "unscored"]
SYNTHETIC = ["switch"]


def run(
    folders: Sequence[Path], methods: Sequence[str], seeds: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """One record for each series, method and seed. Series that share a history share a fit."""
    for path, group in groupby(folders, key=training_file):
        train, sharing = read_frame(path), list(group)
        for method, seed in product(methods, seeds):
            model = METHODS[method](train, seed)
            for folder in sharing:
                key = {"set": folder.parent.name, "series": folder.name, "method": method}
                yield key | {"seed": seed} | measure_series(model, folder)


def summarise(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table by method for each set, and "mean" if there are several public sets."""
    by_set = records.drop(columns=["series", "seed"]).groupby(["set", "method"], sort=False).mean()
    tables = {name: by_set.loc[name] for name in records["set"].unique()}
    public = [name for name in tables if name not in SYNTHETIC]
    if len(public) > 1:
        tables["mean"] = by_set.loc[public, MEANS].groupby("method", sort=False).mean()
    return {name: table.dropna(axis=1, how="all") for name, table in tables.items()}


def markdown(table: pd.DataFrame) -> str:
    """A table by method, with blanks where a method has no figure."""
    cells = table.map("{:.3f}".format, na_action="ignore")
    if "false_runs" in table:
        cells["false_runs"] = table["false_runs"].map("{:.1f}".format, na_action="ignore")
    lines = [["method", *table.columns], ["---", *["---:"] * table.shape[1]]]
    lines += cells.fillna("").reset_index().to_numpy().tolist()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds SET/SERIES/test.parquet")
    parser.add_argument("--sets", nargs="+", metavar="SET", help="default: all in the folder")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=list(METHODS),
        metavar="METHOD",
        help="any of %(choices)s (default: all; paper is the slow one)",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED")
    parser.add_argument(
        "--out", metavar="FILE", help="also write a row per series, method and seed"
    )
    args = parser.parse_args(argv)

    sets = series_folders(args.folder)
    if absent := [name for name in args.sets or sets or ["*"] if name not in sets]:
        parser.error(f"found no {args.folder / absent[0]}/*/test.parquet")
    if args.out:
        try:
            check_extension(args.out)
            check_outputs([args.out], [args.folder])
        except InputError as error:
            parser.error(str(error))
    folders = [folder for name in args.sets or sets for folder in sets[name]]
    total = len(folders) * len(args.methods) * len(args.seeds)
    records = pd.DataFrame(tqdm(run(folders, args.methods, args.seeds), total=total, disable=None))
    for name, table in summarise(records).items():
        print(f"### {name}\n\n{markdown(table)}\n")
    if args.out:
        write_table(records, args.out, index=False)


if __name__ == "__main__":
    main()
