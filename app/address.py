"""What a visitor has selected. It is kept across pages and mirrored in the URL.

The session holds the selection. The URL is read when a link is opened or the browser goes back or
forward, and a control writes only when the visitor changes it.
"""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")
Widget = Callable[..., Any]

KEYS: tuple[str, ...] = (
    *("asset", "range", "from", "to", "every", "zone", "incident", "sensor", "plotted"),
    *("view", "scope", "edge", "estimate", "head", "weakest", "period"),
)


def load() -> None:
    """Adopt a URL that was opened, or that the browser went back to."""
    found = {key: st.query_params.get_all(key) for key in st.query_params if key in KEYS}
    if found and found != st.session_state.get("address_written"):
        st.session_state["address"] = found
    save()


def save() -> None:
    """Write the selection to the URL, which Streamlit clears at each change of page."""
    st.session_state["address_written"] = current()
    if {key: st.query_params.get_all(key) for key in st.query_params} != current():
        st.query_params.from_dict(current())


def current() -> dict[str, list[str]]:
    return dict(st.session_state.get("address", {}))


def get(key: str) -> str | None:
    return current().get(key, [None])[-1]


def put(changes: dict[str, Any]) -> None:
    """Select these values. A list selects several, and None removes the key."""
    st.session_state["address"] = {
        key: [str(each) for each in value or [""]] if isinstance(value, list) else [str(value)]
        for key, value in (current() | changes).items()
        if value is not None
    }


def chosen(key: str, options: Sequence[T], default: T) -> T:
    """The selected one of `options`; `default` if the URL names none of them."""
    wanted = get(key)
    return next((option for option in options if str(option) == wanted), default)


def choose(
    widget: Widget, title: str, key: str, options: Sequence[T], default: T, **more: Any
) -> T:
    """Show a widget that picks one of `options`, tied to `key` in the URL."""
    value = chosen(key, options, default)
    control(widget, title, f"choose_{key}", options, value, lambda new: put({key: new}), **more)
    return value


def choose_many(
    widget: Widget, title: str, key: str, options: Sequence[T], default: Sequence[T], **more: Any
) -> list[T]:
    """Show a widget that picks several of `options`, tied to `key` in the URL."""
    named, wanted = {str(option): option for option in options}, current().get(key, [])
    values = [named[text] for text in dict.fromkeys(wanted) if text in named]
    if not values and wanted != [""]:
        values = list(default)
    values = values[: more.get("max_selections")]
    control(widget, title, f"choose_{key}", options, values, lambda new: put({key: new}), **more)
    return values


def control(
    widget: Widget,
    title: str,
    name: str,
    options: Sequence[Any],
    value: Any,
    changed: Callable[[Any], None],
    **more: Any,
) -> None:
    """Show `value` in a widget, and call `changed` with each value that the visitor gives it.

    A browser sends a widget's value with every click, and one in a closed popover misses updates.
    So no widget is ever updated: when it would be, one with a new key takes its place. One that the
    visitor changed stays, and keeps the keyboard's focus.
    """

    def looks(value: Any) -> list[str]:
        describe = more.get("format_func", str)
        shown = value if isinstance(value, list) else [value]
        return [str(describe(each)) for each in shown if each in options]

    def report() -> None:
        controls[name] = number, looks(st.session_state[key])
        changed(st.session_state[key])

    controls = st.session_state.setdefault("controls", {})
    number, shown = controls.get(name, (0, looks(value)))
    number += shown != looks(value)
    controls[name], key = (number, looks(value)), f"{name}_{number}" if number else name
    takes = signature(widget).parameters
    if "index" in takes:
        more["index"] = list(options).index(value) if value in options else None
    else:
        more["default" if "default" in takes else "value"] = value
    widget(title, options, key=key, on_change=report, **more)
