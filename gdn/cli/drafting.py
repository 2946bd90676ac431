"""A first settings file, from how a table was read and graded."""

import json
import re
from typing import Any

import pandas as pd

from gdn.cli.config import INPUT, ROLES, WATCHED
from gdn.cli.printing import printable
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


def draft(grades: pd.DataFrame, reading: dict[str, Any], weather: set[str]) -> str:
    """TOML with the `reading` options that were given, and a table for each sensor."""
    names = {"dayfirst": "day-first"}
    given = [
        f"{names.get(name, name).replace('_', '-')} = {_value(value)}"
        for name, value in reading.items()
        if name not in ("start", "end")
    ]
    lines = [HEAD, *given, EXAMPLES, f"# role: {', '.join(ROLES)}", f"# kind: {', '.join(KINDS)}"]
    lines.append("# tolerance: in the sensor's units; a smaller departure never alarms")
    for label, row in grades.iterrows():
        name = str(label)
        key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)
        lines += ["", *[f"# {printable(row['findings'])}"] * bool(row["findings"])]
        if row["grade"] == "left out":
            lines += [f"# [sensors.{key}]", '# kind = "number"  # would make it a sensor']
            continue
        role = f'"{INPUT}"  # it looks like weather' if name in weather else f'"{WATCHED}"'
        lines += [f"[sensors.{key}]", f"role = {role}"]
        if row["kind"] in KINDS:
            lines.append(f'kind = "{row["kind"]}"')
        lines += [f"# display_name = {_value(name.replace('_', ' '))}", '# group = ""']
        if row["kind"] != STATES:
            lines.append(
                f"# tolerance = 0  {printable(row['unit'] and '# ' + row['unit'])}".strip()
            )
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    """TOML's strings are JSON's, except that DEL must be escaped too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
