"""Mean attention for pages. While a long source is still being summed, they show how far it is."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from gdn.app.sources import Source
from gdn.app.sources.means import Means
from gdn.app.visit import Visit

MEANWHILE = "Until then, the edges show the attention in training."


def means(
    visit: Visit,
    start: Any,
    end: Any,
    targets: Iterable[Hashable],
    *,
    count: int = 1,
    estimate: str = "peer",
    meanwhile: str = "",
) -> Means | None:
    """The edges into `targets`, averaged over up to `count` stretches of a period.

    While they are not ready it gives None and draws a progress bar, with `meanwhile` as its
    remark. The page runs again when they are.
    """
    sums, chosen = visit.source.sums, tuple(visit.varying(targets))
    if sums.progress(end) < 1:
        _progress(visit.source, end, meanwhile)
        return None
    found = visit.source.memo.get(
        ("means", visit.revision, start, end, chosen, count, estimate),
        lambda: sums.means(start, end, count, chosen, estimate),
    )
    if not visit.zone or not len(found):
        return found
    starts, ends = found.starts.tz_convert(visit.zone), found.ends.tz_convert(visit.zone)
    return replace(found, starts=starts, ends=ends)


def mean_graph(visit: Visit, start: Any, end: Any, targets: Iterable[Hashable]) -> pd.DataFrame:
    """source, target and weight over a period; empty if the equipment was off throughout.

    Until that is ready it is the graph in training, and a progress bar drawn here says so.
    """
    found = means(visit, start, end, targets, meanwhile=MEANWHILE)
    return visit.graph if found is None else found.graph()


@st.fragment(run_every=1)
def _progress(source: Source, end: Any, meanwhile: str) -> None:
    if (share := source.sums.progress(end)) == 1:
        st.rerun()
    st.progress(share, f"Averaging the attention of every row: {int(100 * share)}%. {meanwhile}")
