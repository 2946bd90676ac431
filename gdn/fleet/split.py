"""Files that hold many assets: each is read once, and each asset then reads only its own rows."""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gdn.fleet.assets import DataFile
from gdn.fleet.storage import Place, scratch_folder
from gdn.tables.errors import NoRows
from gdn.tables.origins import origin_of
from gdn.tables.splitting import joined, split_table

Span = tuple[int, int]  # a piece's first byte and length


@dataclass
class Pieces:
    """Where one asset's rows lie in the files that `sort_by_asset` wrote."""

    spans: list[tuple[Place, list[Span]]] = field(default_factory=list)

    def fetch(self, scratch: Path) -> tuple[list[pa.Table], str]:
        """A source for `read_table`, and a digest of these rows alone."""
        pieces = []
        for place, spans in self.spans:
            for start, length in spans:
                data = place.fs.cat_file(place.path, start=start, end=start + length)
                pieces.append(pa.ipc.open_stream(data).read_all())
        tables, digest = joined(pieces), hashlib.sha256()
        for table in tables:
            origin = origin_of(table) | {"name": None}
            digest.update(json.dumps(origin).encode())
            # Parquet holds the values alone; Arrow's bytes depend on the rows that lay nearby.
            values = pa.BufferOutputStream()
            pq.write_table(
                table.replace_schema_metadata(), values, compression=None, use_dictionary=False
            )
            digest.update(values.getvalue())
        return tables, digest.hexdigest()


def sort_by_asset(
    file: DataFile | str, by: str, options: dict[str, Any], out: Place
) -> dict[str, list[Span]]:
    """Write the rows of a file or a server to `out` in pieces of one asset, and say where."""
    spans = defaultdict(list)
    with scratch_folder() as scratch:
        # On a disk the copy goes straight to its place: it may be too large for a scratch folder.
        path = Path(out.path) if out.is_local else scratch / "sorted"
        path.parent.mkdir(exist_ok=True)
        source = file if isinstance(file, str) else file.fetch(scratch / "input")
        with pa.OSFile(str(path), "wb") as sink, suppress(NoRows):
            for asset, piece in split_table(source, by, **options):
                start = sink.tell()
                with pa.ipc.new_stream(sink, piece.schema) as writer:
                    writer.write_table(piece)
                spans[asset].append((start, sink.tell() - start))
        if not out.is_local:
            out.put(path)
    return dict(spans)
