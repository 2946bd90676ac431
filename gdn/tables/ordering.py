"""Rows in file order to a unique, increasing time index."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.tables.aligning.repeated_hour import hour_repeats, squeezed
from gdn.tables.time_axis import HOUR, SECOND, from_microseconds, microseconds


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Frames one after another, with each sensor in one type and one coding of its states."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    frames = same_clock(frames)
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns.tolist()))
    worded = {name for frame in frames for name in frame.select_dtypes(exclude="number")}
    for name in worded:
        parts = [frame[name] for frame in frames if name in frame]
        kind = _common_type(parts)
        frames = [frame.copy(deep=False) for frame in frames]
        for frame in frames:
            lost = name not in frame or (frame[name].dtype == float) != (kind is float)
            frame[name] = (
                pd.Series(np.nan, frame.index).astype(kind) if lost else frame[name].astype(kind)
            )
    numbered = not isinstance(frames[0].index, pd.DatetimeIndex)
    stacked = pd.concat(frames, ignore_index=numbered, sort=False)[names]
    return stacked.rename_axis(frames[0].index.name)


def gathered(frames: Iterable[pd.DataFrame], rows: int) -> Iterator[pd.DataFrame]:
    """The frames, joined until each has at least `rows`; the last may have fewer."""
    held: list[pd.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) >= rows:
            joined, held = stack(held), []
            yield joined
    if held:
        yield stack(held)


def same_clock(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The frames in one time zone; an error if only some have dates or a zone."""
    if len({isinstance(frame.index, pd.DatetimeIndex) for frame in frames}) > 1:
        raise InputError("some files have dates and some have none; read them separately")
    zones = [getattr(frame.index, "tz", None) for frame in frames]
    if len({zone is None for zone in zones}) > 1:
        raise InputError("some times have a time zone and some have none; give --timezone")
    return frames if zones[0] is None else [frame.tz_convert(zones[0]) for frame in frames]


def tidy(
    frame: pd.DataFrame, zone: str | None, events: Counter[str], coarse: bool = False
) -> pd.DataFrame:
    """`frame` in time order with one row a time; `events` counts what that took.

    Its times are known to be `coarse` if another sensor of the same file has shown that.
    """
    if not isinstance(frame.index, pd.DatetimeIndex):
        return frame
    steps = np.diff(microseconds(frame.index))
    if np.all(steps > 0):
        return localize(frame, zone, np.zeros(len(frame), bool))
    if np.sum(steps < 0) > np.sum(steps > 0):
        frame = frame.iloc[::-1]
        events["reversed"] += 1
    frame = _spread_coarse_times(frame, events, coarse)
    second = _second_pass(frame, zone) if frame.index.tz is None else np.zeros(len(frame), bool)
    if second.any() and zone is None:
        ticks = microseconds(frame.index)
        index = from_microseconds(np.where(second, squeezed(ticks), ticks))
        frame = frame.set_axis(index.rename(frame.index.name))
        events["squeezed"] += 1
    return merge_repeats(localize(frame, zone, second), events)


def has_coarse_times(frame: pd.DataFrame) -> bool:
    """Whether its first rows share times that lost their seconds or fractions."""
    events = Counter[str]()
    if isinstance(frame.index, pd.DatetimeIndex) and not frame.index[:200].is_unique:
        _spread_coarse_times(frame[:1000], events, known=False)
    return bool(events)


def localize(frame: pd.DataFrame, zone: str | None, second: np.ndarray) -> pd.DataFrame:
    """`frame` in `zone`; `second` marks the rows in the second pass through a repeated hour."""
    if zone is None:
        return frame
    if frame.index.tz is not None:
        return frame.tz_convert(zone)
    index = frame.index.tz_localize(zone, ambiguous=~second, nonexistent="NaT")
    if index.hasnans:
        skipped = frame.index[index.isna()][0]
        raise InputError(f"the time {skipped} does not exist in {zone}; check --timezone")
    return frame.set_axis(index)


def merge_repeats(frame: pd.DataFrame, events: Counter[str]) -> pd.DataFrame:
    """Sorted rows, where those of one time are merged and the later reading wins."""
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index(kind="stable")
    same = np.diff(microseconds(frame.index)) == 0
    if not same.any():
        return frame
    repeated = np.append(same, False) | np.append(False, same)
    groups = frame[repeated].groupby(level=0)
    first, last = groups.first(), groups.last()
    differ = _differ(first, last)
    if differ.sum() > max(5, (len(frame) - same.sum()) / 2):
        raise InputError(
            f"most times have several different rows, such as {last.index[differ][0]}; for several "
            "assets give --tag-column or use `gdn fleet`, and for row numbers --time-column none"
        )
    events["repeats"] += int(same.sum())
    events["conflicts"] += int(differ.sum())
    return stack([frame[~repeated], last]).sort_index(kind="stable")


def in_order(
    blocks: Iterable[pd.DataFrame], zone: str | None, events: Counter[str]
) -> Iterator[pd.DataFrame]:
    """`tidy` for a stream. About a block is held back, which absorbs disorder of that reach."""
    held: pd.DataFrame | None = None
    given, rows = None, 0
    for block in blocks:
        if not isinstance(block.index, pd.DatetimeIndex):
            yield block.set_axis(pd.RangeIndex(rows, rows := rows + len(block)))
            continue
        cut = int(microseconds(block.index).min())
        if given is not None and cut <= given:
            raise InputError(
                f"the row of {block.index.min()} comes long after later ones, and the table is too "
                "large to sort in memory; sort it by time, or split it there"
            )
        if held is not None:
            cut -= cut % HOUR * _may_repeat(from_microseconds(np.array([cut])), zone)[0]
            ready = microseconds(held.index) < cut
            if ready.any():
                given = microseconds(held.index)[ready].max()
                yield tidy(held if ready.all() else held[ready], zone, events)
            block = stack([held[~ready], block])
        held = block
    if held is not None:
        yield tidy(held, zone, events)


def _may_repeat(index: pd.DatetimeIndex, zone: str | None) -> np.ndarray:
    """Which local times lie in an hour that the clocks may pass twice."""
    if zone is not None:
        return index.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    hours, which = np.unique(microseconds(index) // HOUR * HOUR, return_inverse=True)
    return np.array([hour_repeats(hour, None) for hour in hours.tolist()], bool)[which]


def _second_pass(frame: pd.DataFrame, zone: str | None) -> np.ndarray:
    """The rows of local time that were logged after the clocks went back, within that hour."""
    ticks = microseconds(frame.index)
    hours = ticks // HOUR
    second = np.zeros(len(frame), bool)
    back = np.flatnonzero((np.diff(ticks) <= 0) & (np.diff(hours) == 0)) + 1
    for hour in np.unique(hours[back[_may_repeat(frame.index[back], zone)]]):
        rows = np.flatnonzero(hours == hour)
        steps = np.diff(ticks[rows])
        jumps = np.flatnonzero(steps <= 0)
        if not len(jumps) or np.any(np.abs(hours[back] - hour) == 1):  # repeats are common here
            continue
        # The clock falls back by an hour, less a step and whatever rows are missing.
        far = len(rows) == 2 or -steps[jumps[0]] >= HOUR / 2 - 2 * max(steps.max(), 0)
        if len(jumps) == 1 and far:
            later = rows[jumps[0] + 1 :]
        elif 2 * len(jumps) == len(rows):  # sorted by local time, so the passes alternate
            later = rows[jumps + 1]
        else:
            continue
        copies = frame.iloc[rows].reset_index(names="\0").duplicated().sum()
        overlap = 0 < copies == frame.index[rows].duplicated().sum()  # of two joined exports
        second[later] = zone is not None or not overlap
    return second


def _spread_coarse_times(frame: pd.DataFrame, events: Counter[str], known: bool) -> pd.DataFrame:
    """Space out rows whose times lost their seconds or fractions, as spreadsheets save them."""
    ticks = microseconds(frame.index)
    steps = np.diff(ticks)
    if np.mean(steps == 0) < 0.3 or not np.any(steps > 0):
        return frame
    grain = int(np.median(steps[steps > 0]))
    tied = np.flatnonzero(steps == 0)
    if grain not in (SECOND, 60 * SECOND) or np.any(ticks % grain):
        return frame
    if not known and np.mean(_differ(frame.iloc[tied], frame.iloc[tied + 1])) < 0.5:
        return frame
    starts = np.flatnonzero(np.append(True, steps != 0))
    sizes = np.diff(starts, append=len(ticks))
    place = np.arange(len(ticks)) - np.repeat(starts, sizes)
    usual = int(np.quantile(sizes, 0.5, method="higher"))
    numbers = frame.select_dtypes("number").to_numpy()
    # Assets that take turns differ more within a time than from one time to the next.
    apart, along = (np.nansum(np.abs(numbers[n:] - numbers[:-n]), axis=0) for n in (1, usual))
    if usual < 2 or (not known and np.any(apart > 3 * along)):
        return frame
    if sizes[0] < usual:  # the file starts partway through its first minute
        place[: sizes[0]] += usual - sizes[0]
    spread = ticks + place * grain // np.repeat(np.maximum(sizes, usual), sizes)
    events["spread"] += 1
    return frame.set_axis(from_microseconds(spread, frame.index.tz).rename(frame.index.name))


def _differ(one: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """The rows where both have a reading of some sensor, and not the same one."""
    one, other = one.reset_index(drop=True), other.reset_index(drop=True)
    return ((one != other) & one.notna() & other.notna()).any(axis=1).to_numpy()


def _common_type(parts: list[pd.Series]) -> object:
    if any(part.dtype == float and part.notna().any() for part in parts):
        return float  # its words were status words after all
    if any(part.dtype == "str" for part in parts):
        return "str"
    states = {state for part in parts if part.dtype == "category" for state in part.cat.categories}
    return pd.CategoricalDtype(sorted(states))
