"""A flat map of the sensors' embeddings."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gdn.charts import graph, style
from gdn.charts.layout import arrange, best_connected

WIDTH, HEIGHT = 760, 620  # the smallest chart that the labels must fit
NEAREST, MOST_NAMED = 4, 16
LIKENESS = [
    [0, style.faded(style.GREY, 0.3)],
    [0.2, style.faded(style.GREY, 0.3)],
    [0.8, style.BLUE],
    [1, style.BLUE],
]


def similarity(embeddings: pd.DataFrame) -> pd.DataFrame:
    """The cosine between each two sensors' embeddings."""
    vectors = embeddings.to_numpy(np.float32)
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return pd.DataFrame(vectors @ vectors.T, embeddings.index, embeddings.index)


def flatten(alike: pd.DataFrame) -> pd.DataFrame:
    """x and y by sensor, such that each lies near those that are most like it."""
    cosines = alike.to_numpy()
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, : NEAREST + 1]
    rows = np.arange(len(alike)).repeat(nearest.shape[1])
    weights = cosines[rows, nearest.ravel()].clip(min=0.45) ** 4
    ends = {"source": alike.index[nearest.ravel()], "target": alike.index[rows]}
    links = pd.DataFrame(ends | {"weight": weights})[rows != nearest.ravel()]
    return arrange(links, best_connected(links), pixels=None)


def plot_embeddings(points: pd.DataFrame, likeness: pd.Series, focus: Hashable) -> go.Figure:
    """The sensors at `points`, bluer for more `likeness`. Names that would collide are left out."""
    trace = graph.nodes(points, likeness, 1, focus)
    trace["marker"] |= {
        "size": np.minimum(trace["marker"]["size"], 15),
        "colorscale": LIKENESS,
        "colorbar": style.colour_bar("Similarity", len=0.4),
    }
    trace["hovertemplate"] = "<b>%{hovertext}</b><br>similarity %{marker.color:.2f}<extra></extra>"
    priority = likeness.reindex(points.index).fillna(0)
    size = np.ptp(points.to_numpy(), axis=0)
    pixels = points.to_numpy() / np.where(size > 0, size, 1) * [0.75 * WIDTH, 0.75 * HEIGHT]
    named = np.argsort(-priority.to_numpy(), kind="stable")
    named = named if len(points) < 100 else named[:MOST_NAMED]
    labels = style.node_labels(points.index[named])
    widths = np.array([style.label_pixels([name]) for name in points.index])
    lines = 1 + any("<br>" in label for label in labels.values())
    text, free = [""] * len(points), np.ones(len(points), bool)
    for row in named:
        if free[row]:
            text[row] = labels[points.index[row]]
            across, up = np.abs(pixels - pixels[row]).T
            free &= (across > (widths + widths[row]) / 2) | (up > 16 * lines)
    axis = {"showticklabels": False, "ticks": "", "showgrid": False, "range": [-0.1, 1.1]}
    return style.figure(
        [trace | {"text": text}],
        HEIGHT,
        margin={"l": 8, "r": 8, "t": 16, "b": 8},
        xaxis=axis | {"title": {"text": "Map direction 1"}},
        yaxis=axis | {"title": {"text": "Map direction 2"}},
    )
