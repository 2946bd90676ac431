"""Read a clean CSV or Parquet file whose first column is the time."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from gdn.tables.grid import to_step


def read_table(source: Any, *, model_step: Any = None, **options: Any) -> pd.DataFrame:
    """The table in `source`, one column a sensor."""
    if isinstance(source, list):
        return pd.concat([read_table(one, model_step=model_step) for one in source])
    parquet = str(getattr(source, "name", source)).endswith(".parquet")
    frame = pd.read_parquet(source) if parquet else pd.read_csv(source, skipinitialspace=True)
    first = frame.iloc[:, 0]
    if first.dtype.kind not in "fiub":
        form = "%d/%m/%y %H" if "/" in str(first.iloc[0]) else "ISO8601"
        frame = frame.iloc[:, 1:].set_index(pd.to_datetime(first, format=form))
    frame = frame.astype({n: float if frame[n].dtype.kind in "fiub" else "category" for n in frame})
    frame.attrs = {"units": {}, "notes": [], "progress": 1.0}
    return to_step(frame, model_step)


def read_blocks(source: Any, **options: Any) -> Iterator[pd.DataFrame]:
    """The table as one block."""
    yield read_table(source, **options)


def read_sample(source: Any, max_cells: int, **options: Any) -> list[pd.DataFrame]:
    """The table as one piece."""
    return [read_table(source, **options)]
