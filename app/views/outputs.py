"""The downloads, and the evaluation against labels."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from gdn import InputError
from gdn.app import parts
from gdn.app.sources import FileSource
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.charts.report import Report
from gdn.evaluation import Evaluation, evaluate, read_periods
from gdn.tables.labels import is_label
from gdn.tables.time_axis import describe_duration
from gdn.tables.writing import csv_bytes

LABEL_VALUES = 50
USUAL_LABELS = {"normal": "0, normal, ok…", "faulty": "1, fault, attack…"}


def downloads(visit: Visit) -> None:
    """Each file is made when it is asked for."""
    files: dict[str, tuple[str, str, Callable[[], str | bytes]]] = {
        "Model": ("model.gdn", "application/octet-stream", visit.detector.to_bytes),
        "Scores": ("scores.csv", "text/csv", lambda: scores_file(visit)),
        "Incidents": ("incidents.csv", "text/csv", lambda: csv_bytes(visit.incidents, index=False)),
        "Report": ("report.html", "text/html", lambda: report_file(visit)),
    }
    caption = (
        "All rows, at the sensitivity that you have set. The report is one file that works offline."
    )
    with st.card("3 · Download", caption=caption), st.container(horizontal=True):
        for title, (name, mime, make) in files.items():
            absent = title != "Model" and not visit.has_rows
            st.download_button(
                title,
                make,
                name,
                mime,
                icon=":material/download:",
                on_click="ignore",
                disabled=absent,
            )


def scores_file(visit: Visit) -> bytes:
    return csv_bytes(visit.local(visit.source.scores(visit.first, visit.last)))


def report_file(visit: Visit) -> str:
    report = Report(visit.source.name, visit.graph, visit.info)
    for start, end in visit.source.pieces():
        tables = (
            visit.table(part, start, end) for part in ("sensor_scores", "readings", "expected")
        )
        sensor_scores, readings, expected = tables
        scores = visit.local(visit.source.scores(start, end))
        report.add(scores, sensor_scores, readings, expected, visit.incidents_in(start, end))
    return report.html()


def evaluation(visit: Visit, options: dict[str, Any]) -> None:
    source = visit.source
    if not isinstance(source, FileSource) or source.data is None:
        return
    data = source.data
    with st.card("4 · Evaluate", caption="With labels: how the alarms compare with known faults."):
        candidates = [name for name in data.columns if name not in visit.info.index]
        guess = next((n for n, name in enumerate(candidates) if is_label(name)), None)
        left, right = st.columns(2)
        with left:
            column = st.selectbox("A column of labels", candidates, guess, placeholder="None")
            meanings = {} if column is None else _meanings(visit, data[column])
        file = right.file_uploader(
            "Or a file of faults, with the columns start and end", key="faults"
        )
        if not st.button(
            "Evaluate", icon=":material/fact_check:", disabled=column is None and file is None
        ):
            return
        try:
            labels = column
            if file is not None:
                file.seek(0)
                labels = read_periods(
                    file, dayfirst=options.get("dayfirst"), timezone=options.get("timezone")
                )
            with st.spinner("Evaluating"):
                _results(
                    evaluate(
                        source.detector,
                        data,
                        labels,
                        source.history,
                        result=source.result,
                        **meanings,
                    )
                )
        except InputError as error:
            parts.notice("These labels cannot be used.", error, "error")


def _meanings(visit: Visit, labels: pd.Series) -> dict[str, Any]:
    """The label values, beyond the usual ones, that the visitor calls normal or faulty."""
    values = visit.of_model(
        ("labels", labels.name), lambda: labels.value_counts().index[:LABEL_VALUES]
    )
    return {
        meaning: cell.multiselect(f"Values that mean {meaning}", values, placeholder=usual)
        for cell, (meaning, usual) in zip(st.columns(2), USUAL_LABELS.items(), strict=True)
    }


def _results(found: Evaluation) -> None:
    metrics = (
        found.metrics.dropna(axis=1, how="all")
        .map(_cell)
        .rename(columns=lambda name: name.replace("_", " ").capitalize())
    )
    st.dataframe(
        metrics.T.rename_axis(index="Measure", columns=None),
        height="content",
        column_config={"_index": {"width": 220}},
    )
    events = found.events
    table = {
        "Labelled fault": [
            words.period(*ends) for ends in zip(events["start"], events["end"], strict=True)
        ],
        "Alarm after": [_cell(delay) or "missed" for delay in events["delay"]],
        "Suspects": [", ".join(map(str, names)) for names in events["suspects"]],
    }
    st.dataframe(pd.DataFrame(table), hide_index=True)
    parts.paragraphs(note.replace("with --normal and --faulty", "above") for note in found.notes)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return describe_duration(value) if isinstance(value, pd.Timedelta) else f"{round(value, 3):g}"
