"""What a worker does for one asset."""

import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gdn import __version__
from gdn.errors import InputError
from gdn.fleet.assets import Files
from gdn.fleet.cluster import own_place
from gdn.fleet.folder import (
    INCIDENTS,
    MODEL,
    READINGS,
    RECEIPT,
    SCORES,
    YARDSTICK,
    asset_folder,
    model_path,
)
from gdn.fleet.shared import Shared, check_covered
from gdn.fleet.split import Pieces
from gdn.fleet.storage import Place, scratch_folder
from gdn.fleet.summary import DONE, UNCHANGED, Record, condition
from gdn.phrases import counted, listing
from gdn.tables import read_sample
from gdn.tables.writing import table_writer, write_table

if TYPE_CHECKING:
    import pandas as pd

    from gdn.detector import Detector

# The published networks draw their first weights from torch's one generator for the process.
_GLOBAL_GENERATOR = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What is the same for every asset of a run. With `models` it scores, and without it fits."""

    out: Place
    keywords: dict[str, Any]  # of the detector
    reading: dict[str, Any]
    periods: list[tuple[Any, Any]]  # left out of fitting, or marked as off in scoring
    models: Place | None = None
    sensors: bool = False
    force: bool = False
    places: dict[str, int] = field(default_factory=dict)  # from `worker_places`
    pooled: bool = False
    shared: Shared | None = None

    @property
    def stage(self) -> str:
        return "fit" if self.models is None else "score"

    @property
    def outputs(self) -> list[str]:
        return [MODEL] if self.models is None else [MODEL, READINGS, SCORES, INCIDENTS]

    def own_keywords(self) -> dict[str, Any]:
        """The detector's keywords, with the device of the worker that asks."""
        from gdn.model.device import worker_device

        wanted = self.keywords.get("device", "auto")
        return self.keywords | {"device": worker_device(wanted, own_place(self.places))}

    def history(self, source: Any, cells: int) -> list["pd.DataFrame"]:
        """Whole stretches of an asset's rows with the shared columns, of about so many cells."""
        frames = read_sample(source, cells, **self.reading)
        if self.shared is None:
            return frames
        width = frames[0].shape[1]
        own_cells = cells * width // (width + len(self.shared.columns))
        if sum(frame.size for frame in frames) > own_cells:
            frames = read_sample(source, own_cells, **self.reading)
        frames = list(map(self.shared.join, frames))
        check_covered(sum(map(self.shared.covered, frames)))
        return frames

    def key(self, data_digest: str, model: bytes) -> str:
        """A digest of all that decides an asset's results."""
        keywords = {name: value for name, value in self.keywords.items() if name != "device"}
        facts = [__version__, keywords, self.reading, self.periods, self.sensors, data_digest]
        facts.append(self.shared and self.shared.digest)
        text = json.dumps(facts, sort_keys=True, default=_comparable)
        return hashlib.sha256(text.encode() + model).hexdigest()


def run_asset(job: Job, asset: str, data: Files | Pieces) -> Record:
    """Fit or score one asset, unless its receipt shows that the same work was done before.

    Results are made aside and the receipt is written last, so a failure leaves the earlier results
    alone, and a task may be cut off and run again at any point.
    """
    folder = job.out / asset_folder(asset)
    model, yardstick = _models(job, asset)
    with scratch_folder() as scratch:
        source, digest = data.fetch(scratch)
        key = job.key(digest, model + yardstick)
        if not job.force and (earlier := finished(folder, key, job.outputs)):
            return earlier | {"outcome": UNCHANGED}
        if job.models is None:
            from gdn.fitting import FIT_CELLS

            facts = fitted(job, job.history(source, FIT_CELLS), scratch / MODEL)[1]
        else:
            facts = _score(job, source, model, yardstick, scratch)
        record = {"asset": asset, "outcome": DONE, **facts}
        publish(folder, key, record, job.outputs, scratch)
    return record


def publish(folder: Place, key: str, record: Record, outputs: list[str], scratch: Path) -> None:
    """Move finished files into their folder, and then write the receipt."""
    (folder / RECEIPT).remove()
    for name in outputs:
        (folder / name).put(scratch / name)
    (folder / RECEIPT).write(json.dumps({"key": key, "record": record}, indent=1).encode())


def finished(folder: Place, key: str, outputs: list[str]) -> Record | None:
    """The record of the same work, if it was done before and its files are still there."""
    try:
        receipt = json.loads((folder / RECEIPT).read() or b"")
        same = receipt["key"] == key and all((folder / name).is_file() for name in outputs)
        return receipt["record"] if same else None
    except (ValueError, LookupError, TypeError):
        return None


def fitted(
    job: Job, frames: list["pd.DataFrame"], path: Path, **changes: Any
) -> tuple["Detector", Record]:
    """Fit a model with these `changes` to the job's keywords, and save it at `path`."""
    from gdn.detector import Detector

    keywords = job.own_keywords() | changes
    if job.shared is not None:  # or a change in the weather would alarm on every asset
        given = keywords.get("inputs")
        own = [given] if isinstance(given, str) else [] if given is None else list(given)
        shared = _shared_sensors(job.shared, frames, keywords)
        keywords["inputs"] = list(dict.fromkeys([*own, *shared]))
    detector = Detector(**keywords)
    with nullcontext() if detector.network == "default" else _GLOBAL_GENERATOR:
        detector.fit(frames, exclude=job.periods, progress=False)
    path.write_bytes(detector.to_bytes())
    left_out = listing([f"{name} ({why})" for name, why in detector.left_out_.items()])
    return detector, {
        "sensors": detector.n_features_in_,
        "rows": sum(map(len, frames)),
        "notes": f"left out: {left_out}" if left_out else None,
    }


def _shared_sensors(
    shared: Shared, frames: list["pd.DataFrame"], keywords: dict[str, Any]
) -> list[str]:
    """The shared columns, without those that `fit` will leave out."""
    from gdn.settings import Keywords, column_choices
    from gdn.signals.columns import Columns

    sensors = Columns.fit(frames, *column_choices(Keywords(**keywords))).names
    return [name for name in shared.columns if name in sensors]


def _models(job: Job, asset: str) -> tuple[bytes, bytes]:
    """The files of the asset's model and of the pool's yardstick; empty where none is needed."""
    if job.models is None:
        return b"", b""
    model = (job.models / model_path(asset, job.pooled)).read()
    yardstick = (job.models / YARDSTICK).read() if job.pooled else b""
    if model is None or yardstick is None:
        raise InputError(f"has no model in {job.models}; fit it first")
    return model, yardstick


def _score(job: Job, source: Any, model: bytes, yardstick: bytes, scratch: Path) -> Record:
    from gdn.batch import Batch
    from gdn.detector import Detector
    from gdn.fleet.yields import Yields

    def opened(data: bytes, name: str) -> Detector:
        keywords = job.own_keywords()
        detector = Detector.from_bytes(data, device=keywords["device"], name=name)
        return detector.set_params(**keywords)

    detector, shared, covered, reported = opened(model, MODEL), job.shared, 0, 0
    yields = Yields(opened(yardstick, YARDSTICK), job.periods) if yardstick else None
    batch = Batch(detector, detector.stream(), job.periods)
    with table_writer(scratch / READINGS) as readings, table_writer(scratch / SCORES) as scores:

        def kept_blocks() -> Iterator["pd.DataFrame"]:
            nonlocal covered, reported
            for block in batch.read(source, **job.reading):
                if shared is not None:
                    block = shared.join(block)
                    covered += shared.covered(block)
                    reported += int(block.notna().any(axis=1).sum())
                if yields is not None:
                    yields.add(block)
                readings.write(block)
                yield block

        for result in batch.score(kept_blocks()):
            scores.write(result.table(sensors=job.sensors))
    if covered < reported:
        check_covered(covered)
        batch.notes[f"no shared readings for {counted(reported - covered, 'row')}"] = None
    write_table(batch.incidents, scratch / INCIDENTS, index=False)
    (scratch / MODEL).write_bytes(detector.to_bytes())
    facts = condition(batch.statuses, result.scores.iloc[-1], batch.incidents)
    step = detector.step_ if result.scores.index.dtype.kind == "M" else None
    facts |= {"step": step and step.total_seconds(), "notes": "; ".join(batch.notes) or None}
    return facts | (yields.record() if yields else {})


def _comparable(value: Any) -> Any:
    """A setting that JSON cannot hold. Arrays are listed, since their text leaves cells out."""
    return list(value) if isinstance(value, Iterable) else str(value)
