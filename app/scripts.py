"""The two scripts that run in the browser, and what they report."""

from html import unescape
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from gdn.app import address, ranges


class Cell(NamedTuple):
    """A heat map's cell, by the values on its axes."""

    row: str
    column: Any


def _component(name: str) -> Any:
    source = Path(__file__).with_name(f"{name}.js").read_text("utf-8")
    return st.components.v2.component(f"gdn_{name}", js=source, isolate_styles=False)


def guide_navigation() -> None:
    """Make Back undo one action, and a phone's list of pages close when one is chosen."""
    _component("navigation")(key="navigation_script")


def watch_pointer(chart: str, *, clicks: bool, narrows: bool) -> Any:
    """Follow the chart in this container. Gives the `customdata` or `Cell` just clicked, if any."""
    key = f"pointer_{chart}"

    def dragged() -> None:
        if drag := st.session_state[key].get("drag"):
            address.put(ranges.dragged(drag["range"], drag["shares"]))

    click = _component("pointer")(
        key=key,
        data={"clicks": clicks, "narrows": narrows},
        on_click_change=lambda: None,
        on_drag_change=dragged,
    ).get("click")
    if click and click.get("customdata") is None and click["cell"]:
        return Cell(unescape(str(click["cell"][0])), click["cell"][1])
    return click.get("customdata") if click else None
