"""One model per asset, or one for a `pool` of like assets, on Dask.

`runs` finds the `assets` in the data and hands `tasks` to a `cluster`; a table that holds many
assets is `split` once first. `storage` reaches files through fsspec. `folder` says what a run
leaves behind and reads it back, without Dask; `summary` ranks the assets, and `standing` says how
old that is. `shared` joins columns to every asset, `yields` measures what each gives, and `peers`
compares them.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from gdn.errors import InputError
from gdn.fleet.folder import Fleet, is_fleet

if TYPE_CHECKING:
    from gdn.fleet.runs import fit_fleet, score_fleet

__all__ = ["Fleet", "fit_fleet", "is_fleet", "score_fleet"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gdn.fleet' has no attribute {name!r}")
    if not all(map(find_spec, ("dask", "distributed", "fsspec"))):
        raise InputError(
            "fleets need Dask; install it with: pip install 'dask[distributed]' fsspec"
        )
    return getattr(import_module("gdn.fleet.runs"), name)
