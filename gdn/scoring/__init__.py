"""Deviations, alarms, incidents and causes. Knows arrays only."""
