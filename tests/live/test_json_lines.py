"""JSON lines give a monitor the rows that they give `read_table`."""

import json

import numpy as np
import pandas as pd
import pytest

from gdn import read_table
from gdn.live import Store
from gdn.live.sources.pipe import PipeSource
from gdn.live.sources.tail import FileSource
from tests.live.plants import detector, once, plant


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("long", [False, True])
def test_keys_that_are_left_out_or_null(tmp_path, path, piped, long):
    random, records, file = np.random.default_rng(0), [], tmp_path / "feed.jsonl"
    rows = plant(80).to_dict("index")
    for at, (time, row) in enumerate(rows.items()):
        if 3 < at < 75:
            row = {k: None if random.random() < 0.05 else v for k, v in row.items()}
            row = {k: v for k, v in row.items() if random.random() < 0.9}
        cells = [{"tag": k, "value": v} for k, v in row.items()] if long else [row]
        records += [{"time": time.isoformat(), **each} for each in cells]
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    with file.open() as lines:
        once(PipeSource(lines.fileno()) if piped else FileSource(file), path)
    got = Store(path).readings()
    wanted = read_table(file, model_step=detector().step_)[got.columns]
    pd.testing.assert_frame_equal(got, wanted, check_freq=False, check_categorical=False)
