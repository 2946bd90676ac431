"""Live monitoring: sources, the monitor, its store, alerts and retraining."""

from gdn.live.store.reader import Status, Store

__all__ = ["Status", "Store"]
