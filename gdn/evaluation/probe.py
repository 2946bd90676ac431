"""What size of fault each sensor would reveal, found by injecting faults into unlabelled data."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.evaluation.names import check_names
from gdn.progress import progress_bar
from gdn.signals.columns import as_frame

if TYPE_CHECKING:
    from gdn import Detector, Result

SIZES = 2.0 ** np.arange(-9.5, 6, 0.5)  # in standard deviations: from 0.0014 to 45


@dataclass(frozen=True)
class _Trial:
    """Quiet `rows`, and the detector's state just before them."""

    detector: "Detector"
    state: Any
    rows: pd.DataFrame

    def alarm(self, sensor: str, readings: pd.Series) -> "Result | None":
        """The result with `readings` in place of the sensor's own, if it holds an alarm."""
        rows = self.rows.copy()
        rows[sensor] = readings
        result = self.detector.stream(state=self.state).update(rows, check_rate=False)
        return result if (result.scores["status"] == "alarm").any() else None

    def smallest_offset(self, sensor: str, scale: float) -> tuple[float, "Result | None"]:
        """The least of `SIZES` that, times `scale`, raises an alarm; infinite if none does."""
        results, own = {}, self.rows[sensor]
        running = (own != 0) | (not own.any())  # an offset at rest would only read as frozen

        def revealed(size: float) -> bool:
            results[size] = self.alarm(sensor, own + size * scale * running)
            return results[size] is not None

        place = bisect_left(SIZES, True, key=revealed)
        return (SIZES[place], results[SIZES[place]]) if place < len(SIZES) else (np.inf, None)

    def blames(self, sensor: str, result: "Result | None") -> bool:
        """Whether `result` ranks the sensor first."""
        period = self.rows.index[0], self.rows.index[-1]
        return result is not None and str(result.rank_sensors(*period).index[0]) == sensor


def probe_faults(
    detector: "Detector",
    data: pd.DataFrame,
    *,
    sensors: Sequence[str] | None = None,
    trials: int = 5,
    rows: int = 30,
    progress: Callable[[float], None] | bool | None = None,
) -> pd.DataFrame:
    """Break one sensor at a time for `rows` rows, at `trials` quiet places in `data`.

    A measurement gets an offset, up and down in turn, and a sensor with states gets a wrong
    state. The frame has a row for each sensor:

    - fault: "offset" or "wrong state"
    - size, unit: the median of the smallest offsets that raised an alarm (infinite if most
      trials raised none)
    - size_in_std: the same, in standard deviations of the sensor in `data`
    - revealed: the share of trials in which some size raised an alarm
    - named_first: the share of trials in which that alarm ranked the sensor first

    `progress` is as in `Detector.fit`.
    """
    if min(trials, rows) < 1:
        raise InputError(f"trials and rows must be at least 1; got {trials} and {rows}")
    data, known = as_frame(data).rename(columns=str), list(map(str, detector.sensors_))
    names = list(dict.fromkeys(map(str, sensors or known)))
    check_names(names, known, "sensor in the model called")
    result = detector.detect(data)
    quiet = (result.scores["status"] == "normal").to_numpy()
    for name, read in result.readings.notna().rename(columns=str)[names].items():
        data[name] = data[name].where(read.to_numpy())  # a placeholder takes no offset
    if not len(quiet_starts(quiet, trials, rows)):
        raise InputError(
            f"no stretch of {2 * rows} rows is normal, so there is nowhere to inject a fault; "
            "give data from a quiet period"
        )
    with progress_bar("injecting faults", progress) as report:
        return probe_quiet_rows(detector, data, quiet, names, trials, rows, report)


def probe_quiet_rows(
    detector: "Detector",
    data: pd.DataFrame,
    quiet: np.ndarray,
    names: Sequence[str],
    trials: int,
    rows: int,
    report: Callable[[float], None],
) -> pd.DataFrame:
    """`probe_faults` among the rows marked `quiet`, which must leave room for a trial."""
    places = list(_trials(detector, data, quiet_starts(quiet, trials, rows), rows))
    found = []
    for name in names:
        found.append(_probe_sensor(name, data[name][quiet], places))
        report(len(found) / len(names))
    columns = ["fault", "size", "size_in_std", "revealed", "named_first"]
    table = pd.DataFrame(found, pd.Index(names, name="sensor"), columns)
    table.insert(2, "unit", [data.attrs.get("units", {}).get(name, "") for name in names])
    return table


def _probe_sensor(sensor: str, usual: pd.Series, trials: Sequence[_Trial]) -> dict[str, Any]:
    states = list(usual.dropna().unique())
    if pd.api.types.is_numeric_dtype(usual) and set(states) != {0, 1}:
        values = usual[np.isfinite(usual)].astype(float)
        spread = values.std() if values.nunique() > 1 else np.nan
        # A constant sensor has no spread, so its offsets are measured by its value.
        scale = spread if spread > 0 else np.abs(values.to_numpy()).max(initial=0) or 1.0
        sizes, results = zip(
            *(trial.smallest_offset(sensor, (-1) ** n * scale) for n, trial in enumerate(trials)),
            strict=True,
        )
        size = np.median(sizes) * scale
        found = {"fault": "offset", "size": size, "size_in_std": size / spread}
    else:
        others = [*states[1:], states[0]] if len(states) > 1 else ["another state"]
        wrong = dict(zip(states, others, strict=False))
        results = tuple(trial.alarm(sensor, trial.rows[sensor].map(wrong)) for trial in trials)
        found = {"fault": "wrong state", "size": np.nan, "size_in_std": np.nan}
    named = [trial.blames(sensor, result) for trial, result in zip(trials, results, strict=True)]
    revealed = [result is not None for result in results]
    return found | {"revealed": np.mean(revealed), "named_first": np.mean(named)}


def quiet_starts(quiet: np.ndarray, trials: int, rows: int) -> np.ndarray:
    """Evenly spread rows that have `rows` quiet rows before them and as many from them on."""
    ends = np.flatnonzero(pd.Series(quiet).rolling(2 * rows).sum() == 2 * rows)
    if not len(ends):
        return ends
    chosen = ((np.arange(trials) + 0.5) / trials * len(ends)).astype(int)
    return np.unique(ends[chosen]) - rows + 1


def _trials(
    detector: "Detector", data: pd.DataFrame, starts: np.ndarray, rows: int
) -> Iterator[_Trial]:
    stream, seen = detector.stream(), 0
    for start in starts:
        stream.update(data.iloc[seen:start], check_rate=False)
        seen = start
        yield _Trial(detector, stream.state(), data.iloc[start : start + rows])
