"""Off conditions such as ``pump_speed < 5 and mode == STOP``: parsed, never run as code."""

import re
from dataclasses import dataclass

import numpy as np

from gdn.errors import InputError
from gdn.signals.columns import Columns

_OPERATORS = {
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "=": np.equal,
}
_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_COMPARISON = re.compile(
    rf"\s*({_QUOTED}|[^<>=!]+?)\s*({'|'.join(_OPERATORS)})\s*({_QUOTED}|[^\s<>=!]+)"
    r"(?:\s+(and|or)\s+(?=\S)|\s*$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Condition:
    """Holds where every (sensor, operator, value) of any one group does."""

    groups: list[list[tuple[int, str, float]]]

    @classmethod
    def parse(cls, text: str | None, columns: Columns, role: str = "off_when") -> "Condition":
        """Comparisons joined by `and` and `or`; `and` binds tighter. None never holds."""
        groups: list[list[tuple[int, str, float]]] = []
        position, joint = 0, "or"
        while text is not None and joint:
            match = _COMPARISON.match(str(text), position)
            if not match:
                raise InputError(
                    f"{role}: cannot read {text!r}; write comparisons such as "
                    "'pump_speed < 5', joined by 'and' or 'or'"
                )
            if joint == "or":
                groups.append([])
            name, value = _unquoted(match[1]), _unquoted(match[3])
            (sensor,) = columns.locate(name, role)
            groups[-1].append((sensor, match[2], _number(name, value, columns, role)))
            position, joint = match.end(), (match[4] or "").lower()
        return cls(groups)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """For each row of [sensors, rows]. A comparison with a missing reading is false."""
        found = np.zeros(values.shape[1], bool)
        for group in self.groups:
            tests = [
                _OPERATORS[operator](values[sensor], value) & np.isfinite(values[sensor])
                for sensor, operator, value in group
            ]
            found |= np.logical_and.reduce(tests)
        return found


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _number(name: str, value: str, columns: Columns, role: str) -> float:
    states = [word.casefold() for word in columns.states.get(name, ())]
    try:
        return states.index(value.casefold()) if states else float(value)
    except ValueError:
        expected = f"one of {', '.join(columns.states[name])}" if states else "a number"
        raise InputError(f"{role}: {name} is compared with {value!r}, not {expected}") from None
