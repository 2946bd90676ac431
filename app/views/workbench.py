"""Data and model: upload, train, score, and take the results away."""

from typing import Any

import streamlit as st

from gdn import InputError
from gdn.app import parts, uploads, wording
from gdn.app.shelf import OwnModel, Shelf, own_shelf
from gdn.app.sources import Source, score_table
from gdn.app.uploads import Upload
from gdn.app.views import evaluation, history, models, outputs
from gdn.app.visit import Visit
from gdn.tables.time_axis import infer_step


def own_source() -> Source | None:
    """What this visitor made here, which the pages show instead of the server's own source."""
    return own_shelf().source


def forget() -> None:
    """Go back to the server's own source. The visitor's models stay in their list."""
    own_shelf().use(None)


def banner() -> None:
    """A training's progress or result, on any page."""
    models.news(own_shelf())


def show(visit: Visit) -> None:
    shelf = own_shelf()
    if shelf.fresh and shelf.awaited:
        shelf.use(shelf.fresh)
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", key="header"):
        parts.heading(
            "Data and model", f"Showing {visit.source.name}. Only you see what you upload."
        )
        if shelf.source:
            st.button("Back to the original data", icon=":material/undo:", on_click=forget)
    options = uploads.reading_options()
    left, right = st.columns(2)
    with left:
        with st.card("1 · Train a model", caption="On history in which things ran normally."):
            past = uploads.files("history", "History: one file or several").table(options)
            _train(shelf, past)
        models.card(visit, shelf)
    with right.card("2 · Score data", caption="The other pages then show it."):
        _score(visit, shelf, past, options)
        parts.paragraphs(["About this model"], "gdn-about")
        uploads.notes(visit.of_model("notes", lambda: visit.detector.notes_))
    outputs.downloads(visit, shelf.in_use)
    evaluation.card(visit, options)


def _train(shelf: Shelf, past: Upload | None) -> None:
    if past is None:
        parts.paragraphs(["CSV, Excel, Parquet or JSON lines, as exported. No labels are needed."])
        return
    uploads.describe(past)
    detector, normal = history.choices(past)
    if st.button(
        "Train",
        type="primary",
        icon=":material/model_training:",
        disabled=bool(shelf.training) or shelf.full,
    ):
        shelf.train(f"trained on {past.name}", detector, normal)
        st.rerun()
    if shelf.full and not shelf.training:
        parts.paragraphs([models.FULL])


def _score(visit: Visit, shelf: Shelf, past: Upload | None, options: dict[str, Any]) -> None:
    model = shelf.in_use or OwnModel(
        visit.source.name, visit.detector, getattr(visit.source, "history", None)
    )
    step = model.detector.step_
    parts.paragraphs([f"Model: {model.name}"], "gdn-model")
    box = uploads.files("data", "Data to score")
    if data := box.table(options | {"model_step": step}):
        uploads.describe(data)
    elif not box.files and past and shelf.in_use and infer_step(past.table.index) == step:
        data = past
        parts.paragraphs(["Upload newer data, or score the whole history file."])
    clicked = st.button("Score", type="primary", icon=":material/play_arrow:", disabled=not data)
    if not (clicked and data):
        return
    try:
        with st.spinner("Scoring"):
            shelf.use(model, score_table(data.name, model.detector, data.table, model.history))
    except InputError as error:
        advice = f"{wording.sentence(error)} Upload other data, or train a model on it."
        parts.notice("This data does not fit the model.", advice, "error")
        return
    visit.open("overview")
