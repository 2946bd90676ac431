"""Colours and text. One palette, after Okabe and Ito, serves light and dark pages."""

from collections.abc import Iterable
from typing import Any
from unicodedata import east_asian_width

import plotly.graph_objects as go

BLUE, VERMILLION, AMBER = "#2B87C8", "#D55E00", "#E69F00"
GREEN, PURPLE, SKY, GREY = "#009E73", "#CC79A7", "#56B4E9", "#8A93A0"
SERIES = (BLUE, AMBER, GREEN, PURPLE, SKY, VERMILLION)
STATUS_COLOURS = {"alarm": VERMILLION, "drift": PURPLE, "off": GREY, "no_data": GREY}
TRANSPARENT = "rgba(0,0,0,0)"
LABEL_LENGTH, AXIS_LABEL_LENGTH = 24, 32

Trace = dict[str, Any]

# Plotly reads tags, entities, $TeX$ and %{templates} in any text.
_ENTITIES = str.maketrans({mark: f"&#{ord(mark)};" for mark in "&<>$%"})


def literal(text: object) -> str:
    """Text that Plotly shows as it is."""
    return str(text).translate(_ENTITIES)


def label(name: object, length: int = LABEL_LENGTH) -> str:
    """`literal`, shortened in the middle, since tags differ at both ends."""
    text = str(name)
    if _width(text) > length:
        keep = length * len(text) // _width(text) - 1
        text = f"{text[: keep // 3]}…{text[keep // 3 - keep :]}"
    return literal(text)


def node_label(name: object) -> str:
    """`label`, on two lines if it is long, parted at the separator nearest its middle."""
    return "<br>".join(map(label, _lines(str(name))))


def label_pixels(names: Iterable[object]) -> int:
    """About how wide the widest `node_label` is."""
    widths = (_width(line) for name in names for line in _lines(str(name)))
    return round(6.6 * min(max(widths, default=0), LABEL_LENGTH)) + 8


def _lines(text: str) -> list[str]:
    if _width(text) <= LABEL_LENGTH:
        return [text]
    middle = len(text) // 2
    breaks = [at + 1 for at, letter in enumerate(text) if not letter.isalnum()]
    at = min(breaks, key=lambda at: abs(at - middle), default=middle)
    at = at if abs(at - middle) <= len(text) // 5 else middle
    return [text[:at], text[at:]]


def _width(text: str) -> int:
    """In narrow letters; East Asian ones take the room of two."""
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def faded(colour: str, opacity: float) -> str:
    """A #rrggbb colour, partly transparent."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def name_axis(names: Iterable[object]) -> dict[str, Any]:
    """An axis of sensors in this order. Traces place themselves on it by `literal` names."""
    names = list(names)
    full = [literal(name) for name in names]
    return {
        "type": "category",
        "categoryorder": "array",
        "categoryarray": full,
        "tickvals": list(range(len(full))),
        "ticktext": [label(name, AXIS_LABEL_LENGTH) for name in names],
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
    base = {
        "template": {"layout": {"font": {"color": "#78818D"}, "xaxis": axis, "yaxis": axis}},
        "height": height,
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "margin": {"l": 8, "r": 8, "t": 36, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "closest",
    }
    return kind(traces, base | layout)
