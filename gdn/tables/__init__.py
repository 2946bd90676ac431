"""Files to a clean frame."""

from gdn.tables.reader import read_blocks, read_sample, read_table

__all__ = ["read_blocks", "read_sample", "read_table"]
