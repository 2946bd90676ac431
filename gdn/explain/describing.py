"""A fitted model as tables and sentences."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from gdn.explain.weather import like_weather
from gdn.fitted import Model
from gdn.phrases import listing
from gdn.signals.timeline import budget_rows
from gdn.tables.kinds import ANGLE, COUNTER, NUMBER, STATES, SWITCH
from gdn.tables.time_axis import describe_duration

if TYPE_CHECKING:
    from torch_geometric.data import Data


BARELY = 3  # spreads
ROLES = "muted", "input", "watched"
KIND_TITLES = {COUNTER: "Counters", ANGLE: "Angles", SWITCH: "On/off", STATES: "States"}


def graph(model: Model) -> pd.DataFrame:
    sources, targets, weights = _edges(model)
    names = model.columns.index
    return pd.DataFrame({"source": names[sources], "target": names[targets], "weight": weights})


def to_pyg(model: Model) -> "Data":
    from torch_geometric.data import Data  # takes seconds to import

    sources, targets, weights = _edges(model)
    return Data(
        x=torch.tensor(model.network.outline.embedding),
        edge_index=torch.tensor(np.stack([sources, targets])),
        edge_weight=torch.tensor(weights, dtype=torch.float32),
        names=list(model.columns.names),
    )


def sensor_info(
    model: Model, muted: np.ndarray, smallest: tuple[np.ndarray, np.ndarray], groups: list[str]
) -> pd.DataFrame:
    """`smallest` holds the brief and the lasting offsets that would show, in typical errors."""
    columns, signals, outline = model.columns, model.signals, model.network.outline
    kinds = {
        STATES: columns.mask(list(columns.states), "states"),
        COUNTER: signals.counter,
        ANGLE: signals.angles.turn > 0,
        SWITCH: signals.switch,
        "constant": signals.resolution == 0,
    }
    tolerance = np.zeros(len(muted)) if model.tolerance is None else model.tolerance
    typical, has_offsets = (
        outline.typical_error * signals.spread,
        model.watched & ~muted & ~kinds[STATES] & ~signals.switch,
    )
    brief, lasting = (
        np.where(has_offsets, size * typical + tolerance, np.nan) for size in smallest
    )
    return pd.DataFrame(
        {
            "unit": columns.units,
            "kind": np.select(list(kinds.values()), list(kinds), NUMBER),
            "states": [tuple(columns.states.get(str(name), ())) for name in columns.names],
            "role": np.select([muted, model.is_input, model.watched], ROLES, "muted"),
            "r2": model.quality,
            "typical_error": typical,
            "attention": np.where(outline.dynamic, "dynamic", "fixed"),
            "placeholders": list(map(columns.placeholders.shown, range(len(muted)))),
            "display_name": list(map(model.title, range(len(muted)))),
            "group": list(map(str, groups)),
            "tolerance": np.where(tolerance > 0, tolerance, np.nan),
            "smallest_brief": brief,
            "smallest_lasting": lasting,
            "barely_watched": (lasting - tolerance > BARELY * signals.spread)
            & (signals.resolution > 0),
            "like_weather": like_weather(model) & model.watched & ~muted,
        },
        columns.index.rename("sensor"),
    )


def faults(model: Model) -> pd.DataFrame:
    table = pd.DataFrame(model.faults, columns=["start", "end", "sensors"])
    table["sensors"] = [[model.columns.names[at] for at in own] for own in table["sensors"]]
    if model.timeline.step is not None:
        for end in ("start", "end"):
            zone = model.timeline.zone
            times = pd.to_datetime(table[end], utc=zone is not None, format="ISO8601")
            table[end] = times.dt.tz_convert(zone) if zone else times
    return table


def notes(model: Model, info: pd.DataFrame, false_alarm_every: Any) -> list[str]:
    def named(rows: pd.Series | np.ndarray | slice) -> str:
        return listing([str(name) for name in info.index[rows]], 8)

    lines = [f"Used {len(info)} sensors: {named(slice(None))}."]
    if left_out := model.columns.left_out:
        lines.append(f"Left out: {listing([f'{k} ({why})' for k, why in left_out.items()], 8)}.")
    if kinds := [
        f"{t}: {named(info['kind'] == k)}."
        for k, t in KIND_TITLES.items()
        if k in set(info["kind"])
    ]:
        lines.append(" ".join(kinds))
    blanks = [
        f"{code:.10g} in {name}" for name, own in info["placeholders"].items() for code in own
    ]
    if blanks:
        lines.append(f"Taken as no reading: {listing(blanks, 8)}.")
    if left_out or kinds or blanks:
        lines.append("--kind and --placeholder (kinds= and placeholders= in Python) overrule this.")
    for role, title in (("input", "Inputs, which never alarm"), ("muted", "Muted")):
        if (info["role"] == role).any():
            lines.append(f"{title}: {named(info['role'] == role)}.")
    lines += _sight(info, faults(model), named)
    if model.kind != "default" and false_alarm_every is None:
        return [*lines, "The threshold is the highest score on held-out rows, as published."]
    if model.kind == "default":
        dynamic = info["attention"] == "dynamic"
        if dynamic.any():
            lines.append(f"Attention moves for {named(dynamic)}.")
        if not dynamic.all():
            rest = f"the other {(~dynamic).sum()}" if dynamic.any() else "all"
            lines.append(f"It is constant for {rest} sensors, as held-out rows show no gain.")
        if (calendar := model.signals.calendar.used).any():
            lines.append(f"The time of day or week informs {named(calendar)}.")

    calibration, step = model.scorer.calibration, model.timeline.step
    budget = budget_rows(false_alarm_every or calibration.budget, step)
    span = f" ({describe_duration(step * budget)})" if step else ""
    periods = calibration.rows / budget
    lines.append(
        f"False-alarm budget: one in {budget:,.0f} rows{span}. "
        + (
            f"It is measured on {calibration.rows:,} held-out rows."
            if periods >= calibration.periods
            else f"The history covers {periods:.1f} such periods, fewer than "
            f"{calibration.periods:g}, so gdn extrapolates the threshold."
        )
    )
    return lines


def _sight(info: pd.DataFrame, left_out: pd.DataFrame, named: Callable[[Any], str]) -> list[str]:
    lines = []
    if info["barely_watched"].any():
        lines.append(
            f"Barely watched, as even a lasting offset must be over {BARELY} standard deviations: "
            f"{named(info['barely_watched'])}."
        )
    if info["like_weather"].any():
        lines.append(
            f"These look like weather, so the seasons will read as drift: "
            f"{named(info['like_weather'])}. If they are, make each an input (--input)."
        )
    periods = [
        f"{start} to {end} ({listing(sensors, 2)})" for start, end, sensors in left_out.to_numpy()
    ]
    return lines + [f"Not learned, as they look like faults: {listing(periods, 3)}."] * bool(
        periods
    )


def _edges(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources, targets and weights of the edges between different sensors."""
    outline = model.network.outline
    itself = np.arange(len(outline.sources))[:, None]
    targets, slots = np.nonzero((outline.sources >= 0) & (outline.sources != itself))
    weights = outline.weight[targets, slots].astype(float)
    order = np.lexsort([-weights, targets])
    return outline.sources[targets, slots][order], targets[order], weights[order]
