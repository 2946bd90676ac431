"""What each sensor usually reads at this time of the day and the week."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gdn.windows import FOLDS, fold_of

MOST_SLOTS = 48  # in a day
FEWEST_VISITS = 6  # a pattern is tried once the history has passed its slots this often
GAIN = 0.95  # and taken if it leaves no more than this share of the simpler one's held-out error
# Which days of the week share a profile: all; working days and weekends; none.
PATTERNS = np.array([[0] * 7, [0, 0, 0, 0, 0, 1, 1], range(7)])


@dataclass(frozen=True)
class Calendar:
    """A standardised profile of each sensor; 0 for those that follow no calendar."""

    profiles: np.ndarray  # [sensors, slots of the week]

    @classmethod
    def fit(
        cls, readings: np.ndarray, weekday: np.ndarray, rows_a_day: float
    ) -> tuple["Calendar", np.ndarray | None]:
        """The calendar, and for each row of the history a profile that did not see its fold."""
        slots = int(np.clip(rows_a_day, 1, MOST_SLOTS))
        profiles = np.zeros((len(readings), 7 * slots), np.float32)
        if rows_a_day < 1 or np.isnan(weekday).any():
            return cls(profiles), None
        slot, fold = np.rint(weekday * slots).astype(int) % (7 * slots), fold_of(len(weekday))
        visit = np.r_[True, slot[1:] != slot[:-1]]
        member = sparse.coo_array(
            (np.ones(len(slot), np.float32), (np.arange(len(slot)), fold * 7 * slots + slot)),
            shape=(len(slot), FOLDS * 7 * slots),
        )
        readings = readings.clip(-4, 4)
        sums = (readings @ member).reshape(-1, FOLDS, 7, slots)
        counts = member.sum(axis=0).reshape(FOLDS, 7, slots)
        visits = (visit @ member).reshape(FOLDS, 7, slots).sum(axis=0)

        held_out, error = (
            np.zeros_like(readings),
            np.abs(readings - np.median(readings, axis=1, keepdims=True)).mean(axis=1),
        )
        for days in PATTERNS:
            alike = (days[:, None] == days).astype(np.float32)
            seen = alike @ visits
            if np.quantile(seen[seen > 0], 0.1) < FEWEST_VISITS:
                break
            total, count = alike @ sums, alike @ counts
            whole, whole_count = total.sum(axis=1, keepdims=True), count.sum(axis=0)
            without = ((whole - total) / np.maximum(whole_count - count, 1)).reshape(
                len(sums), FOLDS, -1
            )
            guess = np.empty_like(readings)
            for number in range(FOLDS):
                guess[:, fold == number] = cls(without[:, number]).at(weekday[fold == number])
            miss = np.abs(readings - guess).mean(axis=1)
            better = miss < GAIN * error
            held_out[better], error[better] = guess[better], miss[better]
            profiles[better] = (whole / np.maximum(whole_count, 1)).reshape(len(sums), -1)[better]
        return cls(profiles), held_out if profiles.any() else None

    @cached_property
    def used(self) -> np.ndarray:
        return np.count_nonzero(self.profiles, axis=1) > 0

    def expect(self, weekday: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The profiles of these rows or, if they have no times, the variance of each profile."""
        if not self.used.any():
            return None, None
        return (
            (None, self.profiles.var(axis=1)) if np.isnan(weekday[0]) else (self.at(weekday), None)
        )

    def at(self, weekday: np.ndarray) -> np.ndarray:
        """The profiles at these times, as straight lines between the slots."""
        slots = self.profiles.shape[1]
        place = weekday * (slots / 7)
        before = place.astype(int)
        early, late = (self.profiles.take(before + step, axis=1, mode="wrap") for step in (0, 1))
        return early + (late - early) * (place - before).astype(np.float32)
