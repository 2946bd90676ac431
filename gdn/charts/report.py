"""One HTML file that shows a scoring run, and works offline."""

import re
from collections.abc import Callable, Hashable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from gdn.charts import shading, words
from gdn.charts.digest import Digest, TallyDigest
from gdn.charts.graph import plot_graph
from gdn.charts.scores import plot_result
from gdn.charts.sensors import plot_sensors
from gdn.charts.totals import Totals
from gdn.phrases import counted

if TYPE_CHECKING:
    from gdn.detector import Detector

DETAILED = 12  # incidents that get a chart of their suspects
SUSPECTS = 3
CONTEXT_ROWS = 60
EXCERPT_BUCKETS = 300
PARTS = ("readings", "expected", "expected_low", "expected_high")

Tables = Callable[[Any, Sequence[Hashable] | None], pd.DataFrame]  # as `Result.part`


class _Excerpt:
    """The suspects' rows around one incident."""

    def __init__(self) -> None:
        self.parts = {part: Digest(EXCERPT_BUCKETS) for part in PARTS}
        self.tally = TallyDigest(EXCERPT_BUCKETS)

    def add(
        self, incident: dict[Any, Any], suspects: list[Hashable], status: pd.Series, part: Tables
    ) -> None:
        """Take the incident's rows in this block, and some to each side."""
        if not (sensors := list(dict.fromkeys([*self.parts["readings"].frame, *suspects]))):
            return
        first, stop = status.index.slice_locs(incident["start"], incident["end"])
        context = max(CONTEXT_ROWS, (stop - first) // 2)
        rows = slice(max(0, first - context), stop + context)
        for name, digest in self.parts.items():
            digest.add(part(name, sensors).iloc[rows])
        self.tally.add(shading.tally(status.iloc[rows], pd.DataFrame([incident])))


class Report:
    """Collects results block by block, in bounded memory, and keeps every spike and incident.

    `detector` has the sensitivity that the rows were judged with.
    """

    def __init__(self, title: str, detector: "Detector") -> None:
        self._title, self._budget = title, words.budget(detector)
        self._info, graph = detector.sensor_info_, detector.graph_
        self._graph = graph[graph["target"].map(self._info["kind"]) != "constant"]
        self._scores, self._sensor_scores = Digest(), Digest()
        self._tally, self._totals = TallyDigest(), Totals(detector.step_)
        self._incidents: dict[int, dict[Any, Any]] = {}
        self._no_incidents = pd.DataFrame()
        self._excerpts: dict[int, _Excerpt] = {}

    def add(self, scores: pd.DataFrame, incidents: pd.DataFrame, part: Tables) -> None:
        """Take the next block of rows, and the incidents that touch it.

        `part(name, sensors)` gives the block's tables by sensor, as `Result.part` does.
        """
        self.add_incidents(incidents)
        if scores.empty:
            return
        self._totals.add(scores["status"])
        self._tally.add(shading.tally(scores["status"]))
        self._scores.add(scores[["score", "threshold"]])
        self._sensor_scores.add(part("sensor_scores", None))

        candidates = [self._incidents[number] for number in {*self._excerpts, *incidents["id"]}]
        kept = {*_gravest(candidates), *(row["id"] for row in candidates if row["open"])}
        self._excerpts = {number: self._excerpts.get(number) or _Excerpt() for number in kept}
        for number in kept.intersection(incidents["id"]):
            incident = self._incidents[number]
            named = [s for s in incident["sensors"][: 2 * SUSPECTS] if s in self._info.index]
            self._excerpts[number].add(incident, named, scores["status"], part)

    def add_incidents(self, incidents: pd.DataFrame) -> None:
        """List these too. A later version of an incident replaces the earlier one."""
        self._no_incidents = incidents.iloc[:0]
        self._incidents |= {row["id"]: row for row in incidents.to_dict("records")}

    def html(self) -> str:
        """The whole page."""
        records = [self._incidents[number] for number in sorted(self._incidents)]
        incidents = pd.DataFrame(records) if records else self._no_incidents
        detailed = sorted(_gravest([row for row in records if row["id"] in self._excerpts]))
        looked = self._scores.rows and self._totals.share("normal", "alarm", "drift")
        parts = [self._overview(incidents) if self._scores.rows else ""]
        parts += [] if looked else ["<p><strong>No rows were scored.</strong></p>"]
        parts += [_table(records, detailed)] if looked or records else []
        if 0 < len(detailed) < len(records):
            parts.append(f"<p>The {len(detailed)} incidents with the highest peaks follow.</p>")
        parts += [self._detail(self._incidents[number]) for number in detailed]
        if len(self._graph):
            parts.append(
                f"<h2>Sensor graph</h2><p>{words.ATTENTION_CAVEAT}</p>"
                f'<div class="wide" tabindex="0">{_chart(plot_graph(self._graph))}</div>'
            )
        page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        return page.substitute(
            title=escape(self._title), plotly=get_plotlyjs(), body="\n".join(parts)
        )

    def _overview(self, incidents: pd.DataFrame) -> str:
        thin = self._scores.frame
        zone = getattr(thin.index, "tz", None) or ""
        extent = [
            f"{words.period(thin.index[0], thin.index[-1])} {zone}".strip(),
            counted(self._scores.rows, "row"),
            counted(len(self._info), "sensor"),
        ]
        high, still_open = (incidents["severity"] == "high").sum(), incidents["open"].sum()
        facts = {
            "Incidents": (f"{len(incidents):,}", f"{high:,} of high severity"),
            "Still open": (f"{still_open:,}", "at the last row"),
            "Time in alarm": self._totals.describe("alarm"),
            "Time in drift": self._totals.describe("drift"),
            "Time without data": self._totals.describe("no_data"),
            "Time stopped": self._totals.describe("off"),
        }
        cards = "".join(
            f"<div><dt>{name}</dt><dd>{value}<small>{remark}</small></dd></div>"
            for name, (value, remark) in facts.items()
        )
        sensitivity = (
            f"set for about one false alarm in {self._budget} of normal operation"
            if self._budget
            else "the published network's own threshold, which has no false-alarm budget"
        )
        figure = plot_result(thin, self._sensor_scores.frame, incidents, tally=self._tally.frame)
        return (
            f"<p>{escape(' · '.join(extent))}</p><p>Sensitivity: {sensitivity}.</p>"
            f"<dl>{cards}</dl>{_chart(figure)}"
        )

    def _detail(self, row: dict[Any, Any]) -> str:
        excerpt = self._excerpts[row["id"]]
        actual, expected, low, high = (digest.frame for digest in excerpt.parts.values())
        text = (
            f'<h2 id="incident-{row["id"]}">Incident {row["id"]} {_severity(row, " severity")}'
            f" <small>{words.period(row['start'], row['end'])}</small></h2>"
            f"<p>{_wrapping(row['summary'])}</p>"
        )
        if not (sensors := [sensor for sensor in row["sensors"] if sensor in actual][:SUSPECTS]):
            return text
        shown = actual, expected, self._info, sensors
        return text + _chart(
            plot_sensors(*shown, band=(low, high), tally=excerpt.tally.frame, panel=100)
        )


def _wrapping(text: str) -> str:
    """Escaped, and free to break after the separators inside a long tag."""
    return re.sub(r"\S{25,}", lambda tag: re.sub(r"([._/,])", r"\1<wbr>", tag[0]), escape(text))


def _severity(incident: dict[Any, Any], noun: str = "") -> str:
    level = escape(incident["severity"])
    return f'<span class="severity {level}">{level}{noun}</span>'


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
            _severity(row),
            words.moment(row["start"]),
            words.length(row["start"], row["end"]) + (", open" if row["open"] else ""),
            row["status"].replace("_", " "),
            escape(words.KINDS.get(row["kind"], row["kind"])),
            "" if pd.isna(row["peak_score"]) else f"{row['peak_score']:,.1f}",
            _wrapping(row["summary"]),
        )
        lines.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    titles = ("#", "Severity", "Start", "Length", "Status", "Kind", "Peak", "What happened")
    head = "".join(f"<th>{title}</th>" for title in titles)
    rows = "\n".join(lines)
    return f"<h2>Incidents</h2><table><thead><tr>{head}</tr></thead>\n{rows}</table>"


def _chart(figure: go.Figure) -> str:
    """Plotly's JSON escapes angle brackets, so nothing in it can end the script element."""
    return f'<div class="chart"><script type="application/json">{figure.to_json()}</script></div>'
