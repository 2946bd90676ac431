"""What a score has kept reaching for hundreds of rows is no longer news."""

from dataclasses import dataclass

import numpy as np

from gdn.windows import Blocks


@dataclass(frozen=True)
class Settling:
    block_rows: int = 64
    blocks: int = 13
    latest_blocks: int = 3

    def peaks(self, state: Blocks, series: np.ndarray) -> np.ndarray:
        """For each row, the median of the highest values in the blocks before it."""
        (peaks,), lengths = state.medians(series, np.maximum, self.block_rows, self.blocks)
        return peaks.repeat(lengths, axis=-1)

    def part(
        self, state: Blocks, series: np.ndarray, times: float, usual: np.ndarray | float = 0.0
    ) -> np.ndarray | None:
        """Each sensor's `series`, up to `times` how far its peaks have stayed above `usual`.

        The latest blocks count too, so that nothing stays raised after a repair. None if all is 0.
        """
        counts = self.blocks, self.latest_blocks
        peaks, lengths = state.medians(series, np.maximum, self.block_rows, *counts)
        rise = times * (np.minimum(*peaks) - usual)
        if rise.max() <= 0:
            return None
        return np.minimum(series, rise.repeat(lengths, axis=-1)).clip(min=0)
