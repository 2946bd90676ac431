"""Live monitoring: sources, the monitor, its store, alerts and retraining."""

from gdn.live.store import Status, Store

__all__ = ["Status", "Store"]
