"""Labelled series, as Prometheus and InfluxDB give them, as long tables."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdn.errors import InputError
from gdn.tables.errors import NoRows
from gdn.tables.formats.raw import RawFile, column_of
from gdn.tables.options import check_columns

_TIME = pa.timestamp("us", "UTC")
_INFLUX_OWN = {"result", "table", "_start", "_stop", "_time", "_value", "_field"}


def is_prometheus(document: Any) -> bool:
    """Whether JSON is a reply of the Prometheus query API, or the list of series in one."""
    if isinstance(document, list):
        first = document[0] if document else None
        return (
            isinstance(first, dict) and isinstance(first.get("metric"), dict) and "values" in first
        )
    if not isinstance(document, dict):
        return False
    data = document.get("data", document)
    failed = document.get("status") == "error" and "errorType" in document
    return failed or (isinstance(data, dict) and {"resultType", "result"} <= data.keys())


def read_prometheus(name: str, reply: Any) -> RawFile:
    """A saved reply to a range query."""
    table = matrix_table(matrix_of(reply))
    if not table.num_rows:
        raise NoRows("has no rows: the Prometheus query matched no series in its range")
    file = RawFile(name, table)
    file.notes.append("a Prometheus range query")
    if isinstance(reply, dict) and reply.get("warnings"):
        file.notes.append(f"Prometheus warned: {reply['warnings']!r:.200}")
    return file


def matrix_of(reply: Any) -> list[Any]:
    """The series in a reply that `is_prometheus`. An error or another kind of result is refused."""
    if isinstance(reply, list):
        return reply
    if reply.get("status") == "error":
        raise InputError(f"is an error from Prometheus: {reply.get('error')!r:.200}")
    data = reply.get("data", reply)
    if data["resultType"] != "matrix":
        raise InputError(
            f"is a Prometheus {data['resultType']!r:.20} of one instant; use /api/v1/query_range"
        )
    return data["result"] or []


def matrix_table(matrix: list[Any]) -> pa.Table:
    """A Prometheus matrix as the columns time, tag and value. NaN and infinities stay as they are.

    A tag is the metric with the labels in which its series differ: `load{host="a"}`.
    """
    try:
        if any(series.get("histograms") for series in matrix):
            raise InputError("holds native histograms; query a number, as with histogram_quantile")
        labels = [dict(series["metric"]) for series in matrix]
        metrics = [str(own.pop("__name__", "")) for own in labels]
        points = [point for series in matrix for point in series["values"]]
        counts = [len(series["values"]) for series in matrix]
        seconds = pa.array([float(time) for time, _ in points], pa.float64())
        ticks = pc.multiply(pc.round(pc.multiply(seconds, 1000)), 1000).cast(pa.int64())
        values = pa.array([float(value) for _, value in points], pa.float64())
        tags = list(map(_selector, metrics, _differing(metrics, labels)))
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError("has a Prometheus series without labels and [time, value] pairs") from None
    rows = np.repeat(np.arange(len(tags)), counts)
    tagged = pa.array(tags, pa.string()).take(rows)
    return pa.table({"time": ticks.cast(_TIME), "tag": tagged, "value": values})


def read_influx(name: str, tables: list[pa.Table]) -> RawFile:
    """InfluxDB's tables with different tags, named like any long table's sensors: `host.field`."""
    rows = pa.concat_tables(tables, promote_options="default")
    if all({"_time", "_field", "_value"} <= set(table.column_names) for table in tables):
        keys = [key for key in rows.column_names if key not in _INFLUX_OWN]
        cells = [column_of(rows, key).fill_null("") for key in ["_field", *keys]]
        coded = pc.binary_join_element_wise(*cells, "\0").dictionary_encode()
        check_columns(len(coded.dictionary))
        series = [one.split("\0") for one in coded.dictionary.to_pylist()]
        fields = [one[0] for one in series]
        labels = _differing(fields, [dict(zip(keys, one[1:], strict=True)) for one in series])
        tags = [".".join([*own.values(), f]) for f, own in zip(fields, labels, strict=True)]
        if len(set(tags)) < len(tags):
            tags = list(map(_selector, fields, labels))
        tagged = pa.array(tags, pa.string()).take(coded.indices)
        rows = pa.table({"_time": rows["_time"], "_field": tagged, "_value": rows["_value"]})
    elif any("_field" in table.column_names for table in tables):
        raise InputError("mixes pivoted InfluxDB tables with others; export each to its own file")
    file = RawFile(name, rows)
    file.sep = ","
    file.notes.append("InfluxDB tables with different columns")
    return file


def _differing(metrics: list[str], labels: list[dict[str, str]]) -> list[dict[str, str]]:
    """Each series' labels, without those that all series of its metric share."""
    check_columns(len(metrics))
    alike = defaultdict(list)
    for metric, own in zip(metrics, labels, strict=True):
        alike[metric].append(set(own.items()))
    shared = {metric: set.intersection(*sets) for metric, sets in alike.items()}
    return [
        {key: value for key, value in own.items() if value and (key, value) not in shared[metric]}
        for metric, own in zip(metrics, labels, strict=True)
    ]


def _selector(metric: str, labels: dict[str, str]) -> str:
    pairs = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in sorted(labels.items()))
    return f"{metric}{{{pairs}}}" if pairs else metric or "value"
