"""Dataclasses to named arrays and back. The names here are the format."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
import torch

from gdn.storage.archive import Arrays

Record = TypeVar("Record")

# Each class's stored names. An attribute that is called otherwise follows its name after a colon.
NAMES = {
    # Models
    "Signals": "counter switch angles centre spread resolution extent missing_after rounding "
    "freezing imputer calendar",
    "Rounding": "decimals plausible",
    "Freezing": "limits after zero_after",
    "Angles": "turn usual",
    "Placeholders": "codes applies seen low high",
    "Imputer": "sources weights variance step_variance scale limit reach hold_rows rounds rival",
    "Calendar": "profiles",
    "AttentionNetwork": "features peer forecast embedding share slope uncertainty noise",
    "Features": "knots long_range short long limit",
    "View": "sources visible logit message",
    "Uncertainty": "rows gain startup novelty own",
    "Noise": "centre scale floor low high curve motion change_scale",
    "EvidenceScorer": "yardsticks unusual_weight record_weight calibration sensor_peaks "
    "plant_median plant_peak lone_margin lone plant_settles wear "
    "channels settling most_unusual leak leak_width knee record_settles "
    "unusual_settles record_drift unusual_drift offset_drift drift_weight",
    "Wear": "sensors allowance middle bar onset power",
    "Yardsticks": "usual record offset",
    "Channels": "block_rows baseline_blocks offset_blocks largest rows decay release_rows release "
    "slow_rows slow_largest follow least",
    "Settling": "block_rows blocks latest_blocks",
    "Calibration": "peaks rows median slope margin budget periods anchor routine least release "
    "drift_release",
    "Scaling": "low span median quartile_range share limit",
    "MaximumScorer": "slope offset calibration rows settling",
    "Curves": "middle width expected deviation counts",
    # Stream states
    "Tail": "rows",
    "Blocks": "done partial rows",
    "ScoringState": "network scorer clock signals accepted last_rows",
    "Clock": "last_time was_off first_times",
    "SignalState": "decimals totals stillness held",
    "Stillness": "value rows frozen accepted",
    "Totals": "rows",
    "Held": "reading age",
    "NetworkState": "readings uncertainty estimate",
    "Recent": "others own",
    "UncertaintyState": "variances age",
    "Accepted": "incident sensor lines pivot relapse misses estimates deviations",
    "EvidenceState": "channels records unusual plant",
    "ChannelState": "means squares errors signed",
    "MaximumState": "errors peaks",
    "FeedState": "sequencer aligner",
    "SequencerState": "clocks passes pending doubtful released newest moments gaps",
    "Clocks": "stamps lag unheard off_since first",
    "Passes": "arrived opening",
    "Readings": "times values sensors",
    "AlignerState": "held labels moments last_row open_row opening sparse",
    "Past": "values counts times skipped moments began_slow",
    "Labels": "last_moment last_count on_grid votes",
    "Course": "rows axis now starts first_times time_sums sums",
    "AlarmState": "alarm drift",
    "TrackerState": "last_id scored_rows scores_before errors_before last_led absent_rows "
    "absent_since",
    "Incident": "declared start end peak status began peak_score id open members evidence "
    "first_count last_count alarm_count onset_count held_count wait rows force size told "
    "leaps first_severity missing waiting",
}


def flatten(prefix: str, record: Any) -> Arrays:
    """The arrays and numbers in `record` under dotted names, without those that are None."""
    if isinstance(record, torch.Tensor):
        return {prefix: record.cpu().numpy()}
    if not is_dataclass(record):
        return {} if record is None else {prefix: np.asarray(record)}
    arrays: Arrays = {}
    for name, attribute, _ in _layout(type(record)):
        arrays |= flatten(f"{prefix}.{name}", getattr(record, attribute))
    return arrays


def rebuild(
    prefix: str, kind: type[Record], arrays: Arrays, device: Any = None, **kinds: type
) -> Record:
    """The inverse of `flatten`. `kinds` gives the class of each attribute that may have several."""
    parts: dict[str, Any] = {}
    for name, attribute, hint in _layout(kind):
        key, hint = f"{prefix}.{name}", kinds.get(attribute, hint)
        if isinstance(hint, UnionType):  # something or None
            hint = get_args(hint)[key not in arrays]
        if hint is type(None):
            parts[attribute] = None
        elif isinstance(hint, type) and is_dataclass(hint):
            parts[attribute] = rebuild(key, hint, arrays, device)
        elif hint is torch.Tensor:
            parts[attribute] = torch.tensor(arrays[key], device=device)
        else:
            parts[attribute] = arrays[key] if hint is np.ndarray else arrays[key].tolist()
    return kind(**parts)


def _fields(kind: Any) -> list[tuple[str, str, Any]]:
    """The stored name, the attribute and the type of each field. None may be left out."""
    names = {entry.split(":")[-1]: entry.split(":")[0] for entry in NAMES[kind.__name__].split()}
    hints = get_type_hints(kind)
    return [(names[each.name], each.name, hints[each.name]) for each in fields(kind)]


_layout: Callable[[Any], list[tuple[str, str, Any]]] = cache(_fields)
