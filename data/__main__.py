"""Rewrite the sample files from the simulator: ``python -m gdn.data``."""

from gdn.data import HISTORY, simulate

if __name__ == "__main__":
    simulate().write(HISTORY.parent)
    print(f"Wrote the sample plant to {HISTORY.parent}")
