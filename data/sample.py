"""The sample: the plant's instruments, its six faults and its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gdn.data.plant import ROWS_PER_HOUR, SENSORS, Signals, run_plant
from gdn.files import PathLike, atomic_path

START = "2025-03-03"  # a Monday
HISTORY_DAYS, RECENT_DAYS = 28, 10
SETTLING_DAYS = 14  # simulated first and left out; whole weeks and whole duty rotas
ROWS_PER_DAY = 24 * ROWS_PER_HOUR
TIME_FORMAT = "%Y-%m-%d %H:%M"


class Fault(NamedTuple):
    """A fault on a `day` of the recent period; a `gradual` one grows to its full size."""

    day: int
    hour: int
    hours: int
    sensors: tuple[str, ...]
    gradual: bool = False

    @property
    def rows(self) -> slice:
        """Its rows, counted from the start of the simulation."""
        first = (SETTLING_DAYS + HISTORY_DAYS + self.day) * ROWS_PER_DAY + self.hour * ROWS_PER_HOUR
        return slice(first, first + self.hours * ROWS_PER_HOUR)

    def severity(self, rows: int) -> np.ndarray:
        """From 0 to 1 on each of `rows` rows."""
        values = np.zeros(rows)
        values[self.rows] = np.linspace(0.1, 1, self.hours * ROWS_PER_HOUR) if self.gradual else 1
        return values


SCHEDULE = {
    "leak": Fault(1, 2, 6, ("supply_flow", "north_pressure")),
    "pump wear": Fault(2, 4, 8, ("intake_flow", "pump_a_power"), gradual=True),
    "stuck valve": Fault(4, 10, 3, ("filter_valve_position", "filter_valve_command")),
    "frozen sensor": Fault(5, 15, 6, ("filter_head_loss",)),
    "drifting sensor": Fault(7, 1, 10, ("supply_pressure",), gradual=True),
    "replayed reading": Fault(8, 16, 5, ("south_flow",)),
}


@dataclass(frozen=True)
class Sample:
    """Normal `history`, `recent` readings with a 0/1 ``label`` column, and their `faults`.

    Readings have the time as their index and units in ``attrs["units"]``. `faults` has the
    columns start, end (inclusive), fault and sensors (a list).
    """

    history: pd.DataFrame
    recent: pd.DataFrame
    faults: pd.DataFrame

    def write(self, folder: PathLike) -> None:
        """Write history.csv, recent.csv and faults.csv."""
        tables = {
            "history.csv": _with_units_row(self.history),
            "recent.csv": _with_units_row(self.recent),
            "faults.csv": self.faults.assign(sensors=self.faults["sensors"].str.join(", ")),
        }
        for name, table in tables.items():
            with atomic_path(Path(folder, name)) as scratch:
                table.to_csv(scratch, index=False, date_format=TIME_FORMAT, lineterminator="\n")


def simulate(seed: int = 0) -> Sample:
    """Run the plant. The seed sets the demand, the river and the noise, but not the faults."""
    rng = np.random.default_rng(seed)
    rows = (SETTLING_DAYS + HISTORY_DAYS + RECENT_DAYS) * ROWS_PER_DAY
    severities = {name: fault.severity(rows) for name, fault in SCHEDULE.items()}
    truth = run_plant(rng, severities)
    readings = {
        name: truth[name] + sensor.noise * rng.standard_normal(rows)
        for name, sensor in SENSORS.items()
    }
    _break_instruments(readings, severities["drifting sensor"])

    first = pd.Timestamp(START) - pd.Timedelta(days=SETTLING_DAYS)
    step = pd.Timedelta(hours=1) / ROWS_PER_HOUR
    times = pd.date_range(first, periods=rows, freq=step, name="time")
    frame = pd.DataFrame(readings, index=times)
    frame = frame.round({name: sensor.decimals for name, sensor in SENSORS.items()})
    frame = frame.astype({name: int for name, sensor in SENSORS.items() if not sensor.decimals})
    frame["label"] = (sum(severities.values(), np.zeros(rows)) > 0).astype(int)
    frame.attrs["units"] = {name: sensor.unit for name, sensor in SENSORS.items() if sensor.unit}

    faults = [
        (times[fault.rows][0], times[fault.rows][-1], name, list(fault.sensors))
        for name, fault in SCHEDULE.items()
    ]
    split = rows - RECENT_DAYS * ROWS_PER_DAY
    return Sample(
        history=frame.iloc[SETTLING_DAYS * ROWS_PER_DAY : split].drop(columns="label"),
        recent=frame.iloc[split:],
        faults=pd.DataFrame(faults, columns=["start", "end", "fault", "sensors"]),
    )


def _break_instruments(readings: Signals, drift: np.ndarray) -> None:
    """Apply the faults that change a reading and leave the plant alone."""
    frozen, replayed = SCHEDULE["frozen sensor"], SCHEDULE["replayed reading"]
    values = readings[frozen.sensors[0]]
    values[frozen.rows] = values[frozen.rows.start - 1]
    readings[SCHEDULE["drifting sensor"].sensors[0]] += 0.25 * drift
    values = readings[replayed.sensors[0]]
    values[replayed.rows] = np.roll(values, replayed.hours * ROWS_PER_HOUR)[replayed.rows]


def _with_units_row(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.astype(str).set_axis(frame.index.strftime(TIME_FORMAT))
    units = pd.DataFrame(frame.attrs["units"], index=[""]).reindex(columns=frame.columns)
    return pd.concat([units, text]).rename_axis("time").reset_index()
