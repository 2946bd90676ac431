"""The visitor's models: the one in training, and the list to switch between."""

from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from gdn import Detector
from gdn.app import parts, uploads, wording
from gdn.app.shelf import MOST_MODELS, OwnModel, Shelf
from gdn.app.training import Training
from gdn.app.views import outputs
from gdn.app.visit import Visit

REFRESH_SECONDS = 1
FULL = f"At most {MOST_MODELS} models are kept. Remove one to make room for another."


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
    caption = "Those you train or open stay until you remove them, or reload or close this tab."
    with st.card("Your models", caption=caption):
        box = uploads.files("model", "Open a model file", several=False, disabled=shelf.full)
        opened = box.read(_opened, "This is not a usable model.")
        if opened and not shelf.full:
            box.remove()  # the list stands for its file
            shelf.add(opened)
            shelf.use(opened)
            st.rerun()
        if shelf.models:
            with st.container(gap="xxsmall"):
                for model in shelf.models:
                    _line(visit, shelf, model)
        if shelf.full:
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


def _opened(files: list[UploadedFile]) -> OwnModel:
    (file,) = files
    return OwnModel(file.name, Detector.from_bytes(file.getvalue(), name=file.name))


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
