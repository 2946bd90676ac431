"""Time `read_table` against `pandas.read_sql`, on a PostgreSQL server that this starts.

python -m benchmarks.sql [--readings 10000000]
"""

import argparse
from typing import Any

from benchmarks.measuring import CHUNK_CELLS, digits, print_table, python, readings
from tests.servers.postgres import postgres

SENSORS = 50
# Each process has the address and the query as its arguments, and is timed with its imports.
READERS = (
    "import sys, pandas; pandas.read_sql(sys.argv[2], sys.argv[1].replace(':', '+psycopg:', 1))",
    "import sys, gdn; gdn.read_table(sys.argv[1], query=sys.argv[2])",
)


def fill(connection: Any, rows: int) -> None:
    """The same readings in the tables `long` and `wide`, each with an index on its times."""
    columns = ", ".join(f"{name} float8" for name in readings(0, 1, SENSORS))
    connection.execute(f"CREATE TABLE wide (time timestamptz, {columns})")
    connection.execute("CREATE TABLE long (time timestamptz, tag text, value float8)")
    size = CHUNK_CELLS // SENSORS
    for done in range(0, rows, size):
        wide = readings(done, min(size, rows - done), SENSORS)
        wide.index = wide.index.astype(str) + "Z"
        for name, table in (("wide", wide), ("long", wide.stack())):
            with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                copy.write(table.to_csv(header=False))
    for name in ("wide", "long"):
        connection.execute(f"CREATE INDEX ON {name} (time)")
        connection.execute(f"VACUUM ANALYZE {name}")


def compare(address: str, table: str, repeats: int) -> list[str]:
    query = f"SELECT * FROM {table}"
    (bare, bare_peak), (ours, peak) = (
        min(python("-c", code, address, query) for _ in range(repeats)) for code in READERS
    )
    return [table, *map(digits, (bare, bare_peak, ours, peak)), f"{ours / bare:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with postgres() as server:
        with server.connect() as connection:
            fill(connection, args.readings // SENSORS)
        print_table(
            ["Table", "pandas.read_sql, s", "Peak MB", "read_table, s", "Peak MB", "Ratio"],
            (compare(server.url, table, args.repeats) for table in ("long", "wide")),
        )


if __name__ == "__main__":
    main()
