"""JSON documents and records as raw tables."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.formats import raw
from gdn.tables.formats.names import table_names
from gdn.tables.formats.series import is_prometheus, read_prometheus
from gdn.tables.options import check_columns
from gdn.tables.parsing.cells import cell_text, raw_column


def read_json(name: str, path: Path) -> raw.RawFile:
    """JSON lines, one JSON list of records, or a reply of Prometheus."""
    unfinished: list[str] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline().strip()
        whole = first.startswith("{") and first.endswith("}")
        document = _loads(first, 1) if whole else None
        if whole and _listed(document) is None and not is_prometheus(document):
            file.seek(0)
            records: Iterable[Any] | None = _json_lines(file, unfinished)
        else:
            if (rest := file.read()).strip() or not whole:
                document = _loads(first + "\n" + rest, 1)
            if is_prometheus(document):
                return read_prometheus(name, document)
            records = _listed(document)
        if records is None:
            raise InputError("is JSON, but neither a list of records nor one record a line")
        json_file = raw.RawFile(name, records_table(records))
    json_file.cut_off = bool(unfinished)
    return json_file


def _listed(document: Any) -> list[Any] | None:
    """The records of a list, or of an object that wraps one list."""
    parts = document.values() if isinstance(document, dict) else [document]
    lists = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    return lists[0] if len(lists) == 1 else None


def _json_lines(lines: Iterable[str], unfinished: list[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _loads(line, number)
        except InputError:
            if line.endswith("\n"):
                raise
            unfinished.append(line)


def _loads(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        at = line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise InputError(f"line {at} is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"line {line} holds JSON that is too deep or too long") from None


def records_table(records: Iterable[Any]) -> pa.Table:
    """Records as columns; {"pump": {"flow": 1}} gives the column pump.flow."""
    columns: dict[str, list[Any]] = {}
    rows = 0
    for record in records:
        if not isinstance(record, dict):
            raise InputError(f"record {rows + 1} is not a JSON object")
        for key, value in _flat(record).items():
            column = columns.get(key)
            if column is None:
                check_columns(len(columns) + 1)
                column = columns[key] = []
            if len(column) < rows:
                column += [None] * (rows - len(column))
            column.append(value)
        rows += 1
    cells = [raw_column(column + [None] * (rows - len(column))) for column in columns.values()]
    return pa.table(cells, names=table_names([cell_text(key) or "" for key in columns]))


def _flat(record: dict[str, Any], depth: int = 8) -> dict[str, Any]:
    if not depth or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat
