"""Incidents and trends on the terminal."""

import math
import shutil
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

MOST_SHOWN = 12


def print_incidents(incidents: "pd.DataFrame") -> None:
    """Each incident in plain words; of many, only those that are open or most severe."""
    count = len(incidents)
    from gdn.explain.severity import SEVERITIES

    ranked = incidents.assign(level=incidents["severity"].map(SEVERITIES.index))
    shown = ranked.sort_values(["open", "level", "peak_score"]).tail(MOST_SHOWN).sort_values("id")
    part = f", of which these {MOST_SHOWN} matter most" if count > MOST_SHOWN else ""
    print(f"{count} incident{'s' * (count != 1)}{part}:" if count else "No incidents.")
    for row in shown.to_dict("records"):
        span = f"{_moment(row['start'])} to {_moment(row['end'])}"
        facts = (
            f"{row['status']}, {row['kind']}, {row['severity']} severity{', open' * row['open']}"
        )
        print(f"{row['id']:>4}  {span}  {facts}")
        _print_indented(row["summary"])


def print_trends(trends: "pd.DataFrame") -> None:
    """The worst trends in plain words."""
    found = trends["summary"][~trends["trend"].isin(["none", "unknown"])]
    if not len(found):
        print("No trends." if (trends["trend"] == "none").any() else "Too few rows to tell trends.")
        return
    part = f", of which these {MOST_SHOWN} are the worst" if len(found) > MOST_SHOWN else ""
    print(f"{len(found)} trend{'s' * (len(found) != 1)}{part}:")
    for summary in found[:MOST_SHOWN]:
        _print_indented(summary)


def _print_indented(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    print(textwrap.indent(textwrap.fill(printable(text), width - 6), " " * 6))


def measure(size: float, unit: str) -> str:
    """To two digits, such as "0.35 bar"."""
    return f"{float(f'{size:.2g}'):,.10g} {unit}".strip() if math.isfinite(size) else "none"


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def _moment(label: Any) -> str:
    if not hasattr(label, "strftime"):
        return f"row {label}"
    return label.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
