"""The downloads. Each file is made when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from gdn import Detector
from gdn.app.shelf import OwnModel
from gdn.app.sources.base import Names, Part
from gdn.app.visit import Visit
from gdn.charts.report import Report
from gdn.tables.writing import csv_bytes

ICON = ":material/download:"


def downloads(visit: Visit, model: OwnModel | None) -> None:
    files: dict[str, tuple[str, str, Callable[[], str | bytes]]] = {
        "Scores": ("scores.csv", "text/csv", lambda: scores_file(visit)),
        "Incidents": ("incidents.csv", "text/csv", lambda: csv_bytes(visit.incidents, index=False)),
        "Report": ("report.html", "text/html", lambda: report_file(visit)),
    }
    caption = (
        "All rows, at the sensitivity that you have set. The report is one file that works offline."
    )
    with st.card("3 · Download", caption=caption), st.container(horizontal=True):
        model_button("Model", visit.detector, model)
        for title, (name, mime, make) in files.items():
            st.download_button(
                title, make, name, mime, icon=ICON, on_click="ignore", disabled=not visit.has_rows
            )


def model_button(title: str, detector: Detector, model: OwnModel | None, **more: Any) -> None:
    """Download `detector`, which counts as saving the visitor's `model`."""

    def saved() -> None:
        if model:
            model.saved = True

    mime = "application/octet-stream"
    st.download_button(
        title, detector.to_bytes, "model.gdn", mime, icon=ICON, on_click=saved, **more
    )


def scores_file(visit: Visit) -> bytes:
    return csv_bytes(visit.local(visit.source.scores(visit.first, visit.last)))


def report_file(visit: Visit) -> str:
    report = Report(visit.source.name, visit.detector)
    for start, end in visit.source.pieces():
        scores = visit.local(visit.source.scores(start, end))
        report.add(scores, visit.incidents_in(start, end), partial(_part, visit, start, end))
    report.add_incidents(visit.incidents)
    return report.html()


def _part(visit: Visit, start: Any, end: Any, part: Part, sensors: Names) -> pd.DataFrame:
    return visit.table(part, start, end, sensors)
