"""Keeping the store's incidents up to date, and queueing an alert at each change that matters."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gdn.live.sources.base import log
from gdn.live.store.axis import Axis
from gdn.live.store.writer import Incident, Writer
from gdn.tables.time_axis import describe_duration

_SHARED = ("id", "status", "kind", "severity", "sensors", "summary")  # with an alert
_LABELS = ("start", "end", "peak_time")


class IncidentLog:
    """Use it within the writer's `commit`; `announce` comes after that."""

    def __init__(self, writer: Writer, source: str, slots: Sequence[str]) -> None:
        self._writer, self._source, self._slots = writer, source, slots
        self.open = writer.open_incidents()
        self._news: list[str] = []

    @property
    def is_silent(self) -> bool:
        return None in self.open

    def record(self, touched: pd.DataFrame) -> None:
        """Take the incidents of one stream update."""
        axis = self._axis
        for row in touched.to_dict("records"):
            known = self.open.get(row["id"], {"id": None})
            labels = {name: axis.label(row[name]) for name in _LABELS}
            self._save({**row, **labels, "id": known["id"], "stream_id": row["id"]})

    def fall_silent(self, newest: int | None, seconds: float, why: str = "") -> None:
        """Open the incident of a feed that has brought nothing since the reading at `newest`."""
        waited = describe_duration(pd.Timedelta(seconds=round(seconds)))
        summary = f"The feed fell silent: no reading came for {waited}."
        if why:
            summary = f"The feed cannot be read, and gave no usable reading for {waited}: {why}."
        label = newest
        if label is None:
            label = self._axis.label(pd.Timestamp.now("UTC")) if self._axis.timed else 0
        self._save(
            {
                **dict.fromkeys(_LABELS, label),
                **{"id": None, "stream_id": None, "open": True, "peak_score": None},
                **{"status": "alarm", "kind": "missing", "sensors": []},
                **{"severity": "high", "worsened": 0},
                "summary": summary,
            }
        )

    def hear(self, label: int) -> None:
        """Close a silence at the reading that ended it."""
        if self.is_silent:
            start = min(self.open[None]["start"], label)
            self._save(
                {**self.open[None], "start": start, "peak_time": start, "end": label, "open": False}
            )

    def close_scored(self) -> None:
        """Close what the model in use has left open."""
        for key, incident in list(self.open.items()):
            if key is not None:
                self._save({**incident, "open": False})

    def announce(self) -> bool:
        """Log what has been committed, and say whether there was anything."""
        news, self._news = self._news, []
        for line in news:
            log.info("%s", line)
        return bool(news)

    @property
    def _axis(self) -> Axis:
        return self._writer.axis() or Axis()

    def _save(self, incident: Incident) -> None:
        is_new, incident = incident["id"] is None, self._writer.save_incident(incident)
        before = self.open.get(incident["stream_id"], incident)
        self.open[incident["stream_id"]] = incident
        if is_new:
            self._tell(incident, "opened")
        elif incident["worsened"] > before["worsened"]:
            self._tell(incident, "worsened")
        if not incident["open"]:
            del self.open[incident["stream_id"]]
            self._tell(incident, "closed")

    def _tell(self, incident: Incident, event: str) -> None:
        axis = self._axis
        labels = axis.index([incident[name] for name in _LABELS]).tolist()
        start, end, _ = (str(label) if axis.timed else f"row {label}" for label in labels)
        period = f"{start} to {end}" if event == "closed" else f"from {start}"
        sentence = (
            f"Incident {incident['id']} {event} ({period}), severity {incident['severity']}: "
            f"{incident['summary']}"
        )
        self._news.append(sentence)
        if not self._slots:
            return
        peak = incident["peak_score"]
        details: dict[str, Any] = {
            **{name: incident[name] for name in _SHARED},
            **{n: v.isoformat() if axis.timed else v for n, v in zip(_LABELS, labels, strict=True)},
            "peak_score": peak if peak is not None and math.isfinite(peak) else None,
        }
        count = f"-{incident['worsened']}" if event == "worsened" else ""
        self._writer.queue_alert(
            {
                "id": f"{self._writer.get('id')}-{incident['id']}-{event}{count}",
                "event": event,
                # Slack reads these three as links and mentions, and the rest as formatting.
                "text": sentence.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
                "mrkdwn": False,
                "source": self._source,
                "incident": details,
            },
            self._slots,
        )
