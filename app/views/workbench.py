"""Data and model: upload, train, score, and take the results away."""

import hashlib
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from gdn import Detector, InputError
from gdn.app import address, parts, uploads
from gdn.app.sources import FileSource, Source, score_table
from gdn.app.uploads import Upload
from gdn.app.views import outputs
from gdn.app.visit import Visit
from gdn.charts import words

SLIDER_STOPS = 500


@dataclass
class OwnModel:
    """A model that this visitor trained or uploaded."""

    name: str
    detector: Detector
    history: pd.DataFrame | None = None


def own_source() -> Source | None:
    """What this visitor made here, which the pages show instead of the server's own source."""
    return st.session_state.get("own_source")


def forget() -> None:
    """Go back to the server's own source."""
    st.session_state.pop("own_model", None)
    _switch_to(None)


def banner() -> None:
    """A training's progress or result, on any page."""


def show(visit: Visit) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="header"):
        parts.heading(
            "Data and model", f"Showing {visit.source.name}. Only you see what you upload."
        )
        if own_source():
            st.button("Back to the original data", icon=":material/undo:", on_click=forget)
    options = uploads.reading_options()
    left, right = st.columns(2)
    with left.card("1 · Train a model", caption="On history in which things ran normally."):
        learn, load = st.tabs(["From history", "From a model file"])
        with learn:
            history = uploads.read(
                "history", uploads.files("history", "History: one file or several"), options
            )
            if history:
                uploads.describe(history)
                _train(history)
            else:
                parts.paragraphs(
                    ["CSV, Excel, Parquet or JSON lines, as exported. No labels are needed."]
                )
        with load:
            _load_model()
    model = st.session_state.get("own_model") or OwnModel(
        visit.source.name, visit.detector, getattr(visit.source, "history", None)
    )
    with right.card("2 · Score data", caption="The other pages then show it."):
        parts.paragraphs([f"Model: {model.name}"], "gdn-model")
        parts.paragraphs(model.detector.notes_)
        _score(visit, model, history, options)
    outputs.downloads(visit)
    outputs.evaluation(visit, options)


def _train(history: Upload) -> None:
    table, grades = history.table, history.inspection.sensors["grade"]
    usable = [
        name for name, grade in zip(table.columns, grades, strict=True) if grade != "left out"
    ]
    suffix = hashlib.sha256(repr(history.key).encode()).hexdigest()[:8]  # new data, new choices
    stops = sorted({*range(0, len(table), max(1, len(table) // SLIDER_STOPS)), len(table) - 1})
    first, last = 0, len(table) - 1
    if len(stops) > 1:
        first, last = st.select_slider(
            "Normal period",
            stops,
            (first, last),
            format_func=lambda row: words.moment(table.index[row]),
            key=f"period_{suffix}",
            persist_state="session",
        )
    left_out = st.multiselect(
        f"Sensors to leave out, of {len(usable):,}",
        usable,
        placeholder="None: use them all",
        key=f"sensors_{suffix}",
        persist_state="session",
    )
    if not st.button("Train", type="primary", icon=":material/model_training:"):
        return
    bar = st.progress(0.0, "Training")

    def advance(done: float) -> None:
        bar.progress(min(done, 1.0), f"Training: {done:.0%}")

    normal = table.iloc[first : last + 1].drop(columns=left_out)
    try:
        detector = Detector().fit(normal, progress=advance)
    except InputError as error:
        bar.empty()
        parts.notice("Training did not start.", error, "error")
        return
    _adopt(OwnModel(f"trained on {history.name}", detector, normal), history.name)
    st.rerun()


def _load_model() -> None:
    def load() -> None:
        if (file := st.session_state["model_uploader"]) is None:
            return
        try:
            _adopt(
                OwnModel(file.name, Detector.from_bytes(file.getvalue(), name=file.name)), file.name
            )
        except InputError as error:
            st.session_state["model_error"] = str(error)

    st.file_uploader(
        "Model file", key="model_uploader", on_change=load, label_visibility="collapsed"
    )
    if error := st.session_state.pop("model_error", None):
        parts.notice(
            "This is not a usable model.", f"{error}. Choose a file saved by gdn.", "error"
        )


def _score(visit: Visit, model: OwnModel, history: Upload | None, options: dict[str, Any]) -> None:
    files = uploads.files("data", "Data to score")
    data = uploads.read("data", files, options | {"model_step": model.detector.step_})
    if data:
        uploads.describe(data)
    elif not files and history and "own_model" in st.session_state:
        data = history
        parts.paragraphs(["Upload newer data, or score the whole history file."])
    if not st.button("Score", type="primary", icon=":material/play_arrow:", disabled=data is None):
        return
    if data is not None:
        try:
            with st.spinner("Scoring"):
                _switch_to(score_table(data.name, model.detector, data.table, model.history))
        except InputError as error:
            parts.notice(
                "This data does not fit the model.",
                f"{error}. Upload other data, or train a model on it.",
                "error",
            )
            return
        st.session_state["own_model"] = model
        visit.open("overview")


def _adopt(model: OwnModel, name: str) -> None:
    st.session_state["own_model"] = model
    _switch_to(FileSource(name, model.detector))


def _switch_to(source: Source | None) -> None:
    st.session_state["own_source"] = source
    address.put({key: None for key in address.KEYS if key not in ("zone", "asset")})
