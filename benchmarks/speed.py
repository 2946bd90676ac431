"""Print the speed tables, as Markdown. Run it on a machine that is doing nothing else.

  python -m benchmarks.speed [PART ...] [--data FOLDER]

peers      gdn beside the paper network, GATConv, LSTMAD and an isolation forest
features   every feature from 8 to 1,000 sensors, with peak memory
large      files larger than memory (needs about 6 GB of scratch space)
reading, sql, live, fleet, dashboard
           the benchmark of that name, which also runs alone with options of its own
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import print_table

PARTS = ("peers", "features", "large", "reading", "sql", "live", "fleet", "dashboard")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="(default: all)")
    parser.add_argument("--data", type=Path, help="the accuracy benchmark's folder, for asd/omi-1")
    parser.add_argument("--size", nargs=2, type=int, action="append", metavar=("SENSORS", "ROWS"))
    parser.add_argument("--large-rows", type=int, default=10_000_000)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    from benchmarks import features

    for part in args.parts or PARTS:
        print(f"\n## {part}", flush=True)
        if part == "peers":
            from benchmarks import peers  # needs PyOD

            print_table(peers.HEADER, peers.compare(args.data))
        elif part == "features":
            features.print_features(args.size or features.SIZES)
        elif part == "large":
            features.print_larger_than_memory(args.large_rows)
        else:
            subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)


if __name__ == "__main__":
    main()
