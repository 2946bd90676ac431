"""A simulated water plant: four weeks of normal history, then ten days with six faults.

`HISTORY`, `RECENT` and `FAULTS` are the paths of the sample files, `WIRING` lists the true
(source, target) pairs, and ``simulate(seed=...)`` makes another run of the same plant.
"""

from pathlib import Path

from gdn.data.plant import WIRING
from gdn.data.sample import Sample, simulate

HISTORY = Path(__file__).with_name("history.csv")
RECENT = Path(__file__).with_name("recent.csv")
FAULTS = Path(__file__).with_name("faults.csv")

__all__ = ["FAULTS", "HISTORY", "RECENT", "WIRING", "Sample", "simulate"]
