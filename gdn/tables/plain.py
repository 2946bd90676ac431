"""Cells as they stand, for tables that hold no readings, such as a list of periods."""

from gdn.tables.formats.opening import open_sources
from gdn.tables.formats.raw import column_of
from gdn.tables.parsing.cells import as_text
from gdn.tables.parsing.time_columns import parse_times

__all__ = ["as_text", "column_of", "open_sources", "parse_times"]
