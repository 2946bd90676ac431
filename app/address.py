"""What a visitor has selected. It is kept across pages and mirrored in the URL.

The session holds the selection. The URL is read when a link is opened or the browser goes back or
forward, and a control writes only when the visitor changes it.
"""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

T = TypeVar("T")
Widget = Callable[..., Any]

KEYS: tuple[str, ...] = (
    *("asset", "range", "from", "to", "every", "zone", "incident", "sensor", "plotted"),
    *("view", "scope", "edge", "estimate", "head", "weakest", "period"),
)
EXPLAINED_BY_PAGES = ("asset", "incident")
LONGEST_QUOTE = 80

Selection = dict[str, str | list[str]]


def load() -> None:
    """Adopt a link that was opened, or a URL that the browser returned to.

    Any other URL is an echo of the selection, and is out of date if a click overtook it.
    """
    run = get_script_run_ctx()
    if "link" not in st.session_state or (run and run.is_history_navigation):
        st.session_state["address"] = found = _in_url()
        st.session_state.setdefault("link", found)
        for key in sorted(found.keys() - set(KEYS)):
            refuse(key, "is not a setting of the dashboard")
    save()


def save() -> None:
    """Write the selection to the URL, which Streamlit clears at each change of page."""
    if _in_url() != current():
        st.query_params.from_dict(current())


def _in_url() -> Selection:
    return {key: _texts(st.query_params.get_all(key)) for key in st.query_params}


def _texts(value: Any) -> str | list[str]:
    """A value as a URL holds it: one text, or several under a repeated key."""
    texts = [str(each) for each in value] if isinstance(value, list) else [str(value)]
    return texts if len(texts) > 1 else "".join(texts)


def current() -> Selection:
    return dict(st.session_state.get("address", {}))


def get(key: str) -> str | None:
    return next(reversed(get_all(key)), None)


def get_all(key: str) -> list[str]:
    value = current().get(key, [])
    return value if isinstance(value, list) else [value]


def put(changes: dict[str, Any]) -> None:
    """Select these values. A list selects several, and None removes the key."""
    merged = current() | changes
    st.session_state["address"] = {k: _texts(v) for k, v in merged.items() if v is not None}


def tell(key: str, title: str, text: str) -> None:
    """Say something about the selection's `key`, until the visitor selects something else."""
    st.session_state.setdefault("new_remarks", {})[key] = title, text


def remarks(page: str) -> list[tuple[str, str]]:
    """The (title, text) of what there is to tell. To be called once the page is drawn."""
    place, said = st.session_state.get("remarks", (None, {}))
    said = (said if place == (page, current()) else {}) | st.session_state.pop("new_remarks", {})
    st.session_state["remarks"] = (page, current()), said
    return list(said.values())


def refuse(key: str, reason: str, values: Sequence[str] = ()) -> None:
    """Drop these values of `key`, or all, and say why."""
    values = values or get_all(key)
    quoted = f"{key}={', '.join(values)}"
    quoted = quoted[:LONGEST_QUOTE] + "…" * (len(quoted) > LONGEST_QUOTE)
    tell(key, "Part of the address was ignored.", f"{quoted} {reason}.")
    put({key: [text for text in get_all(key) if text not in values] or None})


def chosen(key: str, options: Sequence[T], default: T) -> T:
    """The selected one of `options`; `default` if the URL names none of them."""
    return next(reversed(_among(key, options)), default)


def _among(key: str, options: Sequence[T]) -> list[T]:
    """The selected `options`. A link's other values are refused.

    What a control selected stays, though, since another page may offer it.
    """
    named, wanted = {str(option): option for option in options}, dict.fromkeys(get_all(key))
    unknown = [text for text in wanted if text and text not in named]
    linked = st.session_state.get("link", {}).get(key) == current().get(key)
    if unknown and linked and key not in EXPLAINED_BY_PAGES:
        refuse(key, "is not among the choices here", unknown)
    return [named[text] for text in wanted if text in named]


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
    values = _among(key, options)
    if not values and get(key) != "":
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
