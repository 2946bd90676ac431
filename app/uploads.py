"""A visitor's uploaded files. They live in that visitor's session and nowhere else."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import uuid4

import click
import pandas as pd
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile

from gdn import InputError, read_table
from gdn.app import parts, wording
from gdn.app.sources import files_name
from gdn.app.visit import zones
from gdn.tables.quality import Inspection, inspect_table

LISTED_FILES = 6
_DATE_ORDERS = {True: "Day first", False: "Month first"}


@dataclass
class Upload:
    name: str
    table: pd.DataFrame
    key: str = field(default_factory=lambda: uuid4().hex)

    @cached_property
    def inspection(self) -> Inspection:
        return inspect_table(self.table)


@dataclass
class Box:
    """The files in use. Streamlit's uploader forgets its own at a change of page, and cannot be
    given any, so it only takes files in and a new, empty one then stands in its place."""

    slot: str
    several: bool
    files: list[UploadedFile] = field(default_factory=list)
    _turn: int = 0
    _read: tuple[Any, Upload | str] | None = None

    def uploader(self, title: str, disabled: bool = False) -> None:
        key = f"{self.slot}_uploader_{self._turn}"
        with st.container(key=f"{self.slot}_uploader"):
            st.file_uploader(
                title,
                accept_multiple_files=self.several,
                key=key,
                on_change=self._take,
                args=[key],
                disabled=disabled,
            )

    def listing(self) -> None:
        """The files, each with a button that removes it."""
        if not self.files:
            return
        rows, pages, page = st.container(gap="xxsmall"), -(-len(self.files) // LISTED_FILES), 1
        if pages > 1:
            with st.container(horizontal=True, horizontal_alignment="distribute"):
                page = st.pagination(pages, key=f"{self.slot}_page_{pages}", max_visible_pages=5)
                st.button("Remove all", key=f"{self.slot}_clear", on_click=self.remove)
        for file in self.files[(page - 1) * LISTED_FILES : page * LISTED_FILES]:
            with rows, item(file.file_id, parts.tag("span", "gdn-file", file.name)):
                st.button(
                    "Remove",
                    key=f"remove_{file.file_id}",
                    type="tertiary",
                    icon=":material/close:",
                    on_click=self.remove,
                    args=[file],
                )

    def remove(self, file: UploadedFile | None = None) -> None:
        """Take out this file, or all."""
        self.files = [other for other in self.files if file is not None and other != file]
        self._read = None

    def table(self, options: dict[str, Any]) -> Upload | None:
        """The files as one table, read again only if they or the options change."""
        if not self.files:
            return None
        key = [file.file_id for file in self.files], options
        if (read := self._read) is None or read[0] != key:
            self._read = None  # frees the old table first
            with st.spinner("Reading"):
                read = self._read = key, _read(self.files, options)
        if isinstance(read[1], str):
            parts.notice("This cannot be read.", wording.sentence(read[1]), "error")
            return None
        return read[1]

    def _take(self, key: str) -> None:
        given, context = st.session_state[key] or [], get_script_run_ctx()
        for file in given if isinstance(given, list) else [given]:
            others = [old for old in self.files if self.several and not _same(old, file)]
            self.files = [*others, file]
            if context:  # Streamlit would hold the bytes of a removed file to the session's end
                context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
        self._turn += 1


def box(slot: str, several: bool = True) -> Box:
    return st.session_state.setdefault(f"{slot}_box", Box(slot, several))


def files(slot: str, title: str, several: bool = True) -> Box:
    """Show an uploader, and under it the files that it was given."""
    kept = box(slot, several)
    kept.uploader(title)
    kept.listing()
    return kept


def item(key: str, *content: object) -> Any:
    """A line of a list: what it is, then room for its buttons."""
    line = st.container(horizontal=True, vertical_alignment="center", key=f"item-{key}")
    line.html(parts.tag("div", "gdn-row", *content))
    return line


def reading_options() -> dict[str, Any]:
    """The keywords for `read_table`, from a panel of overrides."""
    with st.expander("Reading options", icon=":material/settings:"):
        st.caption("Each is worked out from the file unless you set it.")
        with st.container(horizontal=True, key="reading"):
            given = {str(option.name): _control(option) for option in wording.FILE_OPTIONS}
    return {name: value for name, value in given.items() if value not in (None, "")}


def describe(upload: Upload) -> None:
    """What was understood, a grade for each column, and the first rows."""
    inspection = upload.inspection
    notes([*upload.table.attrs.get("notes", ()), *inspection.summary()])
    with st.expander("Columns and first rows"):
        notes(inspection.findings)
        share = st.column_config.NumberColumn(format="percent")
        st.dataframe(inspection.sensors, column_config={"missing": share, "invalid": share})
        st.dataframe(upload.table.iloc[:10, :100])


def notes(lines: list[str]) -> None:
    parts.paragraphs(filter(None, map(wording.in_page_terms, lines)))


def _control(option: click.Option) -> Any:
    title = wording.option_title(option.name)
    common: dict[str, Any] = {
        "key": f"read_{option.name}",
        "help": option.help,
        "placeholder": "Automatic",
        "persist_state": "session",
    }
    if option.name == "dayfirst":
        return st.selectbox(title, _DATE_ORDERS, None, _DATE_ORDERS.__getitem__, **common)
    if option.name == "timezone":
        return st.selectbox(title, zones(), None, **common)
    if isinstance(option.type, click.Choice):
        return st.selectbox(title, option.type.choices, None, **common)
    if option.type is click.INT:
        return st.number_input(title, 0, value=None, **common)
    return st.text_input(title, **common)


def _read(uploaded: list[UploadedFile], options: dict[str, Any]) -> Upload | str:
    """The table, or why there is none."""
    for file in uploaded:
        file.seek(0)
    try:
        return Upload(files_name([file.name for file in uploaded]), read_table(uploaded, **options))
    except InputError as error:
        return str(error)


def _same(one: UploadedFile, other: UploadedFile) -> bool:
    return one.name == other.name and one.getvalue() == other.getvalue()
