"""What a visitor has selected. It is kept across pages and mirrored in the URL."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")

KEYS: tuple[str, ...] = (
    "asset",
    "range",
    "from",
    "to",
    "incident",
    "sensor",
    "view",
    "scope",
    "every",
    "zone",
)
KEYS += ("plotted", "edge", "estimate", "head", "weakest", "period")


def load() -> None:
    """Adopt a URL that was opened, or that the browser went back to."""
    found = {key: value for key, value in st.query_params.items() if key in KEYS}
    if found and found != st.session_state.get("address_written"):
        st.session_state["address"] = found
    save()


def save() -> None:
    """Write the selection to the URL, which Streamlit clears at each change of page."""
    st.session_state["address_written"] = current()
    if st.query_params.to_dict() != current():
        st.query_params.from_dict(current())


def current() -> dict[str, str]:
    return dict(st.session_state.get("address", {}))


def get(key: str) -> str | None:
    return current().get(key)


def put(changes: dict[str, Any]) -> None:
    """Select these values. None removes one."""
    merged = current() | changes
    st.session_state["address"] = {k: str(v) for k, v in merged.items() if v is not None}


def chosen(key: str, options: Sequence[T], default: T) -> T:
    """The selected one of `options`; `default` if the URL names none of them."""
    wanted = get(key)
    return next((option for option in options if str(option) == wanted), default)


def choose(
    widget: Callable[..., Any], title: str, key: str, options: Sequence[T], default: T, **more: Any
) -> T:
    """Show a widget that picks one of `options`, tied to `key` in the URL."""
    name = f"choose_{key}"
    st.session_state[name] = value = chosen(key, options, default)
    widget(title, options, key=name, on_change=lambda: put({key: st.session_state[name]}), **more)
    return value
