"""A small plant's readings, and ways to save them."""

import io

import numpy as np
import pandas as pd

from gdn.tables import read_table


def plant(rows=60, start="2024-10-21", step="1h", seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "flow": rng.normal(1200, 150, rows).round(1),
            "pressure": rng.normal(3, 0.2, rows).round(3),
            "temperature": rng.normal(0, 3, rows).round(2),
        },
        pd.date_range(start, periods=rows, freq=step, unit="us", name="time"),
    )


def upload(content, name="export.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read(content, **options):
    return read_table(upload(content), **options)


def as_long(frame, tag="tag", value="value"):
    return frame.reset_index().melt(frame.index.name, var_name=tag, value_name=value)


def assert_same(got, want):
    pd.testing.assert_frame_equal(
        got, want, check_freq=False, check_names=False, check_column_type=False, rtol=1e-12
    )


def notes(frame):
    return "\n".join(frame.attrs["notes"])
