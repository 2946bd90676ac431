"""Files of earlier formats, turned into the present one as they are loaded.

A format 1 network is a special case of today's, so its estimates carry over exactly. Its file holds
no history, so the score's yardsticks and threshold are converted from those of its own score.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gdn.explain.causes import WORST
from gdn.explain.incidents import LONG_AGO, Incident, TrackerState
from gdn.explain.severity import MEDIUM, STRONG
from gdn.fitted import Model, ScoringState
from gdn.model.attention import ABSENT, View
from gdn.model.features import BRIEF, FORECAST, LEVEL, PEER, RAMPS, WIDTHS, Features, feature_rows
from gdn.model.network import AttentionNetwork, NetworkState
from gdn.model.noise import DEGREE, Noise
from gdn.model.uncertainty import Uncertainty
from gdn.scoring.alarms import ALARM, AlarmState
from gdn.scoring.calibration import Calibration
from gdn.scoring.channels import VIEW_OF
from gdn.scoring.evidence import EvidenceScorer
from gdn.scoring.published import MaximumScorer
from gdn.scoring.yardsticks import LEAST_OFFSET, Yardsticks
from gdn.signals.angles import Angles
from gdn.signals.calendar import Calendar
from gdn.signals.conditioning import Signals, SignalState
from gdn.signals.counters import Totals
from gdn.signals.freezing import UNLIMITED, Freezing, Stillness
from gdn.signals.imputation import Held, Imputer
from gdn.signals.placeholders import Placeholders
from gdn.signals.resolution import EXACT, Rounding
from gdn.signals.rows import Conditioned
from gdn.signals.timeline import Clock
from gdn.storage.archive import Arrays, checksum, under
from gdn.storage.records import flatten
from gdn.tables.time_axis import GAP_STEPS
from gdn.windows import Tail

# For each channel, the log of its yardstick over format 1's usual and record energy in that view.
USUAL_RISE, RECORD_RISE = np.array([0.6, 0.6, 1.5, 0.3, -1]), np.array([1.3, 1.3, 0, 0.7, 0.7])
SCORE_RATIO = 0.14  # a height of today's score, for one of format 1's
LEAST_HEIGHT = 0.15
UNKNOWN_INCIDENT = -1  # format 1 did not say which incident was accepted


def model_from_format_1(facts: dict[str, Any], old: Arrays) -> tuple[dict[str, Any], Arrays]:
    identity = {key: facts[key] for key in ("network", "columns", "step_ns")}
    added: dict[str, Any] = {
        "zone": None,
        "gap_steps": GAP_STEPS,
        "fingerprint": checksum(identity, old)[:16],
    }
    arrays = {key: old[key] for key in ("watched", "quality")}
    keywords, signals = dict(facts["keywords"]), _signals(under("signals", old))
    inputs = keywords.get("inputs") or []
    inputs = list(map(str, inputs if isinstance(inputs, list) else [inputs]))
    arrays["is_input"] = np.isin(list(map(str, facts["columns"]["names"])), inputs)
    if all(len(view) == 1 for view in keywords.get("views", ["all"])):  # one name, letter by letter
        keywords["views"] = "".join(keywords["views"])
    if isinstance(every := keywords.get("false_alarm_every"), str):  # it took M for minutes
        keywords["false_alarm_every"] = re.sub(r"M\b", "min", every)
    added |= {"keywords": keywords, "faults": []}
    # The range of the history stands in for its readings; a counter's is not known.
    low, high = signals.extent.clip(-1e300, 1e300)
    blanks = Placeholders.fit(
        np.linspace(low, high, 100, axis=1).round(6),
        {sensor: [] for sensor in np.flatnonzero(signals.counter | signals.switch).tolist()},
    )
    arrays |= flatten("signals", signals) | flatten("placeholders", blanks)
    peaks = under("calibration", old)
    calibration = Calibration(
        peaks["peaks"], *(peaks[k].item() for k in ("rows", "median", "slope"))
    )
    if facts["network"] == "default":
        arrays |= flatten("network", _network(old))
        arrays |= flatten("scorer", _scorer(under("deviations", old), calibration))
        return facts | added, arrays

    scaling = under("scaling", old)
    arrays |= {key: array for key, array in old.items() if key.startswith(("network.", "scaling."))}
    arrays |= {"shape": scaling["shape"], "scaling.share": scaling["attention"]}
    arrays["scaling.limit"] = np.array(100.0)
    unit = (scaling["median"] + 1e-4) / 0.674
    scorer = MaximumScorer.of(unit, *(scaling[k] for k in ("median", "quartile_range", "watched")))
    calibration = replace(calibration, peaks=np.r_[peaks["highest"], calibration.peaks[1:]])
    return facts | added, arrays | flatten("scorer", replace(scorer, calibration=calibration))


def _signals(old: Arrays) -> Signals:
    """No reading is screened out and there is no calendar, as the network was fitted without."""
    ones = np.ones(len(old["centre"]))
    regressions = (
        old[f"filler.{key}"] for key in ("sources", "weights", "variance", "step_variance")
    )
    sources, weights, variance, step_variance = regressions
    after = np.where(np.arange(EXACT + 1) < old["decimals"][:, None], 100, 1)
    after = np.minimum(after * old["frozen_after"][:, None], UNLIMITED)
    return Signals(
        counter=old["counter"],
        switch=old["switch"],
        angles=Angles(0 * ones, 0 * ones),
        centre=old["centre"],
        spread=old["spread"],
        resolution=old["grain"],
        extent=old["centre"] + np.where(old["counter"], np.inf, 4 * old["spread"]) * [[-1], [1]],
        missing_after=old["missing_after"],
        rounding=Rounding(old["decimals"]),
        freezing=Freezing(np.c_[old["rests"], ones * np.nan], after, np.zeros(len(ones), int)),
        imputer=Imputer(sources, weights, variance, step_variance, ones, ones * np.inf, ones),
        calendar=Calendar(np.zeros((len(ones), 7), np.float32)),
    )


def _network(old: Arrays) -> AttentionNetwork:
    weights, centre, scale = (
        under("network", old),
        old["deviations.centre"],
        old["deviations.scale"],
    )
    one = np.ones_like(centre[0])
    knots = np.linspace(-Features.limit * one, Features.limit * one, RAMPS + 1, dtype=np.float32)
    gain = np.add.reduceat(weights["gain"], [0, 1], axis=-1)
    rows = feature_rows(torch.tensor(weights["sources"]), 2).flatten(1)
    flat = np.zeros((DEGREE + 1, 2, *one.shape), np.float32)
    return AttentionNetwork(
        features=Features(knots, knots[::RAMPS]),
        peer=_view(weights, PEER),
        forecast=_view(weights, FORECAST),
        embedding=torch.tensor(weights["embedding"]),
        share=weights["share"][PEER],
        slope=weights["weight"][PEER].sum(axis=-1),
        uncertainty=Uncertainty(rows, torch.tensor(gain), old["startup"], novelty=0.0),
        noise=Noise(centre, scale, 0 * one, flat[0], flat[0] + 1, flat, 0 * one, one),
    )


def _view(old: Arrays, view: int) -> View:
    """Fixed weights become constant attention at their shares; trained attention is folded."""
    sources, layer, embedding = old["sources"], under("attention", old), old["embedding"]
    (sensors, slots), heads, width = sources.shape, layer["query"].shape[1], WIDTHS[view]
    visible = np.zeros((sensors, slots, width), bool)
    visible[..., :BRIEF] = old["weight"][view] != 0
    visible[..., 1] = sources >= 0
    visible[:, 0] &= view == FORECAST
    present, share = visible.sum(axis=-1) > 0, np.maximum(old["share"][view], 1e-9)
    logit = np.zeros((sensors, slots, heads, slots + 1), np.float32)
    message = np.zeros((sensors, slots, heads, width + 1), np.float32)
    logit[..., -1] = (np.log(share) + 21)[..., None]
    message[..., -1] = old["bias"][view][:, None, None]
    message[..., :BRIEF] = (old["weight"][view] / share[..., None])[:, :, None]

    for unit, (its_view, target) in enumerate(np.argwhere(old["dynamic"])):
        if its_view != view:
            continue
        keys, seen = embedding[sources[target]], layer["visible"][unit]
        slopes = keys @ layer["query"][unit]
        slopes[..., :-1] += layer["salience"][unit][:, None, None] * np.eye(slots)
        slopes[..., :-1] *= present[target]
        slopes[..., -1] += keys @ embedding[target]
        logit[target], visible[target, :, :BRIEF] = slopes.swapaxes(0, 1), seen
        messages = layer["message"][unit].swapaxes(0, 1)
        message[target, ..., :BRIEF] = messages[..., :-1] * seen[:, None]
        message[target, ..., -1] = messages[..., -1]
    logit[~present] = np.r_[np.zeros(slots), ABSENT]
    return View(*map(torch.tensor, (sources, visible, logit, message)))


def _scorer(old: Arrays, calibration: Calibration) -> EvidenceScorer:
    usual, record = (np.log(old[key][VIEW_OF]) for key in ("usual", "record"))
    offset = np.maximum(np.sqrt(old["record"][::LEVEL]) * [[[1.5]], [[4]]], LEAST_OFFSET)
    bars = usual + USUAL_RISE[:, None, None], record + RECORD_RISE[:, None, None], offset
    converted = Calibration(
        peaks=SCORE_RATIO * (calibration.peaks - calibration.median) + LEAST_HEIGHT,
        rows=calibration.rows,
        median=0.0,
        slope=SCORE_RATIO * calibration.slope,
    )
    yardsticks = Yardsticks(*(bar.astype(np.float32) for bar in bars))
    scorer = EvidenceScorer.unscaled(yardsticks, old["unusual_weight"][..., 0] > 0, converted)
    return replace(
        scorer,
        unusual_weight=scorer.unusual_weight * np.float32(0.5),
        sensor_peaks=scorer.sensor_peaks + np.float32(LEAST_HEIGHT / 2),
        plant_peak=float(np.median(converted.peaks)) - LEAST_HEIGHT / 2,
    )


def state_from_format_1(arrays: Arrays, model: Model) -> Arrays:
    """The incidents carry over as they are. The score goes on from the errors that were kept."""
    old, alarms, state = under("scoring", arrays), under("alarms", arrays), model.start()
    alarm, drift = alarms.get("alarm_flags", (0, 0))[:2]
    if "was_off" in old:
        state.clock = Clock(
            old["last_time"].item() if "last_time" in old else None, bool(old["was_off"])
        )
    after = model.signals.freezing.after[:, EXACT]
    accepted = np.where(old.get("frozen_after", after) > after, UNKNOWN_INCIDENT, 0)
    state.last_rows = Tail(old.get("last_rows"))
    state.signals = SignalState(
        Tail(old["decimals"][:, None] if "decimals" in old else None),
        Totals(np.outer([1, 1, np.nan, np.nan], old["totals"]) if "totals" in old else None),
        Stillness(old.get("still_value"), old.get("still_rows"), None, accepted),
        Held(old.get("held"), old.get("held_age")),
    )

    network: Any = model.network
    errors = old.get("recent_errors")
    if isinstance(state.network, NetworkState):
        if "readings" in old:
            past = np.pad(old["readings"], [(0, 0), (network.memory - 8, 0)], "edge")
            state.network.readings.others.rows, state.network.readings.own.rows = (
                past,
                old["readings"],
            )
            state.network.uncertainty.age = int(old["window_age"])
        shift = old.get("error_centre", network.noise.centre) - network.noise.centre
        widening = old.get("error_scale", network.noise.scale) / network.noise.scale
    else:
        state.network.rows = old["readings"][:, -network.memory :] if "readings" in old else None
        scaling = network.scaling
        widening = (old.get("error_centre", scaling.median) + 1e-4) / (scaling.median + 1e-4)
        errors = None if errors is None else (errors / scaling.unit / widening)[None]
        shift, widening = 0 * widening[None], widening[None]
    lines = np.stack([shift, 0 * shift, 0 * shift, widening])[..., 0]
    for sensor in np.flatnonzero((np.abs(shift) + np.abs(widening - 1) > 1e-4).any(axis=(0, 2))):
        state.accepted.append(UNKNOWN_INCIDENT, int(sensor), lines[..., sensor], 0.0)
    if errors is not None:
        _replay(model, state, errors, shift, widening, repeats=8 if drift else 1)

    tracker = TrackerState(
        last_id=int(alarms.get("last_id", 0)),
        scored_rows=int(alarms.get("scored_rows", 0)),
        errors_before=Tail(alarms.get("errors_before")),
    )
    if "absent_rows" in alarms:  # the whole feed now has a place after the sensors
        tracker.absent_rows = np.append(alarms["absent_rows"], 0)
        tracker.absent_since = np.append(alarms["absent_since"], 0)
    incidents: Arrays = {}
    for key in {".".join(key.split(".")[:2]) for key in arrays if key.startswith("incident.")}:
        incidents |= flatten(key, _incident(under(key, arrays), model))
    ledger = flatten("alarms", AlarmState(bool(alarm), bool(drift))) | flatten("tracker", tracker)
    return incidents | ledger | flatten("scoring", state)


def _incident(old: Arrays, model: Model) -> Incident:
    facts = {name: array.tolist() for name, array in old.items() if name != "evidence"}
    alarmed = facts["alarm_count"] >= 0
    incident = Incident(**facts, began=ALARM if alarmed else facts["status"])
    incident.first_severity = MEDIUM if alarmed or incident.missing else 0
    if not incident.missing:
        incident.evidence = np.pad(old["evidence"], [(0, 2), (0, 0)], constant_values=-1)
        incident.members = model.causes.diagnose(incident.evidence)[1]
        incident.told = incident.evidence[WORST].clip(min=0)
        incident.size = incident.told[incident.members].max()
        incident.alarm_count = incident.alarm_count if alarmed else LONG_AGO
        incident.onset_count, incident.held_count = incident.first_count, incident.last_count
        incident.rows, incident.force = (
            incident.last_count - incident.first_count + 1,
            STRONG * alarmed,
        )
    return incident


def _replay(
    model: Model,
    state: ScoringState,
    z: np.ndarray,
    shift: np.ndarray,
    widening: np.ndarray,
    repeats: int,
) -> None:
    """Give the scorer these errors as its past; for a drift, often enough that it has settled."""
    deviation = model.network.outline.typical_error[:, None] * np.ones_like(z)
    if isinstance(model.network, AttentionNetwork):
        deviation = model.network.noise.scale * np.ones_like(z)
    past = state.accepted
    past.misses, past.estimates = Tail(z * deviation * widening + shift), Tail(0 * z[0])
    past.deviations = Tail(deviation[..., -1:])
    z = np.tile(z, repeats).astype(np.float32)
    model.scorer.step(state.scorer, z, Conditioned.plain(z[0]))
