"""Where the sensors of a graph go. The same graph always gets the same places."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from gdn.charts.style import label_pixels

MOST_SENSORS = 1000
MOST_LABELLED = 48
ROUNDS = 60
SLIGHT = 0.03  # attention below this ties nothing together


def best_connected(graph: pd.DataFrame) -> list[Hashable]:
    """The sensors of a graph; of a huge one, those that get the most attention."""
    names = pd.Index(pd.concat([graph["target"], graph["source"]]).unique())
    given = graph.groupby("source")["weight"].sum().reindex(names, fill_value=0)
    return list(names[names.isin(given.nlargest(MOST_SENSORS).index)])


def neighbourhood(graph: pd.DataFrame, sensors: Sequence[Hashable], count: int) -> list[Hashable]:
    """`sensors`, then those most strongly tied to the first ones, up to `count` in all."""
    graph = graph[graph["weight"] >= SLIGHT]
    ends = graph["source"], graph["target"]
    closeness = pd.Series(0.7 ** np.arange(len(sensors)), pd.Index(sensors))
    while len(closeness) < count and len(graph):
        ties = [
            (graph["weight"] * near.map(closeness) * share).groupby(far).max()
            for far, near, share in ((*ends, 1.0), (*ends[::-1], 0.5))
        ]
        ring = (
            pd.concat(ties).dropna().groupby(level=0).max().drop(closeness.index, errors="ignore")
        )
        if ring.empty:
            break
        closeness = pd.concat([closeness, ring.nlargest(count - len(closeness))])
    return list(closeness.index)


def arrange(
    graph: pd.DataFrame, sensors: Sequence[Hashable], pixels: int | None = 900
) -> pd.DataFrame:
    """x and y from 0 to 1 by sensor, with strongly linked sensors close.

    Up to `MOST_LABELLED` sensors sit on a staggered grid, so that their labels cannot overlap in
    a chart at least `pixels` wide. With None they keep their distances instead.
    """
    names = pd.Index(sensors)
    if len(names) < 2:
        return pd.DataFrame(0.5, names, ["x", "y"])
    points = _unfold(_distances(graph, names))
    if pixels and len(names) <= MOST_LABELLED:
        points = _on_grid(points, max(2, int(pixels / label_pixels(names) - 0.5)))
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    points = np.where(size > 0, (points - low) / np.where(size > 0, size, 1), 0.5)
    return pd.DataFrame(points, names, ["x", "y"])


def _distances(graph: pd.DataFrame, names: pd.Index) -> np.ndarray:
    """The shortest way between each two sensors, where a strong edge is a short one."""
    sources, targets = names.get_indexer(graph["source"]), names.get_indexer(graph["target"])
    inside = (sources >= 0) & (targets >= 0)
    weight = np.zeros((len(names), len(names)))
    weight[sources[inside], targets[inside]] = graph["weight"].to_numpy()[inside]
    weight += weight.T
    lengths = np.divide(1, np.sqrt(weight), out=np.zeros_like(weight), where=weight >= SLIGHT)
    distance = shortest_path(lengths, directed=False)
    apart = np.isinf(distance)
    distance[apart] = 1.1 * distance[~apart].max(initial=1)
    return distance


def _unfold(distance: np.ndarray) -> np.ndarray:
    """Points in the plane at about these distances: classical scaling, then stress majorisation."""
    count, squares = len(distance), distance**2
    centred = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    values, vectors = eigh(centred / 2, subset_by_index=[count - 2, count - 1])
    points = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    points = points * np.where(points[0] > 0, -1, 1)
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)
    weight = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    for _ in range(ROUNDS):
        push = weight * distance / np.maximum(cdist(points, points), 1e-9)
        moved = (weight - push) @ points + push.sum(axis=1)[:, None] * points
        points = (points + moved / weight.sum(axis=1)[:, None]) / 2
    return points


def _on_grid(points: np.ndarray, most_columns: int) -> np.ndarray:
    """Each point's own cell, as near as can be to where it was."""
    cells = 1.5 * len(points)
    columns = min(most_columns, int(np.ceil(np.sqrt(cells))))
    rows = int(np.ceil(cells / columns))
    row, column = np.divmod(np.arange(rows * columns), columns)
    grid = np.column_stack([(column + row % 2 / 2) / (columns - 0.5), row / max(rows - 1, 1)])
    ranks = points.argsort(axis=0).argsort(axis=0) / (len(points) - 1)
    spread = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return grid[linear_sum_assignment(cdist(0.7 * ranks + 0.3 * spread, grid, "sqeuclidean"))[1]]
