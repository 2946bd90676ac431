"""Colours and text. One palette, after Okabe and Ito, serves light and dark pages."""

from collections.abc import Hashable, Iterable
from typing import Any

import plotly.graph_objects as go

from gdn.charts.names import short_names as short_names
from gdn.charts.names import width

BLUE, VERMILLION, AMBER = "#2B87C8", "#D55E00", "#E69F00"
GREEN, PURPLE, SKY, GREY = "#009E73", "#CC79A7", "#56B4E9", "#8A93A0"
SERIES = (BLUE, AMBER, GREEN, PURPLE, SKY, VERMILLION)
TRANSPARENT = "rgba(0,0,0,0)"
LABEL_LENGTH, AXIS_LABEL_LENGTH, NODE_LABEL_LENGTH = 24, 32, 36

Trace = dict[str, Any]

# Plotly reads tags, entities, $TeX$ and %{templates} in any text.
_ENTITIES = str.maketrans({mark: f"&#{ord(mark)};" for mark in "&<>$%"})


def literal(text: object) -> str:
    """Text that Plotly shows as it is."""
    return str(text).translate(_ENTITIES)


def label(text: Hashable, length: int = LABEL_LENGTH) -> str:
    """`literal`, shortened, for text that stands alone, such as a unit."""
    return literal(short_names([text], length)[text])


def node_labels(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """`short_names` for Plotly, each on two lines if it is long."""
    short = short_names(names, NODE_LABEL_LENGTH)
    return {name: "<br>".join(map(literal, _lines(text))) for name, text in short.items()}


def label_pixels(names: Iterable[Hashable]) -> int:
    """About how wide the widest of `node_labels` is."""
    short = short_names(names, NODE_LABEL_LENGTH).values()
    return round(6.6 * max((width(line) for text in short for line in _lines(text)), default=0)) + 8


def _lines(text: str) -> list[str]:
    """Parted at the separator nearest its middle."""
    if width(text) <= LABEL_LENGTH:
        return [text]
    middle = len(text) // 2
    breaks = [at + 1 for at, letter in enumerate(text) if not letter.isalnum()]
    at = min(breaks, key=lambda at: abs(at - middle), default=middle)
    at = at if abs(at - middle) <= len(text) // 5 else middle
    return [text[:at], text[at:]]


def faded(colour: str, opacity: float) -> str:
    """A #rrggbb colour, partly transparent."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def name_axis(
    names: Iterable[Hashable], length: int = AXIS_LABEL_LENGTH, among: Iterable[Hashable] = ()
) -> dict[str, Any]:
    """An axis of sensors in this order. Traces place themselves on it by `literal` names."""
    short = short_names(names, length, among)
    full = [literal(name) for name in short]
    return {
        "type": "category",
        "categoryorder": "array",
        "categoryarray": full,
        # Hover gives a tick's text within a 10,000th of the axis, and the full name beyond that.
        "tickvals": [at + (len(full) + 3) / 7001 for at in range(len(full))],
        "ticktext": [literal(text) for text in short.values()],
        "tickfont": {"size": 12},
        "ticks": "",
        "ticklabelstandoff": 6,
        "showgrid": False,
        "fixedrange": True,
    }


def colour_bar(title: str, **place: Any) -> dict[str, Any]:
    """A slim colour bar."""
    heading = {"text": title, "side": "right", "font": {"size": 12}}
    return {"title": heading, "thickness": 10, "outlinewidth": 0, "xpad": 6, **place}


def figure(
    traces: list[Trace], height: int, kind: type[go.Figure] = go.Figure, **layout: Any
) -> go.Figure:
    """A figure in the house style, which takes the page's background."""
    axis = {"gridcolor": faded(GREY, 0.2), "zeroline": False, "automargin": True}
    axis["tickfont"] = font = {"color": "#78818D"}  # or ticks inside the plot would be black
    base = {
        "template": {"layout": {"font": font, "xaxis": axis, "yaxis": axis}},
        "height": height,
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "margin": {"l": 8, "r": 8, "t": 36, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
    }
    return kind(traces, base | layout)
