"""One HTML file that shows a scoring run, and works offline."""

from collections import Counter
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from gdn.charts import words
from gdn.charts.digest import Digest
from gdn.charts.graph import plot_graph
from gdn.charts.scores import plot_result
from gdn.charts.sensors import plot_sensors

DETAILED = 12  # incidents that get a chart of their suspects
SUSPECTS = 3
CONTEXT_ROWS = 60


class Report:
    """Collects results block by block, in bounded memory, and keeps every spike and incident."""

    def __init__(self, title: str, graph: pd.DataFrame, sensor_info: pd.DataFrame) -> None:
        self._title, self._graph, self._info = title, graph, sensor_info
        self._scores, self._sensor_scores = Digest(), Digest()
        self._statuses: Counter[str] = Counter()
        self._incidents: dict[int, dict[Any, Any]] = {}
        self._no_incidents = pd.DataFrame()
        self._excerpts: dict[int, tuple[Digest, Digest]] = {}

    def add(
        self,
        scores: pd.DataFrame,
        sensor_scores: pd.DataFrame,
        readings: pd.DataFrame,
        expected: pd.DataFrame,
        incidents: pd.DataFrame,
    ) -> None:
        """Take the next block. A later version of an incident replaces the earlier one."""
        self._no_incidents = incidents.iloc[:0]
        self._incidents |= {row["id"]: row for row in incidents.to_dict("records")}
        if scores.empty:
            return
        self._statuses.update(scores["status"].value_counts().to_dict())
        off = (scores["status"] == "off").to_numpy(float)
        self._scores.add(scores[["score", "threshold"]].assign(off=off))
        self._sensor_scores.add(sensor_scores)

        candidates = [self._incidents[number] for number in {*self._excerpts, *incidents["id"]}]
        kept = {*_gravest(candidates), *(row["id"] for row in candidates if row["open"])}
        self._excerpts = {n: self._excerpts.get(n) or (Digest(300), Digest(300)) for n in kept}
        for number in kept.intersection(incidents["id"]):
            incident, (actual, estimate) = self._incidents[number], self._excerpts[number]
            first, stop = readings.index.slice_locs(incident["start"], incident["end"])
            context = max(CONTEXT_ROWS, (stop - first) // 2)
            rows = slice(max(0, first - context), stop + context)
            named = [sensor for sensor in incident["sensors"][: 2 * SUSPECTS] if sensor in readings]
            if not (sensors := list(dict.fromkeys([*actual.frame, *named]))):
                continue
            actual.add(readings.iloc[rows][sensors])
            estimate.add(expected.iloc[rows][sensors])

    def html(self) -> str:
        """The whole page."""
        records = [self._incidents[number] for number in sorted(self._incidents)]
        incidents = pd.DataFrame(records) if records else self._no_incidents
        detailed = sorted(_gravest([row for row in records if row["id"] in self._excerpts]))
        parts = [self._overview(incidents), _table(records, detailed)]
        if 0 < len(detailed) < len(records):
            parts.append(f"<p>The {len(detailed)} incidents with the highest peaks follow.</p>")
        parts += [self._detail(incidents[incidents["id"] == number]) for number in detailed]
        if len(self._graph):
            parts.append(
                f"<h2>Sensor graph</h2><p>{words.ATTENTION_CAVEAT}</p>"
                + _chart(plot_graph(self._graph))
            )
        page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        return page.substitute(
            title=escape(self._title), plotly=get_plotlyjs(), body="\n".join(parts)
        )

    def _overview(self, incidents: pd.DataFrame) -> str:
        thin, rows = self._scores.frame, self._scores.rows
        if not rows:
            return "<p>No rows were scored.</p>"
        facts = {
            "Incidents": f"{len(incidents):,}",
            "Still open": f"{incidents['open'].sum():,}",
            "Rows in alarm": f"{self._statuses['alarm'] / rows:.1%}",
            "Rows": f"{rows:,}",
            "Sensors": f"{len(self._info):,}",
        }
        cards = "".join(f"<div><dt>{name}</dt><dd>{n}</dd></div>" for name, n in facts.items())
        scores = thin.assign(status=np.where(thin["off"] > 0, "off", "normal"))
        zone = getattr(thin.index, "tz", None) or ""
        return (
            f"<p>{words.period(thin.index[0], thin.index[-1])} {zone}</p><dl>{cards}</dl>"
            + _chart(plot_result(scores, self._sensor_scores.frame, incidents))
        )

    def _detail(self, incident: pd.DataFrame) -> str:
        row = incident.iloc[0]
        actual, estimate = (digest.frame for digest in self._excerpts[row["id"]])
        sensors = [sensor for sensor in row["sensors"] if sensor in actual][:SUSPECTS]
        text = (
            f'<h2 id="incident-{row["id"]}">Incident {row["id"]}'
            f" <small>{words.period(row['start'], row['end'])}</small></h2>"
            f"<p>{escape(row['summary'])}</p>"
        )
        if not sensors:
            return text
        return text + _chart(
            plot_sensors(actual, estimate, self._info, sensors, incident, panel=100)
        )


def _gravest(incidents: list[dict[Any, Any]]) -> list[int]:
    ranked = sorted(incidents, key=lambda row: (-np.nan_to_num(row["peak_score"]), row["id"]))
    return [row["id"] for row in ranked[:DETAILED]]


def _table(incidents: list[dict[Any, Any]], linked: list[int]) -> str:
    if not incidents:
        return "<h2>Incidents</h2><p>There were no incidents.</p>"
    lines = []
    for row in incidents:
        number = row["id"]
        cells = (
            f'<a href="#incident-{number}">{number}</a>' if number in linked else number,
            words.moment(row["start"]),
            words.length(row["start"], row["end"]) + (", open" if row["open"] else ""),
            row["status"].replace("_", " "),
            escape(words.KINDS.get(row["kind"], row["kind"])),
            "" if pd.isna(row["peak_score"]) else f"{row['peak_score']:,.1f}",
            escape(row["summary"]),
        )
        lines.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    titles = ("#", "Start", "Length", "Status", "Kind", "Peak", "What happened")
    head = "".join(f"<th>{title}</th>" for title in titles)
    return f"<h2>Incidents</h2><table><tr>{head}</tr>\n" + "\n".join(lines) + "</table>"


def _chart(figure: go.Figure) -> str:
    """Plotly's JSON escapes angle brackets, so nothing in it can end the script element."""
    return f'<div class="chart"><script type="application/json">{figure.to_json()}</script></div>'
