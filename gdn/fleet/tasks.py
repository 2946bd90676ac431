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
from gdn.fleet.folder import INCIDENTS, MODEL, READINGS, RECEIPT, SCORES, asset_folder
from gdn.fleet.split import Pieces
from gdn.fleet.storage import Place, scratch_folder
from gdn.fleet.summary import DONE, UNCHANGED, Record, condition
from gdn.phrases import listing
from gdn.tables.writing import table_writer, write_table

if TYPE_CHECKING:
    import pandas as pd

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

    def key(self, data_digest: str, model: bytes) -> str:
        """A digest of all that decides an asset's results."""
        keywords = {name: value for name, value in self.keywords.items() if name != "device"}
        facts = [__version__, keywords, self.reading, self.periods, self.sensors, data_digest]
        text = json.dumps(facts, sort_keys=True, default=_comparable)
        return hashlib.sha256(text.encode() + model).hexdigest()


def run_asset(job: Job, asset: str, data: Files | Pieces) -> Record:
    """Fit or score one asset, unless its receipt shows that the same work was done before.

    Results are made aside and the receipt is written last, so a failure leaves the earlier results
    alone, and a task may be cut off and run again at any point.
    """
    folder = job.out / asset_folder(asset)
    model = b"" if job.models is None else (job.models / asset_folder(asset) / MODEL).read()
    if model is None:
        raise InputError(f"has no model in {job.models}; fit it first")
    with scratch_folder() as scratch:
        source, digest = data.fetch(scratch)
        key = job.key(digest, model)
        if not job.force and (earlier := _finished(job, folder, key)):
            return earlier | {"outcome": UNCHANGED}
        if job.models is None:
            facts = _fit(job, source, scratch)
        else:
            facts = _score(job, source, model, scratch)
        record = {"asset": asset, "outcome": DONE, **facts}
        (folder / RECEIPT).remove()
        for name in job.outputs:
            (folder / name).put(scratch / name)
    (folder / RECEIPT).write(json.dumps({"key": key, "record": record}, indent=1).encode())
    return record


def _finished(job: Job, folder: Place, key: str) -> Record | None:
    try:
        receipt = json.loads((folder / RECEIPT).read() or b"")
        same = receipt["key"] == key and all((folder / name).is_file() for name in job.outputs)
        return receipt["record"] if same else None
    except (ValueError, LookupError, TypeError):
        return None


def _fit(job: Job, source: Any, scratch: Path) -> Record:
    from gdn.detector import Detector
    from gdn.history import read_history

    frames = read_history([source], **job.reading)
    detector = Detector(**job.own_keywords())
    with nullcontext() if detector.network == "default" else _GLOBAL_GENERATOR:
        detector.fit(frames, exclude=job.periods, progress=False)
    (scratch / MODEL).write_bytes(detector.to_bytes())
    left_out = listing([f"{name} ({why})" for name, why in detector.left_out_.items()])
    return {
        "sensors": detector.n_features_in_,
        "rows": sum(map(len, frames)),
        "notes": f"left out: {left_out}" if left_out else None,
    }


def _score(job: Job, source: Any, model: bytes, scratch: Path) -> Record:
    from gdn.batch import Batch
    from gdn.detector import Detector

    keywords = job.own_keywords()
    detector = Detector.from_bytes(model, device=keywords["device"], name=MODEL)
    detector.set_params(**keywords)
    batch = Batch(detector, detector.stream(), job.periods)
    with table_writer(scratch / READINGS) as readings, table_writer(scratch / SCORES) as scores:

        def kept_blocks() -> Iterator["pd.DataFrame"]:
            for block in batch.read(source, **job.reading):
                readings.write(block)
                yield block

        for result in batch.score(kept_blocks()):
            scores.write(result.table(sensors=job.sensors))
    write_table(batch.incidents, scratch / INCIDENTS, index=False)
    (scratch / MODEL).write_bytes(detector.to_bytes())
    facts = condition(batch.statuses, result.scores.iloc[-1], batch.incidents)
    return facts | {"notes": "; ".join(batch.notes) or None}


def _comparable(value: Any) -> Any:
    """A setting that JSON cannot hold. Arrays are listed, since their text leaves cells out."""
    return list(value) if isinstance(value, Iterable) else str(value)
