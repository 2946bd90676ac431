"""Figures for the dashboard, the report and notebooks."""
