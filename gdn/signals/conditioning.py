"""Raw readings to the standardised, gap-free series that a network reads."""

from dataclasses import dataclass, field, replace

import numpy as np

from gdn.signals.angles import Angles
from gdn.signals.calendar import Calendar
from gdn.signals.counters import Totals, increments
from gdn.signals.freezing import Freezing, Stillness, missing_after
from gdn.signals.imputation import Held, Imputer
from gdn.signals.resolution import Rounding
from gdn.signals.rows import Conditioned, Rows
from gdn.tables.kinds import ANGLE, COUNTER, LEVELS, STATES, SWITCH, is_flicker
from gdn.windows import Tail, quantiles, thin

STATISTIC_ROWS = 10_000
WILD = 10  # readings this many 5-to-95% ranges outside that range do not set the scale
LIMIT = 1e5  # standardised readings are clipped here, far beyond any real departure
# No estimate is trusted to less than this share of the sensor's spread, or this many of its steps.
FLOOR, FLOOR_STEPS = 0.004, 1.7
Mask = np.ndarray | None


@dataclass
class SignalState:
    decimals: Tail = field(default_factory=Tail)
    totals: Totals = field(default_factory=Totals)
    stillness: Stillness = field(default_factory=Stillness)
    held: Held = field(default_factory=Held)


@dataclass(frozen=True)
class Signals:
    """What the history showed of each sensor. Arrays have one entry a sensor."""

    counter: np.ndarray  # modelled by its increase per step
    switch: np.ndarray  # takes only a few values, such as on and off
    angles: Angles
    centre: np.ndarray
    spread: np.ndarray
    resolution: np.ndarray  # the smallest difference between readings, in spreads; 0 if constant
    extent: np.ndarray  # [2, sensors]: the range of the history's readings, without the odd one
    missing_after: np.ndarray
    rounding: Rounding
    freezing: Freezing
    imputer: Imputer
    calendar: Calendar

    @classmethod
    def fit(
        cls,
        rows: Rows,
        rows_a_day: float,
        *,
        kinds: np.ndarray,
        may_freeze: bool,
        doubted: np.ndarray,
        muted: np.ndarray,
    ) -> tuple["Signals", Conditioned]:
        """The signals, and the history as a network is to learn from it.

        With no `rows_a_day` there is no calendar. Only `doubted` sensors are ever screened out,
        and `muted` ones help no other.
        """
        values, counter = _finite(rows.values), kinds == COUNTER
        angles, rounding = Angles.fit(values, kinds == ANGLE), Rounding.fit(values)
        series = values.copy() if counter.any() or angles.turn.any() else values
        increments(Totals(), series, counter, rows)
        angles.fold(series)
        sample = thin(series, STATISTIC_ROWS)
        centre, spread, resolution = _scale(series, sample, np.nanmax(np.abs(values), axis=1))
        extent = quantiles(sample, [0.001, 0.999])[..., 0]
        few = np.array([len(np.unique(row[~np.isnan(row)])) <= LEVELS for row in sample])
        changes = thin(np.diff(series[:, : 2 * STATISTIC_ROWS]), STATISTIC_ROWS // 2)
        standard = ((sample - centre[:, None]) / spread[:, None]).clip(-LIMIT, LIMIT)
        signals = cls(
            counter,
            (kinds == SWITCH) | ((kinds == STATES) & few & (resolution > 0)),
            angles,
            centre,
            spread,
            resolution,
            np.where(counter | (kinds == ANGLE), [[-np.inf], [np.inf]], extent),
            missing_after(series),
            rounding,
            Freezing.fit(values, rounding.decimals, may_freeze & (kinds != STATES)),
            Imputer.fit(
                standard.astype(np.float32),
                changes / spread[:, None],
                error_floor(resolution),
                doubted,
                muted,
            ),
            Calendar(np.zeros((len(values), 7), np.float32)),
        )
        del values, series
        history = signals.condition(SignalState(Tail(signals.rounding.decimals[:, None])), rows)
        calendar, profile = Calendar.fit(history.trusted, rows.weekday, rows_a_day)
        return replace(signals, calendar=calendar), replace(history, profile=profile)

    def condition(
        self, state: SignalState, rows: Rows, muted: np.ndarray | None = None
    ) -> Conditioned:
        """Advance `state` over a block. `muted` sensors are treated as missing."""
        series, decimals, (frozen, excused), undo = self.follow(state, rows, muted)
        spread = self.spread[:, None]
        variance = self.rounding.variance(decimals, spread, len(rows.restart))
        undo |= self.angles.fold(series)
        series -= self.centre[:, None]
        with np.errstate(over="ignore"):
            series /= spread
        readings = series.clip(-LIMIT, LIMIT, out=series).astype(np.float32)

        gaps = np.isnan(readings)
        for still in (frozen, excused):
            gaps = gaps if still is None else gaps | still
        unknown = gaps if gaps.any() else None
        filled = self.imputer.fill(state.held, readings, unknown, rows.restart)
        if filled is not None:
            variance = filled if variance is None else filled + variance
        trusted, widened = self.imputer.screen(readings, variance)
        calendar = self.calendar.expect(rows.weekday)
        masks = unknown, frozen, excused
        return Conditioned(
            readings, trusted, rows.restart, *masks, variance, widened, *calendar, undo
        )

    def follow(
        self, state: SignalState, rows: Rows, muted: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, tuple[Mask, Mask], dict[int, np.ndarray]]:
        """The steps of `condition` whose memory has no bound: rounding, freezing and counters."""
        values = _finite(rows.values)
        if muted is not None:
            values[muted] = np.nan
        decimals = self.rounding.shown(state.decimals, values, self.spread[:, None])
        still = self.freezing.find(state.stillness, values, decimals)
        return values, decimals, still, increments(state.totals, values, self.counter, rows)

    def in_units(self, estimate: np.ndarray, block: Conditioned, out: np.ndarray) -> None:
        """Write a standardised estimate of `block` to `out` in each sensor's own units."""
        np.multiply(estimate, self.spread[:, None], out=out)
        out += self.centre[:, None]
        for sensor, (factor, term) in block.undo.items():
            out[sensor] = factor * out[sensor] + term


def error_floor(resolution: np.ndarray) -> np.ndarray:
    """The least standard deviation of an error, in spreads. A constant's spread is that itself."""
    return np.where(resolution > 0, np.hypot(FLOOR, FLOOR_STEPS * resolution), 1).astype(np.float32)


def _finite(values: np.ndarray) -> np.ndarray:
    """A contiguous float64 copy with NaN in place of infinity."""
    values = np.array(values, dtype=np.float64, order="C")
    infinite = np.isinf(values)
    if infinite.any():
        values[infinite] = np.nan
    return values


def _scale(
    series: np.ndarray, sample: np.ndarray, magnitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sensor's mean and standard deviation without wild readings, and its resolution."""
    low, high = quantiles(sample, [0.05, 0.95])[..., 0]
    centre, spread, resolution = np.zeros((3, len(series)))
    for sensor, column in enumerate(series):
        reach = WILD * (high[sensor] - low[sensor]) or 1e6 * max(abs(high[sensor]), 1)
        tame = column[(column >= low[sensor] - reach) & (column <= high[sensor] + reach)]
        if len(tame):
            centre[sensor], spread[sensor] = tame.mean(), tame.std()
        if spread[sensor] > 1e-14 * min(magnitude[sensor], 1e6 * abs(centre[sensor])):
            levels = np.unique(thin(tame, 2000))
            gaps = np.diff(levels)
            if is_flicker(levels):  # the next digit is no further off than these
                spread[sensor] = max(spread[sensor], gaps.min())
            resolution[sensor] = min(gaps.min() / spread[sensor], 0.5) if len(gaps) else 0.5
        else:  # constant: any real move is many spreads
            spread[sensor] = 1e-4 * abs(centre[sensor]) or 1e-6
    return centre, spread, resolution
