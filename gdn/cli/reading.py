"""The options that every command reads tables with."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS: dict[str, dict[str, Any]] = {
    "step": {"metavar": "DURATION", "help": "put the rows on a grid of this step, such as 5min"},
    "hold": {"metavar": "DURATION", "help": "carry a reading forward for at most this long"},
    "time_column": {"metavar": "NAME", "help": "the column of times, or 'none' for row numbers"},
    "time_format": {"metavar": "FORMAT", "help": "strftime codes, or s, ms, us, ns or excel"},
    "year": {"type": int, "help": "the year of the oldest row, if the dates have none"},
    "timezone": {"metavar": "ZONE", "help": "the zone of local times, such as Europe/Berlin"},
    "layout": {"choices": ["wide", "long"], "help": "a column a sensor, or a row a reading"},
    "tag_column": {"metavar": "NAME", "help": "the column of sensor names in a long table"},
    "value_column": {"metavar": "NAME", "help": "the column of readings in a long table"},
    "quality_column": {"metavar": "NAME", "help": "the column that marks bad readings, or 'none'"},
    "good_quality": {"metavar": "CODES", "help": "the good codes, such as 0,3; opc-da or opc-ua"},
    "suffix": {"choices": ["multiplier", "unit"], "help": "whether 1.2 K is 1200 or kelvin"},
    "header": {"type": int, "metavar": "LINE", "help": "the line of column names; 0 for none"},
    "sep": {"metavar": "CHARACTER", "help": "the separator; also 'tab' or 'space'"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "the decimal mark: . or ,"},
    "encoding": {"metavar": "NAME", "help": "the text encoding, such as cp1251"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook, by name or number from 1"},
}


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that override what the reader works out by itself."""
    group = parser.add_argument_group("reading (each is worked out from the file if not given)")
    for name, settings in _OPTIONS.items():
        group.add_argument("--" + name.replace("_", "-"), **settings)
    order = group.add_mutually_exclusive_group()
    for flag, value, day in (("--day-first", True, "3 April"), ("--month-first", False, "March 4")):
        order.add_argument(
            flag, dest="dayfirst", action="store_const", const=value, help=f"03/04 is {day}"
        )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read_table` that the user gave."""
    given = {name: getattr(args, name, None) for name in (*_OPTIONS, "dayfirst")}
    return {name: value for name, value in given.items() if value is not None}


def print_notes(frame: "pd.DataFrame") -> None:
    """Say on standard error how a table was understood."""
    for note in frame.attrs.get("notes", ()):
        print(note, file=sys.stderr)
