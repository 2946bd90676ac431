"""Whether a new model still reveals the faults that an old one does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gdn.detector import Detector
from gdn.evaluation.probe import probe_quiet_rows, quiet_starts

TRIALS, FAULT_ROWS = 5, 30
MOST_SENSORS = 40
BLIND_FACTOR = 3  # times the old model's smallest fault
TYPICAL_ERRORS = 6  # the fault that a model is taken to reveal if it cannot be tried


@dataclass(frozen=True)
class Sight:
    """The smallest fault that each model reveals, in the columns `old` and `new` of `sizes`.

    A size is in the sensor's units. It is infinite if no fault raised an alarm, and 0 for a
    wrong state that did.
    """

    sizes: pd.DataFrame
    watched: int  # sensors, of which `sizes` may hold only some
    old_tried: bool  # else it had no quiet rows, and its sizes come from its typical errors
    new_tried: bool  # else it had no quiet rows, and `sizes` is empty

    @property
    def blind(self) -> list[str]:
        """The sensors on which the new model needs a far larger fault."""
        return list(self.sizes.index[self.sizes["new"] > BLIND_FACTOR * self.sizes["old"]])


def compare_sight(
    old: Detector, new: Detector, rows: pd.DataFrame, report: Callable[[float], None]
) -> Sight:
    """Inject the same faults for both models, at the same places if both are quiet somewhere."""
    info = old.sensor_info_.rename(index=str)
    info, rows = info[info["role"] == "watched"], rows.rename(columns=str)
    (old_quiet, old_range), (new_quiet, new_range) = _look(old, rows), _look(new, rows)
    if _has_room(both := old_quiet & new_quiet):
        old_quiet = new_quiet = both
    old_tried = _has_room(old_quiet)
    if not _has_room(new_quiet):
        return Sight(pd.DataFrame(columns=["old", "new"], dtype=float), len(info), old_tried, False)

    # Trying a sensor takes some fifty updates, so of many only the likeliest are tried.
    growth = (new_range / old_range).reindex(info.index)
    growth[~info.index.isin(new_range.index)] = np.inf
    names = list(growth.sort_values(ascending=False, kind="stable").index[:MOST_SENSORS])
    after = _smallest(new, rows, new_quiet, names, lambda share: report(share / 2))
    if old_tried:
        before = _smallest(old, rows, old_quiet, names, lambda share: report((1 + share) / 2))
    else:
        before = (TYPICAL_ERRORS * info["typical_error"]).where(info["kind"] == "number")
        before = before.where(rows[new_quiet].notna().any())[names]
    sizes = pd.DataFrame({"old": before, "new": after})
    worst_first = (sizes["new"] / sizes["old"]).sort_values(ascending=False, kind="stable")
    return Sight(sizes.loc[worst_first.index], len(info), old_tried, True)


def _look(detector: Detector, rows: pd.DataFrame) -> tuple[np.ndarray, pd.Series]:
    """Which rows are normal, and each sensor's usual deviation around its expected value."""
    result = detector.stream().update(rows, check_rate=False)
    widths = result.deviation.median().rename(index=str)
    return (result.scores["status"] == "normal").to_numpy(), widths


def _has_room(quiet: np.ndarray) -> bool:
    return len(quiet_starts(quiet, TRIALS, FAULT_ROWS)) > 0


def _smallest(
    detector: Detector,
    rows: pd.DataFrame,
    quiet: np.ndarray,
    names: list[str],
    report: Callable[[float], None],
) -> pd.Series:
    known = set(map(str, detector.sensors_))
    tried = [name for name in names if name in known]
    table = probe_quiet_rows(detector, rows, quiet, tried, TRIALS, FAULT_ROWS, report)
    sizes = table["size"].fillna(0).where(table["revealed"] > 0.5, np.inf)
    return sizes.reindex(names, fill_value=np.inf).astype(float)
