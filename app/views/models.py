"""The visitor's models: the one in training, and the list to switch between."""

from typing import Any

import streamlit as st

from gdn import Detector, InputError
from gdn.app import parts, uploads, wording
from gdn.app.shelf import MOST_MODELS, OwnModel, Shelf
from gdn.app.training import Training
from gdn.app.views import outputs
from gdn.app.visit import Visit

REFRESH_SECONDS = 1
FULL = f"You have {MOST_MODELS} models, the most that are kept. Remove one to make room."


def news(shelf: Shelf) -> None:
    """A training's progress or outcome. The browser asks before it leaves work behind."""
    shelf.collect()
    # One element whatever it holds, so that the page below keeps its place and its uploads.
    with st.container(key="training"):
        ask = "event => event.preventDefault()" if shelf.at_risk else "null"
        st.html(f"<script>window.onbeforeunload = {ask}</script>", unsafe_allow_javascript=True)
        if shelf.training:
            _progress(shelf.training)
        elif shelf.ended:
            _outcome(shelf, shelf.ended)


def card(visit: Visit, shelf: Shelf) -> None:
    box = uploads.box("model", several=False)
    refusal = _open_file(shelf, box)
    caption = "Those you train or open stay until you remove them, or reload or close this tab."
    with st.card("Your models", caption=caption):
        box.uploader("Open a model file", disabled=shelf.full)
        box.listing()
        if refusal:
            parts.notice("This is not a usable model.", refusal, "error")
        if shelf.models:
            with st.container(gap="xxsmall"):
                for model in shelf.models:
                    _line(visit, shelf, model)
        if shelf.full and not shelf.training:
            parts.paragraphs([FULL])


@st.fragment(run_every=REFRESH_SECONDS)
def _progress(training: Training) -> None:
    if not training.running:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.notice(f"Training: {training.done:.0%}.", "You can use the other pages meanwhile.")
        st.button("Cancel", on_click=training.cancel)
    st.progress(training.done)


def _outcome(shelf: Shelf, ended: Training) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if model := shelf.fresh:
            parts.notice("Training has finished.", f"The model {model.name} is on Data and model.")
            st.button("Use it", type="primary", on_click=shelf.use, args=[model])
        elif ended.cancelled:
            parts.notice("Training was cancelled.", "Nothing has changed.")
        else:
            parts.notice("Training failed.", wording.sentence(ended.failure), "error")
        st.button("Close", key="close_training", on_click=shelf.dismiss)


def _open_file(shelf: Shelf, box: uploads.Box) -> str | None:
    """Move a model file from its box to the list. One that is refused stays, and this says why."""
    if not box.files or shelf.full:
        return None
    (file,) = box.files
    try:
        model = OwnModel(file.name, Detector.from_bytes(file.getvalue(), name=file.name))
    except InputError as error:
        return f"{wording.sentence(error)} Choose a file saved by gdn."
    box.remove()
    shelf.add(model)
    shelf.use(model)
    st.rerun()


def _line(visit: Visit, shelf: Shelf, model: OwnModel) -> None:
    in_use = model is shelf.in_use
    pills = [parts.pill("In use", "info")] * in_use
    pills += [parts.pill("Not downloaded", "warning")] * (not model.saved)
    with uploads.item(model.key, parts.tag("span", "gdn-own", model.name), *pills):
        if not in_use:
            st.button(
                "Use", key=f"use_{model.key}", type="tertiary", on_click=shelf.use, args=[model]
            )
        detector = visit.detector if in_use else model.detector
        outputs.model_button("Download", detector, model, key=f"save_{model.key}", type="tertiary")
        remove: dict[str, Any] = {
            "key": f"remove_{model.key}",
            "on_click": shelf.remove,
            "args": [model],
        }
        if model.saved:
            st.button("Remove", type="tertiary", icon=":material/close:", **remove)
            return
        with st.popover("Remove", type="tertiary", icon=":material/close:", key=f"ask_{model.key}"):
            st.caption("This model has not been downloaded, so it would be lost.")
            st.button("Remove it anyway", **remove)
