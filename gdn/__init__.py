"""Anomaly detection for multivariate sensor data, with a learned sensor graph.

The public names are imported on first use, so that ``gdn --help`` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gdn.errors import InputError

if TYPE_CHECKING:
    from gdn.detector import Detector
    from gdn.result import Result
    from gdn.stream import Stream
    from gdn.tables import read_table

__version__ = "0.2.0"
__all__ = ["Detector", "InputError", "Result", "Stream", "read_table"]

_HOMES = {
    "Detector": "gdn.detector",
    "Result": "gdn.result",
    "Stream": "gdn.stream",
    "read_table": "gdn.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gdn' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
