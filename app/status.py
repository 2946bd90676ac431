"""How things stand now. A row's status counts only while a monitor is looking at the feed."""

from dataclasses import dataclass

import pandas as pd

from gdn.app import parts
from gdn.app.sources import StoreSource
from gdn.app.sources.fleet import AssetSource
from gdn.app.visit import Visit
from gdn.charts import words
from gdn.explain.severity import SEVERITIES
from gdn.fleet import Fleet
from gdn.fleet.standing import standing
from gdn.live import Status
from gdn.tables.time_axis import describe_duration

ASSET_STATES: dict[str, tuple[str, str]] = {
    status: (status, word) for status, word in parts.STATUS_WORDS.items()
} | {state: ("warning", state.capitalize()) for state in ("stale", "weak", "absent", "failed")}


@dataclass(frozen=True)
class Headline:
    kind: str  # a row's status, or warning or error
    word: str
    remark: str
    all_clear: bool = False  # it is watched, it is normal, and no incident is open


@dataclass(frozen=True)
class Outage:
    """Why a store does not tell the present."""

    kind: str
    word: str
    title: str
    text: str


def headline(visit: Visit) -> Headline:
    """The state of a source that has rows."""
    latest = visit.source.scores(visit.last, visit.last)["status"].iloc[-1]
    word, when = parts.STATUS_WORDS[latest], words.moment(visit.last)
    source, remark = visit.source, f"last row: {when}"
    if isinstance(source, StoreSource) and (found := outage(source.store.status())):
        return Headline(found.kind, found.word, f"{word.lower()} at {when}")
    if isinstance(source, AssetSource) and latest not in ("alarm", "drift"):
        asset = asset_state(source.fleet, source.name)
        doubts = {"no_data": asset["status"] == "no_data", **asset[["stale", "weak"]]}
        if doubt := next(filter(doubts.get, doubts), None):
            return Headline(*ASSET_STATES[doubt], remark)
    all_clear = latest == "normal" and not visit.incidents["open"].any()
    return Headline(latest, word, remark, all_clear)


def gravest(incidents: pd.DataFrame) -> pd.Series:
    """The most severe, then the highest. Those that overlap may share a peak; the first led."""
    level = incidents["severity"].map(SEVERITIES.index)
    order = incidents.assign(level=level).sort_values(["level", "peak_score"], ascending=False)
    return incidents.loc[order.index[0]]


def asset_state(fleet: Fleet, asset: str) -> pd.Series:
    """An asset's row of a scored fleet's summary, with its `standing` now."""
    return fleet.summary.join(standing(fleet, pd.Timestamp.now("UTC"))).loc[asset]


def outage(status: Status) -> Outage | None:
    """None while the monitor runs and usable readings come."""
    last = f"The last usable reading came {ago(status.last_data)}."
    if status.last_data is None:
        last = "No usable reading has come yet."
    if not status.running:
        why = status.trouble or status.unreadable
        text = (
            f"It was last active {ago(status.last_active)}. "
            + f"Its trouble then: {why}. " * bool(why)
            + "No alerts go out. Start gdn watch on this store again; it goes on where it left off."
        )
        return Outage("error", "Stopped", "The monitor has stopped.", text)
    if status.stalled:
        text = (
            f"Its last sign of life was {ago(status.heartbeat)}, so it is suspended or hung, and "
            "nothing is being scored. Resume it, or end it and start gdn watch again."
        )
        return Outage("error", "Not responding", "The monitor is not responding.", text)
    if why := status.trouble or status.unreadable:
        text = f"{status.source}: {why}. {last} The monitor keeps trying."
        return Outage("error", "Unreadable", "The feed cannot be read.", text)
    if status.silent or status.overdue:
        text = f"{last} Check the source: {status.source}"
        return Outage("warning", "No data", "The feed is silent.", text)
    return None


def ago(time: pd.Timestamp | None) -> str:
    """How long ago a time on the wall clock was."""
    if time is None:
        return "never"
    elapsed = (pd.Timestamp.now("UTC") - time).round("s")
    return f"{describe_duration(elapsed)} ago" if elapsed.total_seconds() >= 2 else "just now"
