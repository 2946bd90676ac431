"""Reading files to fit on, in bounded memory."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gdn.fitting import FIT_CELLS
from gdn.tables import read_sample


def read_history(sources: Sequence[Any], **options: Any) -> list[pd.DataFrame]:
    """A frame for each source, or runs of rows from its whole span if it is large.

    Sources that hold one sensor each, or different sensors, are joined into one table instead.
    """
    frames: list[pd.DataFrame] = []
    for source in sources:
        pieces = read_sample(source, FIT_CELLS // len(sources), **options)
        shared = pieces[0].columns.intersection((frames or pieces)[0].columns)
        if len(sources) > 1 and len(shared) < 2:
            return read_sample(list(sources), FIT_CELLS, **options)
        frames += pieces
    return frames
