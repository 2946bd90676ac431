"""A first settings file, with what `inspect` and `fit` would guess."""

import json
import math
import re
from typing import Any

import pandas as pd

from gdn.cli.config import INPUT, ROLES, WATCHED
from gdn.cli.printing import measure, printable
from gdn.detector import Detector
from gdn.errors import InputError
from gdn.files import atomic_path
from gdn.phrases import listing
from gdn.tables.kinds import KINDS, STATES

HEAD = """\
# Settings for gdn: give this file to any command with --config.
# An option goes at the top for every command that has it, or in a table such as [fit] for one.
"""
EXAMPLES = """\
# false-alarm-every = "30d"
# off-when = "pump_speed < 5"

# [fit]
# to = 2025-03-31
# exclude-when = "cleaning > 0"
"""


def write_draft(
    path: str, frames: list[pd.DataFrame], grades: pd.DataFrame, reading: dict[str, Any]
) -> None:
    """TOML with the `reading` options that were given, and a table for each column."""
    try:  # only a model can tell what moves by itself, and what size of fault would show
        fitted = Detector().fit(frames).sensor_info_.to_dict("index")
    except InputError as error:
        fitted = {}
        print(printable(f"The draft rests on the grades alone, as no model fits: {error}."))
    given = [
        f"{name.replace('dayfirst', 'day_first').replace('_', '-')} = {_value(value)}"
        for name, value in reading.items()
        if name not in ("start", "end")
    ]
    lines = [HEAD, *given, EXAMPLES, f"# role: {', '.join(ROLES)}", f"# kind: {', '.join(KINDS)}"]
    lines.append("# tolerance: in the sensor's units; a smaller departure never alarms")
    for name, facts in grades.to_dict("index").items():
        lines += ["", *_table(str(name), facts | fitted.get(name, {}))]
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")
    if weather := [name for name, facts in fitted.items() if facts["like_weather"]]:
        print(
            printable(f"Drafted as inputs, which never alarm: {listing(weather, 8)}. Check these.")
        )
    print(f"Wrote {path}. Edit it, then give it to each command with --config.")


def _table(name: str, facts: dict[Any, Any]) -> list[str]:
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)
    lines = [f"# {printable(facts['findings'])}"] * bool(facts["findings"])
    if facts["grade"] == "left out":
        return [*lines, f"# [sensors.{key}]"]
    role = f'"{INPUT}"  # it looks like weather' if facts.get("like_weather") else f'"{WATCHED}"'
    lines += [f"[sensors.{key}]", f"role = {role}"]
    if facts["kind"] in KINDS:
        lines.append(f'kind = "{facts["kind"]}"')
    lines += [f"# display_name = {_value(name.replace('_', ' '))}", '# group = ""']
    if facts["kind"] != STATES:
        size = facts.get("smallest_lasting", math.nan)
        hint = f"  # without one, a lasting offset of {measure(size, facts['unit'])} would alarm"
        lines.append("# tolerance = 0" + printable(hint) * math.isfinite(size))
    return lines


def _value(value: Any) -> str:
    """TOML's strings are JSON's, except that DEL must be escaped too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
