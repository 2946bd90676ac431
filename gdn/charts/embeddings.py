"""A flat map of the sensors' embeddings."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.spatial.distance import cdist

from gdn.charts import graph, style
from gdn.charts.layout import MOST_SENSORS, unfold
from gdn.charts.style import label

WIDTH, HEIGHT = 760, 620  # the smallest chart that the labels must fit


def flatten(embeddings: pd.DataFrame) -> pd.DataFrame:
    """x and y by sensor, keeping the angles between embeddings as well as a plane can."""
    vectors = embeddings.to_numpy(float)
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    if 2 < len(vectors) <= MOST_SENSORS:
        points = unfold(np.maximum(cdist(vectors, vectors), 0.01) * (1 - np.eye(len(vectors))))
    else:
        directions = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0]
        points = np.pad(directions, ((0, 0), (0, 1)))[:, :2]
    return pd.DataFrame(points, embeddings.index, ["x", "y"])


def plot_embeddings(
    points: pd.DataFrame, deviation: pd.Series, hot: float, focus: Hashable | None = None
) -> go.Figure:
    """The sensors at `points`, coloured as in the graph. Names that would collide are left out."""
    trace = graph.nodes(points, deviation, hot, focus)
    trace["marker"]["size"] = np.minimum(trace["marker"]["size"], 14)
    priority = deviation.reindex(points.index).fillna(0) + 1e9 * (points.index == focus)
    size = np.ptp(points.to_numpy(), axis=0)
    pixels = points.to_numpy() / np.where(size > 0, size, 1) * [0.8 * WIDTH, 0.75 * HEIGHT]
    widths = np.array([style.label_pixels([name]) for name in points.index])
    text, free = [""] * len(points), np.ones(len(points), bool)
    for row in np.argsort(-priority.to_numpy(), kind="stable")[:60]:
        if free[row]:
            text[row] = label(points.index[row])
            across, up = np.abs(pixels - pixels[row]).T
            free &= (across > (widths + widths[row]) / 2) | (up > 16)
    axis = {"showticklabels": False, "ticks": ""}
    return style.figure(
        [trace | {"text": text}],
        HEIGHT,
        margin={"l": 8, "r": 50, "t": 16, "b": 8},
        xaxis=axis | {"title": {"text": "Map direction 1"}},
        yaxis=axis | {"title": {"text": "Map direction 2"}},
    )
