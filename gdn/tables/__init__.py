"""Files to a clean frame.

`sources` opens files as raw Arrow tables (`text`, `formats`). A `layout` says what each column
is for and converts blocks (`time_columns`, `long`, `cells`). `assembly` puts the rows in time
order (`ordering`) and at one rate (`rates`, `grid`). `quality` grades the result.
`splitting` parts a table of many assets first.
"""

from gdn.tables.reader import read_blocks, read_sample, read_table
from gdn.tables.splitting import split_table

__all__ = ["read_blocks", "read_sample", "read_table", "split_table"]
