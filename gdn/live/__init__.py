"""Live monitoring: sources, the monitor, its store, alerts and retraining."""

from gdn.live.store.reader import Store
from gdn.live.store.status import Status

__all__ = ["Status", "Store"]
