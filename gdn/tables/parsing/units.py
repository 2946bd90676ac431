"""What follows a number: a unit, or a short form such as the K of 1.2 K."""

import re

import numpy as np

from gdn.errors import InputError

_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2}
_PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXES |= {prefix + "i": 1024.0**power for power, prefix in enumerate("KMGT", 1)}
_SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "mins": 60.0, "hour": 3600.0, "hours": 3600.0}
_SHORT = {"k": 1e3, "Mil": 1e6, "Mio": 1e6, "Bil": 1e9, "Mrd": 1e9, "bn": 1e9, "Tri": 1e12}
_SHORT_OR_UNIT = {"K": 1e3, "M": 1e6, "G": 1e9, "B": 1e9, "T": 1e12}
_SIZES = _SHORT | _SHORT_OR_UNIT
_TEMPERATURE = re.compile(r"(?i)temp|kelvin|therm|cryo|dew|cct|colou?r|^t(\d|_|\W|$)|[_ .]t$")
_AMBIENT_KELVIN = (200, 400)


class Units:
    """Brings each sensor to one unit: the first that it was seen in."""

    def __init__(self) -> None:
        self._units: dict[str, str] = {}
        self._is_short: dict[str, bool] = {}

    def expand(
        self,
        name: str,
        values: np.ndarray,
        suffixes: dict[str, np.ndarray],
        given: str | None,
        seen: bool,
    ) -> dict[str, np.ndarray]:
        """Multiply out short forms in `values`, and give the rows of each true unit.

        `given` is the user's word on suffixes, and `seen` whether the sensor had numbers before.
        """
        if suffixes and name not in self._is_short:
            short = given == "multiplier" if given else _are_short(name, values, suffixes, seen)
            self._is_short[name] = short
        units: dict[str, np.ndarray] = {}
        for suffix, rows in suffixes.items():
            size, _, unit = suffix.partition(" ")  # such as K ops/s
            if size in _SIZES and (unit or self._is_short[name]):
                values[rows] *= _SIZES[size]
                suffix = unit
            if suffix:
                units[suffix] = np.append(units[suffix], rows) if suffix in units else rows
        return units

    def unify(self, name: str, values: np.ndarray, units: dict[str, np.ndarray]) -> str:
        """Scale 1.2 kW among watts, and give the unit. An unrelated unit is invalid."""
        for unit, rows in units.items():
            usual = self._units.setdefault(name, unit)
            factor = _factor(unit, usual)
            if np.isnan(factor) and len(rows) > max(3, len(values) / 10):
                raise InputError(f"{name!r} is given both in {usual} and in {unit}; use one unit")
            values[rows] *= factor
        return self._units[name]


def _are_short(name: str, values: np.ndarray, suffixes: dict[str, np.ndarray], seen: bool) -> bool:
    if not suffixes.keys() & _SIZES.keys() or next(iter(suffixes)) not in _SIZES:
        return False
    if suffixes.keys() - _SIZES.keys() and len(suffixes.keys() & _SIZES.keys()) < 2:
        return False  # bytes beside kB
    if len(suffixes) > 1 or suffixes.keys() <= _SHORT.keys():
        return True
    ((letter, rows),) = suffixes.items()
    marked, bare = np.abs(values[rows]), np.abs(np.delete(values, rows))
    bare = bare[bare > 0]
    if letter == "B" or marked.max() > 1000 or (letter == "K" and _TEMPERATURE.search(name)):
        return False
    if len(bare):  # a unit that is written only now and then leaves the numbers alike
        return not 0.8 < np.median(bare) / max(np.median(marked), 1e-9) < 1.25
    if seen or letter != "K":
        return seen
    if _AMBIENT_KELVIN[0] < marked.min() and marked.max() < _AMBIENT_KELVIN[1]:
        return False
    raise InputError(
        f"cannot tell if '{values[rows[0]]:g} K' in {name!r} is thousands or kelvin; "
        "give --suffix multiplier or --suffix unit"
    )


def _factor(unit: str, target: str) -> float:
    if unit == target:
        return 1.0
    if unit in _SECONDS and target in _SECONDS:
        return _SECONDS[unit] / _SECONDS[target]
    for prefix, size in reversed(_PREFIXES.items()):  # MiB is Mi and B, not M and iB
        if unit.startswith(prefix) and target.endswith(base := unit[len(prefix) :]):
            other = target[: len(target) - len(base)]
            if other in _PREFIXES:
                return size / _PREFIXES[other]
    return 1.0 if unit.casefold() == target.casefold() else np.nan
