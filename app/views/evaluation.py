"""The alarms against labels, or against a log of failures."""

import weakref
from typing import Any

import pandas as pd
import streamlit as st

from gdn import InputError
from gdn.app import parts, uploads, wording
from gdn.app.sources import FileSource
from gdn.app.visit import Visit
from gdn.charts import style, words
from gdn.evaluation import Evaluation, evaluate, read_periods
from gdn.tables.labels import is_label
from gdn.tables.time_axis import describe_duration

LABEL_VALUES = 50
NAME_LENGTH = 24
USUAL_LABELS = {"normal": "0, normal, ok…", "faulty": "1, fault, attack…"}


def card(visit: Visit, options: dict[str, Any]) -> None:
    source = visit.source
    if not isinstance(source, FileSource) or source.data is None:
        return
    data = source.data
    with st.card("4 · Evaluate", caption="With labels: how the alarms compare with known faults."):
        candidates = [name for name in data.columns if name not in visit.info.index]
        guess = next((n for n, name in enumerate(candidates) if is_label(name)), None)
        left, right = st.columns(2)
        with right:
            title = "Or a file of faults, with the columns start and end"
            files = uploads.files("faults", title, several=False).files
        with left:
            column = st.selectbox(
                "A column of labels", candidates, guess, placeholder="None", disabled=bool(files)
            )
            given = {} if column is None or files else _meanings(visit, data[column])
            given["warning"] = warning = _warning(visit)
        dates = {name: options.get(name) for name in ("dayfirst", "timezone")}
        asked = weakref.ref(source), column, [file.file_id for file in files], given, dates
        if st.button(
            "Evaluate", icon=":material/fact_check:", disabled=column is None and not files
        ):
            try:
                labels = column
                if files:
                    labels = read_periods(uploads.reopened(files[0]), **dates, log=bool(warning))
                with st.spinner("Evaluating"):
                    found = evaluate(
                        source.detector, data, labels, source.history, result=source.result, **given
                    )
                st.session_state["evaluation"] = asked, found
            except InputError as error:
                parts.notice("This cannot be evaluated.", wording.sentence(error), "error")
        if (kept := st.session_state.get("evaluation")) and kept[0] == asked:
            _results(visit, kept[1])


def _meanings(visit: Visit, labels: pd.Series) -> dict[str, Any]:
    """The label values, beyond the usual ones, that the visitor calls normal or faulty."""
    values = visit.of_model(
        ("labels", labels.name), lambda: labels.value_counts().index[:LABEL_VALUES]
    )
    return {
        meaning: cell.multiselect(wording.CONTROLS[f"--{meaning}"], values, placeholder=usual)
        for cell, (meaning, usual) in zip(st.columns(2), USUAL_LABELS.items(), strict=True)
    }


def _warning(visit: Visit) -> str | None:
    text = st.text_input(
        wording.CONTROLS["--warning"],
        placeholder="None, or such as 12h or 10d" if visit.timed else "None, or a number of rows",
        help="The labels are then failures, and an alarm this long before one is a warning, not "
        "a false alarm. A file of failures needs only their times.",
        key="warning_time",
        persist_state="session",
    )
    return text.strip() or None


def _results(visit: Visit, found: Evaluation) -> None:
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
    ends = [
        [time.tz_convert(visit.first.tz) if visit.own_zone else time for time in pair]
        for pair in zip(events["start"], events["end"], strict=True)
    ]
    table = {"Labelled fault": [words.period(*pair) for pair in ends]}
    if "lead_time" in events:
        table["Lead time"] = [_cell(lead) or "no warning" for lead in events["lead_time"]]
    table["Alarm after"] = [
        _cell(delay) or ("" if seen else "missed")
        for delay, seen in zip(events["delay"], events["found"], strict=True)
    ]
    short = style.short_names(list(map(str, visit.info.index)), NAME_LENGTH)
    table["Suspects"] = [", ".join(short[name] for name in names) for names in events["suspects"]]
    st.dataframe(pd.DataFrame(table), hide_index=True)
    uploads.notes(found.notes)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return describe_duration(value) if isinstance(value, pd.Timedelta) else f"{round(value, 3):g}"
