"""One model per asset, on Dask.

`runs` finds the `assets` in the data and hands `tasks` to a `cluster`; a table that holds many
assets is `split` once first. `storage` reaches files through fsspec. `folder` says what a run
leaves behind and reads it back, without Dask.
"""

from gdn.fleet.folder import Fleet, is_fleet

__all__ = ["Fleet", "is_fleet"]
