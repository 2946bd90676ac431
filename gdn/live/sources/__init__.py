"""Where a monitor gets its readings."""
