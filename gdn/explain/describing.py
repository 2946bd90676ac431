"""A fitted model as tables and sentences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from gdn.fitted import Model
from gdn.scoring.calibration import DEFAULT_BUDGET, ENOUGH_PERIODS
from gdn.signals.timeline import budget_rows
from gdn.tables.raw import listing
from gdn.tables.time_axis import describe_duration

if TYPE_CHECKING:
    from torch_geometric.data import Data


def graph(model: Model) -> pd.DataFrame:
    sources, targets, weights = _edges(model)
    names = model.columns.index
    return pd.DataFrame({"source": names[sources], "target": names[targets], "weight": weights})


def to_pyg(model: Model) -> "Data":
    from torch_geometric.data import Data  # takes seconds to import

    sources, targets, weights = _edges(model)
    return Data(
        x=torch.tensor(model.scorer.wiring.embedding),
        edge_index=torch.tensor(np.stack([sources, targets])),
        edge_weight=torch.tensor(weights, dtype=torch.float32),
        names=list(model.columns.names),
    )


def sensor_info(model: Model, muted: np.ndarray) -> pd.DataFrame:
    columns, signals, wiring = model.columns, model.signals, model.scorer.wiring
    kinds = {
        "states": columns.mask(list(columns.states), "states"),
        "counter": signals.counter,
        "constant": signals.grain == 0,
    }
    return pd.DataFrame(
        {
            "unit": columns.units,
            "kind": np.select(list(kinds.values()), list(kinds), "number"),
            "states": [tuple(columns.states.get(str(name), ())) for name in columns.names],
            "role": np.select([muted, ~model.watched], ["muted", "input"], "watched"),
            "r2": model.quality,
            "typical_error": wiring.band * signals.spread,
            "attention": np.where(wiring.dynamic, "dynamic", "fixed"),
        },
        columns.index.rename("sensor"),
    )


def notes(model: Model, info: pd.DataFrame, false_alarm_every: Any) -> list[str]:
    def named(rows: pd.Series | np.ndarray | slice) -> str:
        return listing([str(name) for name in info.index[rows]], 8)

    lines = [f"Used {len(info)} sensors: {named(slice(None))}."]
    if left_out := model.columns.left_out:
        lines.append(f"Left out: {listing([f'{k} ({why})' for k, why in left_out.items()], 8)}.")
    for role, title in (("input", "Inputs, which never alarm"), ("muted", "Muted")):
        if (info["role"] == role).any():
            lines.append(f"{title}: {named(info['role'] == role)}.")
    if (moved := ~np.isnan(model.signals.levels[:, 0])).any():
        lines.append(
            f"The history ends with {named(moved)} at a new level, which counts as normal while "
            "it lasts. If it is a fault, exclude that period."
        )
    if model.network != "default" and false_alarm_every is None:
        return [*lines, "The threshold is the highest score on held-out rows, as published."]
    if model.network == "default":
        dynamic = info["attention"] == "dynamic"
        moving = f"Attention is dynamic for {named(dynamic)}. " if dynamic.any() else ""
        rest = f"the other {(~dynamic).sum()}" if dynamic.any() else "all"
        fixed = (
            f"Fixed weights serve {rest} sensors as well or better." if not dynamic.all() else ""
        )
        lines.append((moving + fixed).strip())

    budget = budget_rows(false_alarm_every or DEFAULT_BUDGET, model.step)
    span = f" ({describe_duration(model.step * budget)})" if model.step else ""
    periods = model.calibration.rows / budget
    lines.append(
        f"False-alarm budget: one in {budget:,.0f} rows{span}. "
        + (
            f"It is measured on {model.calibration.rows:,} held-out rows."
            if periods >= ENOUGH_PERIODS
            else f"The history covers {periods:.1f} such periods, fewer than {ENOUGH_PERIODS}, "
            "so gdn extrapolates the threshold."
        )
    )
    return lines


def _edges(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources, targets and weights of the edges between different sensors."""
    wiring = model.scorer.wiring
    itself = np.arange(len(wiring.sources))[:, None]
    targets, slots = np.nonzero((wiring.sources >= 0) & (wiring.sources != itself))
    weights = wiring.weight[targets, slots].astype(float)
    order = np.lexsort([-weights, targets])
    return wiring.sources[targets, slots][order], targets[order], weights[order]
