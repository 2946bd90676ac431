"""A detector's keywords: each declared once, with its default and what it may be."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from gdn.errors import InputError
from gdn.model.features import VIEWS
from gdn.signals.columns import Columns
from gdn.tables.kinds import KINDS

Edges = Sequence[tuple[Hashable, Hashable]]


def _choice(default: Any, *choices: str) -> Any:
    return field(default=default, metadata={"choices": choices})


def _whole(default: int | None, least: int, most: int) -> Any:
    return field(default=default, metadata={"range": (least, most)})


@dataclass(kw_only=True, eq=False, repr=False)
class Keywords:
    """`Detector` documents these. As scikit-learn asks, they are stored as given."""

    network: str = _choice("default", "default", "paper", "gat", "gatv2", "gcn")
    false_alarm_every: str | timedelta | float | None = None
    inputs: Sequence[Hashable] | None = None
    mute: Sequence[Hashable] | None = None
    drop: Sequence[Hashable] | None = None
    kinds: Mapping[Hashable, str] | None = None
    placeholders: Mapping[Hashable, Sequence[float]] | None = None
    tolerance: Mapping[Hashable, float] | None = None
    display_names: Mapping[Hashable, str] | None = None
    groups: Mapping[Hashable, str] | None = None
    off_when: str | None = None
    exclude_when: str | None = None
    allow_edges: Edges | None = None
    require_edges: Edges | None = None
    forbid_edges: Edges | None = None
    neighbours: int | None = _whole(None, 0, 100)
    heads: int = _whole(1, 1, 16)
    concat: bool = True
    weights: str = _choice("attention", "attention", "uniform")
    views: Sequence[str] = _choice(VIEWS, *VIEWS)
    dimensions: int | None = _whole(None, 2, 1024)
    epochs: int = _whole(30, 1, 100_000)
    patience: int | None = _whole(None, 1, 100_000)
    device: str = "auto"
    random_state: int | None = _whole(0, 0, 2**63 - 1)


def resolved(keywords: Keywords, sensors: int) -> Any:
    """A checked copy, with a number in place of each None that stands for one."""
    given = {each.name: getattr(keywords, each.name) for each in fields(Keywords)}
    default = given["network"] == "default"
    unset = {
        "neighbours": 10 if default else int(np.clip(0.3 * sensors, 5, 15)),
        "dimensions": 32 if default else 64,
        "patience": 12 if default else 15,
        "random_state": int(np.random.default_rng().integers(2**31)),
    }
    given |= {name: value for name, value in unset.items() if given[name] is None}
    given["views"] = (given["views"],) if isinstance(given["views"], str) else tuple(given["views"])
    for each in fields(Keywords):
        name, value = each.name, given[each.name]
        if choices := each.metadata.get("choices"):
            for chosen in (value or [None]) if name == "views" else [value]:
                if chosen not in choices:
                    raise InputError(f"{name} must be one of {', '.join(choices)}, not {chosen!r}")
        elif "range" in each.metadata:
            least, most = each.metadata["range"]
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(
                    f"{name} must be a whole number from {least} to {most}, not {value!r}"
                )
            given[name] = int(value)
    return Keywords(**given)


def column_choices(keywords: Keywords) -> tuple[Any, Any, Any]:
    """The checked `kinds`, `placeholders` and `drop`."""
    kinds, placeholders = _by_sensor(keywords, "kinds"), _by_sensor(keywords, "placeholders")
    for sensor, kind in kinds.items():
        if kind not in KINDS:
            raise InputError(
                f"the kind of {sensor} must be one of {', '.join(KINDS)}, not {kind!r}"
            )
    return kinds, placeholders, () if keywords.drop is None else keywords.drop


def for_each_sensor(keywords: Keywords, name: str, columns: Columns, default: Any) -> list[Any]:
    """What a keyword gives for each sensor, in the model's order."""
    given, values = _by_sensor(keywords, name), [default] * len(columns.names)
    for sensor, value in zip(columns.locate(list(given), name), given.values(), strict=True):
        values[sensor] = value
    return values


def tolerances(keywords: Keywords, columns: Columns) -> np.ndarray:
    """Each sensor's, in its own units; 0 where it has none."""
    values = for_each_sensor(keywords, "tolerance", columns, 0.0)
    for name, value in zip(columns.names, values, strict=True):
        if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
            raise InputError(f"the tolerance of {name} must be a number from 0, not {value!r}")
        if value and str(name) in columns.states:
            raise InputError(f"{name} has states, so it can have no tolerance")
    return np.array(values, float)


def _by_sensor(keywords: Keywords, name: str) -> Mapping[Hashable, Any]:
    given = getattr(keywords, name)
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dictionary by sensor, not {given!r}")
    return given or {}


def edge_masks(keywords: Keywords, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The allowed and the required edges, as [target, source] masks."""
    allow, require, forbid = (
        _edges(getattr(keywords, f"{rule}_edges"), columns, f"{rule}_edges")
        for rule in ("allow", "require", "forbid")
    )
    for target, source in np.argwhere(require & forbid)[:1]:
        names = columns.names
        raise InputError(f"the edge {names[source]} -> {names[target]} is required and forbidden")
    if keywords.allow_edges is None:
        allow = ~np.eye(len(allow), dtype=bool)
    return allow & ~forbid & ~columns.mask(keywords.mute, "mute"), require


def _edges(pairs: Iterable[Any] | None, columns: Columns, role: str) -> np.ndarray:
    """A [target, source] mask from (source, target) pairs; "*" is every sensor."""
    mask = np.zeros((len(columns.names),) * 2, bool)
    for pair in () if pairs is None else pairs:
        if isinstance(pair, str) or np.shape(pair) != (2,):
            raise InputError(f"{role}: expected (source, target) pairs, but found {pair!r}")
        source, target = (
            slice(None) if end == "*" else columns.locate([end], role) for end in pair
        )
        mask[target, source] = True
    np.fill_diagonal(mask, False)
    return mask
