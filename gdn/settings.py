"""A detector's keywords, checked once."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch

from gdn.errors import InputError
from gdn.model.graph import EdgeRules
from gdn.scoring.deviations import VIEWS
from gdn.signals.columns import Columns

NETWORKS = ("default", "paper", "gat", "gatv2", "gcn")
MOST_NEIGHBOURS, MOST_HEADS = 100, 16


@dataclass(frozen=True)
class Settings:
    """What shapes a network. Masks have one entry a sensor."""

    network: str
    weights: str
    views: tuple[str, ...]
    heads: int
    concat: bool
    dimensions: int
    epochs: int
    patience: int
    seed: int
    rules: EdgeRules
    is_input: np.ndarray
    watched: np.ndarray
    rank: np.ndarray  # each sensor's place by name

    @classmethod
    def check(cls, given: dict[str, Any], columns: Columns, device: torch.device) -> "Settings":
        network = _choice("network", given["network"], NETWORKS)
        default, sensors = network == "default", len(columns.names)
        views = (given["views"],) if isinstance(given["views"], str) else tuple(given["views"])
        is_input, muted = (
            columns.mask(given["inputs"], "inputs"),
            columns.mask(given["mute"], "mute"),
        )
        if (is_input | muted).all():
            raise InputError("every sensor is an input or muted, so nothing is left to watch")

        def whole(name: str, least: int, most: int, unset: int | None = None) -> Any:
            value = given[name]
            if value is None and name not in ("heads", "epochs"):
                return unset
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(
                    f"{name} must be a whole number from {least} to {most}, not {value!r}"
                )
            return int(value)

        usual = 10 if default else int(np.clip(0.3 * sensors, 5, 15))
        allowed, required = _edge_masks(given, columns)
        allowed[:, muted] = False
        masks = (torch.from_numpy(mask).to(device) for mask in (allowed, required))
        return cls(
            network=network,
            weights=_choice("weights", given["weights"], ("attention", "uniform")),
            views=tuple(_choice("views", view, VIEWS) for view in views or [None]),
            heads=whole("heads", 1, MOST_HEADS),
            concat=bool(given["concat"]),
            dimensions=whole("dimensions", 2, 1024, 32 if default else 64),
            epochs=whole("epochs", 1, 100_000),
            patience=whole("patience", 1, 100_000, 2 if default else 15),
            seed=whole("random_state", 0, 2**63 - 1, int(np.random.default_rng().integers(2**31))),
            rules=EdgeRules(whole("neighbours", 0, MOST_NEIGHBOURS, usual), *masks),
            is_input=is_input,
            watched=~(is_input | muted),
            rank=np.argsort(np.argsort([str(name) for name in columns.names])),
        )


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def _edge_masks(given: dict[str, Any], columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    allow, require, forbid = (
        _edges(given[f"{rule}_edges"], columns, f"{rule}_edges")
        for rule in ("allow", "require", "forbid")
    )
    for target, source in np.argwhere(require & forbid)[:1]:
        names = columns.names
        raise InputError(f"the edge {names[source]} -> {names[target]} is required and forbidden")
    if given["allow_edges"] is None:
        allow = ~np.eye(len(allow), dtype=bool)
    return allow & ~forbid, require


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
