"""A small part of the sample plant, and a detector fitted on it once."""

from functools import cache

from gdn import Detector
from gdn.data import Sample, simulate

SENSORS = ["supply_flow", "north_flow", "south_flow", "north_pressure", "pump_b_on_duty"]


@cache
def districts():
    """The last week of history, and two days that hold the leak, made a burst main."""
    plant = simulate()
    recent = plant.recent[[*SENSORS, "label"]][:576]
    recent["supply_flow"] += 150 * recent["label"]
    return Sample(plant.history[SENSORS][-2016:], recent, plant.faults[:1])


@cache
def fitted():
    return Detector(random_state=0).fit(districts().history)
