"""The layout of a benchmark data folder.

SET/SERIES/test.parquet     sensors, `label`, and `timestamp` where the source has one
SET/SERIES/train.parquet    or SET/train.parquet, when the series share it
SET/SERIES/causes.json      optional: [{start, end (exclusive), sensors}], in rows
SET/SERIES/switches.json    optional: [{target, valve, open, closed}], the true wiring
SET/normal.parquet          optional: further rows without a fault
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from gdn.files import atomic_path


def series_folders(root: Path) -> dict[str, list[Path]]:
    """The series of each set under `root`."""
    sets: dict[str, list[Path]] = {}
    for test in sorted(root.glob("*/*/test.parquet")):
        sets.setdefault(test.parent.parent.name, []).append(test.parent)
    return sets


def training_file(series: Path) -> Path:
    """The set's shared training file if it has one, or else the series' own."""
    shared = series.parent / "train.parquet"
    return shared if shared.exists() else series / "train.parquet"


def read_frame(path: Path) -> pd.DataFrame:
    """A table, with the time as its index if it has one."""
    frame = pd.read_parquet(path)
    return frame.set_index("timestamp") if "timestamp" in frame else frame


def read_records(path: Path) -> list[dict[str, Any]]:
    """An optional JSON list."""
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def write(path: Path, content: pd.DataFrame | list[dict[str, Any]]) -> None:
    """Write a table, with float32 sensors, or a JSON list."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as scratch:
        if isinstance(content, list):
            scratch.write_text(json.dumps(content), encoding="utf-8")
        else:
            types = {name: "int8" if name == "label" else "float32" for name in content}
            types.pop("timestamp", None)
            content.astype(types).to_parquet(scratch, index=False)
