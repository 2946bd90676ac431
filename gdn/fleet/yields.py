"""How much an asset's sensors read, against what the fleet's yardstick expects of them."""

import numpy as np
import pandas as pd

from gdn.detector import Detector
from gdn.fleet.summary import Record
from gdn.signals.timeline import Periods
from gdn.tables.kinds import NUMBER

FEWEST_ROWS = 48
STRETCHES = 16  # the sums are kept for this many stretches of rows, up to twice as many


class Yields:
    """Sums of the readings and of their expected values, in bounded memory."""

    def __init__(self, yardstick: Detector, maintenance: Periods) -> None:
        info = yardstick.sensor_info_
        self._inputs = (info["role"] == "input").to_numpy()
        self._wanted = ((info["role"] == "watched") & (info["kind"] == NUMBER)).to_numpy()
        self._tolerance = info["tolerance"].fillna(0)[self._wanted]
        self._stream, self._maintenance = yardstick.stream(), maintenance
        self._sums = np.zeros((2 * STRETCHES, 4, self._wanted.sum()))
        self._rows, self._length = 0, 1

    def add(self, block: pd.DataFrame) -> None:
        result = self._stream.update(block, maintenance=self._maintenance, check_rate=False)
        readings = result.readings.to_numpy()
        judged = (result.scores["status"] != "off").to_numpy()
        judged = judged & np.isfinite(readings[:, self._inputs]).all(axis=1)
        read, expected = (
            a[judged][:, self._wanted] for a in (readings, result.expected.to_numpy())
        )
        known = np.isfinite(read) & np.isfinite(expected)
        rows = self._rows + np.arange(len(read))
        self._rows += len(read)
        while self._rows > self._length * len(self._sums):
            halved = self._sums[::2] + self._sums[1::2]
            self._sums, self._length = np.vstack([halved, 0 * halved]), 2 * self._length
        for at, part in enumerate((known, read, expected, np.abs(expected))):
            np.add.at(self._sums[:, at], rows // self._length, np.where(known, part, 0))

    def record(self) -> Record:
        """By sensor: its share of the expected, that share's standard error, and its tolerance."""
        sums, found = self._sums[: -(-self._rows // self._length)], {}
        for at, (name, tolerance) in enumerate(self._tolerance.items()):
            counts, read, expected, size = sums[:, :, at].T
            total = expected.sum()
            # A percentage means nothing for a sensor that swings around zero.
            if counts.sum() >= FEWEST_ROWS and total > 0.9 * size.sum():
                share = read.sum() / total
                error = np.linalg.norm(read - share * expected) / total
                found[str(name)] = [share, float(error), tolerance * counts.sum() / total]
        return {"yields": found, "has_inputs": bool(self._inputs.any())}
