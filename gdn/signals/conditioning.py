"""Raw readings to the standardised, gap-free series that a network reads."""

from dataclasses import dataclass

import numpy as np

from gdn.signals.imputation import Filler
from gdn.signals.resolution import EXACT, UNSEEN, decimals_seen, extra_rounding
from gdn.windows import State, quantiles, run_lengths, runs, thin

STATISTIC_ROWS = 20_000
WILD = 10  # readings this many 5-to-95% ranges outside that range do not set the scale
LIMIT = 1e5  # standardised readings are clipped here, far beyond any real departure
FROZEN_ROWS = 12  # the shortest stretch of one value that can count as frozen
MISSING_ROWS = 20  # the shortest absence that can count as a dead sensor
SETTLED_ROWS = 32
STATES = 3
NEVER = 2**40


@dataclass(frozen=True)
class Rows:
    """A block of raw readings, [sensors, rows], and how its rows follow each other."""

    values: np.ndarray
    restart: np.ndarray  # the row starts a new window
    follows: np.ndarray  # it comes one step after the row before

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.values[:, rows], self.restart[rows], self.follows[rows])


@dataclass(frozen=True)
class Conditioned:
    """A block ready for a network. Each mask or variance is None where it would be all zero."""

    readings: np.ndarray  # standardised and filled
    restart: np.ndarray
    unknown: np.ndarray | None  # missing or frozen, and so filled
    frozen: np.ndarray | None
    doubt: np.ndarray | None  # the variance of a fill or of coarser rounding
    bases: dict[int, np.ndarray]  # what was taken off a sensor: its last total, or its new level


@dataclass(frozen=True)
class Signals:
    """What training showed of each sensor on its own. Arrays have one entry a sensor."""

    counter: np.ndarray  # modelled by its increase per step
    switch: np.ndarray  # takes only a few values, such as on and off
    levels: np.ndarray  # [sensors, 2]: its usual level and the one the history ends at, or NaN
    centre: np.ndarray
    spread: np.ndarray
    grain: np.ndarray  # the smallest difference between readings, in spreads; 0 if constant
    decimals: np.ndarray
    rests: np.ndarray  # [sensors, 2]: an extreme at which it may sit for any time, or NaN
    frozen_after: np.ndarray
    missing_after: np.ndarray
    filler: Filler

    @classmethod
    def fit(cls, rows: Rows, counter: np.ndarray) -> "Signals":
        values = _finite(rows.values)
        series, _ = _increments({}, values, counter, rows)
        sample = thin(series, STATISTIC_ROWS)
        centre, spread, grain = _scale(series, sample, np.nanmax(np.abs(values), axis=1))
        count = len(values)
        start, limit = np.full(count, UNSEEN, np.int8), np.full(count, EXACT, np.int8)
        decimals = decimals_seen(thin(values, 500), start, limit)[:, -1].clip(min=0)
        rests, frozen_after = zip(*map(_stillness, values), strict=True)
        missing_after = [_patience(np.isnan(column), MISSING_ROWS) for column in series]
        changes = thin(np.diff(series[:, :STATISTIC_ROWS]), STATISTIC_ROWS // 4) / spread[:, None]
        standard = (
            ((sample - centre[:, None]) / spread[:, None]).clip(-LIMIT, LIMIT).astype(np.float32)
        )
        filler = Filler.fit(standard, changes)
        last = (series[:, -SETTLED_ROWS:] - centre[:, None]) / spread[:, None]
        levels = centre[:, None] + spread[:, None] * _final_levels(standard, last, filler)
        limits = np.array(rests), np.array(frozen_after), np.array(missing_after)
        switch = np.array([1 < len(np.unique(row[~np.isnan(row)])) <= STATES for row in sample])
        return cls(counter, switch, levels, centre, spread, grain, decimals, *limits, filler)

    def condition(self, state: State, rows: Rows, muted: np.ndarray | None = None) -> Conditioned:
        """Advance `state` over a block. `muted` sensors are treated as missing."""
        values = _finite(rows.values)
        if muted is not None:
            values[muted] = np.nan
        spread = self.spread[:, None]
        doubt = extra_rounding(state, values, self.decimals, spread)
        frozen = self._frozen(state, values, doubt)
        series, bases = _increments(state, values, self.counter, rows)
        self._keep_level(state, series, bases)
        series -= self.centre[:, None]
        with np.errstate(over="ignore"):
            series /= spread
        readings = series.clip(-LIMIT, LIMIT, out=series).astype(np.float32)

        gaps = np.isnan(readings) if frozen is None else np.isnan(readings) | frozen
        unknown = gaps if gaps.any() else None
        filled = self.filler.fill(state, readings, unknown, rows.restart)
        if filled is not None:
            doubt = filled if doubt is None else filled + doubt
        return Conditioned(readings, rows.restart, unknown, frozen, doubt, bases)

    def in_units(self, estimate: np.ndarray, block: Conditioned, out: np.ndarray) -> None:
        """Write a standardised estimate of `block` to `out` in each sensor's own units."""
        np.multiply(estimate, self.spread[:, None], out=out)
        out += self.centre[:, None]
        for sensor, base in block.bases.items():
            out[sensor] += base

    def accept(self, state: State) -> None:
        """A sensor that is frozen now may stay so. One that only rests is still watched."""
        limit = state.get("frozen_after", self.frozen_after)
        resting = (state["still_value"][:, None] == self.rests).any(axis=1)
        state["frozen_after"] = np.where((state["still_rows"] >= limit) & ~resting, NEVER, limit)

    def _keep_level(self, state: State, series: np.ndarray, bases: dict[int, np.ndarray]) -> None:
        """The level that the history ended on is normal, until the sensor settles back."""
        moved = np.flatnonzero(~np.isnan(self.levels[:, 0]))
        if not len(moved):
            return
        old, new = self.levels[moved].T[..., None]
        back = np.abs(series[moved] - new) > np.abs(series[moved] - old)
        carried = state.get("rows_back", np.zeros(len(moved), int))
        lengths = run_lengths(back, carried)
        settled = np.logical_or.accumulate(lengths >= SETTLED_ROWS, axis=1)
        settled |= carried[:, None] >= SETTLED_ROWS
        state["rows_back"] = np.where(settled[:, -1], SETTLED_ROWS, lengths[:, -1])
        shifts = ~(back | settled) * (new - old)
        series[moved] -= shifts
        for sensor, shift in zip(moved.tolist(), shifts, strict=True):
            bases[sensor] = bases.get(sensor, 0) + shift

    def _frozen(
        self, state: State, values: np.ndarray, rounding: np.ndarray | None
    ) -> np.ndarray | None:
        """Where a sensor has repeated one value for far longer than it ever did in training."""
        same = np.empty(values.shape, bool)
        same[:, 0] = values[:, 0] == state.get("still_value", np.nan)
        np.equal(values[:, 1:], values[:, :-1], out=same[:, 1:])
        carried = state.get("still_rows", np.zeros(len(values), int))
        limit = state.get("frozen_after", self.frozen_after)
        state["still_value"], state["still_rows"] = values[:, -1].copy(), np.zeros_like(carried)
        repeats = same.sum(axis=1)
        watch = np.flatnonzero((limit < NEVER) & (same[:, -1] | (carried + repeats >= limit)))
        if not len(watch):
            return None
        lengths = run_lengths(same[watch], carried[watch])
        state["still_rows"][watch] = lengths[:, -1]
        patience = limit[watch, None]
        if rounding is not None:  # a coarser reading takes longer to change
            steps = 12 * rounding[watch] / (self.filler.step_variance[watch, None] + 1e-12)
            patience = np.where(rounding[watch] > 0.002, NEVER, patience * (1 + steps))
        stuck = lengths >= patience
        if not stuck.any():
            return None
        frozen = np.zeros(values.shape, bool)
        resting = (values[watch] == self.rests[watch, :1]) | (
            values[watch] == self.rests[watch, 1:]
        )
        frozen[watch] = stuck & ~resting
        return frozen


def _finite(values: np.ndarray) -> np.ndarray:
    """A contiguous float64 copy with NaN in place of infinity."""
    values = np.array(values, dtype=np.float64, order="C")
    infinite = np.isinf(values)
    if infinite.any():
        values[infinite] = np.nan
    return values


def _increments(
    state: State, values: np.ndarray, counter: np.ndarray, rows: Rows
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """`values` with each counter's increase per step in its place, and the totals before."""
    if not counter.any():
        return values, {}
    totals = values[counter]
    previous = np.c_[state.get("totals", np.full(len(totals), np.nan)), totals[:, :-1]]
    previous[:, rows.restart | ~rows.follows] = np.nan
    state["totals"] = totals[:, -1].copy()
    previous[previous > totals] = np.nan  # a reset says nothing about the rate
    series = values.copy()
    series[counter] = totals - previous
    return series, dict(zip(np.flatnonzero(counter).tolist(), previous, strict=True))


def _final_levels(history: np.ndarray, last: np.ndarray, filler: Filler) -> np.ndarray:
    """The old and new level of each sensor that ends the history steady, far from its past.

    The history is too short of such rows to learn from, yet they are how the plant runs now.
    """
    low, middle, high = quantiles(thin(history, 4000), [0.05, 0.5, 0.95])[..., 0]
    moved = np.abs(np.median(last, axis=1) - middle) > 4 * np.maximum(
        high - low, np.ptp(last, axis=1)
    )
    # The shift is what the other sensors do not account for.
    others = filler.guess(np.nan_to_num(last) * ~moved[:, None], np.arange(len(last)))
    shift = np.median(
        last - np.where(filler.variance[:, None] < 0.5, others, middle[:, None]), axis=1
    )
    return np.where(moved[:, None], np.c_[middle, middle + shift], np.nan)


def _scale(
    series: np.ndarray, sample: np.ndarray, magnitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sensor's mean and standard deviation without wild readings, and its grain."""
    low, high = quantiles(sample, [0.05, 0.95])[..., 0]
    centre, spread, grain = np.zeros((3, len(series)))
    for sensor, column in enumerate(series):
        reach = WILD * (high[sensor] - low[sensor]) or 1e6 * max(abs(high[sensor]), 1)
        tame = column[(column >= low[sensor] - reach) & (column <= high[sensor] + reach)]
        if len(tame):
            centre[sensor], spread[sensor] = tame.mean(), tame.std()
        if spread[sensor] > 1e-14 * min(magnitude[sensor], 1e6 * abs(centre[sensor])):
            gaps = np.diff(np.unique(thin(tame, 2000)))
            grain[sensor] = min(gaps.min() / spread[sensor], 0.5) if len(gaps) else 0.5
        else:  # constant: any real move is many spreads
            spread[sensor] = 1e-4 * abs(centre[sensor]) or 1e-6
    return centre, spread, grain


def _stillness(column: np.ndarray) -> tuple[list[float], int]:
    """The extremes at which a sensor rests, and how long it may repeat any other value."""
    same = column[1:] == column[:-1]
    rests = [np.nan, np.nan]
    if same.any():
        for side, extreme in enumerate((np.nanmin(column), np.nanmax(column))):
            there = same & (column[1:] == extreme)
            if there.any():
                rests[side], same = extreme, same & ~there
    lively = same.mean() < 0.5 and len(np.unique(thin(column, 2000))) > FROZEN_ROWS
    return rests, _patience(same, FROZEN_ROWS) if lively else NEVER


def _patience(flags: np.ndarray, least: int) -> int:
    """Several times the longest run in training, not counting the odd one, which may be a fault."""
    if not flags.any():
        return least
    lengths = np.sort(np.diff(runs(flags))[:, 0])
    return max(least, 10 * int(lengths[-3])) if len(lengths) >= 3 else least
