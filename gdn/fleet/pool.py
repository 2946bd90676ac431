"""One model for all assets, fitted on a bounded sample of their rows."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from gdn.fleet.assets import Files, printable
from gdn.fleet.cluster import Client, Failure, run_tasks
from gdn.fleet.folder import MODEL, YARDSTICK, asset_folder
from gdn.fleet.split import Pieces
from gdn.fleet.storage import Place, scratch_folder
from gdn.fleet.summary import DONE, FAILED, UNCHANGED, Record, unfinished
from gdn.fleet.tasks import Job, finished, fitted, publish
from gdn.phrases import listing

MOST_ASSETS = 200  # in the sample
FEWEST_ROWS = 500  # from each, so that fewer are drawn if they have many columns


def fit_pool(
    client: Client,
    job: Job,
    assets: Mapping[str, Files | Pieces],
    work: Place,
    advance: Callable[[float], None],
) -> list[Record]:
    """Sample the assets into `work`, fit on those that are alike, and give a record for each."""
    chosen = drawn(list(assets), job.keywords.get("random_state", 0))
    for name in chosen:  # the first that can be read
        ((_, room),) = run_tasks(client, _room, {0: (job, assets[name])})
        if not isinstance(room, Failure):
            chosen = chosen[: max(room, chosen.index(name) + 1)]
            break
    calls = {name: (job, assets[name], len(chosen), work / asset_folder(name)) for name in chosen}
    samples, failures = {}, {}
    for count, (asset, outcome) in enumerate(run_tasks(client, _sample, calls), 1):
        if isinstance(outcome, Failure):
            failures[asset] = outcome.message
        else:
            samples[asset] = outcome
        advance(0.5 * count / len(calls))
    samples = dict(sorted(samples.items()))
    columns, unlike = alike(samples)
    failures |= unlike
    samples = {asset: sample for asset, sample in samples.items() if asset not in unlike}
    facts: Record | Failure = Failure("no asset of the sample could be read")
    if samples:
        ((_, facts),) = run_tasks(client, _fit, {0: (job, samples, columns, work)})
    advance(1.0)
    records = []
    for asset in assets:
        if isinstance(facts, Failure) or asset in failures:
            why = failures.get(asset) or getattr(facts, "message", "")
            records.append(unfinished(asset, FAILED, printable(why)))
        else:
            rows = samples[asset]["rows"] if asset in samples else 0
            records.append(facts | {"asset": asset, "rows": rows})
    return records


def drawn(assets: list[str], seed: int | None) -> list[str]:
    """The assets to learn from. The draw does not depend on their order."""
    assets = sorted(assets, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
    return assets[:MOST_ASSETS]


def alike(samples: Mapping[str, Record]) -> tuple[list[str], dict[str, str]]:
    """The columns that most assets have, and for each asset unlike the others, how it differs."""
    counts = Counter(name for sample in samples.values() for name in sample["columns"])
    columns = [name for name, count in counts.items() if 2 * count > len(samples)]
    steps, unlike = Counter(sample["step"] for sample in samples.values()), {}
    for asset, sample in samples.items():
        usual = steps.most_common(1)[0][0]
        if lacking := [name for name in columns if name not in sample["columns"]]:
            unlike[asset] = f"lacks columns that most assets have: {listing(lacking)}"
        elif sample["step"] != usual:
            unlike[asset] = f"has {sample['step']} and most assets have {usual}; give --step"
    return columns, unlike


def _room(job: Job, data: Files | Pieces) -> int:
    """How many assets as wide as this one the sample can hold."""
    from gdn.fitting import FIT_CELLS

    with scratch_folder() as scratch:
        frames = job.history(data.fetch(scratch)[0], FIT_CELLS // MOST_ASSETS)
    return FIT_CELLS // (FEWEST_ROWS * frames[0].shape[1])


def _sample(job: Job, data: Files | Pieces, among: int, out: Place) -> Record:
    """Write an asset's share of the history to `out`, as whole stretches of rows."""
    from gdn.fitting import FIT_CELLS
    from gdn.signals.timeline import Timeline
    from gdn.tables.time_axis import describe_duration

    with scratch_folder() as scratch:
        source, digest = data.fetch(scratch)
        frames = job.history(source, FIT_CELLS // among)
    for number, frame in enumerate(frames):
        bare = pd.DataFrame(frame)
        bare.attrs = {}
        (out / str(number)).write(bare.to_parquet())
    step = Timeline.fit(max(frames, key=len).index).step
    return {
        "digest": digest,
        "columns": list(frames[0].columns),
        "step": f"a step of {describe_duration(step)}" if step else "no times",
        "rows": sum(map(len, frames)),
        "attrs": [frame.attrs for frame in frames],
    }


def _fit(job: Job, samples: dict[str, Record], columns: list[str], work: Place) -> Record:
    key = job.key(json.dumps({name: each["digest"] for name, each in samples.items()}), b"")
    outputs = [MODEL, YARDSTICK]
    if not job.force and (earlier := finished(job.out, key, outputs)):
        return earlier | {"outcome": UNCHANGED}
    frames = []
    for asset, sample in samples.items():
        for number, attrs in enumerate(sample["attrs"]):
            data = (work / asset_folder(asset) / str(number)).read() or b""
            frames.append(pd.read_parquet(io.BytesIO(data), columns=columns))
            frames[-1].attrs = attrs
    with scratch_folder() as scratch:
        detector, facts = fitted(job, frames, scratch / MODEL)
        fitted(job, frames, scratch / YARDSTICK, **_from_inputs_alone(detector))
        rare = sorted({name for each in samples.values() for name in each["columns"]} - {*columns})
        notes = [facts["notes"], f"most assets lack: {listing(rare)}" if rare else None]
        record = facts | {"outcome": DONE, "notes": "; ".join(filter(None, notes)) or None}
        publish(job.out, key, record, outputs, scratch)
    return record


def _from_inputs_alone(detector: Any) -> dict[str, Any]:
    """A weak asset's sensors fall together and so explain each other. Its inputs do not fall."""
    roles = detector.sensor_info_["role"]
    edges = [(name, "*") for name in roles.index[roles == "input"]]
    unset = dict.fromkeys(("require_edges", "forbid_edges", "neighbours"))
    return unset | {"network": "default", "allow_edges": edges}
