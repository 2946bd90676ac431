"""The model file."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import torch

from gdn.explain.curves_history import Curves
from gdn.fitted import Model
from gdn.model.device import choose_device
from gdn.model.estimates import Network
from gdn.model.network import AttentionNetwork
from gdn.scoring.evidence import EvidenceScorer
from gdn.scoring.published import MaximumScorer
from gdn.signals.columns import Columns
from gdn.signals.conditioning import Signals
from gdn.signals.placeholders import Placeholders
from gdn.signals.timeline import Timeline
from gdn.storage.archive import Arrays, checksum, pack, under, unpacking
from gdn.storage.migrations import model_from_format_1
from gdn.storage.records import flatten, rebuild


def write_model(model: Model, keywords: dict[str, Any]) -> bytes:
    facts, arrays = _contents(model)
    by_name = {
        k: {str(n): e for n, e in v.items()} for k, v in keywords.items() if isinstance(v, Mapping)
    }
    plain = json.loads(json.dumps(keywords | by_name, default=_plain))
    return pack(
        "model",
        {**facts, "fingerprint": model.fingerprint, "faults": model.faults, "keywords": plain},
        arrays | flatten("curves", model.curves),
    )


def read_model(data: bytes, device: str, name: str) -> tuple[Model, dict[str, Any]]:
    """The model and its detector's keywords. Errors call the data by `name`."""
    chosen = choose_device(device)
    with unpacking("model", data, name) as (version, facts, arrays):
        if version == 1:
            facts, arrays = model_from_format_1(facts, arrays)
        columns, keywords, step = facts["columns"], facts["keywords"], facts["step_ns"]
        if isinstance(keywords.get("views"), list):
            keywords["views"] = tuple(keywords["views"])
        scorer: Any = EvidenceScorer if facts["network"] == "default" else MaximumScorer
        model = Model(
            kind=facts["network"],
            columns=Columns(
                **{key: columns[key] for key in ("names", "units", "states", "left_out")},
                placeholders=rebuild("placeholders", Placeholders, arrays),
            ),
            timeline=Timeline(step and pd.Timedelta(step, "ns"), facts["zone"], facts["gap_steps"]),
            signals=rebuild("signals", Signals, arrays),
            network=_network(facts["network"], arrays, chosen),
            scorer=rebuild("scorer", scorer, arrays),
            watched=arrays["watched"],
            is_input=arrays["is_input"],
            quality=arrays["quality"],
            faults=facts["faults"],
            fingerprint=facts["fingerprint"],
            curves=rebuild("curves", Curves, arrays) if under("curves", arrays) else None,
        )
    return model, keywords


def fingerprinted(model: Model) -> Model:
    """A new model with its fingerprint: a digest of all that decides its scores."""
    return replace(model, fingerprint=checksum(*_contents(model))[:16])


def _contents(model: Model) -> tuple[dict[str, Any], Arrays]:
    columns, timeline = model.columns, model.timeline
    facts = {
        "network": model.kind,
        "columns": {
            "names": columns.names,
            "units": columns.units,
            "states": columns.states,
            "left_out": columns.left_out,
        },
        "step_ns": None if timeline.step is None else timeline.step.value,
        "zone": timeline.zone,
        "gap_steps": timeline.gap_steps,
    }
    arrays = {"watched": model.watched, "is_input": model.is_input, "quality": model.quality}
    arrays |= flatten("placeholders", columns.placeholders)
    arrays |= flatten("signals", model.signals) | flatten("scorer", model.scorer)
    network: Any = model.network
    if model.kind == "default":
        return facts, arrays | flatten("network", network)
    module = network.module
    arrays["shape"] = np.array(
        [module.embedding.shape[1], module.neighbours, module.heads, module.concat]
    )
    arrays |= {f"network.{key}": value.cpu().numpy() for key, value in module.state_dict().items()}
    return facts, arrays | flatten("scaling", network.scaling)


def _network(kind: Any, arrays: Arrays, device: torch.device) -> Network:
    if kind == "default":
        return rebuild("network", AttentionNetwork, arrays, device)
    from gdn.model.published.network import GDN, PublishedNetwork, Scaling  # PyG takes seconds

    shape = zip(
        ("dimensions", "neighbours", "heads", "concat"), arrays["shape"].tolist(), strict=True
    )
    module = GDN(len(arrays["watched"]), layer=kind, **dict(shape))
    module.load_state_dict({key: torch.tensor(v) for key, v in under("network", arrays).items()})
    module = module.to(device).eval().requires_grad_(False)
    return PublishedNetwork(module, rebuild("scaling", Scaling, arrays))


def _plain(value: Any) -> Any:
    """A keyword's value as JSON can hold it."""
    if isinstance(value, timedelta | np.timedelta64):
        return f"{pd.Timedelta(value).total_seconds():f}s"
    return value.item() if isinstance(value, np.generic) else list(value)
