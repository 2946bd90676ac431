"""The physics and control loops of a small water works.

    river -> pump A or B -> raw tank -> valve -> filter -> clearwell -> booster -> north, south

The duty pump feeds the intake main and holds the raw tank's level, while the standby pump
circulates wash water at a speed of its own. The filter valve holds the clearwell's level, chlorine
is dosed in proportion to the flow, and the booster holds the supply pressure against the demand of
two districts.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

ROWS_PER_HOUR = 12
DUTY_HOURS = 16  # not a divisor of the day, so that switch-overs fall at different demands
RAW_TANK_AREA, CLEARWELL_AREA = 60.0, 110.0  # m²
RAW_TANK_SETPOINT, CLEARWELL_SETPOINT = 3.0, 4.0  # m

Signals = dict[str, np.ndarray]


class Sensor(NamedTuple):
    """An instrument, and the other sensors whose quantities act on the one it measures."""

    unit: str
    noise: float
    decimals: int
    sources: tuple[str, ...] = ()


_PUMPS = ("pump_a_speed", "pump_b_speed", "pump_b_on_duty")
SENSORS = {
    "river_level": Sensor("m", 0.005, 2),
    "water_temperature": Sensor("°C", 0.04, 1),
    "raw_turbidity": Sensor("NTU", 0.12, 1, ("river_level",)),
    "pump_b_on_duty": Sensor("", 0.0, 0),
    "pump_a_speed": Sensor("%", 0.1, 1, ("raw_tank_level", "pump_b_on_duty")),
    "pump_b_speed": Sensor("%", 0.1, 1, ("raw_tank_level", "pump_b_on_duty")),
    "pump_a_power": Sensor("kW", 0.15, 1, ("pump_a_speed",)),
    "pump_b_power": Sensor("kW", 0.15, 1, ("pump_b_speed",)),
    "pump_a_pressure": Sensor("bar", 0.005, 2, ("pump_a_speed",)),
    "pump_b_pressure": Sensor("bar", 0.005, 2, ("pump_b_speed",)),
    "intake_pressure": Sensor("bar", 0.005, 2, ("pump_a_pressure", "pump_b_pressure", _PUMPS[2])),
    "intake_flow": Sensor("m³/h", 1.5, 1, (*_PUMPS, "river_level")),
    "raw_tank_level": Sensor("m", 0.006, 2, ("intake_flow", "filter_flow")),
    "filter_valve_command": Sensor("%", 0.0, 1, ("clearwell_level",)),
    "filter_valve_position": Sensor("%", 0.2, 1, ("filter_valve_command",)),
    "filter_flow": Sensor("m³/h", 1.5, 1, ("filter_valve_position", "raw_tank_level")),
    "filter_head_loss": Sensor("kPa", 0.12, 1, ("filter_flow", "water_temperature")),
    "filtered_turbidity": Sensor("NTU", 0.003, 3, ("raw_turbidity", "filter_flow")),
    "chlorine_dose": Sensor("L/h", 0.03, 2, ("filter_flow", "raw_turbidity")),
    "clearwell_level": Sensor("m", 0.006, 2, ("filter_flow", "supply_flow")),
    "booster_speed": Sensor("%", 0.1, 1, ("supply_flow", "supply_pressure", "clearwell_level")),
    "booster_power": Sensor("kW", 0.25, 1, ("supply_flow", "supply_pressure", "clearwell_level")),
    "supply_pressure": Sensor("bar", 0.008, 2, ("supply_flow",)),
    "supply_flow": Sensor("m³/h", 1.5, 1, ("north_flow", "south_flow")),
    "north_flow": Sensor("m³/h", 1.0, 1),
    "south_flow": Sensor("m³/h", 0.8, 1),
    "north_pressure": Sensor("bar", 0.008, 2, ("supply_pressure", "north_flow")),
}
WIRING = tuple((source, target) for target, sensor in SENSORS.items() for source in sensor.sources)


def run_plant(rng: np.random.Generator, faults: Mapping[str, np.ndarray]) -> Signals:
    """The true value of every sensor, from a Monday's midnight on.

    `faults` gives the severity, from 0 to 1 on each row, of "leak", "pump wear" and "stuck valve".
    """
    rows = len(faults["leak"])
    plant = _surroundings(rng, rows)
    leak = 22.0 * faults["leak"]  # in the north main, before the district's meter
    plant["supply_flow"] = plant["north_flow"] + plant["south_flow"] + leak
    plant |= _control_loops(rng, plant, faults["pump wear"], faults["stuck valve"] > 0)

    flow, supply, turbidity = plant["filter_flow"], plant["supply_flow"], plant["raw_turbidity"]
    viscosity = 1 - 0.025 * (plant["water_temperature"] - 12)
    pressure = 3.9 + 0.002 * supply + 0.02 * _wander(rng, rows, hours=0.3)
    lift = pressure - 0.098 * plant["clearwell_level"]
    pump_a, pump_b = (  # each discharge also feels the state of its own strainer
        0.6 + 2.4 * (plant[speed] / 100) ** 2 + 0.08 * _wander(rng, rows, hours=1)
        for speed in _PUMPS[:2]
    )
    return plant | {
        "pump_a_pressure": pump_a,
        "pump_b_pressure": pump_b,
        "intake_pressure": np.where(plant["pump_b_on_duty"], pump_b, pump_a) - 0.15,
        "pump_a_power": _pump_power(plant["pump_a_speed"]) * (1 + 0.06 * faults["pump wear"]),
        "pump_b_power": _pump_power(plant["pump_b_speed"]) * 1.04,
        "filter_head_loss": (0.045 * flow + 4e-5 * flow**2) * viscosity,
        "filtered_turbidity": 0.03 + 0.008 * turbidity * flow / 250,
        "chlorine_dose": flow * (0.012 + 0.0004 * turbidity),
        "supply_pressure": pressure,
        "booster_speed": 100 * np.sqrt((lift + 9e-6 * supply**2) / 6.8),
        "booster_power": 4 + supply * lift / (36 * 0.74),
        "north_pressure": pressure - 0.4 - 2.2e-5 * (plant["north_flow"] + leak) ** 2,
    }


def _surroundings(rng: np.random.Generator, rows: int) -> Signals:
    """What the plant does not control: the river, the demand and the duty rota."""
    hours = np.arange(rows) / ROWS_PER_HOUR
    weekend = hours // 24 % 7 >= 5
    homes = (
        0.55 + 0.8 * _daily_peak(hours, 7.5 + 1.5 * weekend, 2) + 0.7 * _daily_peak(hours, 19, 3)
    )
    shops = 0.6 + np.where(weekend, 0.45, 0.8) * _daily_peak(hours, 13, 4)
    river = _wander(rng, rows, hours=18)
    sunshine = 1.1 * _daily_peak(hours, 16, 5)
    return {
        "river_level": 2.4 + 0.12 * river,
        "raw_turbidity": 7 * np.exp(0.18 * river + 0.08 * _wander(rng, rows, hours=3)),
        "water_temperature": 11.5 + sunshine + 0.4 * _wander(rng, rows, hours=24),
        "north_flow": 155 * homes * (1 + 0.06 * _wander(rng, rows, hours=1)),
        "south_flow": 110 * shops * (1 + 0.08 * _wander(rng, rows, hours=1.5)),
        "pump_b_on_duty": hours // DUTY_HOURS % 2,
    }


def _control_loops(
    rng: np.random.Generator, plant: Signals, wear: np.ndarray, stuck: np.ndarray
) -> Signals:
    """Step the two tanks and their proportional level controllers through time."""
    rows = len(wear)
    b_on_duty = plant["pump_b_on_duty"] > 0
    flow_per_speed = np.where(b_on_duty, 4.3, 4.4 * (1 - 0.1 * wear))
    flow_per_speed *= 1 + 0.04 * (plant["river_level"] - 2.4)
    hunting = 1.5 * _wander(rng, rows, hours=0.4)

    raw, clear, opening = RAW_TANK_SETPOINT, CLEARWELL_SETPOINT, 50.0
    steps = []
    for row in range(rows):
        speed = min(max(56 + 35 * (RAW_TANK_SETPOINT - raw) + hunting[row], 20), 100)
        command = min(max(52 + 30 * (CLEARWELL_SETPOINT - clear), 5), 100)
        if not stuck[row]:
            opening += 0.8 * (command - opening)
        intake = flow_per_speed[row] * speed
        filtered = 4.8 * opening * np.sqrt(max(raw, 0) / RAW_TANK_SETPOINT)
        steps.append((speed, command, opening, intake, filtered, raw, clear))
        raw += (intake - filtered) / (RAW_TANK_AREA * ROWS_PER_HOUR)
        clear += (filtered - plant["supply_flow"][row]) / (CLEARWELL_AREA * ROWS_PER_HOUR)

    duty, commands, openings, intakes, filter_flows, raw_levels, clear_levels = np.array(steps).T
    standby = 52 + 11 * np.tanh(_wander(rng, rows, hours=2))
    return {
        "pump_a_speed": np.where(b_on_duty, standby, duty),
        "pump_b_speed": np.where(b_on_duty, duty, standby),
        "intake_flow": intakes,
        "raw_tank_level": raw_levels,
        "filter_valve_command": commands,
        "filter_valve_position": openings,
        "filter_flow": filter_flows,
        "clearwell_level": clear_levels,
    }


def _pump_power(speed: np.ndarray) -> np.ndarray:
    return 2 + 0.12 * speed + 45 * (speed / 100) ** 3


def _daily_peak(hours: np.ndarray, at: float | np.ndarray, width: float) -> np.ndarray:
    distance = (hours - at + 12) % 24 - 12
    return np.exp(-0.5 * (distance / width) ** 2)


def _wander(rng: np.random.Generator, rows: int, hours: float) -> np.ndarray:
    """Noise of unit variance that remembers its past for about `hours`."""
    memory = np.exp(-1 / (hours * ROWS_PER_HOUR))
    values = np.sqrt(1 - memory**2) * rng.standard_normal(rows)
    for row in range(1, rows):
        values[row] += memory * values[row - 1]
    return values
