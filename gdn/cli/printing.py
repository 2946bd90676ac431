"""Incidents on the terminal."""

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
    width = min(shutil.get_terminal_size().columns, 100)
    for row in shown.to_dict("records"):
        span = f"{_moment(row['start'])} to {_moment(row['end'])}"
        facts = (
            f"{row['status']}, {row['kind']}, {row['severity']} severity{', open' * row['open']}"
        )
        print(f"{row['id']:>4}  {span}  {facts}")
        print(textwrap.indent(textwrap.fill(printable(row["summary"]), width - 6), " " * 6))


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def _moment(label: Any) -> str:
    if not hasattr(label, "strftime"):
        return f"row {label}"
    return label.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")
