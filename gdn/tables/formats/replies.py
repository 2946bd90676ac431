"""A server's blocks, kept in scratch files so that they are fetched once and read like a file."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from gdn.tables.errors import NoRows
from gdn.tables.formats import raw
from gdn.tables.formats.names import table_names
from gdn.tables.periods import describe_period
from gdn.tables.servers.base import Server, Window


class Replies(raw.RawFile):
    """A column's type may differ between blocks, as in a file whose numbers have words in them."""

    can_stream = True

    def __init__(self, server: Server, by: str | None, new_path: Callable[[], Path]) -> None:
        super().__init__(server.name)
        options = server.options
        self._paths: list[Path] = []
        with closing(server.read(Window.around(options), by)) as blocks:
            for block in filter(len, blocks):
                block = block.rename_columns(table_names(block.column_names))
                self._paths.append(new_path())
                with pa.ipc.new_stream(str(self._paths[-1]), block.schema) as writer:
                    writer.write_table(block)
                self.size += block.nbytes
        if not self._paths:
            bounded = options.start is not None or options.end is not None
            period = f" in the period {describe_period(options.start, options.end)}" * bounded
            raise NoRows(f"has no rows{period}")
        self.notes, self.units = server.notes, server.units

    def _sample(self) -> pa.Table:
        if self.size <= raw.SAMPLE_BYTES:
            return joined(list(map(_load, self._paths)))
        pieces = []
        for place in np.linspace(0, len(self._paths) - 1e-9, raw.SAMPLE_PIECES):
            block = _load(self._paths[int(place)])
            rows = len(block) * raw.SAMPLE_BYTES // raw.SAMPLE_PIECES // block.nbytes
            rows = max(2, min(rows, len(block) * len(self._paths) // raw.SAMPLE_PIECES))
            first = int(place % 1 * max(len(block) - rows, 0))
            pieces.append(block.take(np.arange(first, min(first + rows, len(block)))))
        return joined(pieces)

    def _blocks(self) -> Iterator[pa.Table]:
        for count, path in enumerate(self._paths, 1):
            self.done = count / len(self._paths)
            yield _load(path)


def _load(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def joined(blocks: list[pa.Table]) -> pa.Table:
    """One table, with text in a column whose blocks share no type."""
    for name in blocks[0].column_names:
        try:
            pa.unify_schemas(
                [block.select([name]).schema for block in blocks], promote_options="permissive"
            )
        except pa.ArrowException:
            at = blocks[0].column_names.index(name)
            blocks = [block.set_column(at, name, block[at].cast(pa.string())) for block in blocks]
    return pa.concat_tables(blocks, promote_options="permissive")
