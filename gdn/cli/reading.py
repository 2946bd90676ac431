"""The options that every command reads tables with."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gdn.cli.command import Args
from gdn.cli.parameters import Option

if TYPE_CHECKING:
    import pandas as pd

_option = partial(Option, section="Reading (each is worked out from the file if not given)")
_server = partial(Option, section="Servers (a SQLAlchemy URL, prometheus:// or opc.tcp://)")
READING = [
    _option("--step", "DURATION", "put the rows on a grid of this step, such as 5min"),
    _option("--hold", "DURATION", "carry a reading forward for at most this long"),
    _option("--time-column", "NAME", "the column of times, or 'none' for row numbers"),
    _option("--time-format", "FORMAT", "strftime codes, or s, ms, us, ns or excel"),
    _option("--year", "YEAR", "the year of the oldest row, if the dates have none", type=int),
    _option("--timezone", "ZONE", "the zone of local times, such as Europe/Berlin"),
    _option(
        "--layout",
        None,
        "a column a sensor, or a row a reading",
        type=click.Choice(["wide", "long"]),
    ),
    _option("--tag-column", "NAME", "the column of sensor names in a long table"),
    _option("--value-column", "NAME", "the column of readings in a long table"),
    _option("--quality-column", "NAME", "the column that marks bad readings, or 'none'"),
    _option("--good-quality", "CODES", "the good codes, such as 0,3; opc-da or opc-ua"),
    _option(
        "--suffix",
        None,
        "whether 1.2 K is 1200 or kelvin",
        type=click.Choice(["multiplier", "unit"]),
    ),
    _option("--header", "LINE", "the line of column names; 0 for none", type=int),
    _option("--sep", "CHARACTER", "the separator; also 'tab' or 'space'"),
    _option("--decimal", "MARK", "the decimal mark: . or ,", type=click.Choice([".", ","])),
    _option("--encoding", "NAME", "the text encoding, such as cp1251"),
    _option("--sheet", "NAME", "the sheet of a workbook, by name or number from 1"),
    _option(
        "--day-first/--month-first dayfirst", None, "03/04 is 3 April, or March 4", default=None
    ),
    _server("--table", "NAME", "a database's table or view, as NAME or SCHEMA.NAME"),
    _server("--query", "TEXT", "a SELECT; or PromQL, which is repeatable", multiple=True),
    _server("--node", "NODE", "an OPC UA variable or folder; repeatable", multiple=True),
]
PERIOD = [
    Option("--from start", "TIME", "the first time or row to use", own=True),
    Option("--to end", "TIME", "the last; a date includes its whole day", own=True),
]


def reading_options(args: Args) -> dict[str, Any]:
    """The keywords for `read_table` that the user gave."""
    given = {str(each.name): vars(args).get(str(each.name)) for each in (*READING, *PERIOD)}
    return {name: value for name, value in given.items() if value not in (None, [])}


def print_notes(frame: "pd.DataFrame") -> None:
    """Say on standard error how a table was understood."""
    for note in frame.attrs.get("notes", ()):
        print(note, file=sys.stderr)
