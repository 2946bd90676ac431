"""The reader's options and limits."""

import codecs
from dataclasses import dataclass, fields
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from gdn.errors import InputError
from gdn.tables.time_axis import parse_duration

MAX_COLUMNS = 10_000
MAX_GRID_CELLS = 500_000_000
MAX_GRID_ROWS = 50_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_SHEET_CELLS = 100_000_000
# Sensor exports pack 3 to 30 times. Past the free size, an archive may unpack this many times.
MAX_PACKING = 250
FREE_UNPACKED_BYTES = 256 * 2**20

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Options:
    """Overrides for what the reader works out; `read_table` describes each."""

    step: pd.Timedelta | None = None
    model_step: pd.Timedelta | None = None
    hold: pd.Timedelta | None = None
    start: Any = None
    end: Any = None
    time_column: str | None = None
    time_format: str | None = None
    dayfirst: bool | None = None
    year: int | None = None
    timezone: str | None = None
    layout: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    good_quality: str | None = None
    suffix: str | None = None
    header: int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    table: str | None = None
    query: tuple[str, ...] = ()
    node: tuple[str, ...] = ()

    @classmethod
    def checked(cls, keywords: dict[str, Any]) -> "Options":
        """Options from a caller's keywords, with durations parsed and bad values refused."""
        given = {name: value for name, value in keywords.items() if value is not None}
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(given) - set(known)):
            raise TypeError(f"no reading option {unknown[0]!r}; there are {', '.join(known)}")
        for name in {"step", "model_step", "hold"} & set(given):
            given[name] = parse_duration(given[name])
        if "good_quality" in given:
            given["good_quality"] = str(given["good_quality"]).strip("[()]")
        for name in {"query", "node"} & set(given):
            given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
        if "sep" in given:
            given["sep"] = _SEPARATOR_NAMES.get(given["sep"], given["sep"])
        options = cls(**given)
        options._check()
        return options

    def _check(self) -> None:
        sep = self.sep
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise InputError(f"the separator {sep!r} must be one character, 'tab' or 'space'")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark {self.decimal!r} must be '.' or ','")
        if self.layout not in (None, "wide", "long"):
            raise InputError(f"the layout {self.layout!r} must be 'wide' or 'long'")
        if self.suffix not in (None, "multiplier", "unit"):
            raise InputError(f"the suffix {self.suffix!r} must be 'multiplier' or 'unit'")
        if self.year is not None and self.year not in range(1900, 2200):
            raise InputError(f"the year {self.year!r} must be a number from 1900 to 2199")
        if self.header is not None and self.header < 0:
            raise InputError("the header must be a line number from 1, or 0 for none")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a text encoding; try cp1252") from None
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"{self.timezone!r} is not a time zone; write one like Europe/Berlin or UTC"
            ) from None


def check_columns(count: int) -> None:
    """Refuse more columns than the limit."""
    if count > MAX_COLUMNS:
        raise InputError(f"has {count:,} sensors or columns; the limit is {MAX_COLUMNS:,}")
