"""Figures that several pages show, made of a visit's rows."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from gdn.app.visit import Visit
from gdn.charts import plot_sensors


def sensors(
    visit: Visit,
    names: Sequence[Hashable],
    period: tuple[Any, Any],
    incidents: pd.DataFrame,
    panel: int,
) -> go.Figure:
    """Actual against expected readings, with the rows of these incidents shaded."""
    actual, expected, low, high = (
        visit.table(part, *period, names)
        for part in ("readings", "expected", "expected_low", "expected_high")
    )
    status = visit.local(visit.source.scores(*period))["status"]
    return plot_sensors(
        actual, expected, visit.info, names, incidents, status=status, band=(low, high), panel=panel
    )
