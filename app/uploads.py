"""A visitor's uploaded files. They live in that visitor's session and nowhere else."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast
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

T = TypeVar("T")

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
    """The files in use.

    Streamlit's uploader forgets its own at a change of page and cannot be given any. So it only
    takes files in, and a new, empty one then stands in its place.
    """

    slot: str
    several: bool
    files: list[UploadedFile] = field(default_factory=list)
    _turn: int = 0
    _read: tuple[Any, Any] | None = None  # what was asked, and what came of it

    def uploader(self, title: str, disabled: bool) -> None:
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

    def read(self, reader: Callable[..., T], complaint: str, **options: Any) -> T | None:
        """What `reader` makes of the files; it runs again only if they or the options change.

        For as long as it refuses them, the page says `complaint` and why.
        """
        if not (given := self.files):
            return None
        key = [file.file_id for file in given], options
        if not (last := self._read) or last[0] != key:
            self._read = last = None  # frees the old table first
            with st.spinner("Reading"):
                self._read = last = key, _attempt(reader, given, options)
        if isinstance(found := last[1], str):
            parts.notice(complaint, wording.sentence(found), "error")
            return None
        return cast(T, found)

    def table(self, options: dict[str, Any]) -> Upload | None:
        """The files as one table."""
        return self.read(_table, "This cannot be read.", **options)

    def _take(self, key: str) -> None:
        given, context = st.session_state[key] or [], get_script_run_ctx()
        for file in given if isinstance(given, list) else [given]:
            others = [old for old in self.files if self.several and not _same(old, file)]
            self.files = [*others, file]
            if context:  # Streamlit would hold the bytes of a removed file to the session's end
                context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
        self._turn += 1


def files(slot: str, title: str, *, several: bool = True, disabled: bool = False) -> Box:
    """Show an uploader, and under it the files that it was given."""
    box: Box = st.session_state.setdefault(f"{slot}_box", Box(slot, several))
    box.uploader(title, disabled)
    box.listing()
    return box


def reopened(file: UploadedFile) -> io.BytesIO:
    """The same bytes with a position of their own, as a run that a click cut short still reads."""
    again = io.BytesIO(file.getvalue())
    again.name = file.name
    return again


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


def _attempt(reader: Callable[..., T], given: list[UploadedFile], options: Any) -> T | str:
    """The reader's result, or why there is none."""
    try:
        return reader(given, **options)
    except InputError as error:
        return str(error)


def _table(given: list[UploadedFile], **options: Any) -> Upload:
    table = read_table([reopened(file) for file in given], **options)
    return Upload(files_name([file.name for file in given]), table)


def _same(one: UploadedFile, other: UploadedFile) -> bool:
    return one.name == other.name and one.getvalue() == other.getvalue()
