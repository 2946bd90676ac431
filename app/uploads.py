"""A visitor's uploaded tables. They live in that visitor's session and nowhere else."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import streamlit as st

from gdn import InputError, read_table
from gdn.app import parts
from gdn.app.sources import files_name
from gdn.app.visit import zones
from gdn.tables.quality import Inspection, inspect_table

_DATE_ORDERS = {"Day first (03/04 is 3 April)": True, "Month first (03/04 is March 4)": False}
_TEXT_OPTIONS = {
    "step": "5min",
    "hold": "1h",
    "time_column": "a name, or none",
    "time_format": "%d.%m.%Y %H:%M",
    "layout": "wide or long",
    "tag_column": "a name",
    "value_column": "a name",
    "quality_column": "a name, or none",
    "sep": "; or tab",
    "decimal": ", or .",
    "encoding": "cp1251",
    "sheet": "a name or number",
}


@dataclass
class Upload:
    name: str
    table: pd.DataFrame
    key: Any  # the files and options that it was read from

    @cached_property
    def inspection(self) -> Inspection:
        return inspect_table(self.table)


def reading_options() -> dict[str, Any]:
    """The keywords for `read_table`, from a panel of overrides."""
    keep: dict[str, Any] = {"persist_state": "session"}
    with st.expander("Reading options", icon=":material/settings:"):
        st.caption("Each is worked out from the file unless you set it.")
        cells = iter(cell for _ in range(3) for cell in st.columns(5))
        order = next(cells).selectbox("Dates", list(_DATE_ORDERS), None, key="read_order", **keep)
        options = {
            "dayfirst": _DATE_ORDERS.get(order or ""),
            "timezone": next(cells).selectbox("Timezone", zones(), None, key="read_zone", **keep),
            "header": next(cells).number_input(
                "Header line", 0, value=None, key="read_header", **keep
            ),
        }
        for name, example in _TEXT_OPTIONS.items():
            title = name.replace("_", " ").capitalize()
            options[name] = (
                next(cells).text_input(title, key=f"read_{name}", placeholder=example, **keep)
                or None
            )
    return {name: value for name, value in options.items() if value is not None}


def files(slot: str, title: str) -> list[Any]:
    """An uploader whose files stay when the visitor leaves the page and comes back."""

    def keep() -> None:
        st.session_state[f"{slot}_files"] = st.session_state[f"{slot}_uploader"]

    st.file_uploader(title, accept_multiple_files=True, key=f"{slot}_uploader", on_change=keep)
    return st.session_state.get(f"{slot}_files") or []


def read(slot: str, uploaded: list[Any], options: dict[str, Any]) -> Upload | None:
    """The files as one table, read again only if they or the options change."""
    key = [file.file_id for file in uploaded], options
    kept: Upload | None = st.session_state.get(f"{slot}_table")
    if kept is not None and kept.key == key:
        return kept
    st.session_state.pop(f"{slot}_table", None)
    if not uploaded:
        return None
    for file in uploaded:
        file.seek(0)
    try:
        with st.spinner("Reading"):
            table = read_table(uploaded, **options)
    except InputError as error:
        hint = " Options are under Reading options, above." if "--" in str(error) else ""
        parts.notice("This cannot be read.", f"{error}.{hint}", "error")
        return None
    upload = st.session_state[f"{slot}_table"] = Upload(
        files_name([f.name for f in uploaded]), table, key
    )
    return upload


def describe(upload: Upload) -> None:
    """What was understood, a grade for each column, and the first rows."""
    inspection = upload.inspection
    parts.paragraphs([*upload.table.attrs.get("notes", ()), *inspection.summary()])
    with st.expander("Columns and first rows"):
        parts.paragraphs(inspection.findings)
        share = st.column_config.NumberColumn(format="percent")
        st.dataframe(inspection.sensors, column_config={"missing": share, "invalid": share})
        st.dataframe(upload.table.iloc[:10, :100])
