"""Plotly figures for the dashboard, the report and notebooks. Builders take frames."""

from gdn.charts.curves import plot_curve
from gdn.charts.graph import plot_graph
from gdn.charts.scores import plot_result
from gdn.charts.sensors import plot_sensors

__all__ = ["plot_curve", "plot_graph", "plot_result", "plot_sensors"]
