"""The mean attention over each of some stretches of rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Means:
    """Stretches follow each other, and those in which the equipment never ran are left out."""

    starts: pd.Index
    ends: pd.Index
    rows: np.ndarray  # how many ran in each stretch
    edges: pd.MultiIndex  # (source, target)
    shares: np.ndarray  # [stretches, edges, heads]
    parts: np.ndarray  # the contributions, in each target's own units

    def __len__(self) -> int:
        return len(self.rows)

    def attention(self, head: int | None = None) -> pd.DataFrame:
        """A row for each stretch and a column for each edge; of one head, or the mean of all."""
        return pd.DataFrame(_of_head(self.shares, head), self.starts, self.edges)

    def contributions(self, head: int | None = None) -> pd.DataFrame:
        return pd.DataFrame(_of_head(self.parts, head), self.starts, self.edges)

    def graph(self, head: int | None = None) -> pd.DataFrame:
        """source, target and weight, the mean over all rows. Without rows it is empty."""
        weights = self.rows @ _of_head(self.shares, head) / max(self.rows.sum(), 1)
        graph = self.edges.to_frame(index=False).assign(weight=weights)
        return graph if len(self) else graph.iloc[:0]


def _of_head(values: np.ndarray, head: int | None) -> np.ndarray:
    return values.mean(axis=2) if head is None else values[:, :, head]
