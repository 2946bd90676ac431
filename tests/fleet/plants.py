"""Small fleets of simulated pumps."""

import zlib

import numpy as np
import pandas as pd

PUMPS = ("pump 1", "pump 2", "pump 3")
FAULTY = "pump 2"
QUICK = {"epochs": 1}


def pump(name, *, recent=False):
    """A pump's history, or its recent rows, at whose end `FAULTY` loses pressure."""
    rows = 200 if recent else 600
    rng = np.random.default_rng([zlib.crc32(name.encode()), recent])
    speed = 50 + 10 * np.sin(np.arange(rows) / 15) + rng.normal(0, 0.3, rows)
    columns = {
        "speed": speed,
        "flow": 2 * speed + rng.normal(0, 0.3, rows),
        "pressure": speed / 10 + rng.normal(0, 0.03, rows),
        "power": 3 * speed + rng.normal(0, 0.5, rows),
    }
    if recent and name == FAULTY:
        columns["pressure"][-60:] -= 2
    start = "2024-02-13" if recent else "2024-01-13"
    return pd.DataFrame(columns, pd.date_range(start, periods=rows, freq="min", name="time")).round(
        3
    )


def table(names=PUMPS, *, recent=False):
    """The pumps in one table in time order, with the column `pump`."""
    frames = [pump(name, recent=recent).assign(pump=name) for name in names]
    return pd.concat(frames).sort_index(kind="stable")


def write_files(folder, names=PUMPS, *, recent=False):
    """A folder with a CSV file for each pump."""
    folder.mkdir(exist_ok=True)
    for name in names:
        pump(name, recent=recent).to_csv(folder / f"{name}.csv")
    return folder


def scored_fleet(tmp_path, names=PUMPS):
    """A scored folder, made in this process. It also lists the failed asset "broken".

    The folder of models lies beside it as "models".
    """
    from gdn.fleet.assets import find_assets
    from gdn.fleet.outputs import write_summary
    from gdn.fleet.storage import Place
    from gdn.fleet.summary import FAILED, unfinished
    from gdn.fleet.tasks import Job, run_asset

    models, results = Place.of(tmp_path / "models"), Place.of(tmp_path / "results")
    for job in (Job(models, QUICK, {}, []), Job(results, {}, {}, [], models)):
        data = tmp_path / f"{job.stage}-data"
        table(names, recent=job.stage == "score").to_parquet(data, partition_cols=["pump"])
        assets = find_assets(Place.of(data), "pump")[0]
        records = [run_asset(job, name, files) for name, files in assets.items()]
        write_summary(job, [*records, unfinished("broken", FAILED, "broken.csv: is empty")])
    return tmp_path / "results"
