"""Files to a clean frame.

`formats` opens files as raw Arrow tables, as `servers` do addresses, and `parsing` says what each
column is for and converts it. `assembly` puts the readings in time order (`ordering`), and
`aligning` makes rows of them. `quality` grades the result. `splitting` parts a table of many assets
first.

`formats` and `parsing` are private. What other packages share with them is in `errors`, `origins`,
`words`, `dates`, `roles` and `marks`; `growing` reads feeds, and `plain` tables of other things.
"""

from gdn.tables.reader import read_blocks, read_readings, read_sample, read_table
from gdn.tables.splitting import split_table

__all__ = ["read_blocks", "read_readings", "read_sample", "read_table", "split_table"]
