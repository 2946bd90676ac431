"""Keeping a page up to date with something that changes behind it."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from gdn.app import parts
from gdn.errors import InputError

T = TypeVar("T")
REFRESH_SECONDS = 4


def follow(look: Callable[[], T], outdated: Callable[[T], bool], show: Callable[[T], None]) -> None:
    """`show` what `look` finds every few seconds, and redraw the page once that has `outdated` it.

    It takes one place on the page whatever it shows, so the controls below keep their state.
    """
    st.session_state["page_is_fresh"] = True

    @st.fragment(run_every=REFRESH_SECONDS)
    def pulse() -> None:
        fresh = st.session_state.pop("page_is_fresh", False)
        try:
            found = look()
            if not fresh and outdated(found):
                st.rerun()
            show(found)
        except (InputError, OSError) as error:  # it may be back at the next look
            parts.notice("This page is out of date.", error, "error gdn-lost")

    pulse()
