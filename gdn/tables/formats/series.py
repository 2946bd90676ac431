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
_MALFORMED = "has a Prometheus series without labels and [time, value] pairs"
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


def matrix_table(matrix: list[Any], tags: list[str] | None = None) -> pa.Table:
    """A Prometheus matrix as the columns time, tag and value. NaN and infinities stay as they are.

    The tag is a dictionary with an entry for each series: its `series_name`, or that of `tags`.
    """
    check_columns(len(matrix))
    labels = list(map(labels_of, matrix))
    try:
        points = [point for series in matrix for point in series["values"]]
        counts = [len(series["values"]) for series in matrix]
        seconds = pa.array([float(time) for time, _ in points], pa.float64())
        ticks = pc.multiply(pc.round(pc.multiply(seconds, 1000)), 1000).cast(pa.int64())
        values = pa.array([float(value) for _, value in points], pa.float64())
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InputError(_MALFORMED) from None
    rows = np.repeat(np.arange(len(matrix), dtype=np.int32), counts)
    names = pa.array(tags or list(map(series_name, labels)), pa.string())
    tagged = pa.DictionaryArray.from_arrays(rows, names)
    return pa.table({"time": ticks.cast(_TIME), "tag": tagged, "value": values})


def labels_of(series: Any) -> dict[str, str]:
    """The labels of a matrix's series of numbers. To Prometheus an empty label is none."""
    if not isinstance(series, dict) or not isinstance(series.get("metric"), dict):
        raise InputError(_MALFORMED)
    if series.get("histograms"):
        raise InputError("holds native histograms; query a number, as with histogram_quantile")
    return {key: str(value) for key, value in series["metric"].items() if value}


def series_name(labels: dict[str, str], expression: str = "") -> str:
    """`load{host="a"}`, with every label, so that no other series has a bearing on the name."""
    labels = dict(labels)
    return _selector(expression or labels.pop("__name__", ""), labels)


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
