"""The curve that a model learned along one edge, with rows placed against it.

A target has several neighbours, which move together. So the curve is the mean of the model's own
expected values along the source, and a row is drawn at the curve plus its own error. That is its
reading, adjusted for whatever the other neighbours and the recent past made the model expect.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.explain.curves_history import LEVELS, Along, Curves, axes
from gdn.fitted import Model
from gdn.phrases import counted, listing
from gdn.result import RANGE
from gdn.signals.angles import Angles
from gdn.signals.columns import UNSEEN_STATE
from gdn.signals.counters import Totals, increments
from gdn.signals.timeline import Clock
from gdn.windows import thin

DOTS = 2000
FITTED_ROWS = 20_000
MARGIN = 0.02  # of the curve's length: rows no further beyond its ends still count as on it
OTHER_STATE = -1
ROW_COLUMNS = ["source", "reading", "expected", "reach", "adjusted", "outside"]

Scored = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Quantity:
    """What an axis shows."""

    title: str
    unit: str
    states: tuple[str, ...] = ()  # the word of each code
    stepwise: bool = False  # it has no values between its few


@dataclass(frozen=True)
class Curve:
    """A target along a source, in their own units. `notes` says what is special about it."""

    source: Quantity
    target: Quantity
    line: pd.DataFrame  # source, expected, and the usual range from low to high
    history: pd.DataFrame  # source and adjusted: dots as dense as the history's rows were
    # source, reading, expected, the reach of the row's own range, adjusted and outside (that range)
    rows: pd.DataFrame
    notes: list[str]


def curve_sources(model: Model, target: Hashable) -> pd.Series:
    """The attention on each source of `target`, strongest first. Its own name is the calendar."""
    (place,), outline = model.columns.locate([target], "target"), model.network.outline
    drawn = (axes(outline.sources, model.signals)[place] >= 0) & (
        model.signals.resolution[place] > 0
    )
    names = model.columns.index[outline.sources[place, drawn]]
    return pd.Series(outline.weight[place, drawn], names).sort_values(
        ascending=False, kind="stable"
    )


def learned_curve(
    model: Model, source: Hashable, target: Hashable, scored: Scored | None = None
) -> Curve:
    """`scored` holds a result's `readings`, `expected` and `expected_high`.

    With the target as its own source, the curve is along the hour of the day.
    """
    columns, signals, outline = model.columns, model.signals, model.network.outline
    (start,), (end,) = columns.locate([source], "source"), columns.locate([target], "target")
    if columns.names[start] not in (known := curve_sources(model, target).index):
        raise InputError(
            f"there is no edge from {source!r} to {target!r}, which reads "
            + (listing(list(known), 10) or "no other sensor")
        )
    slot, on_clock = int(np.argmax(outline.sources[end] == start)), start == end
    x_centre, x_spread = (0, 1) if on_clock else (signals.centre[start], signals.spread[start])
    centre, spread = signals.centre[end], signals.spread[end]
    rows = _rows(model, start, end, scored) if scored else pd.DataFrame(columns=ROW_COLUMNS[:4])
    given = len(scored[0]) if scored else 0
    rows, notes = rows.astype(float), _notes(model, start, end)

    if model.curves is not None:
        along = model.curves.along(end, slot, -1 if on_clock else start)
    else:
        notes.append(
            "This model keeps no summary of its history until it is trained again, so its curves "
            "come from scored rows alone: they are what it expects of those."
        )
        standard = (rows - [x_centre, centre, centre, 0]) / [x_spread, spread, spread, spread]
        along = _along(thin(standard.to_numpy().T, FITTED_ROWS))

    x, expected, reach = _line(along)
    x, expected, reach = x * x_spread + x_centre, expected * spread + centre, reach * spread
    line = {"source": x, "expected": expected, "low": expected - reach, "high": expected + reach}
    history = pd.DataFrame({"source": [], "adjusted": []})
    errors, adjusted = rows["reading"] - rows["expected"], rows["reading"]
    if len(x):
        margin = MARGIN * max(np.ptp(x), x_spread)
        on_curve = rows["source"].between(x[0] - margin, x[-1] + margin)
        adjusted = (np.interp(rows["source"], x, expected) + errors).where(on_curve, adjusted)
        if beyond := int((~on_curve).sum()):
            notes.append(
                f"Beyond the curve's ends, and so drawn as read: {counted(beyond, 'row')}."
            )
        if model.curves is not None:
            at, z = _dots(along)
            at = at * x_spread + x_centre
            heights = np.interp(at, x, expected) + z * np.interp(at, x, reach) / RANGE
            history = pd.DataFrame({"source": at, "adjusted": heights})
    else:
        notes.append("There are too few rows with both readings for a curve.")
    if given > len(rows):
        notes.append(
            f"Off or without a reading, and so not drawn: {counted(given - len(rows), 'row')}."
        )
    rows = rows.assign(adjusted=adjusted, outside=errors.abs() > rows["reach"])
    across = _hours(model) if on_clock else quantity(model, start)
    return Curve(across, quantity(model, end), pd.DataFrame(line), history, rows, notes)


def _rows(model: Model, start: int, end: int, scored: Scored) -> pd.DataFrame:
    """The rows that have both readings, with counters and a target angle as the model sees them."""
    signals, pair, names = model.signals, [start, end], model.columns.names
    readings = np.array([scored[0][names[sensor]] for sensor in pair], float)
    expected, high = (part[names[end]].to_numpy(float) for part in scored[1:])
    index, is_states = scored[0].index, model.columns.mask(list(model.columns.states), "states")
    readings[~np.isfinite(readings)] = np.nan
    readings[(readings == UNSEEN_STATE) & is_states[pair, None]] = OTHER_STATE
    errors = readings[1] - expected
    if len(index) and (start == end or signals.counter[pair].any()):
        running = model.timeline.running(Clock(), readings, index, np.zeros(len(index), bool))
        increments(Totals(), readings, signals.counter[pair], running)
        if start == end:
            readings[0] = running.weekday % 1 * 24
    angle = Angles(signals.angles.turn[[end]], signals.angles.usual[[end]])
    for factor, _ in angle.fold(readings[1:]).values():
        errors *= factor
    # A store of format 1 kept no ranges.
    usual = RANGE * model.network.outline.typical_error[end] * signals.spread[end]
    reach = np.where(np.isnan(high), usual, high - expected)
    table = np.array([*readings, readings[1] - errors, reach])
    known = np.isfinite(table).all(axis=0)
    return pd.DataFrame(table[:, known].T, index[known], ROW_COLUMNS[:4])


def _along(rows: np.ndarray) -> Along:
    places, readings, expected, reach = rows[:, None]
    deviation = np.maximum(reach / RANGE, 1e-9)
    only = np.zeros((1, 1), int)
    return Curves.fit(places, only, expected, readings - expected, deviation).along(0, 0, 0)


def _line(along: Along) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bins' middles, carried straight on to the outer edges of the first and the last."""
    x, expected, reach = along.middle, along.expected, RANGE * along.deviation
    if len(x) < 2:
        return x, expected, reach
    ends, outward = [0, -1], along.width[[0, -1]] * [-1, 1]
    heights = expected[ends] + outward * (np.diff(expected) / np.diff(x))[ends]
    line = np.c_[
        [x[0] + outward[0], heights[0], reach[0]],
        [x, expected, reach],
        [x[-1] + outward[1], heights[1], reach[-1]],
    ]
    x, expected, reach = line[:, np.r_[True, np.diff(line[0]) > 1e-6]]
    return x, expected, reach


def _dots(along: Along) -> tuple[np.ndarray, np.ndarray]:
    """Places and standardised errors, spread at random within the cells that were counted."""
    cells = thin(np.repeat(np.arange(along.counts.size), along.counts.ravel().astype(int)), DOTS)
    bins, levels = np.unravel_index(cells, along.counts.shape)
    across, up = np.random.default_rng(0).random((2, len(cells)))
    places = along.middle[bins] + along.width[bins] * (2 * across - 1)
    return places, LEVELS[levels] + up * np.diff(LEVELS)[levels]


def quantity(model: Model, sensor: int) -> Quantity:
    """A sensor as the model sees it, which for a counter is its increase."""
    columns, signals = model.columns, model.signals
    states, unit = tuple(columns.states.get(str(columns.names[sensor]), ())), columns.units[sensor]
    title = model.title(sensor)
    if signals.counter[sensor]:
        title, unit = f"Increase of {title}", f"{unit} a row".strip()
    return Quantity(title, unit, states, bool(states or signals.switch[sensor]))


def _hours(model: Model) -> Quantity:
    return Quantity("Hour of the day", model.timeline.zone or "")


def _notes(model: Model, start: int, end: int) -> list[str]:
    signals, title, notes = model.signals, model.title(end), []
    if model.kind != "default":
        notes.append("This network forecasts from earlier rows, and does not read the present one.")
    if start == end:
        notes.append("All days of the week are drawn together; the model may tell them apart.")
    if quantity(model, end).stepwise:
        notes.append(f"{title} has only a few values, but the model may expect one between them.")
    if turn := signals.angles.turn[end]:
        notes.append(
            f"{title} is an angle: the model mirrors it back beyond {turn / 4:.3g} to each side "
            f"of {signals.angles.usual[end]:.3g}, and so does this chart."
        )
    return notes
